// The error bound of docs/accuracy.md on adversarial inputs. The first kinds follow Demmel et al.'s
// tests for grading a BLAS.
#include <fmt/core.h>

#include <cmath>

#include "tests/emulation/real_problem.hpp"

namespace caldgemm::testing {
namespace {

constexpr double error_bound = 4;

class HardInputs : public OnEachEmulator {
 protected:
  void SetUp() override {
    OnEachEmulator::SetUp();
    if (IsSkipped()) return;
    emulating = create_engine(Arithmetic::int8);
    native = create_engine(Arithmetic::native);
    shape = is_on_gpu() ? Shape{45, 19, 777} : Shape{13, 7, 300};
  }

  // Cycles through the pairs of orientations.
  RealProblem make_problem(const Entries& a, const Entries& b) {
    ++problem_count_;
    return {{shape, problem_count_ % 2 == 0, problem_count_ % 4 < 2, 1, 0, problem_count_ % 3}, a, b};
  }

  // Expects either full emulation within the bound, or exactly the FP64 result. Returns true for the first.
  bool check_emulation(RealProblem& problem) {
    bool emulated = false;
    for (const MemoryKind where : {MemoryKind::pageable, MemoryKind::device}) {
      const double share = problem.solve(*emulating, where);
      emulated = share == 1;
      if (emulated) {
        EXPECT_LE(problem.compute_errors().worst, error_bound);
        continue;
      }
      EXPECT_EQ(share, 0);
      const std::vector<double> actual = problem.result();
      problem.solve(*native, where);
      EXPECT_TRUE(have_same_values(actual, problem.result()));
    }
    return emulated;
  }
  bool check_emulation(RealProblem&& problem) { return check_emulation(problem); }

  // From 1 to 2 in magnitude.
  double draw_flat() {
    const double value = draw_uniform_real(random);
    return value + std::copysign(1, value);
  }
  Entries make_flat_entries() {
    return [this](int64_t, int64_t) { return draw_flat(); };
  }

  Random random{1};
  Shape shape;
  std::unique_ptr<Caldgemm> emulating, native;

