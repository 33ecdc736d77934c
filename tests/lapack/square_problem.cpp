#include "tests/lapack/square_problem.hpp"

#include <algorithm>
#include <cmath>

#include "caldgemm/dispatch/lu.hpp"

namespace caldgemm::testing {
namespace {

using enum lapack::SquareRoutine;
using Element = Complex<double>;

// How a square matrix is read.
enum class Form { general, triangle, unit_triangle, hermitian };

// Multiples of `scale` / 128, which a float holds exactly.
DenseMatrix draw_matrix(int64_t rows, int64_t cols, double scale, Precision precision, Random& random) {
  DenseMatrix matrix{rows, cols};
  const auto draw_part = [&] { return scale * (static_cast<double>(random() % 257) / 128 - 1); };
  for (Element& value : matrix.values)
    value = {draw_part(), is_complex_precision(precision) ? draw_part() : 0};
  return matrix;
}

Element read_element(const DenseMatrix& a, Form form, bool lower, int64_t i, int64_t j) {
  if (i == j && form == Form::unit_triangle) return 1;
  if (form == Form::general || i == j || (i > j) == lower) return a(i, j);
  return form == Form::hermitian ? std::conj(a(j, i)) : 0;
}

// With the leading block of `a` that fits the vector x.
DenseMatrix multiply_vector(const DenseMatrix& a, Form form, bool lower, Operation operation,
                            const DenseMatrix& x) {
  DenseMatrix y{form == Form::general ? a.rows : x.rows, 1};
  for (int64_t j = 0; j < x.rows; ++j) {
    for (int64_t i = 0; i < y.rows; ++i) {
      const Element element = operation == Operation::none ? read_element(a, form, lower, i, j)
                                                           : read_element(a, form, lower, j, i);
      y(i, 0) += (operation == Operation::conjugate_transpose ? std::conj(element) : element) * x(j, 0);
    }
  }
  return y;
}

// L L' x or U' U x.
DenseMatrix multiply_by_cholesky_factors(const DenseMatrix& a, bool lower, DenseMatrix x) {
  for (const bool is_adjoint : {lower, !lower})
    x = multiply_vector(a, Form::triangle, lower,
                        is_adjoint ? Operation::conjugate_transpose : Operation::none, x);
  return x;
}

::testing::AssertionResult are_close_vectors(const DenseMatrix& actual, const DenseMatrix& expected,
                                             Precision precision) {
  const double epsilon = is_single_precision(precision) ? 0x1p-24 : 0x1p-53;
  double max_magnitude = 0;
  for (const Element value : expected.values) max_magnitude = std::max(max_magnitude, std::abs(value));
  for (int64_t i = 0; i < actual.rows; ++i) {
    if (!(std::abs(actual(i, 0) - expected(i, 0)) <=
          8 * static_cast<double>(actual.rows + 4) * epsilon * max_magnitude))
      return ::testing::AssertionFailure()
             << "row " << i << " is " << actual(i, 0) << ", not " << expected(i, 0);
  }
  return ::testing::AssertionSuccess();
}

template <class T>
BasicIntegerMatrix<T> convert_matrix(const DenseMatrix& from, MemoryKind kind, Caldgemm& engine) {
  Random random(1);
  BasicIntegerMatrix<T> matrix(from.rows, from.cols, 1, random);
  const HostMatrix<T> to = matrix.argument();
  for (int64_t j = 0; j < from.cols; ++j) {
    for (int64_t i = 0; i < from.rows; ++i) {
      if constexpr (is_complex<T>) {
        to(i, j) = static_cast<T>(from(i, j));
      } else {
        to(i, j) = static_cast<T>(from(i, j).real());
      }
    }
  }
  if (kind != MemoryKind::pageable && !to.empty()) matrix.move_to(kind, *engine.get_devices().front());
  return matrix;
}

template <class T>
void read_back_matrix(const BasicIntegerMatrix<T>& from, DenseMatrix& to) {
  const std::vector<T> values = from.contents();
  const int64_t ld = from.argument().ld;
  for (int64_t j = 0; j < to.cols; ++j) {
    for (int64_t i = 0; i < to.rows; ++i) to(i, j) = static_cast<Element>(values[i + j * ld]);
    if (j + 1 < to.cols) {
      EXPECT_TRUE(std::isnan(std::real(values[to.rows + j * ld]))) << "the padding of column " << j;
    }
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& stream, const SquareSpec& spec) {
  return stream << "sdcz"[static_cast<int>(spec.precision)]
                << lapack::square_routine_names.at(static_cast<size_t>(spec.routine)) << ", order "
                << spec.order << (spec.lower ? ", lower" : ", upper") << (spec.unit ? ", unit" : "")
                << ", operation " << static_cast<int>(spec.operation) << ", memory kind "
                << static_cast<int>(spec.memory_kind);
}

std::vector<SquareSpec> list_variants(lapack::SquareRoutine routine, Precision precision, int64_t order) {
  std::vector<SquareSpec> variants;
  for (int i = 0; i < 12; ++i) {
    const SquareSpec spec{routine,      precision,    order,
                          (i & 1) != 0, (i & 2) != 0, static_cast<Operation>(i / 4)};
    if ((spec.lower && (routine == getrs || routine == getri)) ||
        (spec.unit && routine != trtrs && routine != trtri) ||
        (i >= 4 && routine != getrs && routine != trtrs))
      continue;
    variants.push_back(spec);
  }
  return variants;
}

SquareProblem::SquareProblem(const SquareSpec& spec) : spec_(spec) {
  const int64_t n = spec.order;
  Random random(n);
  a = draw_matrix(n, n, std::exp2(-std::ceil(std::log2(static_cast<double>(n)) / 2) - 2), spec.precision,
                  random);
  b = draw_matrix(n, is_one_of({getrs, potrs, posv, trtrs}) ? 3 : 0, 1, spec.precision, random);
  for (int64_t j = 0; j < n; ++j) {
    a(j, j) = 2.0 + (is_one_of({potrf, potrs, potri, posv}) ? a(j, j).real() : a(j, j));
    for (int64_t i = 0; i < n; ++i) a(i, j) = is_accessed(i, j) ? a(i, j) : NAN;
    if (is_one_of({getrs, getri})) pivots_.push_back(uniform(random, j + 1, n));
  }
}

bool SquareProblem::is_one_of(std::initializer_list<lapack::SquareRoutine> routines) const {
  return std::ranges::count(routines, spec_.routine) > 0;
}

bool SquareProblem::is_accessed(int64_t i, int64_t j) const {
  return spec_.routine == getrs || spec_.routine == getri || (i == j ? !spec_.unit : (i > j) == spec_.lower);
}

template <class T>
LapackOutcome SquareProblem::run_typed(Caldgemm& engine, const CallOptions& options) {
  const BasicIntegerMatrix<T> typed_a = convert_matrix<T>(a, spec_.memory_kind, engine);
  const BasicIntegerMatrix<T> typed_b = convert_matrix<T>(b, spec_.memory_kind, engine);
  const LapackOutcome outcome = run_lapack<T>(engine,
                                              {spec_.routine,
                                               {typed_a.argument(), spec_.lower, spec_.unit},
                                               typed_b.argument(),
                                               spec_.operation,
                                               pivots_},
                                              options);
  read_back_matrix(typed_a, a);
  read_back_matrix(typed_b, b);
  return outcome;
}

LapackOutcome SquareProblem::run(Caldgemm& engine, const CallOptions& options) {
  input_a_ = a;
  input_b_ = b;
  return visit_precision(spec_.precision, [&]<class T>(T) { return run_typed<T>(engine, options); });
}

::testing::AssertionResult SquareProblem::is_solved_by_gesv(Caldgemm& engine) {
  // Reversed rows make the pivot search matter.
  for (int64_t j = 0; j < a.cols; ++j) std::reverse(&a(0, j), &a(0, j) + a.rows);
  const DenseMatrix general = a;
  input_b_ = b;
  const int64_t info = visit_precision(spec_.precision, [&]<class T>(T) {
    const BasicIntegerMatrix<T> typed_a = convert_matrix<T>(a, spec_.memory_kind, engine);
    const BasicIntegerMatrix<T> typed_b = convert_matrix<T>(b, spec_.memory_kind, engine);
    const LuOutcome outcome =
        gesv(engine, typed_a.argument(), pivots_.data(), typed_b.argument(), {.survives_faults = true});
    read_back_matrix(typed_a, a);
    read_back_matrix(typed_b, b);
    return outcome.info;
  });
  if (info != 0) return ::testing::AssertionFailure() << "info is " << info;
  for (int64_t i = 0; i < a.rows; ++i) {
    if (pivots_[i] != std::max(a.rows - i, i + 1))
      return ::testing::AssertionFailure() << "pivot " << i << " is " << pivots_[i];
  }
  input_a_ = a;
  Random random(3);
  const DenseMatrix x = draw_matrix(a.rows, 1, 1, spec_.precision, random);
  const ::testing::AssertionResult factors =
      are_close_vectors(multiply_by_input(x),
                        multiply_vector(general, Form::general, false, Operation::none, x), spec_.precision);
  return factors ? is_solved() : factors;
}

DenseMatrix SquareProblem::multiply_by_input(DenseMatrix x) const {
  const auto multiply = [&](Form form, bool lower) {
    x = multiply_vector(input_a_, form, lower, spec_.operation, x);
  };
  if (is_one_of({potrs, potri})) return multiply_by_cholesky_factors(input_a_, spec_.lower, x);
  if (pivots_.empty()) {
    multiply(is_one_of({potrf, posv}) ? Form::hermitian
             : spec_.unit             ? Form::unit_triangle
                                      : Form::triangle,
             spec_.lower);
  } else if (spec_.operation == Operation::none) {
    multiply(Form::triangle, false);
    multiply(Form::unit_triangle, true);
    for (int64_t i = x.rows - 1; i >= 0; --i) std::swap(x(i, 0), x(pivots_[i] - 1, 0));
  } else {
    for (int64_t i = 0; i < x.rows; ++i) std::swap(x(i, 0), x(pivots_[i] - 1, 0));
    multiply(Form::unit_triangle, true);
    multiply(Form::triangle, false);
  }
  return x;
}

::testing::AssertionResult SquareProblem::is_solved(std::optional<int64_t> order) const {
  const int64_t n = order.value_or(a.rows);
  for (int64_t j = 0; j < a.cols; ++j) {
    for (int64_t i = 0; i < a.rows; ++i) {
      if (is_accessed(i, j) ? is_one_of({getrs, potrs, trtrs}) && a(i, j) != input_a_(i, j)
                            : !std::isnan(a(i, j).real()))
        return ::testing::AssertionFailure() << "A(" << i << ", " << j << ") was written";
    }
    if (j < n && is_one_of({potrf, potri, posv}) && a(j, j).imag() != 0)
      return ::testing::AssertionFailure() << "diagonal element " << j << " is " << a(j, j);
  }
  Random random(2);
  const DenseMatrix x = draw_matrix(b.cols > 0 ? b.cols : n, 1, 1, spec_.precision, random);
  const auto multiply = [&](const DenseMatrix& matrix, Form form) {
    return multiply_vector(matrix, form, spec_.lower, Operation::none, x);
  };
  if (b.cols > 0)
    return are_close_vectors(multiply_by_input(multiply(b, Form::general)), multiply(input_b_, Form::general),
                             spec_.precision);
  if (spec_.routine == potrf)
    return are_close_vectors(multiply_by_cholesky_factors(a, spec_.lower, x), multiply_by_input(x),
                             spec_.precision);
  const Form triangle = spec_.unit ? Form::unit_triangle : Form::triangle;
  const Form form = spec_.routine == getri   ? Form::general
                    : spec_.routine == potri ? Form::hermitian
                                             : triangle;
  return are_close_vectors(multiply_by_input(multiply(a, form)), x, spec_.precision);
}

}  // namespace caldgemm::testing
