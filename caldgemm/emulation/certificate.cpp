#include "caldgemm/emulation/certificate.hpp"

#include <algorithm>
#include <vector>

namespace caldgemm::int8 {
namespace {

// Sums of 2^31 terms, in any order, have a smaller relative error.
constexpr double rounding_margin = 1 - 0x1p-19;
// Norms within 2^-400 and 2^400 keep products of lines, and their scales, far from overflow and underflow.
constexpr double min_squares = 0x1p-800, max_squares = 0x1p800;
// If all elements of a tile only just met the bound, the RMS error would be about this multiple of the native
// one.
constexpr double rms_margin = 3.4;
// A real or imaginary part of C that is smaller than the element by more than this gets additional bits.
constexpr double max_part_ratio = 8;

int count_moduli_for_limit(const Certificate& certificate, double required_limit) {
  const auto& [a, b, terms, precision] = certificate;
  // A part of C is small only if both operands have a small part, and it is exact if both of those are 0.
  const double part_ratio = std::max(a.has_zero_part ? b.part_ratio : std::min(a.part_ratio, b.part_ratio),
                                     b.has_zero_part ? a.part_ratio : 1);
  const double unit_roundoff = is_single_precision(precision) ? 0x1p-24 : 0x1p-53;
  // Adding `terms` covers the products of two rounding errors.
  const double norm_limit = required_limit * std::max(part_ratio / max_part_ratio, 1.0) / unit_roundoff +
                            static_cast<double>(terms);
  for (int count = get_min_moduli(precision); count <= max_moduli; ++count) {
    // False for NaN.
    if (norm_limit * norm_limit <= get_residue_system(count, precision).norm_limit_squared) return count;
  }
  return uncertified;
}

RequiredLimits compute_limits_on_host(const Lines& a, const Lines& b) {
  RequiredLimits limits;
  for (int64_t element = 0; element < a.count * b.count; ++element) {
    const int64_t i = element % a.count;
    const int64_t j = element / a.count;
    int32_t product = 0;
    for (int64_t term = 0; term < std::min(a.terms, max_magnitude_terms); ++term)
      product += a.get_truncated_magnitude(i, term) * b.get_truncated_magnitude(j, term);
    const float limit = get_required_limit(get_scaled_norms(a, i), get_scaled_norms(b, j), product, a.terms);
    limits.merge({limit, limit});
  }
  return limits;
}

}  // namespace

std::optional<LineSummary> summarize_lines(std::span<const LineNorms> lines, int64_t terms) {
  if (!is_certifiable_depth(terms)) return std::nullopt;
  const auto k = static_cast<double>(terms);
  double min_ratio = k;
  LineSummary summary;
  for (const LineNorms& line : lines) {
    if (line.nonzeros == 0) continue;
    // Written so that NaN fails it.
    const bool eligible = line.squares >= min_squares && line.squares <= max_squares && line.nonzeros > 1;
    if (!eligible) return std::nullopt;
    if (const double square = line.magnitudes * line.magnitudes; square < min_ratio * line.squares)
      min_ratio = square / line.squares;
    summary.zeros = std::max(summary.zeros, k - line.nonzeros);
    const double smaller_part = std::min(line.real_magnitudes, line.imaginary_magnitudes);
    summary.has_zero_part |= smaller_part == 0;
    if (smaller_part > 0) summary.part_ratio = std::max(summary.part_ratio, line.magnitudes / smaller_part);
  }
  summary.cosine = std::sqrt(min_ratio / k) * rounding_margin;
  return summary;
}

int Certificate::count_moduli() const {
  const auto get_sine = [](double cosine) { return std::sqrt(1 - cosine * cosine); };
  const auto k = static_cast<double>(terms);
  // A lower bound on |a|.|b|, in units of the product of the norms.
  const double magnitude_product = a.cosine * b.cosine - get_sine(a.cosine) * get_sine(b.cosine);
  const double allowance = get_error_allowance(terms, static_cast<float>(k - a.zeros - b.zeros));
  if (magnitude_product <= 0 || allowance <= 0) return uncertified;
  return count_moduli_for_limit(*this,
                                std::sqrt(k) * (a.cosine + b.cosine) / (allowance * magnitude_product));
}

int Certificate::count_moduli(const RequiredLimits& limits, int64_t element_count) const {
  return std::max(
      count_moduli_for_limit(*this, limits.largest),
      count_moduli_for_limit(*this, rms_margin * limits.sum / static_cast<double>(element_count)));
}

bool is_likely_certifiable(const std::pair<Lines, Lines>& operands) {
  // Adjacent lines, since they share cache lines where the terms do not.
  constexpr int64_t sample_lines = 2;
  Lines a = operands.first;
  Lines b = operands.second;
  if (!is_certifiable_depth(a.terms) || a.count * b.count == 0) return false;
  std::vector<int8_t> balance(a.terms <= max_balanced_terms ? a.terms : 0);
  std::array<std::array<LineNorms, sample_lines>, 2> norms{};
  const auto summarize_sample = [](Lines& lines, std::span<LineNorms> sample_norms) {
    std::ranges::fill(sample_norms, LineNorms());
    lines.count = std::min(lines.count, std::ssize(sample_norms));
    lines.norms = sample_norms.data();
    compute_norms(lines);
    return summarize_lines(sample_norms, lines.terms);
  };
  const auto certifies_sample = [&] {
    const std::optional<LineSummary> a_summary = summarize_sample(a, norms[0]);
    const std::optional<LineSummary> b_summary = summarize_sample(b, norms[1]);
    return a_summary && b_summary &&
           Certificate{*a_summary, *b_summary, a.terms, a.precision}.count_moduli(
               compute_limits_on_host(a, b), a.count * b.count) < uncertified;
  };
  if (certifies_sample()) return true;
  if (balance.empty()) return false;
  a.balance = b.balance = balance.data();
  compute_balance(a, b);
  return certifies_sample();
}

}  // namespace caldgemm::int8
