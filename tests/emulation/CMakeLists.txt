caldgemm_add_tests(emulation
  arithmetic_test.cpp
  certificate_test.cpp
  encoding_test.cpp
  hard_inputs_test.cpp
  level3_test.cpp
  pipeline_test.cpp
  precision_test.cpp
  real_problem.cpp
  reports_test.cpp
)
# Its references take longer to run than to compile.
set_source_files_properties(real_problem.cpp PROPERTIES COMPILE_OPTIONS -O1 SKIP_PRECOMPILE_HEADERS ON)
add_dependencies(emulation_tests dgemm_bench)
