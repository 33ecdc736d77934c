# The core is private to an installation: its libraries, modules and tools share one copy, and so one report.
add_library(caldgemm_core SHARED)
caldgemm_add_sources(caldgemm_core blas/batch
  cpu_batch.cpp
  device_batch.cpp
)
caldgemm_add_sources(caldgemm_core blas/gemm
  hybrid_gemm.cpp
  partition.cpp
  planner.cpp
  scheduler.cpp
  workspace_plan.cpp
)
caldgemm_add_sources(caldgemm_core blas/level3
  cpu_level3.cpp
  resident_level3.cpp
)
caldgemm_add_sources(caldgemm_core comm
  communicator.cpp
  device_communicator.cpp
  mpi_module.cpp
  node_resources.cpp
  shared_buffers.cpp
  thread_grid.cpp
  transport.cpp
)
caldgemm_add_sources(caldgemm_core cpu
  blas_library.cpp
  blas_threads.cpp
  blend.cpp
  builtin_gemm.cpp
  cpu_blas.cpp
  gemm_kernels.cpp
  serial_gemm.cpp
)
caldgemm_add_sources(caldgemm_core device
  device.cpp
  int8_arithmetic.cpp
)
caldgemm_add_sources(caldgemm_core dispatch
  arguments.cpp
  batch.cpp
  caldgemm.cpp
  call_history.cpp
  cost_model.cpp
  decomposition.cpp
  device_set.cpp
  discovery.cpp
  dispatcher.cpp
  gemm.cpp
  grid_session.cpp
  lapack.cpp
  lapack_arguments.cpp
  level3.cpp
  level3_arguments.cpp
  lu.cpp
  stream_hub.cpp
)
caldgemm_add_sources(caldgemm_core emulation
  calibration.cpp
  certificate.cpp
  certifier.cpp
  emulated_product.cpp
  emulator.cpp
  layout.cpp
  line_cache.cpp
)
caldgemm_add_sources(caldgemm_core executor
  commit_log.cpp
  device_resources.cpp
  device_worker.cpp
  executor.cpp
  staging_thread_pool.cpp
  transfer.cpp
  user_stream.cpp
)
caldgemm_add_sources(caldgemm_core lapack
  getrf/back_substitution.cpp
  getrf/block_columns.cpp
  getrf/block_communicator.cpp
  getrf/device_group.cpp
  getrf/emulation.cpp
  getrf/factorization.cpp
  getrf/getrf.cpp
  getrf/grid_panels.cpp
  getrf/cpu_getrf.cpp
  getrf/local_panels.cpp
  getrf/phase_times.cpp
  getrf/plan.cpp
  getrf/row_exchange.cpp
  linpack.cpp
)
caldgemm_add_sources(caldgemm_core lapack/decomposition
  decomposition.cpp
  device_call.cpp
)
caldgemm_add_sources(caldgemm_core lapack/square
  device_call.cpp
  device_inverse.cpp
  device_potrf.cpp
  host_inverse.cpp
  host_potrf.cpp
  host_steps.cpp
  resident_call.cpp
)
caldgemm_add_sources(caldgemm_core monitor
  hwmon.cpp
  sensor.cpp
  sysfs.cpp
  temperature_guard.cpp
)
caldgemm_add_sources(caldgemm_core platform
  background.cpp
  call_guard.cpp
  cgroup.cpp
  counters.cpp
  exception_memory.cpp
  diagnostics.cpp
  exit_files.cpp
  host_memory.cpp
  openmp_places.cpp
  output_path.cpp
  parallel.cpp
  parse.cpp
  placement.cpp
  process_local.cpp
  serial_queue.cpp
  settings.cpp
  shared_library.cpp
  trace.cpp
  version.cpp
)
target_include_directories(caldgemm_core PUBLIC
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>)
set_source_files_properties(platform/version.cpp PROPERTIES COMPILE_DEFINITIONS CALDGEMM_VERSION="${PROJECT_VERSION}")
target_compile_options(caldgemm_core PRIVATE -fno-semantic-interposition)
# The loader picks the widest clone that the CPU runs; that happens too early for ThreadSanitizer.
# Clang 16 selects the x86-64-v4 clone on any CPU.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64 AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CALDGEMM_SANITIZE)
  set(clones [=[[[gnu::target_clones("arch=x86-64-v4","arch=x86-64-v3","default")]]]=])
endif()
# An element rounds alike in a vector and in the remainder of a run.
set_source_files_properties(cpu/blend.cpp PROPERTIES
  COMPILE_DEFINITIONS "CALDGEMM_VECTOR_CLONES=${clones}" COMPILE_OPTIONS -ffp-contract=off)
if(CALDGEMM_SANITIZE)
  set_property(SOURCE cpu/blend.cpp APPEND PROPERTY COMPILE_OPTIONS -O1)
endif()
# The kernels are vectorised by hand. Instrumented, they would make every test many times slower, so a test with
# guard pages checks their bounds.
set_source_files_properties(cpu/gemm_kernels.cpp PROPERTIES COMPILE_OPTIONS
  "-O2;-ffp-contract=fast;-fno-tree-vectorize;-fno-sanitize=all")
# It runs once, and its JSON takes longer to optimise than any other file.
set_source_files_properties(platform/exit_files.cpp PROPERTIES COMPILE_OPTIONS -Og)
# Its threads and exit handlers would outlive a dlclose.
target_link_options(caldgemm_core PRIVATE LINKER:-z,nodelete)
# Its calls to itself go straight there, which a tiny product notices.
target_link_options(caldgemm_core PRIVATE LINKER:-Bsymbolic-functions)
caldgemm_link_cxx_runtime(caldgemm_core)
target_link_libraries(caldgemm_core
  PUBLIC $<BUILD_INTERFACE:fmt::fmt$<$<BOOL:${CALDGEMM_STATIC_LIBSTDCXX}>:-header-only>> $<BUILD_INTERFACE:Threads::Threads>
  PRIVATE nlohmann_json::nlohmann_json PkgConfig::hwloc ${CMAKE_DL_LIBS})
set_target_properties(caldgemm_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/caldgemm)
install(TARGETS caldgemm_core EXPORT caldgemm LIBRARY DESTINATION lib/caldgemm)

caldgemm_add_library(caldgemm
  api/c/batch.cpp
  api/c/boundary.cpp
  api/c/context.cpp
  api/c/gemm.cpp
  api/c/lapack.cpp
  api/c/level3.cpp
  api/c/monitor.cpp
  api/c/overlap.cpp
  api/c/signature.cpp
  api/c/streams.cpp
  api/c/typed_buffer.cpp
)
target_include_directories(caldgemm INTERFACE
  $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:include>)
add_library(caldgemm::caldgemm ALIAS caldgemm)

if(OpenCL_FOUND)
  add_subdirectory(api/clblas)
endif()
add_subdirectory(api/dropin)
