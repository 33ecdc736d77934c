// LAPACK's row and column swaps in host memory, at any alignment. Pivot indices count from 1. Like cpu_gemm,
// these functions always finish.
#pragma once

#include <algorithm>
#include <span>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/cpu/unaligned.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm::lapack {

template <class T>
void swap_elements(T* first, T* second) {
  const T value = load_unaligned(first);
  store_unaligned(first, load_unaligned(second));
  store_unaligned(second, value);
}

// Calls swap_in_column(address, j) for each column j, which makes about `swap_count` swaps.
template <class T, class Swap>
void swap_in_columns(const HostMatrix<T>& matrix, int64_t swap_count, const Swap& swap_in_column) {
  if (matrix.empty() || swap_count == 0) return;
  const auto swap_in_range = [&](int64_t first, int64_t count) {
    for (int64_t j = first; j < first + count; ++j) swap_in_column(matrix.data + j * matrix.ld, j);
  };
  const int64_t grain = ceil_div(1 << 14, swap_count);
  parallel_for(matrix.cols, grain, swap_in_range, matrix.cols > grain ? get_cpu_thread_count() : 1);
}

// laswp: B = P B, or with `reversed` B = P' B.
template <class T>
void swap_rows(const HostMatrix<T>& b, std::span<const int64_t> pivots, bool reversed = false) {
  const int64_t count = std::ssize(pivots);
  swap_in_columns(b, count, [&](T* column, int64_t /*j*/) {
    for (int64_t step = 0; step < count; ++step) {
      const int64_t i = reversed ? count - 1 - step : step;
      swap_elements(column + i, column + pivots[i] - 1);
    }
  });
}

// X = X P.
template <class T>
void unswap_columns(const HostMatrix<T>& x, std::span<const int64_t> pivots) {
  const auto swap_in_rows = [&](int64_t first, int64_t count) {
    for (int64_t j = std::ssize(pivots) - 1; j >= 0; --j) {
      T* const column = x.data + first + j * x.ld;
      T* const other = x.data + first + (pivots[j] - 1) * x.ld;
      for (int64_t i = 0; i < count && column != other; ++i) swap_elements(column + i, other + i);
    }
  };
  parallel_for(x.rows, 512, swap_in_rows, get_cpu_thread_count());
}

}  // namespace caldgemm::lapack
