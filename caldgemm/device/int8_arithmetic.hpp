// The arithmetic of emulated products, shared by host and device code: scale each line by a power of two,
// round it to integers, multiply modulo small coprime numbers, and reconstruct by the Chinese remainder
// theorem. A line is a row of op(A) or a column of op(B). docs/accuracy.md derives the error bound.
// This header is C++17, the newest standard that CMake 3.25.1 requests from nvcc.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "caldgemm/device/precision.hpp"

#ifdef __CUDACC__
#define CALDGEMM_DEVICE __device__
#else
#define CALDGEMM_DEVICE
#endif
#ifdef __CUDA_ARCH__
#define CALDGEMM_UNROLL _Pragma("unroll")
#else
#define CALDGEMM_UNROLL
#endif

namespace caldgemm::int8 {

__extension__ using Int128 = __int128;
__extension__ using Uint128 = unsigned __int128;

constexpr int max_moduli = 20;

// The number of moduli that evenly distributed magnitudes need.
constexpr int get_min_moduli(Precision precision) {
  return is_single_precision(precision) ? 7 : is_complex_precision(precision) ? 15 : 14;
}
// With up to this many, a scaled element fits 64 bits and a dot product 128. More are called wide.
constexpr int get_max_narrow_moduli(Precision precision) { return is_complex_precision(precision) ? 17 : 16; }

// The most products of residues that one 32-bit sum may hold.
constexpr int64_t max_terms = int64_t{1} << 16;

// Lines of residues are padded with zeros to a multiple of this.
constexpr int64_t term_step = 128;

// For an exponent from -1022 to 1023.
constexpr double power_of_two(int exponent) {
  return __builtin_bit_cast(double, int64_t{exponent + 1023} << 52);
}

// For a non-negative value; -1023 for 0.
constexpr int get_exponent(double value) {
  return static_cast<int>(__builtin_bit_cast(int64_t, value) >> 52) - 1023;
}

struct Modulus {
  int32_t value = 0;       // From 129 to 256: a smaller modulus is represented by a multiple.
  int32_t reciprocal = 0;  // 2^38 / value, rounded to nearest.

  // The residue in [-128, 127] of a sum of magnitude up to 2^30 + 2^20. The quotient's error is less than its
  // distance from a tie, 1/510.
  [[nodiscard]] constexpr int32_t reduce(int32_t sum) const {
    const auto high = static_cast<int32_t>(int64_t{sum} * reciprocal >> 32);
    return sum - ((high + 32) >> 6) * value;
  }
};

// Each list is pairwise coprime. Modulo those for complex numbers, -1 has a square root.
constexpr std::array<int32_t, max_moduli> real_moduli{256, 255, 253, 251, 247, 241, 239, 233, 229, 227,
                                                      223, 217, 211, 199, 197, 193, 191, 181, 179, 173};
constexpr std::array<int32_t, max_moduli> complex_moduli{241, 233, 229, 221, 205, 197, 193, 181, 173, 157,
                                                         149, 137, 113, 109, 101, 97,  89,  73,  61,  53};

// The integer high * 2^63 + low - 2^63.
struct ScaledElement {
  uint64_t low = 0;
  int32_t high = 0;
};

// Rounds to an integer: the only inexact step before the last. Without `wide`, |value| is less than 2^63.
template <bool wide>
constexpr ScaledElement round_to_integer(double value) {
  const double high = wide ? std::rint(value * 0x1p-63) : 0;
  const int64_t low = std::llrint(wide ? value - high * 0x1p63 : value);
  return {static_cast<uint64_t>(low) ^ uint64_t{1} << 63, static_cast<int32_t>(high)};
}

// Rounds to nearest, for magnitudes under 2^125. A compiler's own conversion is a slow library call.
constexpr double round_to_double(Int128 value) {
  const auto excess = static_cast<int64_t>(value >> 63) ^ static_cast<int64_t>(value >> 127);
  const int shift = excess == 0 ? 0 : get_exponent(static_cast<double>(excess)) + 1;
  // Of the bits that are shifted out, rounding needs to know only whether any is set.
  const bool inexact = (static_cast<uint64_t>(value) & ((uint64_t{1} << shift) - 1)) != 0;
  return static_cast<double>(static_cast<int64_t>(value >> shift) | (inexact ? 1 : 0)) * power_of_two(shift);
}

// Signed digits to base 2^32, least significant first.
using Digits = std::array<int32_t, 5>;

// The sum of the products of corresponding bytes, plus `sum`.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 610
__device__ inline uint32_t add_byte_products(uint32_t a, uint32_t b, uint32_t sum) {
  return __dp4a(a, b, sum);
}
#else
constexpr uint32_t add_byte_products(uint32_t a, uint32_t b, uint32_t sum) {
  for (int shift = 0; shift < 32; shift += 8) sum += (a >> shift & 255) * (b >> shift & 255);
  return sum;
}
#endif

// The constants for residue numbers on the first `count` moduli, whose product is P.
struct ResidueSystem {
  struct Entry {
    Modulus modulus;
    // Modulo this modulus: 256^i in byte i, and 2^63.
    std::array<uint32_t, 2> byte_weights{};
    int32_t high_weight = 0;
    int32_t root = 0;  // Of -1, for complex numbers.
    // For the real and the imaginary part. Times its pair's cofactor, it is 0 modulo the other moduli, and
    // modulo this one the inverse of the factor in Encoding::combine_products().
    std::array<int32_t, 2> weights{};

