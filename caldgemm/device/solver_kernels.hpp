// What a backend supplies, beside GEMM, for the LU and Level 3. Each call is a command of the
// stream that the kernels belong to. No matrix is empty, and each lies within one allocation.
#pragma once

#include <caldgemm/error.hpp>

#include "caldgemm/device/device.hpp"

namespace caldgemm {

// A row of the matrix that is passed with it, counted from 0.
using Pivot = int32_t;

// B = alpha * T * B, or B = alpha * inverse(T) * B. Strides stand for the side and the transposes:
// T(i, j) is t[i * t_row_step + j * t_col_step], and likewise B, which is order x count.
// The other half of T is not read, nor a unit diagonal. That half is not treated as zeros, so an infinity or
// NaN in B reaches only the rows that depend on it.
template <class T>
struct SmallTriangle {
  bool solves = true;
  int64_t order = 0, count = 0;
  bool lower = true, unit = false;
  T alpha{};
  Buffer<const T> t;
  int64_t t_row_step = 0, t_col_step = 0;
  Buffer<T> b;
  int64_t b_row_step = 0, b_col_step = 0;
  bool conjugated = false;  // Of the elements of T.

  // The same call with a lower triangle: an upper one is read from its last element, with negative steps.
  [[nodiscard]] SmallTriangle as_lower() const {
    if (lower) return *this;
    const Buffer<const T> t_end = t + (order - 1) * (t_row_step + t_col_step);
    const Buffer<T> b_end = b + (order - 1) * b_row_step;
    return {solves,      order,       count, true,        unit,       alpha,     t_end,
            -t_row_step, -t_col_step, b_end, -b_row_step, b_col_step, conjugated};
  }
};

// to = from + beta * to, on one triangle of two square matrices, which may be the same. With beta = 0, `to`
// is not read.
template <class T>
struct TriangleCopy {
  DeviceMatrix<const T> from;
  DeviceMatrix<T> to;
  bool lower = true;
  bool hermitian = false;  // The diagonals are real: their imaginary parts are not used, and become 0.
  bool mirrors = false;    // The other triangle of `to` gets the transpose, conjugated if `hermitian`.
  T beta{};
};

// A Hermitian matrix, given by its lower triangle a[i * row_step + j * col_step].
template <class T>
struct SmallCholesky {
  int64_t order = 0;
  Buffer<T> a;
  int64_t row_step = 0, col_step = 0;
};

// An argument tagged with its scalar type. A backend throws CALDGEMM_INVALID_ARGUMENT for a type that it
// lacks.
template <template <class> class Argument>
using Tagged =
    std::variant<Argument<float>, Argument<double>, Argument<Complex<float>>, Argument<Complex<double>>>;
template <class T>
using ConstDeviceMatrix = DeviceMatrix<const T>;

// For a backend whose kernels take only double.
template <class Variant>
const auto& require_double(const Variant& tagged, const char* kernel) {
  if (const auto* argument = std::get_if<1>(&tagged)) return *argument;
  throw Error(CALDGEMM_INVALID_ARGUMENT,
              std::string(kernel) + ": this backend supports only the scalar type double");
}

// Chooses the pivot for the diagonal element in row `row` of a panel whose rows are on several devices.
// `elements` holds all columns of this device's best row, `candidate`, and receives those of the pivot row.
// Returns the row that takes the displaced one: `row` itself if that moves to another device.
using SelectPivot = FunctionRef<int64_t(int64_t row, int64_t candidate, std::span<std::byte> elements)>;
constexpr int64_t max_distributed_leaf_width = 32;

class SolverKernels : public Interface {
 public:
  // The most columns that factor_leaf takes when the leaf has this many rows. At least 1.
  [[nodiscard]] virtual int64_t get_max_leaf_width(int64_t rows, Precision precision) = 0;
  // LAPACK's dgetf2 on panel.block(leaf), which reaches the last row and is no wider than tall. For column j
  // of the leaf, the first row of largest magnitude from leaf.row + j down goes into pivots[leaf.row + j],
  // and the two rows are swapped in all columns of `panel`. A zero pivot divides nothing. With NaN, any of
  // those rows does. A complex magnitude is |real| + |imaginary|.
  virtual void factor_leaf(const Tagged<DeviceMatrix>& panel, const Rect& leaf, Buffer<Pivot> pivots) = 0;

  // The same with `select_pivot` for each column in turn, on the calling thread, which blocks meanwhile.
  virtual void factor_distributed_leaf(const Tagged<DeviceMatrix>& panel, const Rect& leaf,
                                       SelectPivot select_pivot) = 0;

  // LAPACK's dlaswp: for i from `first` to first + count - 1 in order, swaps rows i and pivots[i] >= i.
  virtual void swap_rows(const Tagged<DeviceMatrix>& matrix, Buffer<const Pivot> pivots, int64_t first,
                         int64_t count) = 0;

  // The largest order that factor_cholesky takes. At least 1.
  [[nodiscard]] virtual int64_t get_max_cholesky_order(Precision precision) = 0;
  // LAPACK's potf2. It ignores the diagonal's imaginary parts, and does not access the other half. A pivot
  // that is not positive, or NaN, stays on the diagonal, and the elements after it are then undefined.
  virtual void factor_cholesky(const Tagged<SmallCholesky>& call) = 0;

  // The largest order that apply takes. At least 1.
  [[nodiscard]] virtual int64_t get_max_triangle_order(Precision precision) = 0;
  template <class T = double>
  void apply(const SmallTriangle<T>& call) {
    apply_any(call);
  }
  virtual void apply_any(const Tagged<SmallTriangle>& call) = 0;
  virtual void copy_triangle(const Tagged<TriangleCopy>& copy) = 0;

  // A backend with a faster routine than apply() for one vector overwrites x with inverse(U) x. Others return
  // false.
  virtual bool try_solve_upper(const ConstDeviceMatrix<double>& /*u*/, Buffer<double> /*x*/) { return false; }

  // A backend whose large products are faster with B transposed writes the transpose of `b` to `to`. Others
  // return false.
  virtual bool try_transpose(const Tagged<ConstDeviceMatrix>& /*b*/, const Tagged<DeviceMatrix>& /*to*/) {
    return false;
  }
};

}  // namespace caldgemm
