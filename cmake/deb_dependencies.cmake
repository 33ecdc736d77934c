# cpack runs this. Its own search for dependencies would require the libraries of each optional part too.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()

# The packages that hold the libraries of those of the files that were built.
function(packages_needed_by result)
  list(TRANSFORM ARGN PREPEND ${CPACK_BUILT_TREE}/)
  file(GLOB files ${ARGN})
  if(NOT files)
    return()
  endif()
  # dpkg-shlibdeps runs only beside a debian/control.
  set(scratch ${CPACK_BUILT_TREE}/shlibdeps)
  file(WRITE ${scratch}/debian/control "")
  execute_process(COMMAND ${CPACK_SHLIBDEPS} -O --warnings=0 --ignore-missing-info -xcaldgemm
    -l${CPACK_BUILT_TREE}/lib -l${CPACK_BUILT_TREE}/lib/caldgemm ${files}
    WORKING_DIRECTORY ${scratch} OUTPUT_VARIABLE line ERROR_VARIABLE errors RESULT_VARIABLE status)
  if(NOT status EQUAL 0 OR NOT line MATCHES "shlibs:Depends=([^\n]+)")
    message(FATAL_ERROR "dpkg-shlibdeps failed: ${errors}")
  endif()
  string(REPLACE ", " ";" packages "${CMAKE_MATCH_1}")
  set(${result} ${packages} PARENT_SCOPE)
endfunction()

packages_needed_by(required bin/dgemm_bench lib/libcaldgemm.so lib/libcaldgemm_blas.so
  lib/caldgemm/libcaldgemm_core.so lib/caldgemm/backend_host.so lib/caldgemm/dropin.so)
# CUDA is left out: its libraries come under many names, and often from no package.
packages_needed_by(optional lib/libcaldgemm_hpl.so lib/caldgemm/*_opencl.so)

# OpenBLAS is opened at run time.
list(APPEND required libopenblas0)
foreach(package IN LISTS required)
  string(REGEX REPLACE " .*" "" name "${package}")
  string(REPLACE "+" "[+]" name ${name})
  list(FILTER optional EXCLUDE REGEX "^${name}( |$)")
endforeach()
list(JOIN required ", " CPACK_DEBIAN_PACKAGE_DEPENDS)
list(JOIN optional ", " CPACK_DEBIAN_PACKAGE_SUGGESTS)
