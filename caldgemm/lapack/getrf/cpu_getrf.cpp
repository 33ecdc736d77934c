#include "caldgemm/lapack/getrf/cpu_getrf.hpp"

#include <algorithm>
#include <cmath>
#include <new>
#include <vector>

#include "caldgemm/blas/level3/cpu_level3.hpp"
#include "caldgemm/cpu/blas_call.hpp"
#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/cpu/unaligned.hpp"
#include "caldgemm/lapack/permutation.hpp"
#include "caldgemm/lapack/square/host_steps.hpp"

namespace caldgemm::lu {
namespace {

using lapack::swap_elements;

// Applies the row swaps from get_first(j) onwards to each column j.
template <class T, class GetFirst>
void swap_rows_from(const HostMatrix<T>& matrix, std::span<const int64_t> pivots, const GetFirst& get_first) {
  lapack::swap_in_columns(matrix, std::ssize(pivots), [&](T* column, int64_t j) {
    for (int64_t i = get_first(j); i < std::ssize(pivots); ++i)
      swap_elements(column + i, column + pivots[i] - 1);
  });
}

// Gives the factored columns `left` the row swaps of all of those columns, and no others.
template <class T>
void complete_swaps_in_l(const HostMatrix<T>& left, const int64_t* pivots, std::span<const int64_t> edges) {
  const auto find_panel_end = [&](int64_t column) { return std::ranges::upper_bound(edges, column); };
  const auto last = find_panel_end(left.cols - 1);
  for (int64_t j = last[-1]; j < left.cols; ++j) {
    for (int64_t i = *last - 1; i >= left.cols; --i)
      swap_elements(left.data + i + j * left.ld, left.data + pivots[i] - 1 + j * left.ld);
  }
  swap_rows_from(left, {pivots, static_cast<size_t>(left.cols)},
                 [&](int64_t column) { return *find_panel_end(column); });
}

// The row swaps, TRSM and GEMM that the factored columns `left` apply to `right`.
template <class T>
void update_trailing_columns(const HostMatrix<T>& left, const int64_t* pivots, const HostMatrix<T>& right) {
  if (right.empty()) return;
  const int64_t done = left.cols;
  const HostMatrix<T> u = right.block(0, 0, done, right.cols);
  lapack::swap_rows(right, {pivots, static_cast<size_t>(done)});
  const Triangle<T, OnHost> top{{left.block(0, 0, done, done)}, true, true};
  cpu_level3(make_triangular_call(Routine::trsm, Side::left, top, T{1}, u));
  const int64_t below = left.rows - done;
  cpu_gemm<T>({-1, {left.block(done, 0, below, done)}, {u}, 1, right.block(done, 0, below, right.cols)});
}

// Divides by the pivot, whose reciprocal may overflow or underflow.
template <class T>
int64_t factor_column(T* column, int64_t row_count) {
  int64_t pivot_row = 0;
  RealOf<T> max_magnitude = get_pivot_magnitude(load_unaligned(column));
  for (int64_t i = 1; i < row_count; ++i) {
    const RealOf<T> magnitude = get_pivot_magnitude(load_unaligned(column + i));
    if (!std::isgreater(magnitude, max_magnitude)) continue;
    max_magnitude = magnitude;
    pivot_row = i;
  }
  swap_elements(column, column + pivot_row);
  const T pivot = load_unaligned(column);
  for (int64_t i = 1; i < row_count && pivot != T{}; ++i)
    store_unaligned(column + i, load_unaligned(column + i) / pivot);
  return pivot_row + 1;
}

// LAPACK's getrf2, on the calling thread's LAPACK as far as that is safe.
template <class T>
class RecursiveLu {
 public:
  // With `verifies_lapack`, each call of getrf is checked, and undone if a pivot's reciprocal is not normal:
  // OpenBLAS multiplies by it.
  explicit RecursiveLu(bool verifies_lapack) : verifies_lapack_(verifies_lapack) {}

