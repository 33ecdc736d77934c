// trtri, potri and getri on one device, as solves on the identity matrix.
#pragma once

#include "caldgemm/lapack/square/device_call.hpp"
#include "caldgemm/lapack/square/host_inverse.hpp"

namespace caldgemm::lapack {

// Launches the inversion of device.get_matrix() and its transfers. Returns the matrix that will hold the
// result, which for getri lacks the column swaps.
template <class T>
DeviceMatrix<T> launch_inverse(DeviceCall<T>& device, InverseLogs& logs);

}  // namespace caldgemm::lapack
