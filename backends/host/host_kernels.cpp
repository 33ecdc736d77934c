#include "backends/host/host_kernels.hpp"

#include <algorithm>
#include <cmath>

#include "backends/host/host_stream.hpp"
#include "caldgemm/cpu/small_cholesky.hpp"

namespace caldgemm {
namespace {

// move_pivot(row, candidate) puts the pivot row at `row`.
template <class T>
void factor_columns(const HostMatrix<T>& a, const Rect& leaf,
                    FunctionRef<void(int64_t, int64_t)> move_pivot) {
  const int64_t end = leaf.col + leaf.cols;
  for (int64_t top = leaf.row, j = leaf.col; j < end; ++top, ++j) {
    T* const column = &a(0, j);
    const auto has_smaller_magnitude = [](T x, T y) {
      return get_pivot_magnitude(x) < get_pivot_magnitude(y);
    };
    move_pivot(top, std::max_element(column + top, column + a.rows, has_smaller_magnitude) - column);
    const T pivot = column[top];
    if (pivot == T{}) continue;
    for (int64_t i = top + 1; i < a.rows; ++i) column[i] /= pivot;
    for (int64_t c = j + 1; c < end; ++c) {
      const T u = a(top, c);
      for (int64_t i = top + 1; i < a.rows; ++i) a(i, c) -= column[i] * u;
    }
  }
}

// Row i depends on the rows before it: a solve runs forwards, and a product backwards so that they are
// unmodified.
template <class T>
void apply_lower(const SmallTriangle<T>& s) {
  const auto t = [&](int64_t i, int64_t j) {
    const T element = s.t.address()[i * s.t_row_step + j * s.t_col_step];
    return s.conjugated ? conjugate(element) : element;
  };
  for (int64_t c = 0; c < s.count; ++c) {
    T* const x = s.b.address() + c * s.b_col_step;
    for (int64_t step = 0; step < s.order; ++step) {
      const int64_t i = s.solves ? step : s.order - 1 - step;
      T sum{};
      for (int64_t j = 0; j < i; ++j) sum += t(i, j) * x[j * s.b_row_step];
      const T diagonal = s.unit ? T{1} : t(i, i);
      T& element = x[i * s.b_row_step];
      element = s.solves ? (s.alpha * element - sum) / diagonal : s.alpha * (diagonal * element + sum);
    }
  }
}

template <class T>
void copy_triangle_element(const TriangleCopy<T>& copy, int64_t i, int64_t j) {
  const HostMatrix<T> to = to_pointer_view(copy.to);
  const auto load = [&](const T& element) {
    return copy.hermitian && i == j ? T{std::real(element)} : element;
  };
  T sum = load(to_pointer_view(copy.from)(i, j));
  if (copy.beta != T{}) sum += copy.beta == T{1} ? load(to(i, j)) : copy.beta * load(to(i, j));
  if (copy.mirrors) to(j, i) = copy.hermitian ? conjugate(sum) : sum;
  to(i, j) = load(sum);
}

}  // namespace

void HostKernels::factor_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf, Buffer<Pivot> pivots) {
  const auto enqueue = [&](const auto& panel) {
    const auto run = [a = to_pointer_view(panel), leaf, rows = pivots.address()] {
      factor_columns(a, leaf, [&](int64_t row, int64_t candidate) {
        rows[row] = static_cast<Pivot>(candidate);
        for (int64_t c = 0; c < a.cols; ++c) std::swap(a(row, c), a(candidate, c));
      });
    };
    stream_->enqueue({run, 0, as_bytes(to_pointer_view(panel.block(leaf)))});
  };
  std::visit(enqueue, tagged);
}

void HostKernels::factor_distributed_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf,
                                          SelectPivot select_pivot) {
  const HostMatrix<double> a = to_pointer_view(require_double(tagged, "factor_distributed_leaf"));
  std::vector<double> elements(a.cols);
  stream_->synchronize();
  factor_columns(a, leaf, [&](int64_t row, int64_t candidate) {
    for (int64_t c = 0; c < a.cols; ++c) elements[c] = a(candidate, c);
    const int64_t target = select_pivot(row, candidate, std::as_writable_bytes(std::span(elements)));
    for (int64_t c = 0; c < a.cols; ++c) {
      a(target, c) = a(row, c);
      a(row, c) = elements[c];
    }
  });
}

void HostKernels::swap_rows(const Tagged<DeviceMatrix>& tagged, Buffer<const Pivot> pivots, int64_t first,
                            int64_t count) {
  const auto enqueue = [&](const auto& matrix) {
    const auto run = [a = to_pointer_view(matrix), rows = pivots.address(), first, count] {
      for (int64_t j = 0; j < a.cols; ++j) {
        for (int64_t i = first; i < first + count; ++i) std::swap(a(i, j), a(rows[i], j));
      }
    };
    stream_->enqueue({run, 0, as_bytes(to_pointer_view(matrix.block(first, 0, count, matrix.cols)))});
  };
  std::visit(enqueue, tagged);
}

void HostKernels::factor_cholesky(const Tagged<SmallCholesky>& tagged) {
  const auto enqueue = [this]<class T>(const SmallCholesky<T>& call) {
    stream_->enqueue(
        {[call] { factor_small_cholesky(call.a.address(), call.order, call.row_step, call.col_step); }, 0,
         as_bytes(HostMatrix<T>{call.a.address(), 1, 1, 1})});
  };
  std::visit(enqueue, tagged);
}

void HostKernels::apply_any(const Tagged<SmallTriangle>& tagged) {
  const auto enqueue = [this]<class T>(const SmallTriangle<T>& call) {
    stream_->enqueue(
        {[call] { apply_lower(call.as_lower()); }, 0, as_bytes(HostMatrix<T>{call.b.address(), 1, 1, 1})});
  };
  std::visit(enqueue, tagged);
}

void HostKernels::copy_triangle(const Tagged<TriangleCopy>& tagged) {
  const auto enqueue = [this](const auto& copy) {
    const auto run = [copy] {
      for (int64_t j = 0; j < copy.to.cols; ++j) {
        for (int64_t i = j; i < copy.to.rows; ++i)
          copy.lower ? copy_triangle_element(copy, i, j) : copy_triangle_element(copy, j, i);
      }
    };
    stream_->enqueue({run, 0, as_bytes(to_pointer_view(copy.to))});
  };
  std::visit(enqueue, tagged);
}

}  // namespace caldgemm
