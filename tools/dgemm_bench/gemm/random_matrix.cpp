#include "tools/dgemm_bench/gemm/random_matrix.hpp"

#include <algorithm>

#include "caldgemm/platform/parallel.hpp"

namespace caldgemm::bench {
namespace {

// SplitMix64's output function, so that any element can be computed on its own.
uint64_t hash_counter(uint64_t counter) {
  uint64_t z = counter * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

template <class Real>
void fill_real(const HostMatrix<Real>& matrix, uint64_t seed, int spread) {
  if (matrix.empty()) return;
  const uint64_t origin = hash_counter(seed + 1);
  parallel_for(matrix.rows * matrix.cols, 1 << 18, [&](int64_t first, int64_t count) {
    for (int64_t i = first % matrix.rows, j = first / matrix.rows; count > 0; i = 0, ++j) {
      const int64_t end = std::min(matrix.rows, i + count);
      for (count -= end - i; i < end; ++i) {
        const auto bits = static_cast<int64_t>(hash_counter(origin + j * matrix.rows + i));
        matrix(i, j) = static_cast<Real>(bits) * Real{0x1p-64};
        if (spread > 0) matrix(i, j) /= static_cast<Real>(1ULL << ((bits & 0xFFFF) * (spread + 1) >> 16));
      }
    }
  });
}

}  // namespace

template <class T>
void fill_random(const HostMatrix<T>& matrix, uint64_t seed, int spread) {
  fill_real(view_as_real<RealOf<T>>(matrix), seed, spread);
}

#define CALDGEMM_INSTANTIATE(T) template void fill_random(const HostMatrix<T>&, uint64_t, int);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::bench
