# Device code, with a plain function that launches each kernel in the context that is current.
add_library(cuda_kernels STATIC
  batch.cu
  copy_triangle.cu
  distributed_leaf.cu
  factor_leaf.cu
  int8_certificate.cu
  int8_residues.cu
  scale.cu
  small_cholesky.cu
  small_triangle.cu
  swap_rows.cu
  transpose.cu
)
target_include_directories(cuda_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(cuda_kernels PUBLIC CUDA::toolkit)
# Device code calls the constexpr arithmetic that it shares with the host.
set_source_files_properties(int8_certificate.cu int8_hopper.cu int8_residues.cu
  PROPERTIES COMPILE_OPTIONS --expt-relaxed-constexpr)
# The certificate's margin covers approximate FP32 division.
set_property(SOURCE int8_certificate.cu APPEND PROPERTY COMPILE_OPTIONS --prec-div=false --prec-sqrt=false)

# wgmma exists only in the target sm_90a.
add_library(hopper_kernels OBJECT int8_hopper.cu)
set_target_properties(hopper_kernels PROPERTIES CUDA_ARCHITECTURES OFF)
target_compile_options(hopper_kernels PRIVATE -gencode=arch=compute_90a,code=sm_90a)
target_include_directories(hopper_kernels PRIVATE ${PROJECT_SOURCE_DIR})
target_sources(cuda_kernels PRIVATE $<TARGET_OBJECTS:hopper_kernels>)
