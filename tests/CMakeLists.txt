find_package(GTest REQUIRED)

# It is new in glibc 2.33.
include(CheckSymbolExists)
check_symbol_exists(mallinfo2 malloc.h CALDGEMM_HAS_MALLINFO2)
if(NOT CALDGEMM_HAS_MALLINFO2)
  add_compile_definitions(mallinfo2=mallinfo)
endif()

add_library(test_support STATIC
  blas/level3/problem.cpp
  support/matrices.cpp
  support/process.cpp
  support/targets.cpp
  support/test_decompositions.cpp
  support/test_device.cpp
)
caldgemm_compile_in_batches(test_support)
caldgemm_optimize_when_sanitized(test_support)
target_link_libraries(test_support PUBLIC bench_support caldgemm host_commands GTest::gmock)

# The precompiled header of the test programs.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_executable(test_headers EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_libraries(test_headers PRIVATE GTest::gmock_main caldgemm_core)
target_precompile_headers(test_headers PRIVATE
  <gmock/gmock.h> <fmt/format.h> <nlohmann/json.hpp> <complex> <filesystem> <fstream> <future> <random> <ranges>)
caldgemm_compile_quickly(test_headers)

# One program for each directory, compiled as one unit.
# The sources may be followed by PROPERTIES for its tests.
function(caldgemm_add_tests name)
  cmake_parse_arguments(arg "" "" PROPERTIES ${ARGN})
  add_executable(${name}_tests ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name}_tests PRIVATE test_support GTest::gtest_main nlohmann_json::nlohmann_json)
  caldgemm_compile_quickly(${name}_tests)
  target_precompile_headers(${name}_tests REUSE_FROM test_headers)
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  if(CALDGEMM_SANITIZE AND external IN_LIST arg_PROPERTIES)
    set_target_properties(${name}_tests PROPERTIES EXCLUDE_FROM_ALL ON)
    return()
  endif()
  gtest_discover_tests(${name}_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES ${arg_PROPERTIES} TIMEOUT 300 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache)
endfunction()

include(GoogleTest)
# The OpenCL backend's tests define add_oclgrind_test.
add_subdirectory(backends)
add_subdirectory(api)
if(NOT CALDGEMM_SANITIZE)
  add_subdirectory(benchmarks)
endif()
add_subdirectory(blas)
add_subdirectory(cpu)
add_subdirectory(dispatch)
add_subdirectory(emulation)
add_subdirectory(executor)
if(MPI_FOUND)
  add_subdirectory(hpl)
endif()
add_subdirectory(install)
add_subdirectory(lapack)
add_subdirectory(monitor)
add_subdirectory(platform)
if(CALDGEMM_PYTHON)
  add_subdirectory(python)
endif()
add_subdirectory(soak)
add_subdirectory(tools)
