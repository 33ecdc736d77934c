// The test device's DecompositionKernels, which call OpenBLAS's LAPACK.
#pragma once

#include "backends/host/host_stream.hpp"
#include "caldgemm/device/decomposition_kernels.hpp"

namespace caldgemm::testing {

std::unique_ptr<DecompositionKernels> make_test_decomposition_kernels(HostStream& stream);

}  // namespace caldgemm::testing
