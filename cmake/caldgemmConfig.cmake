include(${CMAKE_CURRENT_LIST_DIR}/caldgemmTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/fortran.cmake)
caldgemm_add_fortran_target(${CMAKE_CURRENT_LIST_DIR}/../../../include)
