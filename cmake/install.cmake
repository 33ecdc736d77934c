# The headers and the manual, and what lets another project find the library: find_package and pkg-config.
include(CMakePackageConfigHelpers)

install(DIRECTORY caldgemm/include/ DESTINATION include)
install(FILES CHANGELOG.md README.md DESTINATION share/doc/caldgemm)
install(FILES LICENSE DESTINATION share/doc/caldgemm RENAME copyright)
install(DIRECTORY docs DESTINATION share/doc/caldgemm)

set(CALDGEMM_BUNDLE_DIRECTORY "" CACHE PATH "A tree of third-party files to install with the library")
if(CALDGEMM_BUNDLE_DIRECTORY)
  install(DIRECTORY ${CALDGEMM_BUNDLE_DIRECTORY}/ DESTINATION .)
endif()

install(EXPORT caldgemm NAMESPACE caldgemm:: FILE caldgemmTargets.cmake DESTINATION lib/cmake/caldgemm)
write_basic_package_version_file(caldgemmConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/caldgemmConfig.cmake cmake/fortran.cmake ${PROJECT_BINARY_DIR}/caldgemmConfigVersion.cmake
  DESTINATION lib/cmake/caldgemm)

configure_file(cmake/caldgemm.pc.in caldgemm.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/caldgemm.pc DESTINATION lib/pkgconfig)

include(cmake/fortran.cmake)
caldgemm_add_fortran_target(${PROJECT_SOURCE_DIR}/caldgemm/include)
