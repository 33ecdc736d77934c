# The patched HPL is built as a user would build it, against an installed copy.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/prefix)
set(hpcc ${CMAKE_CURRENT_BINARY_DIR}/hpcc)
add_test(NAME Hpl.Install COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
add_test(NAME Hpl.Build COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/build_hpcc.sh ${prefix} ${hpcc})
set_tests_properties(Hpl.Install PROPERTIES LABELS external FIXTURES_SETUP hpl_prefix)
set_tests_properties(Hpl.Build PROPERTIES LABELS external FIXTURES_REQUIRED hpl_prefix FIXTURES_SETUP hpl TIMEOUT 600)

caldgemm_add_tests(hpl hpl_test.cpp ../monitor/fake_machine.cpp ../tools/dgemm_bench/cluster/mpi_job_test.cpp
  ../../hpl-patch/input_file.cpp PROPERTIES LABELS external FIXTURES_REQUIRED hpl)
target_compile_definitions(hpl_tests PRIVATE HPCC_DIRECTORY="${hpcc}" HPL_PREFIX="${prefix}"
  MPIEXEC="${MPIEXEC_EXECUTABLE}" NAMESPACE_HOSTS="${PROJECT_SOURCE_DIR}/tests/support/namespace_hosts.sh")
add_dependencies(hpl_tests backend_test mock_nvml caldgemm_hpl dgemm_bench)
