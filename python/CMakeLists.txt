# The package is a prefix too: it has bin/ and lib/. In the build tree, python/caldgemm links to them.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(python_extension STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  ../caldgemm/api/dropin/loaded_objects.cpp
  native/device_solve.cpp
  native/module.cpp
  native/rebinding.cpp
  native/strided_copy.cpp
)
# Our warnings and linters do not apply to nanobind's own library.
get_target_property(nanobind_library python_extension LINK_LIBRARIES)
list(FILTER nanobind_library INCLUDE REGEX ^nanobind)
set_target_properties(${nanobind_library} PROPERTIES COMPILE_WARNING_AS_ERROR OFF EXPORT_COMPILE_COMMANDS OFF)
caldgemm_compile_in_batches(python_extension)
caldgemm_place(python_extension python/caldgemm)
target_link_libraries(python_extension PRIVATE call_statistics ${CMAKE_DL_LIBS})
set_target_properties(python_extension PROPERTIES OUTPUT_NAME _native INSTALL_RPATH $ORIGIN/lib/caldgemm)
add_dependencies(python_extension caldgemm caldgemm_blas)
install(TARGETS python_extension LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/caldgemm)
file(GLOB sources CONFIGURE_DEPENDS caldgemm/*.py)
foreach(path IN LISTS sources ITEMS ../../bin ../../lib)
  cmake_path(GET path FILENAME name)
  file(CREATE_LINK ${path} ${CMAKE_CURRENT_BINARY_DIR}/caldgemm/${name} SYMBOLIC)
endforeach()
