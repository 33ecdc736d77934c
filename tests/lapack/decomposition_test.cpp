// The decompositions against OpenBLAS's LAPACK, and the calls that must be forwarded with their input intact.
// LAPACK's own test programs (outside_suites.sh) cover the options and the argument checks of the drop-in.
#include "caldgemm/dispatch/decomposition.hpp"

#include <fmt/format.h>

#include <cmath>
#include <list>

#include "tests/support/matrices.hpp"
#include "tests/support/targets.hpp"
#include "tests/support/test_device.hpp"
#include "tools/dgemm_bench/lapack/lapack_routine.hpp"

namespace caldgemm::testing {
namespace {

using Element = Complex<double>;
constexpr std::array all_precisions{Precision::s, Precision::d, Precision::c, Precision::z};

Element get_element(const UntypedHostMatrix& matrix, int64_t i, int64_t j) {
  return visit_precision(matrix.precision, [&]<class T>(T) { return Element(matrix.get_typed<T>()(i, j)); });
}

void set_element(const UntypedHostMatrix& matrix, int64_t i, int64_t j, Element value) {
  visit_precision(matrix.precision, [&]<class T>(T) {
    if constexpr (is_complex<T>) {
      matrix.get_typed<T>()(i, j) = static_cast<T>(value);
    } else {
      matrix.get_typed<T>()(i, j) = static_cast<T>(value.real());
    }
  });
}

// One call of a LAPACK routine, with random operands whose padding and unreferenced elements are NaN.
class TestCall {
 public:
  TestCall(Precision precision, std::string stem, int64_t m, int64_t n, double scale = 1)
      : precision_(precision), stem_(std::move(stem)) {
    const bool is_eigenproblem = stem_.starts_with("sy");
    if (is_eigenproblem) m = n;
    if (stem_.starts_with("or") && m < n) std::swap(m, n);
    const int64_t order = std::min(m, n);
    a = make_matrix(precision, m, n, stem_.starts_with("or") ? 1 : scale);
    b = make_matrix(precision, std::max(m, n), is_eigenproblem ? n : 3, scale);
    tau_ = make_matrix(precision, order, 1, 1);
    values = make_matrix(get_real_precision(precision), order, 1, 1);
    u_ = make_matrix(precision, m, m, 1);
    arguments_ = {{"itype", int64_t{1}},
                  {"jobz", 'V'},
                  {"jobu", 'A'},
                  {"jobvt", 'O'},
                  {"uplo", 'L'},
                  {"side", 'L'},
                  {"trans", 'N'},
                  {"m", m},
                  {"n", stem_ == "ormqr" ? b.cols : n},
                  {"k", order},
                  {"nrhs", b.cols},
                  {"rcond", rcond},
                  {"a", a},
                  {"b", b},
                  {"c", b},
                  {"tau", tau_},
                  {"s", values},
                  {"w", values},
                  {"u", u_},
                  {"vt", u_}};
    if (stem_.starts_with("or"))
      bench::LapackRoutine(load_openblas(), precision, "geqrf", {{"m", m}, {"n", n}, {"a", a}, {"tau", tau_}})
          .call();
    for (int64_t j = 0; j < n && (is_eigenproblem || stem_.starts_with("or")); ++j) {
      for (int64_t i = 0; i < j; ++i) set_element(a, i, j, NAN);
      for (int64_t i = 0; i < j && is_eigenproblem; ++i) set_element(b, i, j, NAN);
      if (is_eigenproblem) set_element(b, j, j, scale * static_cast<double>(2 * n));
    }
  }

  // Checks that a forwarded call finds its input intact.
  DecompositionOutcome run(Caldgemm& engine) {
    const std::vector<Element> input = read_inputs();
    int forward_count = 0;
    const auto forward = [&] {
      ++forward_count;
      EXPECT_TRUE(have_same_values(read_inputs(), input));
    };
    const FunctionRef<void()> forward_ref = forward;
    const DecompositionOutcome outcome =
        decompose(engine, get_problem(), {.forward = &forward_ref, .must_succeed = true});
    EXPECT_EQ(forward_count, outcome.reason == Reason::offloaded ? 0 : 1);
    return outcome;
  }

  void run_on_openblas() {
    ASSERT_EQ(bench::LapackRoutine(load_openblas(), precision_, stem_, arguments_).call(), 0);
  }

  // Magnitudes are compared, since vectors are unique only up to their signs.
  void expect_outputs_of(const TestCall& reference) const {
    expect_close(values, reference.values);
    expect_close(tau_, reference.tau_);
    const bool is_least_squares = stem_.starts_with("gels");
    // LAPACK leaves gels's factors and residuals scaled.
    expect_close(b.block(0, 0, is_least_squares ? a.cols : b.ld, b.cols), reference.b);
    if (is_least_squares) return;
    const int64_t order = std::min(a.rows, a.cols);
    expect_close(a.block(0, 0, stem_ == "gesvd" ? order : a.ld, a.cols), reference.a);
    expect_close(u_.block(0, 0, u_.ld, order), reference.u_);
  }

