// Redirects the BLAS and LAPACK imports of the loaded ELF objects to the drop-in, as LD_PRELOAD would have.
// Not thread-safe: the callers hold the GIL.
#pragma once

#include <map>
#include <string>

namespace caldgemm::python {

// Rebinds the objects that were not visited since restore_imports(). `dropin_handle` is from dlopen. Returns,
// by path, whether an object's calls now reach the drop-in; objects that have no BLAS name are omitted.
std::map<std::string, bool> rebind_imports(void* dropin_handle);

void restore_imports();

}  // namespace caldgemm::python
