// The proof that each element of an emulated tile is within 4 * sqrt(k) * u * (|A||B|) of the exact product,
// and the number of moduli that this takes. docs/accuracy.md derives it.
#pragma once

#include <optional>
#include <span>

#include "caldgemm/emulation/operands.hpp"

namespace caldgemm::int8 {

// Below the first limit, floating point's own bound is hardly wider than ours. Above the second, LineNorms
// are too inexact.
constexpr bool is_certifiable_depth(int64_t terms) { return terms >= 256 && terms <= int64_t{1} << 31; }

// Balancing takes a byte for each term.
constexpr int64_t max_balanced_terms = int64_t{1} << 20;

// The result of count_moduli() where no number suffices.
constexpr int uncertified = max_moduli + 1;

// The worst values among some lines that are not all zeros.
struct LineSummary {
  double cosine = 1;  // A lower bound, for the angle between (1, ..., 1) and a line's magnitudes.
  double zeros = 0;
  // The ratio of a line's 1-norm to the smaller of its real and imaginary parts' 1-norms, where neither is 0.
  double part_ratio = 1;
  bool has_zero_part = false;
};

// Empty if a line requires native arithmetic: it has a single non-zero, is not finite, or is near the ends of
// the exponent range.
std::optional<LineSummary> summarize_lines(std::span<const LineNorms> lines, int64_t terms);

// The number of moduli that a tile's lines require.
struct Certificate {
  LineSummary a, b;
  int64_t terms = 0;
  Precision precision = Precision::d;

  // From the norms alone, which suffices for evenly distributed magnitudes.
  [[nodiscard]] int count_moduli() const;
  // From the product of the magnitudes of a tile with `element_count` elements.
  [[nodiscard]] int count_moduli(const RequiredLimits& limits, int64_t element_count) const;
};

// An estimate from a few lines of each operand in host memory, which proves nothing.
bool is_likely_certifiable(const std::pair<Lines, Lines>& operands);

}  // namespace caldgemm::int8
