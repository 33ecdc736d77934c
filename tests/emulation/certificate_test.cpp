// Searches for pairs of lines that a certificate accepts although their worst rounding exceeds the bound.
#include "caldgemm/emulation/certificate.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "tests/emulation/real_problem.hpp"

namespace caldgemm::testing {
namespace {

struct TestLine {
  explicit TestLine(std::vector<double> elements) : values(std::move(elements)) {
    for (const double value : values) norms.add(int8::Element<1>{value}, 1);
  }

  [[nodiscard]] std::optional<int8::LineSummary> summarize() const {
    return int8::summarize_lines({&norms, 1}, std::ssize(values));
  }

  std::vector<double> values;
  int8::LineNorms norms;
};

// A few levels of magnitude, zeros and spikes, at positions that may or may not match another line's.
TestLine draw_line(Random& random, int64_t terms) {
  const auto spread = static_cast<double>(uniform(random, 0, 3) * uniform(random, 0, 4));
  std::vector values(terms, std::exp2(300 * draw_uniform_real(random)));
  for (int64_t level = uniform(random, 0, 4); level > 0; --level) {
    const int64_t count = random() % 2 == 0 ? uniform(random, 1, 3) : uniform(random, 1, terms);
    const double factor = random() % 5 == 0 ? 0 : std::exp2(spread * draw_uniform_real(random));
    const int64_t first = random() % 2 == 0 ? 0 : terms - count;
    for (int64_t t = first; t < first + count; ++t) values[t] *= factor;
  }
  return TestLine(values);
}

// The largest error of any rounding to these steps, as a fraction of the smaller of our bound and FP64's.
double get_worst_error(const TestLine& a, const TestLine& b, int moduli, Precision precision) {
  const auto get_half_step = [&](const TestLine& line) {
    return std::ldexp(0.5,
                      -int8::get_residue_system(moduli, precision).get_scale_exponent(line.norms.squares));
  };
  double magnitudes = 0;
  double error = 0;
  double overlap = 0;
  for (size_t t = 0; t < a.values.size(); ++t) {
    magnitudes += a.values[t] * b.values[t];
    error +=
        get_half_step(a) * b.values[t] + get_half_step(b) * a.values[t] + get_half_step(a) * get_half_step(b);
    overlap += a.values[t] != 0 && b.values[t] != 0 ? 1 : 0;
  }
  const double bound = std::min(4 * std::sqrt(static_cast<double>(a.values.size())), overlap);
  const double u = is_single_precision(precision) ? 0x1p-24 : 0x1p-53;
  return (error + u * (magnitudes + error)) / (bound * u * magnitudes);
}

int count_moduli_from_magnitudes(const int8::Certificate& certificate, TestLine& a, TestLine& b) {
  const auto terms = std::ssize(a.values);
  int32_t product = 0;
  for (int64_t t = 0; t < terms; ++t) {
    product += int8::truncate_magnitude(int8::Element<1>{a.values[t] * a.norms.get_magnitude_scale()}) *
               int8::truncate_magnitude(int8::Element<1>{b.values[t] * b.norms.get_magnitude_scale()});
  }
  const auto scale = [terms](TestLine& line) {
    return int8::get_scaled_norms({.count = 1, .terms = terms, .norms = &line.norms}, 0);
  };
  return certificate.count_moduli({.largest = int8::get_required_limit(scale(a), scale(b), product, terms)},
                                  1);
}

TEST(Int8Certificate, AcceptsOnlyLinesWhoseWorstRoundingIsWithinTheBound) {
  Random random(4);
  std::set<int> counts_seen;
  double worst = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const int64_t terms = uniform(random, 256, 400);
    TestLine a = draw_line(random, terms);
    TestLine b = draw_line(random, terms);
    if (!a.summarize() || !b.summarize() || a.norms.nonzeros * b.norms.nonzeros == 0) continue;
    const int8::Certificate certificate{*a.summarize(), *b.summarize(), terms,
                                        trial % 3 == 0 ? Precision::s : Precision::d};
    for (const int moduli : {certificate.count_moduli(), count_moduli_from_magnitudes(certificate, a, b)}) {
      counts_seen.insert(moduli);
      if (moduli == int8::uncertified) continue;
      const double error = get_worst_error(a, b, moduli, certificate.precision);
      ASSERT_LE(error, 1) << "trial " << trial << ", " << moduli << " moduli";
      worst = std::max(worst, error);
    }
  }
  // The search comes close to the bound, and reaches both ends of the range of moduli.
  EXPECT_GT(worst, 0.75);
  for (const int moduli : {7, 8, 14, 15, 16, 17, int8::uncertified})
    EXPECT_TRUE(counts_seen.contains(moduli)) << moduli;
}

TEST(Int8Certificate, RefusesLinesThatNeedFp64) {
  const auto is_eligible = [](int64_t count, double value, int64_t terms = 256) {
    std::vector line(terms, 1.0);
    std::fill_n(line.begin(), count, value);
    return TestLine(line).summarize().has_value();
  };
  for (const int64_t zeros : {0, 254, 255, 256}) EXPECT_EQ(is_eligible(zeros, 0), zeros != 255) << zeros;
  for (const double value : {double{NAN}, HUGE_VAL, -HUGE_VAL, 1e200})
    EXPECT_FALSE(is_eligible(1, value)) << value;
  for (const double value : {1e-130, 5e-324}) EXPECT_FALSE(is_eligible(256, value)) << value;
  EXPECT_FALSE(is_eligible(0, 0, 255));
  EXPECT_EQ(int8::Certificate().count_moduli({.largest = NAN}, 1), int8::uncertified);
}

}  // namespace
}  // namespace caldgemm::testing
