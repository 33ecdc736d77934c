find_library(OPENBLAS_LIBRARY openblas REQUIRED)

# Linked ahead of a BLAS. CALDGEMM_DEVICES chooses where it offloads to.
caldgemm_add_tests(dropin linked_test.cpp)
target_link_libraries(dropin_tests PRIVATE caldgemm::blas -Wl,--push-state,--no-as-needed ${OPENBLAS_LIBRARY} -Wl,--pop-state)

# A sanitized library cannot be preloaded into other programs.
if(CALDGEMM_SANITIZE)
  return()
endif()

add_executable(blas_program blas_program.c)
target_link_libraries(blas_program PRIVATE ${OPENBLAS_LIBRARY})
add_executable(linked_program blas_program.c)
target_link_libraries(linked_program PRIVATE caldgemm::blas)
add_executable(loader_program loader_program.c)
target_link_libraries(loader_program PRIVATE ${CMAKE_DL_LIBS})
add_executable(reloading_program reloading_program.c)
target_link_libraries(reloading_program PRIVATE ${CMAKE_DL_LIBS})
add_executable(fault_program fault_program.cpp)
target_link_libraries(fault_program PRIVATE -Wl,--push-state,--no-as-needed ${OPENBLAS_LIBRARY} -Wl,--pop-state ${CMAKE_DL_LIBS})
set_target_properties(fault_program PROPERTIES ENABLE_EXPORTS ON)
add_executable(lapack_program lapack_program.c)
target_link_libraries(lapack_program PRIVATE ${CMAKE_DL_LIBS})
add_executable(thread_program thread_program.c)
target_link_libraries(thread_program PRIVATE ${OPENBLAS_LIBRARY} Threads::Threads)

caldgemm_add_tests(preload loader_test.cpp preload_test.cpp recovery_test.cpp)
add_dependencies(preload_tests blas_program fault_program linked_program loader_program reloading_program thread_program
  lapack_program dgemm_bench)
if(CALDGEMM_STATIC_LIBSTDCXX)
  target_compile_definitions(preload_tests PRIVATE CALDGEMM_STATIC_LIBSTDCXX)
endif()

function(add_test_library name source)
  cmake_parse_arguments(arg "" "" "DEFINITIONS;LIBRARIES" ${ARGN})
  add_library(${name} SHARED ${source})
  target_compile_definitions(${name} PRIVATE ${arg_DEFINITIONS})
  # The tail calls need optimisation. The calls within a library must go through the loader.
  target_compile_options(${name} PRIVATE -O2 -fno-inline -fsemantic-interposition)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  add_dependencies(preload_tests ${name})
endfunction()
foreach(width 32 64)
  add_test_library(blas_${width} fake_blas.c DEFINITIONS INTEGER=int${width}_t IDAMAX=idamax_)
  add_test_library(blas_${width}_no_idamax fake_blas.c DEFINITIONS INTEGER=int${width}_t IDAMAX=no_idamax)
  add_test_library(call_${width} lu_plugin.c DEFINITIONS TAIL_CALL=0 LIBRARIES blas_${width})
  add_test_library(tail_call_${width} lu_plugin.c DEFINITIONS TAIL_CALL=1 LIBRARIES blas_${width})
endforeach()
add_test_library(constructor_plugin constructor_plugin.c LIBRARIES ${OPENBLAS_LIBRARY} Threads::Threads)
add_test_library(linked_plugin constructor_plugin.c LIBRARIES caldgemm::blas Threads::Threads)

# OpenCL compiles its kernels for each precision.
set(host_suites xblat3s xblat3c xblat3z xscblat3 xccblat3 xzcblat3 xlintsts xlintstc xlintstz)
foreach(device host opencl)
  foreach(suite xblat3d xdcblat3 xlintstd hpcc scalapack numpy_debian numpy_wheel ${${device}_suites})
    add_test(NAME OutsideSuites.${suite}/${device}
      COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/outside_suites.sh ${PROJECT_BINARY_DIR} ${suite} ${device})
    set_tests_properties(OutsideSuites.${suite}/${device} PROPERTIES
      LABELS external SKIP_RETURN_CODE 77 TIMEOUT 600 RESOURCE_LOCK ${suite})
  endforeach()
endforeach()

# Only these two devices have DecompositionKernels.
foreach(device test cuda)
  add_test(NAME OutsideSuites.decompositions/${device}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/outside_suites.sh ${PROJECT_BINARY_DIR} decompositions ${device})
  set_tests_properties(OutsideSuites.decompositions/${device} PROPERTIES
    LABELS external SKIP_RETURN_CODE 77 TIMEOUT 600 ENVIRONMENT "TEST_DEVICES=[{}]")
endforeach()
