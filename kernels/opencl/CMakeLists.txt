# The kernels' source is embedded, so an installation needs no kernel files.
set(kernel_files
  common.cl
  copy.cl
  copy_triangle.cl
  distributed_leaf.cl
  factor_column.cl
  factor_leaf.cl
  gemm_portable.cl
  gemm_tensor.cl
  gemm_vector.cl
  level1.cl
  level2.cl
  pack_complex.cl
  pivots.cl
  prescale.cl
  ptx.cl
  rotmg.cl
  scalar.cl
  small_cholesky.cl
  small_triangle.cl
  swap_rows.cl
  tiles.cl
  vectors.cl
)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${kernel_files})
foreach(file IN LISTS kernel_files)
  file(READ ${file} text)
  string(APPEND entries "{\"${file}\", R\"kernel(${text})kernel\"},\n")
endforeach()
file(CONFIGURE OUTPUT kernel_files.inc CONTENT "@entries@" @ONLY)

add_library(opencl_kernels STATIC
  gemm_config.cpp
  generator.cpp
)
target_include_directories(opencl_kernels PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(opencl_kernels PUBLIC caldgemm_core)
set_target_properties(opencl_kernels PROPERTIES CXX_VISIBILITY_PRESET hidden)
