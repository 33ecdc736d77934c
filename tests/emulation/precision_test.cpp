// The error bound of docs/accuracy.md in single precision and for complex numbers.
#include <cmath>

#include "tests/emulation/real_problem.hpp"

namespace caldgemm::testing {
namespace {

using Scalar = Complex<double>;
using ScalarEntries = std::function<Scalar(int64_t line, int64_t term)>;

template <class T>
T convert_scalar(Scalar value) {
  if constexpr (is_complex<T>) {
    return T(value);
  } else {
    return static_cast<T>(value.real());
  }
}

// C = alpha * op(A) * op(B) + beta * C. The vectors hold values of the precision: op(A) by rows, op(B) by
// columns.
struct TaggedProblem {
  Precision precision;
  Shape shape;
  int variant = 0;  // Selects the two operations, and the memory.
  Scalar alpha = 1, beta = 0;
  std::vector<Scalar> a{}, b{}, c{};

  void fill(const ScalarEntries& get_a, const ScalarEntries& get_b) {
    const auto round = [this](Scalar value) {
      return visit_precision(precision, [&]<class T>(T) { return Scalar(convert_scalar<T>(value)); });
    };
    for (int64_t e = 0; e < shape.m * shape.k; ++e) a.push_back(round(get_a(e / shape.k, e % shape.k)));
    for (int64_t e = 0; e < shape.n * shape.k; ++e) b.push_back(round(get_b(e / shape.k, e % shape.k)));
    alpha = round(alpha);
    beta = round(beta);
  }

  [[nodiscard]] Scalar get_old_c(int64_t e) const { return beta == 0.0 ? NAN : static_cast<double>(e % 5); }

  // Returns the fraction of the flops that was emulated.
  double solve(Caldgemm& engine) {
    const double before = engine.get_counters().get_statistics().emulated_flops;
    visit_precision(precision, [&]<class T>(T) { solve_as<T>(engine); });
    return (engine.get_counters().get_statistics().emulated_flops - before) / count_flops(shape, precision);
  }

  template <class T>
  void solve_as(Caldgemm& engine) {
    const auto [m, n, k] = shape;
    // A, B and C share one allocation, so one copy moves them.
    std::vector<T> values((m + n) * k + m * n);
    const HostMatrix<T> all{values.data(), std::ssize(values), 1, std::ssize(values)};
    Device& device = *engine.get_devices().front();
    const OwnedMatrix<T> copy = allocate_matrix<T>(device, all.rows, 1, all.rows);
    T* const base = variant % 2 == 0 ? copy.data.address() : values.data();
    const auto store_lines = [&](const std::vector<Scalar>& lines, int64_t offset, bool is_b, int operation) {
      const int64_t count = std::ssize(lines) / shape.k;
      const bool is_contiguous = (operation > 0) != is_b;
      for (int64_t e = 0; e < std::ssize(lines); ++e) {
        values[offset + (is_contiguous ? e : e / shape.k + e % shape.k * count)] =
            convert_scalar<T>(operation == 2 ? std::conj(lines[e]) : lines[e]);
      }
      const int64_t rows = is_contiguous ? shape.k : count;
      return Operand<T, OnHost>{{base + offset, rows, std::ssize(lines) / rows, rows},
                                operation > 0,
                                operation == 2 && is_complex<T>};
    };
    const Product<T, OnHost> product{convert_scalar<T>(alpha),
                                     store_lines(a, 0, false, variant % 3),
                                     store_lines(b, m * k, true, variant / 3 % 3),
                                     convert_scalar<T>(beta),
                                     {base + (m + n) * k, m, n, m}};
    for (int64_t e = 0; e < m * n; ++e) values[(m + n) * k + e] = convert_scalar<T>(get_old_c(e));
    const auto stream = device.create_stream(Priority::normal);
    stream->upload(all, copy);
    stream->synchronize();
    engine.gemm(product);
    if (base != values.data()) stream->download(copy, all);
    stream->synchronize();
    c.assign(values.end() - m * n, values.end());
  }

  // Calls `visit` with the error of some thousand elements, and their (|A||B|).
  void visit_errors(const std::function<void(Scalar error, double magnitude)>& visit) const {
    using Extended = Complex<long double>;
    for (int64_t e = 0; e < shape.m * shape.n; e += shape.m * shape.n / 2000 * 2 + 1) {
      Extended sum = 0;
      double magnitude = 0;
      for (int64_t t = 0; t < shape.k; ++t) {
        const Extended term = Extended(a[e % shape.m * shape.k + t]) * Extended(b[e / shape.m * shape.k + t]);
        sum += term;
        magnitude += std::abs(Scalar(term));
      }
      visit(Scalar(Extended(c[e]) - Extended(alpha) * sum - Extended(beta == 0.0 ? 0 : beta * get_old_c(e))),
            magnitude);
    }
  }

