add_executable(lu_kernel_benchmark kernel_benchmark.cpp)
target_link_libraries(lu_kernel_benchmark PRIVATE caldgemm_core)
caldgemm_compile_quickly(lu_kernel_benchmark)

# SimGrid 4 has another interface for building a platform.
pkg_check_modules(simgrid QUIET IMPORTED_TARGET simgrid>=3.32 simgrid<4)
if(simgrid_FOUND)
  add_executable(lu_simulation cluster.cpp kernel_table.cpp main.cpp simulated_steps.cpp)
  caldgemm_compile_in_batches(lu_simulation)
  caldgemm_compile_quickly(lu_simulation)
  target_link_libraries(lu_simulation PRIVATE bench_support caldgemm PkgConfig::simgrid)
  # The link sets the time of this case, which takes 10.2 s on real hosts.
  add_test(NAME LuSimulation.MatchesASlowNetwork COMMAND lu_simulation ${CMAKE_CURRENT_SOURCE_DIR}/h200.txt
    gpus=4 gpus_per_node=1 p=1 n=1024 nb=64 port_rate=478200 mpi=1 tcp=1)
  set_tests_properties(LuSimulation.MatchesASlowNetwork PROPERTIES
    LABELS external PASS_REGULAR_EXPRESSION ": (9[.][3-9]|10)[.0-9]* s")
endif()
