caldgemm_add_tests(cpu blas_threads_test.cpp blend_test.cpp builtin_gemm_test.cpp cpu_blas_test.cpp skinny_call_test.cpp)
# It interposes malloc() and pthread_create(), as the sanitizers do.
if(NOT CALDGEMM_SANITIZE)
  caldgemm_add_tests(cpu_limits resource_limits_test.cpp)
  set_target_properties(cpu_limits_tests PROPERTIES ENABLE_EXPORTS ON)
endif()
