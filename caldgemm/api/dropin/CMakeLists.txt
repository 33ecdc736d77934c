# The preloaded library needs only the C library, so that it brings no C++ runtime, hwloc or BLAS into a process.
caldgemm_add_library(caldgemm_blas
  call_sites.cpp
  integer_width.cpp
  loaded_objects.cpp
  loader_state.cpp
  module_loader.cpp
  program_library.cpp
  routes.cpp
  symbols.cpp
)
target_compile_options(caldgemm_blas PRIVATE -fno-exceptions -fno-rtti)
target_link_libraries(caldgemm_blas PRIVATE ${CMAKE_DL_LIBS})
target_link_options(caldgemm_blas PRIVATE LINKER:-z,nodelete LINKER:-z,now)
add_library(caldgemm::blas ALIAS caldgemm_blas)
set_target_properties(caldgemm_blas PROPERTIES EXPORT_NAME blas)

# `dgemm_bench run` reads the statistics that the module writes.
add_library(call_statistics STATIC call_statistics.cpp)
target_link_libraries(call_statistics PUBLIC caldgemm_core)
set_target_properties(call_statistics PROPERTIES CXX_VISIBILITY_PRESET hidden)

# The first large call loads this module.
caldgemm_add_module(dropin
  blas_handlers.cpp
  copy_handler.cpp
  decoded_call.cpp
  decomposition_handlers.cpp
  lapack_handlers.cpp
  module.cpp
  underflow.cpp
)
target_link_libraries(dropin PRIVATE call_statistics)
add_dependencies(caldgemm_blas dropin)
