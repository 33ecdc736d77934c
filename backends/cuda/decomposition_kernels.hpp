// QR, eigenvalues and the SVD on one CUDA stream, by cuSOLVER.
#pragma once

#include "backends/cuda/context.hpp"
#include "caldgemm/device/decomposition_kernels.hpp"

namespace caldgemm::cuda {

class CudaStream;

// Loads cuSOLVER on the first call. Null if it cannot be loaded. Workspaces are allocated from `device`.
std::unique_ptr<DecompositionKernels> make_decomposition_kernels(CudaStream& stream, ContextPtr context,
                                                                 Device& device);

}  // namespace caldgemm::cuda
