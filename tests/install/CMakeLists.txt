# Each test installs or fetches its own copy outside the checkout, as a user would. Other programs cannot load a
# sanitized library.
if(CALDGEMM_SANITIZE)
  return()
endif()

# The arguments are a script here, and its own.
function(add_install_test name script)
  add_test(NAME Install.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} ${ARGN})
  set_tests_properties(Install.${name} PROPERTIES LABELS external SKIP_RETURN_CODE 77 TIMEOUT 900
    ENVIRONMENT "BUILD=${PROJECT_BINARY_DIR};VERSION=${PROJECT_VERSION};XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/cache")
endfunction()

add_install_test(ExportsOnlyThePublicNames exports.sh)
add_install_test(FortranModulesMatchTheHeaders fortran_modules.sh)
add_install_test(HasAManualPageAndCompletion shell.sh)
add_install_test(RunsWithoutTheOptionalLibraries missing_libraries.sh)
add_install_test(MakesATarballADebAndAnRpm packages.sh)
add_install_test(BootstrapsWithDnf dnf.sh)
add_install_test(ServesTheSamplesThroughFindPackage samples.sh find_package)
add_install_test(ServesTheSamplesThroughPkgConfig samples.sh pkg_config)
add_install_test(ServesTheSamplesThroughFetchContent samples.sh fetch_content)
# It compiles the library again, so it starts first.
set_tests_properties(Install.ServesTheSamplesThroughFetchContent PROPERTIES COST 100)
