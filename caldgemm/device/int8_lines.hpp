// The operands of emulated products as lines, and the statistics of lines that the certificate uses. Shared
// by host and device code, in C++17. docs/accuracy.md derives the formulas.
#pragma once

#include <algorithm>
#include <limits>

#include "caldgemm/device/int8_arithmetic.hpp"

namespace caldgemm::int8 {

// A real number, or a real and an imaginary part. Host code uses two parts for all precisions.
template <size_t parts = 2>
using Element = std::array<double, parts>;

template <size_t parts>
constexpr Element<parts> scale_element(Element<parts> x, double factor) {
  for (double& part : x) part *= factor;
  return x;
}

// The explicit fma makes all kernels round alike.
template <size_t parts>
constexpr double get_magnitude(const Element<parts>& x) {
  if (parts == 1 || x.back() == 0) return std::fabs(x[0]);
  return std::sqrt(std::fma(x[0], x[0], x.back() * x.back()));
}

// Element `index` of an array of BLAS's scalars.
constexpr double load_part(const void* data, Precision precision, int64_t index, int part) {
  const int64_t position = is_complex_precision(precision) ? 2 * index + part : index;
  if (part > 0 && !is_complex_precision(precision)) return 0;
  return is_single_precision(precision) ? static_cast<const float*>(data)[position]
                                        : static_cast<const double*>(data)[position];
}

struct LineNorms {
  double magnitudes = 0, squares = 0, nonzeros = 0, largest = 0;
  double real_magnitudes = 0, imaginary_magnitudes = 0;  // Used only for complex lines.

  // The product with the balancing factor may underflow, so `stored` decides what is a non-zero.
  template <size_t parts>
  constexpr void add(const Element<parts>& stored, double factor) {
    const Element<parts> balanced = scale_element(stored, factor);
    const double magnitude = get_magnitude(balanced);
    merge({magnitude, magnitude * magnitude, stored[0] != 0 || stored.back() != 0 ? 1.0 : 0.0, magnitude,
           parts == 2 ? std::fabs(balanced[0]) : 0, parts == 2 ? std::fabs(balanced.back()) : 0});
  }
  constexpr void merge(const LineNorms& other) {
    magnitudes += other.magnitudes;
    squares += other.squares;
    nonzeros += other.nonzeros;
    largest = std::max(largest, other.largest);
    real_magnitudes += other.real_magnitudes;
    imaginary_magnitudes += other.imaginary_magnitudes;
  }

  // The line is multiplied by this power of two before truncate_magnitude(). That brings the mean magnitude
  // of its non-zeros to between 8 and 16.
  [[nodiscard]] constexpr double get_magnitude_scale() const {
    const uint64_t difference =
        __builtin_bit_cast(uint64_t, magnitudes) - __builtin_bit_cast(uint64_t, nonzeros);
    return power_of_two(std::clamp(3 - static_cast<int>(static_cast<int64_t>(difference) >> 52), -900, 900));
  }
};

// A lower bound on the magnitude from 0 to 127. A 32-bit sum holds `max_magnitude_terms` products of these.
template <size_t parts>
constexpr int32_t truncate_magnitude(const Element<parts>& x) {
  const double magnitude = get_magnitude(x);
  return magnitude < 127 ? static_cast<int32_t>(magnitude) : 127;
}

constexpr int64_t max_magnitude_terms = int64_t{1} << 17;

// Rows of op(A), or columns of op(B).
struct Lines {
  const void* data = nullptr;
  Precision precision = Precision::d;
  int64_t offset = 0, line_stride = 0, term_stride = 0;  // In elements.
  int64_t count = 0, terms = 0;
  bool is_b = false, is_conjugated = false;
  // Term t is multiplied by 2^balance[t] in A and divided by it in B, which changes no product. May be null.
  int8_t* balance = nullptr;
  LineNorms* norms = nullptr;  // Of the whole balanced lines, also in a slice.

