// A triangle that a factorisation or an inversion overwrites. Blocks are addressed as if it were lower: an
// upper triangle swaps rows and columns, so one algorithm serves both.
#pragma once

#include "caldgemm/blas/level3/level3_call.hpp"
#include "caldgemm/cpu/blend.hpp"

namespace caldgemm::lapack {

// The lines from `first` to before `end`.
inline Lines make_lines(int64_t first, int64_t end) { return {first, end - first}; }

template <class T, class Where>
struct StoredTriangle {
  Matrix<T, Where> stored;
  bool lower = true, unit = false;

  [[nodiscard]] int64_t order() const { return stored.rows; }
  [[nodiscard]] Rect rect(const Lines& rows, const Lines& cols) const {
    return lower ? Rect{rows.first, cols.first, rows.count, cols.count}
                 : Rect{cols.first, rows.first, cols.count, rows.count};
  }
  [[nodiscard]] Matrix<T, Where> block(const Lines& rows, const Lines& cols) const {
    return stored.block(rect(rows, cols));
  }
  [[nodiscard]] StoredTriangle diagonal(const Lines& lines) const {
    return {block(lines, lines), lower, unit};
  }
  // The elements that may be accessed.
  [[nodiscard]] Band get_band() const {
    const int64_t skipped = unit ? 1 : 0;
    return lower ? Band{.min_offset = skipped} : Band{.max_offset = -skipped};
  }
  [[nodiscard]] Triangle<T, Where> apply(Operation operation = Operation::none) const {
    const bool transposed = operation != Operation::none;
    return {{stored, transposed, is_complex<T> && operation == Operation::conjugate_transpose},
            lower != transposed,
            unit};
  }
};

template <class T>
using HostTriangle = StoredTriangle<T, OnHost>;
template <class T>
using DeviceTriangle = StoredTriangle<T, OnDevice>;

template <class T, class Where>
Operand<std::remove_const_t<T>, Where> make_adjoint(const Matrix<T, Where>& matrix) {
  return {matrix, true, is_complex<std::remove_const_t<T>>};
}

}  // namespace caldgemm::lapack