    // A number under 2^24 in magnitude that is congruent to `x`.
    [[nodiscard]] CALDGEMM_DEVICE int32_t fold(const ScaledElement& x) const {
      const uint32_t sum =
          add_byte_products(static_cast<uint32_t>(x.low), byte_weights[0], (x.high - 1) * high_weight);
      return static_cast<int32_t>(add_byte_products(x.low >> 32, byte_weights[1], sum));
    }
  };

  // Entries 2 * i and 2 * i + 1, the second of which is all zeros where it is beyond `count`.
  struct Pair {
    Digits cofactor{};     // P divided by the pair's moduli.
    float reciprocal = 0;  // Of their product.
  };

  int count = 0;
  // Scaled lines have squared norms under this, so by Cauchy-Schwarz their dot products lie within P / 2. The
  // margin of 2^-6 covers the rounding of norms, of elements and of the quotient in Reconstruction.
  double norm_limit_squared = 0, inverse_limit_squared = 0;
  Digits product{};
  std::array<Entry, max_moduli> entries{};
  std::array<Pair, max_moduli / 2> pairs{};

  // A line with this sum of squares is multiplied by 2^result, which brings its norm to at least half the
  // limit.
  [[nodiscard]] constexpr int get_scale_exponent(double squares) const {
    return -((get_exponent(squares * inverse_limit_squared) + 2) >> 1);
  }
};

// Builds an integer from its residues. `wide` is required above get_max_narrow_moduli().
template <bool wide>
class Reconstruction {
 public:
  // Once for each pair of moduli. The residues need not be reduced, but are at most 2^9 in magnitude.
  CALDGEMM_DEVICE void add_pair(const ResidueSystem& system, int pair, int part, int32_t first,
                                int32_t second) {
    const auto get_weight = [&](int index) { return system.entries[index].weights[part]; };
    const int32_t sum = first * get_weight(2 * pair) + second * get_weight(2 * pair + 1);
    add_multiple(system.pairs[pair].cofactor, sum);
    quotient_ += static_cast<float>(sum) * system.pairs[pair].reciprocal;
  }

  // The integer, rounded once.
  [[nodiscard]] CALDGEMM_DEVICE double finish(const ResidueSystem& system) {
    // The quotient's error is under 2^-8, and its exact value is further from a tie.
    add_multiple(system.product, -static_cast<int32_t>(std::rint(quotient_)));
    if constexpr (wide) {
      const Int128 upper = add_digits(1) + (sums_[0] >> 32);
      if (upper >> 92 != upper >> 127)
        return round_to_double(upper | (static_cast<uint32_t>(sums_[0]) != 0 ? 1 : 0)) * 0x1p32;
    }
    return round_to_double(add_digits(0));
  }

 private:
  static constexpr int top_digit = wide ? 4 : 3;

