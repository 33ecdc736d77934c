caldgemm_add_module(backend_cuda
  batch_kernels.cpp
  context.cpp
  decomposition_kernels.cpp
  device.cpp
  int8_kernels.cpp
  memory.cpp
  nccl_communicator.cpp
  solver_kernels.cpp
  stream.cpp
  user_kernel.cpp
)
# The driver comes first: where it is missing, loading fails before cuBLAS is read from disk.
target_link_libraries(backend_cuda PRIVATE CUDA::cuda_driver CUDA::cublas cuda_kernels)
list(JOIN CMAKE_CUDA_ARCHITECTURES " " architectures)
set_source_files_properties(device.cpp PROPERTIES COMPILE_DEFINITIONS CALDGEMM_CUDA_ARCHITECTURES="${architectures}")
add_dependencies(caldgemm backend_cuda)

caldgemm_add_module(cusolver cusolver_module.cpp)
target_link_libraries(cusolver PRIVATE CUDA::cusolver)
# It calls nothing in libc, but lintian requires each library to link it.
target_link_options(cusolver PRIVATE LINKER:--push-state,--no-as-needed,-lc,--pop-state)
add_dependencies(backend_cuda cusolver)
