// The module that links cuSOLVER, so that the CUDA backend starts without it. The backend finds cuSOLVER's
// functions through this module's handle.
#include <cusolverDn.h>

// The reference keeps the linker from dropping the library.
extern "C" [[gnu::visibility("default")]] cusolverStatus_t caldgemm_create_cusolver(
    cusolverDnHandle_t* handle) {
  return cusolverDnCreate(handle);
}
