# The OpenCL backend needs the ICD loader and the Khronos C++ bindings. CLBlast is only a baseline.
find_package(OpenCL 1.2)
find_path(OpenCL_BINDINGS_DIR CL/opencl.hpp HINTS ${OpenCL_INCLUDE_DIRS})
if(OpenCL_FOUND AND NOT OpenCL_BINDINGS_DIR)
  message(STATUS "No OpenCL backend: CL/opencl.hpp is missing")
  set(OpenCL_FOUND FALSE)
endif()
if(OpenCL_FOUND)
  pkg_check_modules(clblast IMPORTED_TARGET clblast)
else()
  set(clblast_FOUND FALSE) # The cache may hold an earlier answer.
endif()