  // Of the complex modulus, or of the imaginary part alone, in units of sqrt(k) * u * (|A||B|).
  [[nodiscard]] Errors compute_errors(bool is_imaginary = false) const {
    const double unit =
        std::sqrt(static_cast<double>(shape.k)) * (is_single_precision(precision) ? 0x1p-24 : 0x1p-53);
    Errors errors;
    double count = 0;
    visit_errors([&](Scalar error, double magnitude) {
      const double relative = std::abs(is_imaginary ? error.imag() : error) / (unit * magnitude);
      errors.worst = std::max(errors.worst, std::isnan(relative) ? HUGE_VAL : relative);
      errors.rms += relative * relative;
      ++count;
    });
    errors.rms = std::sqrt(errors.rms / count);
    return errors;
  }
};

class EmulatedPrecisions : public OnEachEmulator {
 protected:
  static Shape get_shape() { return is_on_gpu() ? Shape{301, 131, 1000} : Shape{5, 4, 300}; }
  Scalar draw_normal() { return {draw_normal_real(random), draw_normal_real(random)}; }

  static constexpr std::array precisions{Precision::s, Precision::c, Precision::z};
  Random random{1};
};

TEST_P(EmulatedPrecisions, AreExactOnIntegersForEachOperation) {
  const auto engine = create_engine(Arithmetic::int8);
  const auto draw = [&](int64_t, int64_t) {
    return Scalar(static_cast<double>(uniform(random, -20, 20)),
                  static_cast<double>(uniform(random, -20, 20)));
  };
  for (const Precision precision : precisions) {
    for (int variant = 0; variant < 9; ++variant) {
      TaggedProblem problem{precision, get_shape(), variant, {2, -1}, variant % 4 == 0 ? 0 : Scalar(-1, 3)};
      problem.fill(draw, draw);
      ASSERT_EQ(problem.solve(*engine), 1) << get_prefix(precision) << variant;
      EXPECT_EQ(problem.compute_errors().worst, 0) << get_prefix(precision) << variant;
    }
  }
}

TEST_P(EmulatedPrecisions, MeetTheBoundAndAreNoLessAccurateThanNative) {
  const auto emulating = create_engine(Arithmetic::int8);
  const auto native = create_engine(Arithmetic::native);
  const auto make_scaled = [&](double term_bits, double random_bits) -> ScalarEntries {
    return [=, this](int64_t, int64_t t) {
      return draw_normal() *
             std::exp2(term_bits * std::sin(static_cast<double>(t)) + random_bits * draw_normal_real(random));
    };
  };
  int variant = 0;
  for (const Precision precision : precisions) {
    for (const auto& [term_bits, random_bits] : {std::pair(0, 0), {0, 2}, {8, 0}}) {
      TaggedProblem problem{precision, get_shape(), variant++};
      SCOPED_TRACE(variant);
      problem.fill(make_scaled(term_bits, random_bits), make_scaled(-term_bits, random_bits));
      ASSERT_EQ(problem.solve(*emulating), 1);
      const Errors emulated = problem.compute_errors();
      problem.solve(*native);
      EXPECT_LE(emulated.worst, is_complex_precision(precision) ? 4 * std::sqrt(2) : 4);
      EXPECT_LE(emulated.rms, problem.compute_errors().rms);
    }
  }
}

// As in differentiation by a complex step. The smaller ratios need wide residues, and then native arithmetic.
TEST_P(EmulatedPrecisions, KeepSmallImaginaryPartsAccurate) {
  const auto engine = create_engine(Arithmetic::int8);
  for (const Precision precision : {Precision::c, Precision::z}) {
    for (const double ratio : {0.0, 0x1p-7, 0x1p-17, 0x1p-70}) {
      const auto draw = [&](int64_t, int64_t) {
        return Scalar(draw_normal_real(random), ratio * draw_normal_real(random));
      };
      TaggedProblem problem{precision, get_shape()};
      problem.fill(draw, draw);
      EXPECT_EQ(problem.solve(*engine), ratio == 0x1p-70 ? 0 : 1) << get_prefix(precision) << ratio;
      EXPECT_LE(problem.compute_errors(true).worst, 4 * ratio) << get_prefix(precision) << ratio;
    }
  }
}

TEST_P(EmulatedPrecisions, LeaveNonFiniteInputToNativeArithmetic) {
  const auto engine = create_engine(Arithmetic::int8);
  for (const Precision precision : precisions) {
    for (const double special : {double{NAN}, HUGE_VAL}) {
      TaggedProblem problem{precision, get_shape()};
      const Scalar value = is_complex_precision(precision) ? Scalar(1, special) : special;
      problem.fill([&](int64_t i, int64_t t) { return i == 3 && t == 7 ? value : draw_normal(); },
                   [&](int64_t, int64_t) { return draw_normal(); });
      EXPECT_EQ(problem.solve(*engine), 0);
      EXPECT_FALSE(std::isfinite(std::abs(problem.c[3])));
    }
  }
}

CALDGEMM_ON_EACH_EMULATOR(EmulatedPrecisions);

}  // namespace
}  // namespace caldgemm::testing
