# Shared with the tests.
add_library(bench_support STATIC
  blas/blas_case.cpp
  cluster/link_check.cpp
  gemm/blas_caller.cpp
  gemm/data_kinds.cpp
  gemm/level3_case.cpp
  gemm/random_matrix.cpp
  gemm/routine_case.cpp
  gemm/verify.cpp
  health/diagnosis.cpp
  health/exact_load.cpp
  health/torture_verdict.cpp
  lapack/decomposition_case.cpp
  lapack/lapack_routine.cpp
  lapack/square_case.cpp
  lapack/vector_checks.cpp
  linpack/hpl_dat.cpp
  output/chart.cpp
  output/text.cpp
  programs.cpp
  sweep/roofline.cpp
)
caldgemm_compile_in_batches(bench_support)
target_link_libraries(bench_support PUBLIC caldgemm caldgemm_core nlohmann_json::nlohmann_json)

# The timed code and the reader of results, which are optimised.
add_library(bench_timed OBJECT
  cluster/comparison.cpp
  cluster/result_reader.cpp
  gemm/batch_command.cpp
  gemm/gemm_command.cpp
  gemm/operands.cpp
  gemm/routine_command.cpp
  gemm/stream_product.cpp
  gemm/timing.cpp
  health/ceilings.cpp
  health/torture_run.cpp
  linpack/linpack_run.cpp
  peers/batch_peers.cpp
  peers/peers.cpp
)
caldgemm_compile_in_batches(bench_timed)
target_link_libraries(bench_timed PUBLIC bench_support caldgemm)

# Command lines and reports need no speed, and optimising CLI11 and the JSON code would double the time of a build.
add_executable(dgemm_bench
  blas/blas_command.cpp
  cluster/cluster_torture.cpp
  cluster/compare_command.cpp
  cluster/comparison_output.cpp
  cluster/mpi_job.cpp
  command_line.cpp
  common_flags.cpp
  gemm/gemm_flags.cpp
  gemm/gemm_output.cpp
  gemm/legacy_flags.cpp
  health/baseline.cpp
  health/case_sensors.cpp
  health/devices_command.cpp
  health/findings.cpp
  health/gpu_inventory.cpp
  health/monitor_command.cpp
  health/monitor_formats.cpp
  health/sensor_recorder.cpp
  health/torture_command.cpp
  health/torture_report.cpp
  interrupt.cpp
  linpack/cluster_linpack.cpp
  linpack/hpl_dat_command.cpp
  linpack/linpack_command.cpp
  linpack/linpack_output.cpp
  linpack/power.cpp
  main.cpp
  output/files.cpp
  output/html_page.cpp
  output/progress.cpp
  output/result.cpp
  run_command.cpp
  shell/completion.cpp
  shell/manual.cpp
  sweep/child.cpp
  sweep/jobs.cpp
  sweep/rows.cpp
  sweep/sweep_command.cpp
  tune_command.cpp
)
caldgemm_compile_in_batches(dgemm_bench)
caldgemm_compile_quickly(dgemm_bench)
set_source_files_properties(output/text.cpp PROPERTIES COMPILE_OPTIONS -O0)
target_link_libraries(dgemm_bench PRIVATE bench_timed call_statistics CLI11::CLI11 ${CMAKE_DL_LIBS})
add_dependencies(dgemm_bench caldgemm_blas)
install(TARGETS dgemm_bench RUNTIME DESTINATION bin)
add_subdirectory(shell)

if(CUDAToolkit_FOUND)
  caldgemm_add_module(peers_cuda peers/peers_cuda.cpp peers/peers_cuda_batch.cpp peers/peers_cusolver.cpp)
  target_link_libraries(peers_cuda PRIVATE CUDA::cudart CUDA::cublas CUDA::cusolver)
  add_dependencies(dgemm_bench peers_cuda)
endif()

if(OpenCL_FOUND)
  # The tests of libclBLAS use it too.
  add_library(blas_problems STATIC blas/blas_problem.cpp blas/resident_problem.cpp)
  target_link_libraries(blas_problems PUBLIC bench_support clBLAS opencl_runtime)
  set_target_properties(blas_problems PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  caldgemm_add_module(blas_runner blas/blas_runner.cpp)
  target_link_libraries(blas_runner PRIVATE blas_problems)
  add_dependencies(dgemm_bench blas_runner)
endif()

if(clblast_FOUND)
  caldgemm_add_module(peers_opencl peers/peers_opencl.cpp)
  target_link_libraries(peers_opencl PRIVATE bench_support opencl_runtime PkgConfig::clblast)
  add_dependencies(dgemm_bench peers_opencl)
endif()
