caldgemm_add_tests(tools
  ../monitor/fake_machine.cpp
  dgemm_bench/bench_test.cpp
  dgemm_bench/cluster/compare_test.cpp
  dgemm_bench/cluster/link_check_test.cpp
  dgemm_bench/gemm/legacy_flags_test.cpp
  dgemm_bench/gemm/verify_test.cpp
  dgemm_bench/health/devices_test.cpp
  dgemm_bench/health/gpu_inventory_test.cpp
  dgemm_bench/health/monitor_test.cpp
  dgemm_bench/health/torture_test.cpp
  dgemm_bench/linpack/linpack_test.cpp
  dgemm_bench/output/files_test.cpp
)
add_dependencies(tools_tests backend_test dgemm_bench mock_nvml)

# Under a sanitizer, measuring the ceilings takes most of a minute.
if(NOT CALDGEMM_SANITIZE)
  target_sources(tools_tests PRIVATE dgemm_bench/sweep/sweep_test.cpp)
endif()

find_program(PYTHON3 python3)
if(PYTHON3 AND NOT CALDGEMM_SANITIZE)
  add_test(NAME MeasurePerformance.RehearsesAndRenders
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/measure_performance_test.sh ${PROJECT_BINARY_DIR})
endif()
