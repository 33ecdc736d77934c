// A call of a LAPACK routine on a square matrix: a Cholesky factorisation, a solve or an inverse.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "caldgemm/lapack/square/stored_triangle.hpp"

namespace caldgemm::lapack {

enum class SquareRoutine { getrs, getri, potrf, potrs, potri, posv, trtrs, trtri };
inline constexpr std::array<std::string_view, 8> square_routine_names{"getrs", "getri", "potrf", "potrs",
                                                                      "potri", "posv",  "trtrs", "trtri"};

template <class T>
struct SquareCall {
  SquareRoutine routine = SquareRoutine::potrf;
  // For getrs and getri, the upper triangle U. L is stored below it.
  HostTriangle<T> a;
  HostMatrix<T> b = {};
  Operation operation = Operation::none;  // Of A, in getrs and trtrs.
  std::span<const int64_t> pivots = {};   // Counted from 1.

  [[nodiscard]] bool has_lu_factors() const {
    return routine == SquareRoutine::getrs || routine == SquareRoutine::getri;
  }
  [[nodiscard]] bool factors() const {
    return routine == SquareRoutine::potrf || routine == SquareRoutine::posv;
  }
  [[nodiscard]] bool inverts() const {
    using enum SquareRoutine;
    return routine == getri || routine == potri || routine == trtri;
  }
  // Whether a zero on the diagonal ends the call before anything is written.
  [[nodiscard]] bool checks_singularity() const {
    return (inverts() || routine == SquareRoutine::trtrs) && !a.unit;
  }

  // The triangles that B is solved with, in order.
  [[nodiscard]] std::array<std::optional<Triangle<T, OnHost>>, 2> list_solves() const {
    if (b.empty()) return {};
    if (routine == SquareRoutine::trtrs) return {a.apply(operation)};
    const bool is_lu = routine == SquareRoutine::getrs;
    const Triangle<T, OnHost> first = a.apply(operation);
    const Triangle<T, OnHost> second = is_lu ? HostTriangle<T>{a.stored, true, true}.apply(operation)
                                             : a.apply(Operation::conjugate_transpose);
    if (first.lower) return {first, second};
    return {second, first};
  }
};

// The diagonal of a square matrix, as a row.
template <class T, class Where>
Matrix<T, Where> view_diagonal(const Matrix<T, Where>& square) {
  return {square.data, 1, square.cols, square.ld + 1};
}

}  // namespace caldgemm::lapack