  // 0 outside the operand.
  [[nodiscard]] constexpr Element<> get_stored(int64_t line, int64_t term) const {
    if (line >= count || term >= terms) return {};
    const int64_t index = offset + line * line_stride + term * term_stride;
    const double imaginary = load_part(data, precision, index, 1);
    return {load_part(data, precision, index, 0), is_conjugated ? -imaginary : imaginary};
  }
  [[nodiscard]] constexpr double get_factor(int64_t term) const {
    return power_of_two((balance != nullptr && term < terms ? balance[term] : 0) * (is_b ? -1 : 1));
  }
  // Balanced, and then multiplied by `scale`.
  [[nodiscard]] constexpr Element<> get_scaled(int64_t line, int64_t term, double scale) const {
    return scale_element(scale_element(get_stored(line, term), get_factor(term)), scale);
  }
  [[nodiscard]] constexpr int32_t get_truncated_magnitude(int64_t line, int64_t term) const {
    return truncate_magnitude(get_scaled(line, term, norms[line].get_magnitude_scale()));
  }

  [[nodiscard]] constexpr Lines select_lines(int64_t first, int64_t line_count) const {
    Lines lines = *this;
    lines.offset += first * line_stride;
    lines.count = line_count;
    lines.norms += first;
    return lines;
  }
  [[nodiscard]] constexpr Lines select_terms(int64_t first, int64_t term_count) const {
    Lines lines = *this;
    lines.offset += first * term_stride;
    lines.terms = term_count;
    lines.balance += balance != nullptr ? first : 0;
    return lines;
  }
};

// The block of C in C = alpha * product + beta * C. It is computed in FP64 for all precisions.
struct Output {
  void* data = nullptr;
  Precision precision = Precision::d;
  int64_t rows = 0, cols = 0, ld = 0;
  Element<> alpha{}, beta{};

