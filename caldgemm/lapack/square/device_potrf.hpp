// Left-looking Cholesky factorisation on one device, with a lookahead of one panel. A block column is needed
// only at its own step and is final after it, so both transfers overlap the arithmetic.
#pragma once

#include "caldgemm/lapack/square/device_call.hpp"

namespace caldgemm::lapack {

// Launches the factorisation of device.get_matrix() and its transfers. Later commands of the compute stream
// follow it. The first pivot that is not positive stays on the diagonal, and later columns are undefined.
template <class T>
void launch_potrf(DeviceCall<T>& device, CommitLog& log);

}  // namespace caldgemm::lapack
