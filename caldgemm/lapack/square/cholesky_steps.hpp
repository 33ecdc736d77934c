// The two Level-3 steps of A = L L', where ' is the conjugate transpose. An upper triangle stores L'.
#pragma once

#include "caldgemm/lapack/square/stored_triangle.hpp"

namespace caldgemm::lapack {

// A(rows, cols) -= L(rows, terms) L(cols, terms)'
template <class T, class Where>
Product<T, Where> make_cholesky_update(const StoredTriangle<T, Where>& a, const Lines& rows,
                                       const Lines& cols, const Lines& terms) {
  const Matrix<T, Where> row_factor = a.block(rows, terms);
  const Matrix<T, Where> column_factor = a.block(cols, terms);
  if (a.lower) return {T{-1}, {row_factor}, make_adjoint(column_factor), T{1}, a.block(rows, cols)};
  return {T{-1}, make_adjoint(column_factor), {row_factor}, T{1}, a.block(rows, cols)};
}

// L(rows, cols) = A(rows, cols) inverse(L(cols, cols)')
template <class T, class Where>
Level3<T, Where> make_cholesky_solve(const StoredTriangle<T, Where>& a, const Lines& rows,
                                     const Lines& cols) {
  return make_triangular_call(Routine::trsm, a.lower ? Side::right : Side::left,
                              a.diagonal(cols).apply(Operation::conjugate_transpose), T{1},
                              a.block(rows, cols));
}

}  // namespace caldgemm::lapack