  static constexpr double rcond = 1e-4;
  UntypedHostMatrix a, b, values;

 private:
  UntypedHostMatrix make_matrix(Precision precision, int64_t rows, int64_t cols, double scale) {
    const int64_t ld = rows + 1;
    const UntypedHostMatrix matrix{
        precision, memory_.emplace_back(ld * cols * get_element_size(precision)).data(), rows, cols, ld};
    std::uniform_real_distribution<double> distribution(-1, 1);
    for (int64_t j = 0; j < cols; ++j) {
      for (int64_t i = 0; i < ld; ++i)
        set_element(matrix, i, j,
                    i < rows ? scale * Element{distribution(random_), distribution(random_)} : NAN);
    }
    return matrix;
  }

  [[nodiscard]] decomposition::Problem get_problem() const {
    using namespace decomposition;
    if (stem_ == "geqrf") return QrFactorization{a, tau_};
    if (stem_ == "orgqr") return QGeneration{a, tau_};
    if (stem_ == "ormqr") return QProduct{a, tau_, b};
    if (stem_ == "gels") return LeastSquares{a, b};
    if (stem_ == "gelsd") return LeastSquares{a, b, false, values, rcond};
    if (stem_ == "gesvd") return Svd{a, values, u_, a.block(0, 0, values.rows, a.cols)};
    return Eigenproblem{a, stem_ == "sygvd" ? b : UntypedHostMatrix{}, values, a, {0, a.rows}};
  }

  // The elements of A and B that the routine reads.
  [[nodiscard]] std::vector<Element> read_inputs() const {
    const int64_t min_offset = stem_.starts_with("sy") ? 0 : stem_.starts_with("or") ? 1 : -a.cols;
    std::vector<Element> elements;
    for (int64_t j = 0; j < a.cols; ++j) {
      for (int64_t i = std::max<int64_t>(0, j + min_offset); i < a.rows; ++i)
        elements.push_back(get_element(a, i, j));
    }
    for (int64_t j = 0; j < b.cols; ++j) {
      for (int64_t i = 0; i < a.rows; ++i) elements.push_back(get_element(b, i, j));
    }
    return elements;
  }

  void expect_close(const UntypedHostMatrix& actual, const UntypedHostMatrix& expected) const {
    double max_magnitude = 0, max_error = 0;
    for (int64_t j = 0; j < actual.cols; ++j) {
      for (int64_t i = 0; i < actual.rows; ++i) {
        const double x = std::abs(get_element(actual, i, j)), y = std::abs(get_element(expected, i, j));
        ASSERT_EQ(std::isnan(x), std::isnan(y)) << "at " << i << ", " << j;
        max_magnitude = std::fmax(max_magnitude, y);
        max_error = std::fmax(max_error, std::abs(x - y));
      }
    }
    EXPECT_LE(max_error, (is_single_precision(precision_) ? 1e-3 : 1e-11) * max_magnitude);
  }

  Precision precision_;
  std::string stem_;
  Random random_{1};
  std::list<std::vector<std::byte>> memory_;
  UntypedHostMatrix tau_, u_;
  bench::LapackArguments arguments_;
};

constexpr std::array all_stems{"geqrf", "orgqr", "ormqr", "gels", "gelsd", "syevd", "sygvd", "gesvd"};

class Decomposition : public OnEachBackend {
 protected:
  void SetUp() override {
    OnEachBackend::SetUp();
    if (IsSkipped()) return;
    engine_.emplace(make_offloading_settings(), make_selection({create_device()}));
  }

  void expect_result_of_openblas(TestCall call, TestCall reference) {
    ASSERT_EQ(call.run(*engine_).reason, Reason::offloaded);
    reference.run_on_openblas();
    call.expect_outputs_of(reference);
  }

