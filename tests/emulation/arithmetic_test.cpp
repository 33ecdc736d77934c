// The residue arithmetic that host and device share, against exact integers.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>

#include "caldgemm/device/int8_arithmetic.hpp"
#include "tests/emulation/real_problem.hpp"

namespace caldgemm::testing {
namespace {

class Int8Arithmetic : public ::testing::TestWithParam<int> {
 protected:
  // An integer of up to `bits` bits, of any length, that often ends in a run of zeros.
  double draw_integer(int bits) {
    const auto length = static_cast<int>(uniform(random, 1, bits));
    const auto kept = static_cast<int>(uniform(random, 1, std::min(length, 53)));
    return std::ldexp(std::trunc(std::ldexp(draw_uniform_real(random), kept)), length - kept);
  }

  [[nodiscard]] int get_modulus(int index) const {
    return (is_complex_precision(encoding.precision) ? int8::complex_moduli : int8::real_moduli).at(index);
  }

  // Reconstructs the sum of `terms` from residues that are not reduced, as a random part if it is complex.
  double reconstruct_sum(std::initializer_list<double> terms) {
    const bool is_complex = is_complex_precision(encoding.precision);
    const int part = is_complex ? static_cast<int>(random() % 2) : 0;
    std::array<int32_t, int8::max_moduli> residues{};
    for (int i = 0; i < system.count; ++i) {
      const int p = get_modulus(i);
      int32_t residue = 0;
      for (const double term : terms) residue += static_cast<int32_t>(std::fmod(term, p));
      residue *= part == 1 ? 2 * system.entries.at(i).root : is_complex ? 2 : 1;
      residues.at(i) = residue % p + p * static_cast<int32_t>(uniform(random, -1, 1));
    }
    const auto reconstruct = [&](auto reconstruction) {
      for (int i = 0; i < system.count; i += 2)
        reconstruction.add_pair(system, i / 2, part, residues.at(i), residues.at(i + 1));
      return reconstruction.finish(system);
    };
    return is_wide() ? reconstruct(int8::Reconstruction<true>()) : reconstruct(int8::Reconstruction<false>());
  }

  // The host device uses the wide code for any number of moduli.
  bool is_wide() { return encoding.is_wide() || random() % 2 == 0; }

  Random random{1};
  const int8::Encoding encoding{std::abs(GetParam()), 1, GetParam() < 0 ? Precision::z : Precision::d};
  const int8::ResidueSystem& system = int8::get_residue_system(encoding);
};

// A negative count selects the moduli for complex numbers.
INSTANTIATE_TEST_SUITE_P(Moduli, Int8Arithmetic,
                         ::testing::Values(7, 14, 16, 17, 20, -7, -15, -17, -18, -20));

TEST_P(Int8Arithmetic, ModuliAreCoprimeAndReduceAnySumToAByte) {
  constexpr int32_t largest = (1 << 30) + (1 << 20);
  for (int i = 0; i < system.count; ++i) {
    const int8::ResidueSystem::Entry& entry = system.entries.at(i);
    const int p = get_modulus(i);
    for (int j = 0; j < i; ++j) EXPECT_EQ(std::gcd(p, get_modulus(j)), 1);
    EXPECT_EQ((entry.root * entry.root + 1) % p == 0, is_complex_precision(encoding.precision));
    for (const int32_t first : {-largest, -256, largest - 512}) {
      for (int32_t sum = first; sum <= first + 512; ++sum) {
        const int32_t residue = entry.modulus.reduce(sum);
        ASSERT_TRUE(residue >= -128 && residue <= 127 && (sum - residue) % p == 0) << sum;
      }
    }
  }
}

TEST_P(Int8Arithmetic, FoldsElementsToCongruentNumbers) {
  const double limit = std::sqrt(system.norm_limit_squared);
  for (int trial = 0; trial < 3000; ++trial) {
    const double value = trial < 2 ? limit * (1 - 2 * trial) : std::fmod(draw_integer(80), limit) + 0.25;
    const int8::ScaledElement element =
        is_wide() ? int8::round_to_integer<true>(value) : int8::round_to_integer<false>(value);
    for (int i = 0; i < system.count; ++i) {
      const int p = get_modulus(i);
      ASSERT_EQ((system.entries.at(i).fold(element) - static_cast<int>(std::fmod(std::rint(value), p))) % p,
                0)
          << value;
    }
  }
}

TEST_P(Int8Arithmetic, ReconstructsExactlyAndRoundsOnce) {
  const double limit = system.norm_limit_squared * (1 + 0x1p-10);
  const int bits = std::ilogb(limit) - 1;
  for (int trial = 0; trial < 2000; ++trial) {
    const double first =
        trial % 8 == 0 ? std::copysign(limit, draw_uniform_real(random)) : draw_integer(bits);
    const double second = draw_integer(bits - 20);
    ASSERT_EQ(reconstruct_sum({first, second}), first + second) << first << " " << second;
    // A tie between two doubles, which the lowest bit decides.
    const double next = std::nextafter(first, HUGE_VAL);
    if (next - first < 4) continue;
    ASSERT_EQ(reconstruct_sum({first, (next - first) / 2}), first + (next - first) / 2) << first;
    ASSERT_EQ(reconstruct_sum({first, (next - first) / 2, 1}), next) << first;
    ASSERT_EQ(reconstruct_sum({first, (next - first) / 2, -1}), first) << first;
  }
}

TEST_P(Int8Arithmetic, ScalesNormsToTheUpperHalfOfTheLimit) {
  for (int trial = 0; trial < 3000; ++trial) {
    const double squares =
        std::ldexp(1.5 + draw_uniform_real(random) / 2, static_cast<int>(uniform(random, -800, 799)));
    const double scaled = std::ldexp(squares, 2 * system.get_scale_exponent(squares));
    ASSERT_LE(scaled, system.norm_limit_squared);
    ASSERT_GE(scaled, system.norm_limit_squared / 4);
  }
}

}  // namespace
}  // namespace caldgemm::testing
