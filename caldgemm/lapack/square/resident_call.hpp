// A SquareCall whose matrices are in device memory. Its pivots are in host memory.
#pragma once

#include "caldgemm/lapack/square/device_call.hpp"

namespace caldgemm::lapack {

// Returns LAPACK's info, once all commands are complete.
template <class T>
int64_t run_resident_call(DeviceCall<T>& device);

}  // namespace caldgemm::lapack
