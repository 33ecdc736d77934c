// The built-in GEMM's kernels, compiled for each instruction set and selected at run time.
#pragma once

#include "caldgemm/cpu/prefetcher.hpp"

namespace caldgemm {

// C = alpha * A * op(B) + beta * C, where `a` is the output of GemmKernels::pack.
template <class Real>
struct PackedProduct {
  Real alpha;
  const Real* a;
  Operand<Real, OnHost> b;
  Real beta;
  HostMatrix<Real> c;
};

// The largest vector, in bytes. Packed columns are padded to a multiple of the vector length.
constexpr int64_t max_vector_bytes = 64;

template <class T>
struct GemmKernels {
  // A complex element z becomes the real block [re -im; im re] of alpha * z, so that the real kernel can take
  // B and C as real matrices with twice the rows. For a real T, `alpha` is ignored.
  void (*pack)(const Operand<T, OnHost>& a, T alpha, RealOf<T>* packed);
  void (*multiply)(const PackedProduct<RealOf<T>>& product, Prefetcher& prefetcher);
};

// For a C of `row_count` rows. All kernels of one CPU round alike.
template <class T>
GemmKernels<T> select_gemm_kernels(int64_t row_count);

// Multiplies without packing if no size exceeds `max_size`, at most 16, and the shape suits that kernel.
// Otherwise returns false, with C unmodified.
[[nodiscard]] bool try_tiny_gemm(const HostProduct& product, int64_t max_size);

}  // namespace caldgemm
