# All but the entry points, for the module, the CLBlast baseline and the tests.
add_library(opencl_runtime STATIC
  cache.cpp
  complex_gemm.cpp
  context.cpp
  gemm_kernel.cpp
  gemm_library.cpp
  hardware.cpp
  queue.cpp
  solver.cpp
  stream.cpp
  triangle_kernels.cpp
  tuner.cpp
  tuning_file.cpp
  user_kernel.cpp
)
target_compile_definitions(opencl_runtime PUBLIC
  CL_TARGET_OPENCL_VERSION=120 CL_HPP_TARGET_OPENCL_VERSION=120 CL_HPP_MINIMUM_OPENCL_VERSION=120)
target_include_directories(opencl_runtime SYSTEM PUBLIC ${OpenCL_BINDINGS_DIR})
target_link_libraries(opencl_runtime PUBLIC opencl_kernels OpenCL::OpenCL PRIVATE nlohmann_json::nlohmann_json)
# The bindings take longer to compile than all of this code.
set_target_properties(opencl_runtime PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set_source_files_properties(cache.cpp tuning_file.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

caldgemm_add_module(backend_opencl device.cpp)
target_link_libraries(backend_opencl PRIVATE opencl_runtime)
add_dependencies(caldgemm backend_opencl)

# The device side of libclBLAS, whose entry points are in caldgemm/api/clblas.
add_library(opencl_clblas STATIC
  clblas/call.cpp
  clblas/scratch_pool.cpp
  clblas/split_k_gemm.cpp
  clblas/vector_kernels.cpp
)
target_link_libraries(opencl_clblas PUBLIC opencl_runtime)
set_target_properties(opencl_clblas PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
  CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
