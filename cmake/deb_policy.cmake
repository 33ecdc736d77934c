# cpack runs this on the staged files. It adds what Debian's policy requires of a package.
if(NOT CPACK_GENERATOR STREQUAL DEB)
  return()
endif()
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)

string(TIMESTAMP date "%a, %d %b %Y %H:%M:%S +0000" UTC)
file(WRITE ${share}/doc/caldgemm/changelog "caldgemm (${CPACK_PACKAGE_VERSION}) unstable; urgency=medium

  * See CHANGELOG.md.

 -- ${CPACK_PACKAGE_CONTACT}  ${date}
")
file(GLOB manual_pages ${share}/man/man1/*.1)
execute_process(COMMAND gzip -9 --no-name ${share}/doc/caldgemm/changelog ${manual_pages} COMMAND_ERROR_IS_FATAL ANY)

file(WRITE ${share}/lintian/overrides/caldgemm "# A CUDA toolkit is often outside the loader's path, and in no package.
caldgemm: custom-library-search-path RUNPATH * [usr/lib/caldgemm/*cu*.so]
")
