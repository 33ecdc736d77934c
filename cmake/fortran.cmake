# caldgemm::fortran, for a project that has enabled Fortran. A .mod file suits only the compiler that wrote it, so
# that project compiles the modules.
function(caldgemm_add_fortran_target include_directory)
  if(NOT CMAKE_Fortran_COMPILER_LOADED OR TARGET caldgemm_fortran)
    return()
  endif()
  add_library(caldgemm_fortran STATIC EXCLUDE_FROM_ALL
    "${include_directory}/caldgemm/caldgemm.f90" "${include_directory}/caldgemm/stream.f90")
  add_library(caldgemm::fortran ALIAS caldgemm_fortran)
  set(modules "${CMAKE_CURRENT_BINARY_DIR}/caldgemm_modules")
  set_target_properties(caldgemm_fortran PROPERTIES
    Fortran_MODULE_DIRECTORY "${modules}" Fortran_FORMAT FREE POSITION_INDEPENDENT_CODE ON)
  target_include_directories(caldgemm_fortran PUBLIC "${modules}")
  target_link_libraries(caldgemm_fortran PUBLIC caldgemm::caldgemm)
endfunction()
