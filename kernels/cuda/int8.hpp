// Launches the kernels behind Int8Kernels, which specifies them. All pointers are to device memory.
#pragma once

#include <driver_types.h>

#include "caldgemm/device/int8_lines.hpp"

namespace caldgemm::cuda {

struct ReconstructArguments {
  int8::Planes<int8_t> products;
  const int8::LineNorms *a, *b;
  int8::Output c;
};

cudaError_t launch_balance(const int8::Lines& a, const int8::Lines& b, cudaStream_t stream);
cudaError_t launch_norms(const int8::Lines& lines, cudaStream_t stream);
cudaError_t launch_required_limits(const int8::Planes<int32_t>& products, const int8::Lines& a,
                                   const int8::Lines& b, int8::RequiredLimits* limits, cudaStream_t stream);

// `system` has encoding.moduli moduli, unless that is 0.
cudaError_t launch_convert(const int8::Lines& lines, int8::Encoding encoding,
                           const int8::ResidueSystem& system, const int8::Planes<int8_t>& to,
                           cudaStream_t stream);
// Stores one plane of sums as residues, or with `adds` adds it to those at `residues`, which has the same ld.
cudaError_t launch_reduce(const int8::Planes<int32_t>& sums, int8::Modulus modulus, bool adds,
                          int8_t* residues, cudaStream_t stream);
cudaError_t launch_reconstruct(const ReconstructArguments& tile, int8::Encoding encoding,
                               const int8::ResidueSystem& system, cudaStream_t stream);

}  // namespace caldgemm::cuda
