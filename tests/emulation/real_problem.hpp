// Products of real numbers, and their errors against references in higher precision.
#pragma once

#include <functional>

#include "tests/support/matrices.hpp"
#include "tests/support/targets.hpp"

namespace caldgemm::testing {

// Of two kinds of GPU.
constexpr int8::Rates strong_fp64{55e12, 1300e12, 300e9, 100e9, 35e9};
constexpr int8::Rates weak_fp64{1e12, 500e12, 100e9, 40e9, 12e9};

// Gives a term of a row of A or of a column of B.
using Entries = std::function<double(int64_t line, int64_t term)>;

// Of magnitudes below 1, or normal. Both use all 53 bits.
double draw_uniform_real(Random& random);
double draw_normal_real(Random& random);

struct Errors {
  double worst = 0;  // In units of sqrt(k) * u * (|A||B|).
  double rms = 0;    // In the same units.
};

// C = A * B, with A and B stored as `spec` says. C starts as NaN.
class RealProblem {
 public:
  RealProblem(const ProblemSpec& spec, const Entries& a, const Entries& b);

  // Returns the share of the flops that was emulated.
  double solve(Caldgemm& engine, MemoryKind where);
  // Over at most some thousand elements, spread over C. An error that is not a number is infinite.
  [[nodiscard]] Errors compute_errors() const;

  [[nodiscard]] double a(int64_t row, int64_t term) const;
  [[nodiscard]] double b(int64_t term, int64_t col) const;
  [[nodiscard]] double c(int64_t row, int64_t col) const { return c_[row + col * spec_.shape.m]; }
  [[nodiscard]] const std::vector<double>& result() const { return c_; }

 private:
  ProblemSpec spec_;
  std::vector<double> a_, b_, c_;
  HostProduct product_;
};

// Engines on the backends that can emulate.
class OnEachEmulator : public OnEachBackend {
 protected:
  void SetUp() override;
  [[nodiscard]] static std::unique_ptr<Caldgemm> create_engine(Arithmetic arithmetic,
                                                               Settings settings = make_offloading_settings(),
                                                               uint64_t seed = 1);
  // Plain loops on the host are too slow for more than small products.
  [[nodiscard]] static bool is_on_gpu() { return std::string_view(GetParam()) == "cuda"; }

 private:
  Allocation context_reference_;
};

#define CALDGEMM_ON_EACH_EMULATOR(suite)                                 \
  INSTANTIATE_TEST_SUITE_P(On, suite, ::testing::Values("test", "cuda"), \
                           [](const auto& info) { return std::string(info.param); })

}  // namespace caldgemm::testing