  // BLAS's rule.
  [[nodiscard]] constexpr bool is_read() const { return beta[0] != 0 || beta[1] != 0; }
  // `old` is 0 unless is_read().
  template <size_t parts>
  constexpr void update(int64_t row, int64_t col, const Element<parts>& product,
                        const Element<parts>& old) const {
    for (size_t part = 0; part < parts; ++part) {
      const auto multiply = [part](const Element<>& scalar, const Element<parts>& x) {
        const double cross_term = scalar[1] * (part == 0 ? -x.back() : x[0]);
        return parts == 1 || scalar[1] == 0 ? scalar[0] * x[part] : scalar[0] * x[part] + cross_term;
      };
      const double value = multiply(alpha, product) + multiply(beta, old);
      const auto position = static_cast<int64_t>(parts) * (row + col * ld) + static_cast<int64_t>(part);
      if (is_single_precision(precision)) {
        static_cast<float*>(data)[position] = static_cast<float>(value);
      } else {
        static_cast<double*>(data)[position] = value;
      }
    }
  }
};

// Balancing samples this many evenly spaced lines of each operand.
constexpr int balance_samples = 32;

// The mean of exponent(get_value(i)) - get_offset(i) over the sampled values that are not 0.
template <class GetValue, class GetOffset>
constexpr float get_mean_exponent(const GetValue& get_value, const GetOffset& get_offset) {
  float sum = 0;
  float count = 0;
  CALDGEMM_UNROLL
  for (int i = 0; i < balance_samples; ++i) {
    const Element<> value = get_value(i);
    const int exponent = get_exponent(std::max(std::fabs(value[0]), std::fabs(value[1])));
    sum += exponent > -1023 ? static_cast<float>(exponent) - get_offset(i) : 0;
    count += exponent > -1023 ? 1 : 0;
  }
  return sum / std::max(count, 1.0F);
}

// The typical exponent in a sampled line.
constexpr float get_line_exponent(const Lines& lines, int sample) {
  return get_mean_exponent(
      [&](int i) {
        return lines.get_stored(sample * lines.count / balance_samples, i * lines.terms / balance_samples);
      },
      [](int /*i*/) { return 0.0F; });
}

// Removes the part of a term's scale that is opposite in A and B, so it is 0 if either operand is evenly
// scaled. `line_exponents` has get_line_exponent() for each sample of A, and then of B.
constexpr int8_t get_balance(const Lines& a, const Lines& b, const float* line_exponents, int64_t term) {
  const auto get_deviation = [term](const Lines& lines, const float* exponents) {
    return get_mean_exponent([&](int i) { return lines.get_stored(i * lines.count / balance_samples, term); },
                             [&](int i) { return exponents[i]; });
  };
  const float in_a = get_deviation(a, line_exponents);
  const float in_b = get_deviation(b, line_exponents + balance_samples);
  const float common = std::fmin(std::min(std::fabs(in_a), std::fabs(in_b)), 100.0F);
  if (in_a * in_b > 0 || common < 1) return 0;
  return static_cast<int8_t>(std::rint(in_a < 0 ? common : -common));
}

// Int8Kernels' commands of the same names, for lines in host memory.
inline void compute_balance(const Lines& a, const Lines& b) {
  std::array<float, size_t{2} * balance_samples> exponents{};
  for (int i = 0; i < 2 * balance_samples; ++i)
    exponents[i] = get_line_exponent(i < balance_samples ? a : b, i % balance_samples);
  for (int64_t term = 0; term < a.terms; ++term) a.balance[term] = get_balance(a, b, exponents.data(), term);
}

inline void compute_norms(const Lines& lines) {
  for (int64_t term = 0; term < lines.terms; ++term) {
    for (int64_t line = 0; line < lines.count; ++line)
      lines.norms[line].add(lines.get_stored(line, term), lines.get_factor(term));
  }
}

// How many multiples of u * |a|.|b| the rounding of lines may contribute to an element's error, if at least
// `overlap` of their terms are non-zero in both. With the last rounding, the error is then within both
// 4 * sqrt(terms) and the `overlap` that floating point guarantees. The margin covers the certificate's own
// rounding.
constexpr float get_error_allowance(int64_t terms, float overlap) {
  return std::min(3.9F * std::sqrt(static_cast<float>(terms)), overlap - 1) * (1 - 0x1p-10F);
}

// A line's norms in the units of its truncated magnitudes.
struct ScaledNorms {
  float norm = 0, magnitudes = 0, inverse_largest = 0;
  uint32_t zeros = 0;
};

constexpr ScaledNorms get_scaled_norms(const Lines& lines, int64_t line) {
  const LineNorms& norms = lines.norms[line];
  const double scale = norms.get_magnitude_scale();
  return {std::sqrt(static_cast<float>(norms.squares * scale * scale)),
          static_cast<float>(norms.magnitudes * scale),
          1 / static_cast<float>(std::max(truncate_magnitude(Element<1>{norms.largest * scale}), 1)),
          static_cast<uint32_t>(static_cast<double>(lines.terms) - norms.nonzeros)};
}

// An element is certified if u times the norm limit is at least this. `product` is the dot product of the two
// lines' truncated magnitudes.
constexpr float get_required_limit(const ScaledNorms& a, const ScaledNorms& b, int32_t product,
                                   int64_t terms) {
  const auto lower_bound = static_cast<float>(product);
  const auto a_nonzeros = static_cast<uint32_t>(terms) - a.zeros;
  // Rounded down, since the reciprocals must not turn one overlapping term into more.
  const float overlap = std::max(static_cast<float>(std::max(a_nonzeros, b.zeros) - b.zeros),
                                 lower_bound * a.inverse_largest * b.inverse_largest * (1 - 0x1p-20F));
  const float divisor = lower_bound * get_error_allowance(terms, overlap);
  const float error = a.norm * b.magnitudes + b.norm * a.magnitudes;
  // Only a line of zeros has no error.
  return error == 0 ? 0 : divisor > 0 ? error / divisor : std::numeric_limits<float>::infinity();
}

// Of get_required_limit() over a tile.
struct RequiredLimits {
  float largest = 0, sum = 0;

  constexpr void merge(const RequiredLimits& other) {
    largest = std::max(largest, other.largest);
    sum += other.sum;
  }
};

// One matrix of 8-bit lines, or of their dot products, for each modulus. Lines are columns.
template <class T>
struct Planes {
  T* data = nullptr;
  int64_t rows = 0, cols = 0, ld = 0, stride = 0;
  int count = 0;

  [[nodiscard]] constexpr Planes block(int64_t i, int64_t j, int64_t m, int64_t n) const {
    return {data + i + j * ld, m, n, ld, stride, count};
  }
  constexpr T& operator()(int64_t i, int64_t j, int plane) const { return data[i + j * ld + plane * stride]; }
};

// A backend may multiply up to a multiple of `line_step` lines, so planes are padded for that. The `ld` of
// products is a multiple of `row_group`, and within a group of rows their residues may be in any order.
constexpr int line_step = 16, row_group = 64;

}  // namespace caldgemm::int8