 private:
  int64_t problem_count_ = 0;
};

// The exponent that spreads `extent` indices over `bits`.
int get_spread_exponent(int64_t index, int64_t extent, int bits) {
  return static_cast<int>(index * bits / (extent - 1)) - bits / 2;
}

constexpr std::array spreads{0, 1, 2, 3, 4, 6, 8, 12, 20, 50, 100, 250, 500};

// Equal scales in A and B keep the large terms together. Opposite ones are balanced, up to 2^100.
TEST_P(HardInputs, SpreadAlongKIsCertifiedOrBalanced) {
  for (const int bits : spreads) {
    for (const int direction : {-1, 1}) {
      const bool emulated = check_emulation(make_problem(
          [&](int64_t, int64_t t) { return std::ldexp(draw_flat(), get_spread_exponent(t, shape.k, bits)); },
          [&](int64_t, int64_t t) {
            return std::ldexp(draw_flat(), direction * get_spread_exponent(t, shape.k, bits));
          }));
      EXPECT_TRUE(emulated || bits > 100) << bits << " " << direction;
    }
  }
}

TEST_P(HardInputs, SpreadAlongRowsAndColumnsIsScaledAway) {
  for (const int bits : spreads) {
    EXPECT_TRUE(check_emulation(make_problem(
        [&](int64_t i, int64_t) { return std::ldexp(draw_flat(), get_spread_exponent(i, shape.m, bits)); },
        [&](int64_t j, int64_t) { return std::ldexp(draw_flat(), get_spread_exponent(j, shape.n, bits)); })))
        << bits;
  }
}

TEST_P(HardInputs, LargeEntriesAtDifferentTerms) {
  for (const int bits : spreads) {
    const auto large_where = [&](int64_t parity) {
      return [&, parity](int64_t, int64_t t) {
        return std::ldexp(std::abs(draw_flat()), t % 2 == parity ? bits : 0);
      };
    };
    EXPECT_TRUE(check_emulation(make_problem(large_where(0), large_where(1))) || bits > 100) << bits;
    // One large entry in each line, which is multiplied by a large one only on the diagonal of C.
    const auto spiked = [&](int64_t line, int64_t t) {
      return std::ldexp(draw_flat(), t == line ? bits : 0);
    };
    EXPECT_TRUE(check_emulation(make_problem(spiked, spiked)) ? bits < 20 : bits > 8) << bits;
  }
}

TEST_P(HardInputs, ComplementaryZerosGiveExactZeros) {
  RealProblem problem = make_problem([&](int64_t, int64_t t) { return t % 2 == 0 ? draw_flat() : 0; },
                                     [&](int64_t, int64_t t) { return t % 2 == 0 ? 0 : draw_flat(); });
  EXPECT_FALSE(check_emulation(problem));
  EXPECT_EQ(problem.result(), std::vector<double>(shape.m * shape.n));
}

TEST_P(HardInputs, EqualOrPositiveEntriesAtAnyScale) {
  for (const int a_scale : {-1070, -600, -395, 0, 390, 600, 1020}) {
    for (const int b_scale : {-500, -395, 0, 390, 500}) {
      const bool in_range = std::abs(a_scale) < 400 && std::abs(b_scale) < 400;
      // Parallel lines reach the end of the range of the residues, and their rounding errors all have one
      // sign.
      const auto equal = [&](int scale) {
        return [=, this](int64_t line, int64_t) {
          return std::ldexp(std::exp2(static_cast<double>(line) / static_cast<double>(shape.m)), scale);
        };
      };
      const auto negative = [&](int scale) {
        return [=, this](int64_t, int64_t) { return std::ldexp(-std::abs(draw_flat()), scale); };
      };
      EXPECT_EQ(check_emulation(make_problem(equal(a_scale), equal(b_scale))), in_range)
          << a_scale << " " << b_scale;
      EXPECT_EQ(check_emulation(make_problem(negative(a_scale), equal(b_scale))), in_range)
          << a_scale << " " << b_scale;
    }
  }
}

TEST_P(HardInputs, HeavyCancellation) {
  shape.k += shape.k % 2;
  double last = 0;
  for (const double noise : {0.0, 0x1p-45}) {
    RealProblem problem = make_problem(
        [&](int64_t, int64_t t) { return last = t % 2 == 0 ? draw_flat() : last + noise * draw_flat(); },
        [&](int64_t, int64_t t) { return last = t % 2 == 0 ? draw_flat() : -last; });
    EXPECT_TRUE(check_emulation(problem));
    EXPECT_EQ(problem.result() == std::vector<double>(shape.m * shape.n), noise == 0);
  }
}

TEST_P(HardInputs, SpecialValuesBehaveAsInFp64) {
  for (const double special : {double{NAN}, HUGE_VAL, -HUGE_VAL, 1.7e308}) {
    const auto with_one = [&](int64_t line, int64_t t) {
      return line == 5 && t == shape.k - 1 ? special : draw_flat();
    };
    EXPECT_FALSE(check_emulation(make_problem(with_one, make_flat_entries()))) << special;
    EXPECT_FALSE(check_emulation(make_problem(make_flat_entries(), with_one))) << special;
  }
  // Beside terms of ordinary size, a subnormal one is lost in FP64 too.
  EXPECT_TRUE(check_emulation(
      make_problem([&](int64_t, int64_t t) { return t == 3 ? 5e-324 : draw_flat(); }, make_flat_entries())));
}

TEST_P(HardInputs, NeedsOverlappingNonZerosAndDepth) {
  const std::array<std::pair<Entries, bool>, 3> kinds{
      {{[&](int64_t line, int64_t) { return line == 2 ? 0 : draw_flat(); }, true},
       {[&](int64_t, int64_t) { return random() % 3 == 0 ? draw_flat() : 0; }, true},
       {[&](int64_t line, int64_t t) { return t <= line ? draw_flat() : 0; }, false}}};
  for (const auto& [kind, expected] : kinds) {
    EXPECT_EQ(check_emulation(make_problem(kind, make_flat_entries())), expected);
    EXPECT_EQ(check_emulation(make_problem(make_flat_entries(), kind)), expected);
  }
  // Each line has many non-zeros, but two lines share only one.
  EXPECT_FALSE(check_emulation(make_problem([&](int64_t, int64_t t) { return t <= 150 ? draw_flat() : 0; },
                                            [&](int64_t, int64_t t) { return t >= 150 ? draw_flat() : 0; })));
  shape.k = 255;
  EXPECT_FALSE(check_emulation(make_problem(make_flat_entries(), make_flat_entries())));
  shape.k = 256;
  EXPECT_TRUE(check_emulation(make_problem(make_flat_entries(), make_flat_entries())));
}

TEST_P(HardInputs, PermutationsKeepEveryBit) {
  shape.k = 4096;
  for (const int64_t stride : {1, 1237}) {
    RealProblem problem =
        make_problem([&](int64_t, int64_t) { return std::abs(draw_flat()); },
                     [&](int64_t j, int64_t t) { return t == j * stride % shape.k ? 1 : 0; });
    EXPECT_FALSE(check_emulation(problem));
    for (int64_t e = 0; e < shape.m * shape.n; ++e) {
      ASSERT_EQ(problem.c(e % shape.m, e / shape.m), problem.a(e % shape.m, e / shape.m * stride % shape.k));
    }
  }
}

// Sums of about 100 bits, which FP64 would round at every term.
TEST_P(HardInputs, LargeIntegersAreRoundedOnceAtAnyDepth) {
  const auto integer = [&](int64_t, int64_t) { return std::round(draw_flat() * 0x1p43); };
  for (const Shape size : {shape, Shape{3, 2, 140'001}}) {
    shape = size;
    RealProblem problem = make_problem(integer, integer);
    ASSERT_TRUE(check_emulation(problem));
    for (int64_t e = 0; e < shape.m * shape.n; ++e) {
      __extension__ __int128 sum = 0;
      for (int64_t t = 0; t < shape.k; ++t) {
        sum += static_cast<decltype(sum)>(problem.a(e % shape.m, t)) *
               static_cast<int64_t>(problem.b(t, e / shape.m));
      }
      ASSERT_EQ(problem.result()[e], static_cast<double>(sum));
    }
  }
}

// Equal entries give equal residues, whose 32-bit sums grow as fast as any can.
TEST_P(HardInputs, EqualEntriesPastTheRangeOfTheSums) {
  shape = {3, 2, is_on_gpu() ? 1'100'000 : 270'000};
  const auto equal = [](int64_t line, int64_t) {
    return (0x1p45 + 128 + static_cast<double>(line) * 256) * 0x1p-60;
  };
  EXPECT_TRUE(check_emulation(make_problem(equal, equal)));
}

// The C of 2048 x 2048 is the smallest that gets the fewer moduli.
TEST_P(HardInputs, DenseRandomDataIsNoLessAccurateThanFp64) {
  const std::vector<Shape> shapes =
      is_on_gpu() ? std::vector<Shape>{{256, 256, 32768}, {2048, 2048, 1024}, {2048, 2048, 4096}}
                  : std::vector<Shape>{{16, 16, 2048}};
  for (const Shape& size : shapes) {
    for (const auto draw : {draw_uniform_real, draw_normal_real}) {
      shape = size;
      const auto entries = [&](int64_t, int64_t) { return draw(random); };
      RealProblem problem = make_problem(entries, entries);
      ASSERT_EQ(problem.solve(*emulating, MemoryKind::device), 1);
      const Errors emulated = problem.compute_errors();
      problem.solve(*native, MemoryKind::device);
      const Errors fp64 = problem.compute_errors();
      EXPECT_LE(emulated.worst, error_bound);
      EXPECT_LE(emulated.rms, fp64.rms);
      fmt::print("{} x {} x {}, {}: RMS error {:.2f} of FP64's; worst {:.4f} sqrt(k) u |A||B|\n", size.m,
                 size.n, size.k, draw == draw_uniform_real ? "uniform" : "normal", emulated.rms / fp64.rms,
                 emulated.worst);
    }
  }
}

// Heavy tails, uneven scales and zeros, as real programs have them.
TEST_P(HardInputs, RealisticDataIsEmulatedAndNoLessAccurateThanFp64) {
  shape = is_on_gpu() ? Shape{300, 200, 2048} : Shape{12, 12, 1024};
  const auto normal = [&] { return draw_normal_real(random); };
  const auto get_unit = [](int64_t t) { return std::pow(10, 2 * std::sin(static_cast<double>(t))); };
  const Entries laplace = [&](int64_t, int64_t) { return normal() * normal() + normal() * normal(); };
  const Entries log_normal = [&](int64_t, int64_t) { return std::exp(normal()); };
  const Entries heavy = [&](int64_t, int64_t) { return draw_uniform_real(random) * std::exp(2 * normal()); };
  const Entries units = [&](int64_t, int64_t t) { return normal() * get_unit(t); };
  const Entries inverse_units = [&](int64_t, int64_t t) { return normal() / get_unit(t); };
  const Entries dominant = [&](int64_t i, int64_t t) {
    return draw_uniform_real(random) + (i == t ? 500 : 0);
  };
  const Entries rectified = [&](int64_t, int64_t) { return std::max(normal(), 0.0); };
  const Entries counts = [&](int64_t, int64_t) { return std::binomial_distribution(2, 0.3)(random); };
  int index = 0;
  for (const auto& [a, b] : {std::pair(laplace, laplace),
                             {log_normal, log_normal},
                             {heavy, heavy},
                             {units, units},
                             {units, inverse_units},
                             {dominant, dominant},
                             {rectified, rectified},
                             {counts, counts}}) {
    SCOPED_TRACE(index++);
    RealProblem problem = make_problem(a, b);
    ASSERT_EQ(problem.solve(*emulating, index % 2 == 0 ? MemoryKind::device : MemoryKind::pageable), 1);
    const Errors emulated = problem.compute_errors();
    problem.solve(*native, MemoryKind::device);
    EXPECT_LE(emulated.worst, error_bound);
    EXPECT_LE(emulated.rms, problem.compute_errors().rms);
  }
}

CALDGEMM_ON_EACH_EMULATOR(HardInputs);

}  // namespace
}  // namespace caldgemm::testing
