caldgemm_add_tests(lapack
  arithmetic_test.cpp
  distributed_test.cpp
  getrf_test.cpp
  kernels_test.cpp
  thread_grid.cpp
)
caldgemm_add_tests(square square_problem.cpp square_test.cpp)
caldgemm_add_tests(decomposition decomposition_test.cpp)
