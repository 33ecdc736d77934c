# `cpack` in the build directory makes a tarball, a .deb where dpkg-shlibdeps is installed, and an RPM where
# rpmbuild is.
set(CPACK_GENERATOR TGZ)
find_program(CPACK_SHLIBDEPS dpkg-shlibdeps)
if(CPACK_SHLIBDEPS)
  list(APPEND CPACK_GENERATOR DEB)
endif()
find_program(CALDGEMM_RPMBUILD rpmbuild)
if(CALDGEMM_RPMBUILD)
  list(APPEND CPACK_GENERATOR RPM)
endif()
set(CPACK_PACKAGE_FILE_NAME caldgemm-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PACKAGE_CONTACT "The caldgemm project <maintainers@caldgemm.example>" CACHE STRING "The packager")
set(CPACK_STRIP_FILES ON)
set(CPACK_VERBATIM_VARIABLES ON)
set(description "Multiplies and factors matrices of any size on CUDA and OpenCL devices and the
CPU. This package has the libraries, their headers and dgemm_bench.")
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/deb_policy.cmake)

set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "${description}")
file(CONFIGURE OUTPUT triggers CONTENT "activate-noawait ldconfig\n")
set(shlibs libcaldgemm libcaldgemm_blas libcaldgemm_hpl)
list(TRANSFORM shlibs APPEND " ${PROJECT_VERSION_MAJOR} caldgemm (>= ${PROJECT_VERSION})\n")
file(WRITE ${PROJECT_BINARY_DIR}/shlibs ${shlibs})
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${PROJECT_BINARY_DIR}/triggers ${PROJECT_BINARY_DIR}/shlibs)

set(CPACK_RPM_FILE_NAME RPM-DEFAULT)
set(CPACK_RPM_COMPRESSION_TYPE gzip)
set(CPACK_RPM_PACKAGE_LICENSE MIT)
set(CPACK_RPM_PACKAGE_VENDOR "The caldgemm project")
set(CPACK_RPM_PACKAGE_DESCRIPTION "${description}")
set(CPACK_RPM_EXCLUDE_FROM_AUTO_FILELIST_ADDITION
  /usr/lib/cmake /usr/lib/pkgconfig /usr/share/bash-completion /usr/share/bash-completion/completions /usr/share/fish
  /usr/share/fish/vendor_completions.d /usr/share/man /usr/share/man/man1 /usr/share/zsh)
# The private libraries serve no other package, and the optional parts run without their vendors' libraries.
set(excluded_libraries caldgemm_core clBLAS cu OpenCL clblast)
if(CALDGEMM_BUNDLE_DIRECTORY)
  file(GLOB bundled_libraries ${CALDGEMM_BUNDLE_DIRECTORY}/lib/caldgemm/lib*)
  list(TRANSFORM bundled_libraries REPLACE "^.*/lib([^./]*)[^/]*$" "\\1")
  list(APPEND excluded_libraries ${bundled_libraries})
else()
  # OpenBLAS is opened at run time.
  set(CPACK_RPM_PACKAGE_REQUIRES openblas-threads)
endif()
list(JOIN excluded_libraries | excluded_libraries)
set(CPACK_RPM_SPEC_MORE_DEFINE "%define _build_id_links none
%define __provides_exclude_from ^/usr/lib/caldgemm/
%define __requires_exclude ^lib(${excluded_libraries})")

set(CPACK_BUILT_TREE ${PROJECT_BINARY_DIR})
set(CPACK_PROJECT_CONFIG_FILE ${CMAKE_CURRENT_LIST_DIR}/deb_dependencies.cmake)
include(CPack)