  std::optional<Caldgemm> engine_;
};
INSTANTIATE_TEST_SUITE_P(On, Decomposition, ::testing::Values("test", "cuda"),
                         [](const auto& parameter) { return std::string(parameter.param); });

TEST_P(Decomposition, MatchesOpenBlasOnSquareTallAndWideInputOfAnyScale) {
  for (const Precision precision : all_precisions) {
    const double extreme = is_single_precision(precision) ? 1e30 : 1e280;
    for (const char* stem : all_stems) {
      for (const auto& [m, n, scale] :
           {std::tuple{1, 1, 1.0}, {9, 9, 1.0}, {13, 6, extreme}, {6, 13, 1 / extreme}}) {
        SCOPED_TRACE(fmt::format("{} {} x {}", bench::get_lapack_name(precision, stem), m, n));
        expect_result_of_openblas({precision, stem, m, n, scale}, {precision, stem, m, n, scale});
      }
    }
  }
}

TEST_P(Decomposition, GelsdFindsTheRankAndTheMinimumNormSolution) {
  for (const Precision precision : all_precisions) {
    for (const auto& [m, n] : {std::pair{12, 8}, {5, 12}}) {
      const auto make_call = [&, m = m, n = n] {
        TestCall call(precision, "gelsd", m, n);
        for (int64_t j = 3; j < n; ++j) {
          for (int64_t i = 0; i < m; ++i)
            set_element(call.a, i, j, j == 4 ? 0 : get_element(call.a, i, j % 3));
        }
        return call;
      };
      EXPECT_EQ(make_call().run(*engine_).count, 3);
      expect_result_of_openblas(make_call(), make_call());
    }
  }
}

TEST_P(Decomposition, ForwardsNonFiniteInput) {
  for (const char* stem : all_stems) {
    for (const Element value : {Element{NAN, 1}, Element{1, -HUGE_VAL}}) {
      TestCall call(Precision::c, stem, 7, 5);
      set_element(call.a, 4, 2, value);
      EXPECT_EQ(call.run(*engine_).reason, Reason::unsuitable_input) << stem;
    }
  }
}

TEST_P(Decomposition, ForwardsInputForWhichInfoIsPositive) {
  TestCall indefinite(Precision::d, "sygvd", 6, 6), singular(Precision::d, "gels", 6, 4);
  set_element(indefinite.b, 3, 3, -1);
  for (int64_t i = 0; i < 6; ++i) set_element(singular.a, i, 2, 0);
  EXPECT_EQ(indefinite.run(*engine_).reason, Reason::unsuitable_input);
  EXPECT_EQ(singular.run(*engine_).reason, Reason::unsuitable_input);
  EXPECT_EQ(engine_->get_counters().get_statistics().device_faults, 0);
}

TEST(DecompositionDispatch, AFaultInAnyOperationLeavesTheInputIntact) {
  for (const char* stem : all_stems) {
    const auto counter = make_test_device();
    Caldgemm counting_engine(make_offloading_settings(), make_selection({counter}));
    ASSERT_EQ(TestCall(Precision::d, stem, 4, 6).run(counting_engine).reason, Reason::offloaded);
    for (int64_t operation = 0; operation < counter->operations(); ++operation) {
      SCOPED_TRACE(fmt::format("{}, operation {}", stem, operation));
      // With an even seed, a command fails when it runs, after earlier downloads have been written.
      const auto device =
          make_test_device({.seed = static_cast<uint64_t>(2 * operation), .fail_at = operation});
      Caldgemm engine(make_offloading_settings(), make_selection({device}));
      EXPECT_EQ(TestCall(Precision::d, stem, 4, 6).run(engine).reason, Reason::fault);
    }
  }
}

TEST(DecompositionDispatch, ForwardsACallWhoseVectorsAreNotOrthonormal) {
  for (const char* stem : {"syevd", "gesvd"}) {
    int64_t forwarded_count = 0;
    for (int64_t operation = 0; operation < 12; ++operation) {
      Caldgemm engine(
          make_offloading_settings(),
          make_selection({make_test_device({.corrupt_at = operation, .corruption = uint64_t{1} << 30})}));
      forwarded_count +=
          TestCall(Precision::d, stem, 5, 5).run(engine).reason == Reason::unsuitable_input ? 1 : 0;
    }
    EXPECT_GE(forwarded_count, 1) << stem;
  }
}

TEST(DecompositionDispatch, AProblemThatDoesNotFitIsNoFaultOfTheDevice) {
  Caldgemm engine(make_offloading_settings(), make_selection({make_test_device({.memory = 4000})}));
  EXPECT_EQ(TestCall(Precision::d, "gesvd", 16, 16).run(engine).reason, Reason::fault);
  EXPECT_EQ(TestCall(Precision::d, "gesvd", 6, 6).run(engine).reason, Reason::offloaded);
  EXPECT_EQ(engine.get_counters().get_statistics().device_faults, 0);
}

TEST(DecompositionDispatch, ForwardsOnABackendWithoutTheKernels) {
  Caldgemm engine(make_offloading_settings(), make_selection(discover("host").devices));
  EXPECT_EQ(TestCall(Precision::d, "syevd", 6, 6).run(engine).reason, Reason::no_device);
}

// The device has too little memory to read the operands, so `fault` shows that it was chosen.
TEST(DecompositionDispatch, ChoosesTheDeviceOnlyForLargeProblems) {
  Caldgemm engine(Settings(),
                  make_selection({make_test_device({.memory = 4000, .nominal_flops = 60e12})}, true), 1e12);
  engine.warm_up();
  const auto forward = [] {};
  const FunctionRef<void()> forward_ref = forward;
  std::byte unread{};
  for (const int64_t n : {100, 4096}) {
    const UntypedHostMatrix a{Precision::d, &unread, n, n, n}, column = a.block(0, 0, n, 1);
    for (const decomposition::Problem& problem : {decomposition::Problem{decomposition::Svd{a, column, a, a}},
                                                  {decomposition::Eigenproblem{a, {}, column, a, {0, n}}}})
      EXPECT_EQ(
          decompose(engine, problem, {.forward = &forward_ref, .must_succeed = true}).reason == Reason::fault,
          n == 4096);
  }
}

}  // namespace
}  // namespace caldgemm::testing
