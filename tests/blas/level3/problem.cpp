#include "tests/blas/level3/problem.hpp"

#include <cmath>

#include "caldgemm/dispatch/caldgemm.hpp"
#include "tests/support/targets.hpp"
#include "tests/support/test_device.hpp"

namespace caldgemm::testing {
namespace {

template <class T>
T& get_stored(const Operand<T, OnHost>& op, int64_t i, int64_t j) {
  return const_cast<T&>(op.transposed ? op.stored(j, i) : op.stored(i, j));
}

template <class T>
T conjugate_if(bool condition, const T& value) {
  return condition ? conjugate(value) : value;
}

template <class T>
T at(const Operand<T, OnHost>& op, int64_t i, int64_t j) {
  return conjugate_if(op.conjugated, get_stored(op, i, j));
}

template <class T>
T make_scalar(double real, double imag) {
  if constexpr (is_complex<T>) return T(Complex<double>(real, imag));
  return static_cast<RealOf<T>>(real);
}

template <class T>
T square_element(const Level3<T, OnHost>& call, int64_t i, int64_t j) {
  if (i == j) return call.unit ? T{1} : call.hermitian ? std::real(at(call.a, i, i)) : at(call.a, i, i);
  if ((i > j) == call.lower) return at(call.a, i, j);
  return call.routine == Routine::symm ? conjugate_if(call.hermitian, at(call.a, j, i)) : T{};
}

}  // namespace

template <class T>
BasicLevel3Problem<T>::BasicLevel3Problem(Routine routine, int64_t order, int64_t breadth, Random& random,
                                          std::optional<std::pair<Side, bool>> side_and_lower) {
  const auto draw_bool = [&] { return uniform(random, 0, 1) == 1; };
  const auto create = [&](std::optional<BasicIntegerMatrix<T>>& matrix, std::pair<int64_t, int64_t> size) {
    matrix.emplace(size.first, size.second, uniform(random, 1, 3), random);
  };
  call.routine = routine;
  std::tie(call.side, call.lower) =
      side_and_lower.value_or(std::pair{draw_bool() ? Side::left : Side::right, draw_bool()});
  call.hermitian = is_complex<T> && !call.is_in_place() && draw_bool();
  call.unit = call.is_in_place() && draw_bool();
  call.a.transposed = routine != Routine::symm && draw_bool();
  call.a.conjugated =
      is_complex<T> && call.a.transposed && (call.is_in_place() ? draw_bool() : call.hermitian);
  if (call.is_rank_update()) call.b = call.a;
  draw_scalars(random);
  const bool is_wide = call.is_rank_update() ? !call.a.transposed : call.side == Side::left;
  const std::pair square(order, order),
      general = is_wide ? std::pair(order, breadth) : std::pair(breadth, order);
  create(a_, call.is_rank_update() ? general : square);
  if (routine == Routine::symm || routine == Routine::syr2k) create(b_, general);
  create(c_, call.is_rank_update() ? square : general);
  point_to_operands();
  expected_ = c_->contents();
  call.is_rank_update() ? prepare_rank_update() : prepare_product(random);
  initial_ = c_->contents();
}

template <class T>
void BasicLevel3Problem<T>::draw_scalars(Random& random) {
  const bool has_real_beta = call.hermitian && call.is_rank_update();
  const bool has_real_alpha = call.hermitian && call.routine == Routine::syrk;
  call.alpha = uniform(random, 0, 1) == 0 ? make_scalar<T>(-1, has_real_alpha ? 0 : 1) : T{2};
  const auto beta = static_cast<double>(uniform(random, -2, 1));
  if (!call.is_in_place()) call.beta = make_scalar<T>(beta, beta == -2 && !has_real_beta ? 1 : 0);
}

template <class T>
void BasicLevel3Problem<T>::point_to_operands() {
  call.a.stored = a_->argument();
  call.b.stored = (b_ ? b_ : call.is_in_place() ? c_ : a_)->argument();
  call.c = c_->argument();
}

template <class T>
void BasicLevel3Problem<T>::move_to(const std::array<MemoryKind, 3>& kinds, Device& device) {
  a_->move_to(kinds[0], device);
  if (b_) b_->move_to(kinds[1], device);
  c_->move_to(kinds[2], device);
  point_to_operands();
}

template <class T>
void BasicLevel3Problem<T>::prepare_rank_update() {
  const auto compute_term = [&](const Operand<T, OnHost>& x, const Operand<T, OnHost>& y, int64_t i,
                                int64_t j) {
    T sum{};
    for (int64_t l = 0; l < call.breadth(); ++l)
      sum += at(x, i, l) * conjugate_if(call.hermitian, at(y, j, l));
    return sum;
  };
  if (call.breadth() == 0 && call.beta == T{1}) return;
  for (int64_t j = 0; j < call.order(); ++j) {
    for (int64_t i = call.lower ? j : 0; i <= (call.lower ? call.order() - 1 : j); ++i) {
      T& expected = expected_[i + j * call.c.ld];
      expected = call.alpha * compute_term(call.a, call.b, i, j) + call.beta * call.c(i, j);
      if (b_) expected += conjugate_if(call.hermitian, call.alpha) * compute_term(call.b, call.a, i, j);
      if (call.beta == T{}) call.c(i, j) = NAN;
    }
    if (!call.hermitian) continue;
    expected_[j + j * call.c.ld] = std::real(expected_[j + j * call.c.ld]);
    call.c(j, j) = make_scalar<T>(std::real(call.c(j, j)), NAN);
  }
}

// What BLAS must not read is NaN.
template <class T>
void BasicLevel3Problem<T>::prepare_triangle(Random& random) {
  for (int64_t j = 0; j < call.order(); ++j) {
    for (int64_t i = 0; i < call.order(); ++i) {
      if (i != j && (i > j) != call.lower) get_stored(call.a, i, j) = NAN;
    }
    // Dividing by a power of two is exact, and so is dividing by its product with 1 + i.
    const double power = std::ldexp(-1.0, static_cast<int>(uniform(random, 0, 2)));
    get_stored(call.a, j, j) = make_scalar<T>(call.unit ? NAN : power, call.hermitian ? NAN : power);
  }
}

template <class T>
void BasicLevel3Problem<T>::prepare_product(Random& random) {
  prepare_triangle(random);
  const bool solves = call.routine == Routine::trsm;
  for (int64_t j = 0; j < call.c.cols; ++j) {
    for (int64_t i = 0; i < call.c.rows; ++i) {
      T sum{};
      for (int64_t l = 0; l < call.order(); ++l) {
        sum += call.side == Side::left ? square_element(call, i, l) * at(call.b, l, j)
                                       : at(call.b, i, l) * square_element(call, l, j);
      }
      expected_[i + j * call.c.ld] = solves ? sum / call.alpha : call.alpha * sum + call.beta * call.c(i, j);
      if (call.routine == Routine::symm && call.beta == T{}) call.c(i, j) = NAN;
    }
  }
  // A solve starts from the product, and must give back the factor.
  if (solves) std::swap_ranges(expected_.begin(), expected_.end(), call.c.data);
}

template <class T>
::testing::AssertionResult BasicLevel3Problem<T>::is_solved() const {
  return have_same_values(c_->contents(), expected_)
         << " in routine " << get_prefix(precision_of<T>) << static_cast<int>(call.routine) << " of order "
         << call.order() << " and breadth " << call.breadth() << ", side " << static_cast<int>(call.side)
         << ", lower " << call.lower << ", operation " << static_cast<int>(call.a.get_operation())
         << ", hermitian " << call.hermitian;
}

template <class T>
::testing::AssertionResult BasicLevel3Problem<T>::is_solved_except(const Rect& non_finite) {
  for (int64_t j = non_finite.col; j < non_finite.col + non_finite.cols; ++j) {
    for (int64_t i = non_finite.row; i < non_finite.row + non_finite.rows; ++i) {
      if (std::isfinite(std::abs(call.c(i, j))))
        return ::testing::AssertionFailure() << i << ", " << j << " is finite";
      call.c(i, j) = expected_[i + j * call.c.ld];
    }
  }
  return is_solved();
}

template <class T>
void expect_recovery(BasicLevel3Problem<T>& problem, const Settings& settings) {
  for (int64_t operation = 0;; ++operation) {
    const auto device = make_test_device({.seed = static_cast<uint64_t>(operation), .fail_at = operation});
    Caldgemm engine(settings, make_selection({device}));
    problem.reset();
    ::testing::internal::CaptureStderr();
    engine.level3(problem.call);
    const std::string said = ::testing::internal::GetCapturedStderr();
    ASSERT_TRUE(problem.is_solved()) << "after a fault at operation " << operation;
    if (device->operations() <= operation) break;
    ASSERT_EQ(std::ranges::count(said, '\n'), 1) << said;
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T) template class BasicLevel3Problem<T>;
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE
template void expect_recovery(Level3Problem&, const Settings&);
template void expect_recovery(BasicLevel3Problem<Complex<float>>&, const Settings&);

}  // namespace caldgemm::testing