  // Factors what follows `done` factored columns, whose update it has received.
  void factor_trailing_columns(const HostMatrix<T>& a, int64_t* pivots, int64_t done) {
    const int64_t count = std::min(a.rows, a.cols);
    if (done == count) return;
    factor(a.block(done, done, a.rows - done, a.cols - done), pivots + done);
    for (int64_t i = done; i < count; ++i) pivots[i] += done;
    swap_rows_from(a.block(0, 0, a.rows, done), {pivots, static_cast<size_t>(count)},
                   [done](int64_t /*column*/) { return done; });
  }

 private:
  static constexpr int64_t max_backup_elements = 2 << 20;

  // A wide matrix is split after its square part, since OpenBLAS's threaded getrf overruns its buffer on it.
  void factor(const HostMatrix<T>& a, int64_t* pivots) {
    if (a.cols == 1) {
      *pivots = factor_column(a.data, a.rows);
      return;
    }
    if (a.cols <= a.rows && try_lapack(a, pivots)) return;
    const int64_t half = a.cols > a.rows ? a.rows : a.cols > 16 ? round_up(a.cols / 2, 8) : a.cols / 2;
    const HostMatrix<T> left = a.block(0, 0, a.rows, half);
    factor(left, pivots);
    update_trailing_columns(left, pivots, a.block(0, half, a.rows, a.cols - half));
    factor_trailing_columns(a, pivots, half);
  }

  bool try_lapack(const HostMatrix<T>& a, int64_t* pivots) {
    const BlasFunction<T> getrf(BlasLibrary::Routine::getrf, {a});
    if (!getrf || (verifies_lapack_ && !try_back_up(a))) return false;
    int64_t info = 0;
    getrf(a.rows, a.cols, a.data, a.ld, pivots, &info);
    if (verifies_lapack_ && !has_normal_reciprocals<T>({a.block(0, 0, a.cols, a.cols)})) {
      for (int64_t j = 0; j < a.cols; ++j) std::copy_n(&backup_[j * a.rows], a.rows, &a(0, j));
      return false;
    }
    if (ScopedBlasLibrary::get_current()->get_integer_width() == IntegerWidth::bits64) return true;
    // Widens in place, from the end.
    for (int64_t i = a.cols - 1; i >= 0; --i)
      pivots[i] = load_unaligned(reinterpret_cast<int32_t*>(pivots) + i);
    return true;
  }

  bool try_back_up(const HostMatrix<T>& a) {
    if (a.rows * a.cols > max_backup_elements) return false;
    try {
      backup_.clear();
      backup_.reserve(a.rows * a.cols);
    } catch (const std::bad_alloc&) {
      return false;
    }
    for (int64_t j = 0; j < a.cols; ++j) backup_.insert(backup_.end(), &a(0, j), &a(0, j) + a.rows);
    return true;
  }

  bool verifies_lapack_;
  std::vector<T> backup_;
};

}  // namespace

template <class T>
int64_t finish_on_host(const HostMatrix<T>& a, int64_t* pivots, int64_t factored,
                       std::span<const int64_t> edges) noexcept {
  const int64_t count = std::min(a.rows, a.cols);
  const int64_t done = std::min(factored, count);
  const BlasLibrary* const program_library = ScopedBlasLibrary::get_current();
  // Checking OpenBLAS would take longer than a tiny factorisation.
  const ScopedBlasLibrary scope(a.rows * a.cols <= 64 ? program_library : select_blas_library(a.data));
  if (done > 0) {
    const HostMatrix<T> left = a.block(0, 0, a.rows, done);
    complete_swaps_in_l(left, pivots, edges);
    update_trailing_columns(left, pivots, a.block(0, factored, a.rows, a.cols - factored));
  }
  RecursiveLu<T>(program_library == nullptr).factor_trailing_columns(a, pivots, done);
  return lapack::find_zero_pivot(lapack::view_diagonal(a.block(0, 0, count, count)));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T) \
  template int64_t finish_on_host(const HostMatrix<T>&, int64_t*, int64_t, std::span<const int64_t>) noexcept;
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lu
