# Timed by hand, never by ctest.
add_executable(balance_benchmark balance_benchmark.cpp)
target_link_libraries(balance_benchmark PRIVATE test_support)

add_executable(blas_benchmark blas_benchmark.cpp)
target_link_libraries(blas_benchmark PRIVATE bench_support caldgemm)
add_dependencies(blas_benchmark caldgemm_blas)

add_subdirectory(lu_simulation)
