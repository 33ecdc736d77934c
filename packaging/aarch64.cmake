# Cross-compiles for aarch64 on Debian or Ubuntu, and runs the tests under qemu-user. See docs/install.md.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64)
if(NOT DEFINED ENV{PKG_CONFIG_LIBDIR})
  set(ENV{PKG_CONFIG_LIBDIR} /usr/lib/aarch64-linux-gnu/pkgconfig:/usr/share/pkgconfig)
endif()
# Those that are installed are the build machine's.
set(CMAKE_DISABLE_FIND_PACKAGE_CUDAToolkit ON CACHE BOOL "")
set(CMAKE_DISABLE_FIND_PACKAGE_MPI ON CACHE BOOL "")
