caldgemm_add_library(caldgemm_hpl
  glue.cpp
  input_file.cpp
  session.cpp
)
target_include_directories(caldgemm_hpl PRIVATE include)
# For the backends and the MPI modules, which it loads.
add_dependencies(caldgemm_hpl caldgemm mpi_modules)

configure_file(caldgemm-hpl.pc.in caldgemm-hpl.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/caldgemm-hpl.pc DESTINATION lib/pkgconfig)
install(DIRECTORY include/ DESTINATION include)
install(PROGRAMS build_hpl.sh DESTINATION bin RENAME caldgemm-build-hpl)
install(FILES hpl.patch hpcc.patch DESTINATION share/caldgemm)
