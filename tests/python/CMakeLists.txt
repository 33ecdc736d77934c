# They import the package from the build tree.
function(add_python_test name)
  add_test(NAME Python.${name} COMMAND ${Python_EXECUTABLE} -B -m pytest -q -p no:cacheprovider --assert=plain ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(Python.${name} PROPERTIES LABELS external TIMEOUT 300
    ENVIRONMENT "PYTHONPATH=${PROJECT_BINARY_DIR}/python;CALDGEMM_DEVICES=host;OPENBLAS_NUM_THREADS=1")
endfunction()

find_package(Python REQUIRED COMPONENTS Interpreter)
add_python_test(Functions test_linalg.py test_matmul.py)
add_python_test(Interpreter test_interpreter.py)
