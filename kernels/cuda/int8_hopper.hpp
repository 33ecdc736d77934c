// Launches the INT8 product for GPUs of compute capability 9.0.
#pragma once

#include <cuda.h>

#include "kernels/cuda/int8.hpp"

namespace caldgemm::cuda {

// The tensor maps have the dimensions (terms, lines, planes), boxes of int8::term_step x box_lines x 1, and
// the 128-byte swizzle.
constexpr int box_lines = 128;

struct HopperProduct {
  CUtensorMap a, b;
  int terms;  // A positive multiple of int8::term_step.
  int planes_per_modulus;
  std::array<int8::Modulus, int8::max_moduli> moduli;
};

// For each plane, to = transpose(a) * b, or with `adds` to += that. Sum is int32_t, or int8_t for residues.
template <class Sum>
cudaError_t launch_hopper_product(const HopperProduct& product, bool adds, const int8::Planes<Sum>& to,
                                  int multiprocessors, cudaStream_t stream);

}  // namespace caldgemm::cuda
