// Unblocked Cholesky factorisation on the calling thread.
#pragma once

#include <cmath>
#include <cstdint>

#include "caldgemm/device/scalar.hpp"

namespace caldgemm {

// As SolverKernels::factor_cholesky(), for the lower triangle a[i * row_step + j * col_step]. Returns false
// at a pivot that is not positive.
template <class T>
bool factor_small_cholesky(T* a, int64_t order, int64_t row_step, int64_t col_step) {
  const auto at = [=](int64_t i, int64_t j) -> T& { return a[i * row_step + j * col_step]; };
  for (int64_t j = 0; j < order; ++j) {
    const RealOf<T> pivot = std::real(at(j, j));
    at(j, j) = pivot;
    if (!std::isgreater(pivot, 0)) return false;
    const RealOf<T> root = std::sqrt(pivot);
    at(j, j) = root;
    for (int64_t i = j + 1; i < order; ++i) at(i, j) /= root;
    for (int64_t k = j + 1; k < order; ++k) {
      for (int64_t i = k; i < order; ++i) at(i, k) -= at(i, j) * conjugate(at(k, j));
    }
  }
  return true;
}

}  // namespace caldgemm
