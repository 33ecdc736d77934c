#include "tools/dgemm_bench/lapack/vector_checks.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "caldgemm/platform/parallel.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"

namespace caldgemm::bench {

ComplexVector read_column(const UntypedHostMatrix& matrix, int64_t j) {
  return visit_precision(matrix.precision, [&]<class T>(T) {
    const T* const first = &matrix.get_typed<T>()(0, j);
    return ComplexVector(first, first + matrix.rows);
  });
}

void write_column(const ComplexVector& column, const UntypedHostMatrix& matrix, int64_t j) {
  visit_precision(matrix.precision, [&]<class T>(T) {
    std::ranges::transform(column, &matrix.get_typed<T>()(0, j), [](const Complex<double>& value) {
      if constexpr (is_complex<T>) {
        return static_cast<T>(value);
      } else {
        return static_cast<T>(value.real());
      }
    });
  });
}

void visit_columns(int64_t count, FunctionRef<void(int64_t)> visit) {
  parallel_for(count, 64, [&](int64_t first, int64_t size) {
    for (int64_t j = first; j < first + size; ++j) visit(j);
  });
}

ComplexVector make_random_vector(int64_t size, uint64_t seed) {
  ComplexVector vector(size);
  fill_random(HostMatrix<double>{reinterpret_cast<double*>(vector.data()), 2 * size, 1, 2 * size}, seed);
  return vector;
}

double compute_norm(const ComplexVector& x) {
  return std::sqrt(std::transform_reduce(x.begin(), x.end(), 0.0, std::plus(),
                                         [](const auto& value) { return std::norm(value); }));
}

ComplexVector multiply_vector(const UntypedHostMatrix& a, const ComplexVector& x, bool is_adjoint,
                              const Band& band) {
  constexpr int64_t grain = 256;
  ComplexVector y(x.size());
  parallel_for(a.rows, grain, [&](int64_t first, int64_t count) {
    const Rect part = is_adjoint ? Rect{0, first, a.rows, count} : Rect{first, 0, count, a.cols};
    for (int64_t j = part.col; j < part.col + part.cols; ++j) {
      const ComplexVector column = read_column(a.block(part.row, j, part.rows, 1), 0);
      const int64_t end = std::min(j + band.max_offset + 1, part.row + part.rows);
      for (int64_t i = std::max(j + band.min_offset, part.row); i < end; ++i)
        is_adjoint ? y[j] += std::conj(column[i - part.row]) * x[i] : y[i] += column[i - part.row] * x[j];
    }
  });
  return y;
}

ComplexVector multiply_hermitian(const UntypedHostMatrix& a, const ComplexVector& x) {
  ComplexVector y = multiply_vector(a, x, false, {.min_offset = 0});
  std::ranges::transform(y, multiply_vector(a, x, true, {.min_offset = 1}), y.begin(), std::plus());
  return y;
}

// The factor 30 is that of LAPACK's tests, which allow n rounding errors in place of sqrt(n).
double get_vector_error(const ComplexVector& actual, const ComplexVector& expected, double magnitude,
                        Precision precision) {
  ComplexVector difference(actual.size());
  std::ranges::transform(actual, expected, difference.begin(), std::minus());
  const double error =
      compute_norm(difference) / (30 * std::sqrt(actual.size()) * get_epsilon(precision) * magnitude);
  return std::isnan(error) ? INFINITY : error;
}

}  // namespace caldgemm::bench
