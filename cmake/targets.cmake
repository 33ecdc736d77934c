# Compiler settings, and where targets go. The build tree has the installed layout, so both are relocatable:
# bin/, lib/ for what programs link, and lib/caldgemm/ for the core and the modules that it loads.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
list(PREPEND CMAKE_INSTALL_RPATH $ORIGIN $ORIGIN/caldgemm $ORIGIN/../lib $ORIGIN/../lib/caldgemm)
# A CUDA toolkit is often outside the loader's path.
if(NOT DEFINED CMAKE_INSTALL_RPATH_USE_LINK_PATH)
  set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)
endif()

add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX>:-Wall;-Wextra;-Wpedantic>")
# In a unity build, GCC takes each source file for a header.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-subobject-linkage>)

set(CALDGEMM_SANITIZE "" CACHE STRING "Value for -fsanitize, such as thread")
if(CALDGEMM_SANITIZE)
  # UBSan's traps compile faster than its messages. AddressSanitizer prints their stack.
  add_compile_options(-g1 -fsanitize=${CALDGEMM_SANITIZE} -fsanitize-trap=undefined -D_GLIBCXX_ASSERTIONS)
  # BLAS routines are called through untyped pointers.
  add_compile_options($<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)
  add_link_options(-fsanitize=${CALDGEMM_SANITIZE})
endif()

# The process may have an older libstdc++, as in a conda environment. So each library of a release build has a
# hidden copy of what it uses of libstdc++ and of fmt, and `throw;` works only in the library that caught the
# exception. libgcc_s stays shared.
if(CALDGEMM_SANITIZE OR NOT CMAKE_BUILD_TYPE MATCHES "^(Release|RelWithDebInfo|MinSizeRel|None|)$")
  set(is_runtime_private OFF)
else()
  set(is_runtime_private ON)
endif()
option(CALDGEMM_STATIC_LIBSTDCXX "Link libstdc++ and fmt into each library" ${is_runtime_private})

function(caldgemm_link_cxx_runtime target)
  if(NOT CALDGEMM_STATIC_LIBSTDCXX)
    return()
  endif()
  target_link_options(${target} PRIVATE
    -static-libstdc++ LINKER:--exclude-libs,libstdc++.a,--gc-sections,-Bsymbolic-functions)
  if(target STREQUAL "caldgemm_core")
    target_link_options(${target} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/core_exports.map)
  else()
    # See platform/exception_memory.cpp.
    foreach(name allocate free allocate_dependent free_dependent)
      target_link_options(${target} PRIVATE LINKER:--wrap=__cxa_${name}_exception)
    endforeach()
  endif()
endfunction()

# For code that takes longer to compile than to run.
function(caldgemm_compile_quickly target)
  target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
endfunction()

# A sanitized build is unoptimised, except for the targets that loop over matrix elements.
function(caldgemm_optimize_when_sanitized target)
  if(CALDGEMM_SANITIZE)
    target_compile_options(${target} PRIVATE -O1)
  endif()
endfunction()

# Most of a file's time goes to the headers, so several files are compiled as one. Their local names must differ.
function(caldgemm_compile_in_batches target)
  if(NOT CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 14)
  endif()
endfunction()

# Adds the sources of one directory as one unity translation unit, which other directories' changes leave cached.
function(caldgemm_add_sources target directory)
  list(TRANSFORM ARGN PREPEND ${directory}/ OUTPUT_VARIABLE sources)
  string(MAKE_C_IDENTIFIER ${directory} group)
  target_sources(${target} PRIVATE ${sources})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${group})
  if(NOT CMAKE_UNITY_BUILD)
    set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  endif()
endfunction()

# What libraries and modules share. `directory` is below the prefix.
function(caldgemm_place target directory)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  target_link_libraries(${target} PRIVATE caldgemm_core)
  target_link_options(${target} PRIVATE LINKER:--as-needed)
  caldgemm_link_cxx_runtime(${target})
  caldgemm_compile_in_batches(${target})
  set_target_properties(${target} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# A library that programs link or preload. It exports only what is marked CALDGEMM_API.
function(caldgemm_add_library name)
  add_library(${name} SHARED ${ARGN})
  caldgemm_place(${name} lib)
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map)
  set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  install(TARGETS ${name} EXPORT caldgemm LIBRARY DESTINATION lib)
endfunction()

# A module that module_path() finds, such as a backend.
function(caldgemm_add_module name)
  add_library(${name} MODULE ${ARGN})
  caldgemm_place(${name} lib/caldgemm)
  set_target_properties(${name} PROPERTIES PREFIX "")
  install(TARGETS ${name} LIBRARY DESTINATION lib/caldgemm)
endfunction()
