// A call of a Level-3 routine other than GEMM, and the smaller calls of the same routine that it contains.
#pragma once

#include "caldgemm/blas/level3/triangle.hpp"

namespace caldgemm {

// With A on the left; on the right, A and B are swapped.
enum class Routine {
  symm,   // C = alpha * A * B + beta * C, for a symmetric A.
  syrk,   // One triangle of C = alpha * op(A) * op(A)' + beta * C. `b` is `a`.
  syr2k,  // One triangle of C = alpha * (op(A) * op(B)' + op(B) * op(A)') + beta * C.
  trmm,   // B = alpha * op(A) * B, for a triangular A. `b` is `c`.
  trsm,   // B = alpha * inverse(op(A)) * B. `b` is `c`.
};

// Consecutive rows or columns.
struct Lines {
  int64_t first = 0, count = 0;

  [[nodiscard]] int64_t end() const { return first + count; }
};

// One operand is square and given by a triangle: C in a rank update, otherwise A. Its size is the `order`.
// The remaining dimension is the `breadth`.
template <class T, class Where>
struct Level3 {
  Routine routine = Routine::symm;
  Side side = Side::left;
  bool lower = true;  // Of C, or of op(A).
  bool unit = false;
  T alpha{};
  Operand<T, Where> a, b;
  T beta{};
  Matrix<T, Where> c;
  // HEMM, HERK or HER2K: ' conjugates, the second term of HER2K has conj(alpha), and the imaginary parts on
  // the square operand's diagonal are taken as 0.
  bool hermitian = false;

  [[nodiscard]] bool is_rank_update() const { return routine == Routine::syrk || routine == Routine::syr2k; }
  [[nodiscard]] bool is_in_place() const { return routine == Routine::trmm || routine == Routine::trsm; }
  [[nodiscard]] int64_t order() const { return a.rows(); }
  [[nodiscard]] int64_t breadth() const {
    if (is_rank_update()) return a.cols();
    return side == Side::left ? c.cols : c.rows;
  }
  [[nodiscard]] Triangle<T, Where> triangle() const { return {a, lower, unit}; }
  // Whether each line of C depends on the lines before it, rather than on those after it.
  [[nodiscard]] bool depends_on_earlier_lines() const { return lower == (side == Side::left); }

  // BLAS then returns at once.
  [[nodiscard]] bool leaves_c_unchanged() const {
    return c.empty() || (beta == T{1} && (alpha == T{} || breadth() == 0));
  }
  // X' of the formulas.
  [[nodiscard]] Operand<T, Where> reflect(const Operand<T, Where>& x) const {
    return hermitian ? x.adjoint() : x.transpose();
  }

  // The products whose sum a rank update is, each for all of C.
  [[nodiscard]] int count_terms() const { return routine == Routine::syr2k ? 2 : 1; }
  [[nodiscard]] Product<T, Where> get_term(int index) const {
    if (index == 0) return {alpha, a, reflect(b), beta, c};
    return {hermitian ? conjugate(alpha) : alpha, b, reflect(a), T{1}, c};
  }

  // A product with the same flops and about the same traffic.
  [[nodiscard]] Shape shape() const {
    if (routine == Routine::syr2k) return {order(), order(), breadth()};
    if (routine == Routine::syrk) return {order(), ceil_div(order(), 2), breadth()};
    return {c.rows, c.cols, is_in_place() ? ceil_div(order(), 2) : order()};
  }

  // The block of C where lines along the order meet lines across it. Not for rank updates.
  [[nodiscard]] Rect rect(const Lines& along, const Lines& across) const {
    return side == Side::left ? Rect{along.first, across.first, along.count, across.count}
                              : Rect{across.first, along.first, across.count, along.count};
  }

  // The call for one diagonal block of the square operand.
  [[nodiscard]] Level3 diagonal(const Lines& along) const {
    const auto [first, count] = along;
    if (is_rank_update()) return with_rank_terms({first, 0, count, breadth()});
    Level3 part = with_block(rect(along, {0, breadth()}));
    part.a = a.block(first, first, count, count);
    return part;
  }

  // Part of the breadth. Run in order, the slices make up the call.
  [[nodiscard]] Level3 slice(const Lines& across) const {
    if (!is_rank_update()) return with_block(rect({0, order()}, across));
    Level3 part = with_rank_terms({0, across.first, order(), across.count});
    if (across.first > 0) part.beta = T{1};
    return part;
  }

  [[nodiscard]] Level3 with_block(const Rect& r) const {
    Level3 part = *this;
    part.b = b.block(r.row, r.col, r.rows, r.cols);
    part.c = c.block(r);
    return part;
  }

  [[nodiscard]] Level3 with_rank_terms(const Rect& r) const {
    Level3 part = *this;
    part.a = a.block(r.row, r.col, r.rows, r.cols);
    part.b = b.block(r.row, r.col, r.rows, r.cols);
    part.c = c.block(r.row, r.row, r.rows, r.rows);
    return part;
  }
};

using HostLevel3 = Level3<double, OnHost>;

template <class T, class Where>
double count_flops(const Level3<T, Where>& call) {
  return call.alpha == T{} ? 0 : flop_factor<T> * call.shape().flops();
}

// Overwrites B with a solution (trsm) or a product (trmm).
template <class T, class Where>
Level3<T, Where> make_triangular_call(Routine routine, Side side, const Triangle<T, Where>& a, T alpha,
                                      const Matrix<T, Where>& b) {
  return {routine, side, a.lower, a.unit, alpha, a.op, {b}, T{0}, b};
}

}  // namespace caldgemm