  CALDGEMM_DEVICE void add_multiple(const Digits& digits, int32_t factor) {
    CALDGEMM_UNROLL
    for (int d = 0; d < top_digit; ++d) {
#ifdef __CUDA_ARCH__
      // nvcc would extend the factors first, and multiply 64 by 64 bits.
      asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(sums_[d]) : "r"(factor), "r"(digits[d]));
#else
      sums_[d] += int64_t{factor} * digits[d];
#endif
    }
    top_sum_ += static_cast<uint32_t>(factor) * static_cast<uint32_t>(digits[top_digit]);
  }

  // The four digits from `first` on. The terms wrap around, but the result does not.
  [[nodiscard]] constexpr Int128 add_digits(int first) const {
    const auto get_sum = [this](int d) {
      return d == top_digit ? Uint128{top_sum_} : static_cast<Uint128>(sums_[d]);
    };
    return static_cast<Int128>(get_sum(first) + (get_sum(first + 1) << 32) + (get_sum(first + 2) << 64) +
                               (get_sum(first + 3) << 96));
  }

  std::array<int64_t, top_digit> sums_{};
  uint32_t top_sum_ = 0;
  float quotient_ = 0;  // The sum divided by P.
};

// For a count from get_min_moduli() to max_moduli.
const ResidueSystem& get_residue_system(int count, Precision precision);

// What the planes of 8-bit lines hold. A plane's element stands for `split` terms of `split` lines.
struct Encoding {
  int moduli = 0;  // 0 for one plane of truncated magnitudes.
  // 2 for one level of Strassen's algorithm, which is exact modulo p, on the even and odd terms of even and
  // odd lines. Only for real numbers.
  int split = 1;
  Precision precision = Precision::d;

  static constexpr int max_planes_per_modulus = 7;

  // A complex number maps to real + root * imaginary and to real - root * imaginary. Both maps preserve
  // products, so two real products give a complex one.
  [[nodiscard]] constexpr int get_planes_per_modulus() const {
    return split == 2 ? max_planes_per_modulus : is_complex_precision(precision) ? 2 : 1;
  }
  [[nodiscard]] constexpr int get_plane_count() const {
    return moduli == 0 ? 1 : moduli * get_planes_per_modulus();
  }
  [[nodiscard]] constexpr bool is_wide() const { return moduli > get_max_narrow_moduli(precision); }

  // One modulus's planes from x[line][term], or from the real part x[0][0] and the imaginary part x[0][1].
  [[nodiscard]] constexpr std::array<int32_t, max_planes_per_modulus> combine_operands(
      const std::array<std::array<int32_t, 2>, 2>& x, int32_t root, bool is_b) const {
    if (is_complex_precision(precision)) return {x[0][0] + root * x[0][1], x[0][0] - root * x[0][1]};
    if (split == 1) return {x[0][0]};
    if (is_b) {
      return {x[0][0] + x[1][1], x[0][0],           x[1][0] - x[1][1], x[0][1] - x[0][0],
              x[1][1],           x[0][0] + x[1][0], x[0][1] + x[1][1]};
    }
    return {x[0][0] + x[1][1], x[1][0] + x[1][1], x[0][0],          x[1][1],
            x[0][0] + x[0][1], x[1][0] - x[0][0], x[0][1] - x[1][1]};
  }

  // An element of C from one modulus's products at `first[i * stride]`: twice its real part, 2 * root times
  // its imaginary part, or a real element itself. `row` and `col` are less than `split`.
  [[nodiscard]] constexpr int32_t combine_products(const int8_t* first, int64_t stride, int row, int col,
                                                   int part) const {
    const auto m = [=](int index) { return int32_t{first[index * stride]}; };
    if (is_complex_precision(precision)) return part == 0 ? m(0) + m(1) : m(0) - m(1);
    if (split == 1) return m(0);
    if (row == 0) return col == 0 ? m(0) + m(3) - m(4) + m(6) : m(2) + m(4);
    return col == 0 ? m(1) + m(3) : m(0) - m(1) + m(2) + m(5);
  }
};

// Magnitudes use no moduli, so they may take any system.
inline const ResidueSystem& get_residue_system(const Encoding& encoding) {
  return get_residue_system(encoding.moduli > 0 ? encoding.moduli : max_moduli, encoding.precision);
}

}  // namespace caldgemm::int8
