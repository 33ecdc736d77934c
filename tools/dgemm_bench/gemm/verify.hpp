// Checking a product against its error bound. One verifier serves any number of runs on the same A and B.
#pragma once

#include <memory>
#include <span>

#include "caldgemm/device/device.hpp"

namespace caldgemm::bench {

class Verifier : public Interface {
 public:
  // Call before each run: records the initial C.
  virtual void prepare() = 0;
  // The maximum ratio of the error to its rounding bound: at most 1 for a correct result, infinity for NaN.
  [[nodiscard]] virtual double compute_error() = 0;
};

// Freivalds' check: multiplies both sides by a random vector. It needs O(m + n + k) memory and no BLAS.
template <class T = double>
std::unique_ptr<Verifier> make_vector_verifier(const Product<T, OnHost>& product, uint64_t seed);

// Freivalds' check on each product, in parallel.
std::unique_ptr<Verifier> make_batch_verifier(std::span<const HostProduct> products, uint64_t seed);

// Compares each element with OpenBLAS's, on a copy of C.
template <class T = double>
std::unique_ptr<Verifier> make_full_verifier(const Product<T, OnHost>& product);

}  // namespace caldgemm::bench
