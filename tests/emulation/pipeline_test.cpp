// Emulation inside the engine: tiles, budgets, counters, faults, and the choice that `auto` makes.
#include <cmath>

#include "caldgemm/blas/batch/batch.hpp"
#include "caldgemm/blas/gemm/workspace_plan.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tests/emulation/real_problem.hpp"
#include "tests/support/test_device.hpp"

namespace caldgemm::testing {
namespace {

class EmulatedGemm : public OnEachEmulator {};

TEST_P(EmulatedGemm, IsExactOverShapesTileSizesBudgetsAndResidences) {
  const int64_t scale = is_on_gpu() ? 4 : 1;
  int emulated_calls = 0;
  const int calls = 36;
  for (uint64_t seed = 0; seed < calls / 3; ++seed) {
    Random random(seed);
    Settings settings = make_offloading_settings(uniform(random, 8, 40) * scale);
    if (seed % 4 == 0) settings.tile_size.reset();
    if (seed % 3 != 0) settings.device_memory = uniform(random, 1000, 2000) * kibibyte * scale;
    const auto engine = create_engine(Arithmetic::int8, settings, seed);
    for (int call = 0; call < 3; ++call) {
      ProblemSpec spec = draw_spec(random, 50 * scale);
      spec.shape.k = uniform(random, 256, 700);
      ExactProblem problem(spec, random);
      if (settings.device_memory) engine->release_workspaces();
      for (IntegerMatrix* operand : {&problem.a, &problem.b, &problem.c}) {
        if (call == 2 || random() % 3 == 0)
          operand->move_to(MemoryKind::device, *engine->get_devices().front());
      }
      const caldgemm_statistics before = engine->get_counters().get_statistics();
      engine->gemm(problem.product());
      const caldgemm_statistics after = engine->get_counters().get_statistics();
      ASSERT_TRUE(problem.is_solved()) << "seed " << seed;
      const double emulated = after.emulated_flops - before.emulated_flops;
      EXPECT_EQ(emulated + after.fallback_flops - before.fallback_flops, spec.shape.flops());
      emulated_calls += emulated == spec.shape.flops() ? 1 : 0;
    }
  }
  EXPECT_GE(emulated_calls, calls * 3 / 4);
}

// Each line has its own scale, so that residues or sums of another line, or of another slice, would show.
TEST_P(EmulatedGemm, ReusesItsMemoryForOtherLinesAndTerms) {
  Random random(1);
  const auto entries = [&](int64_t line, int64_t) {
    return std::ldexp(draw_uniform_real(random), static_cast<int>(line % 37));
  };
  struct Case {
    Shape shape;
    int64_t spare_kibibytes;
    MemoryKind where;
  };
  uint64_t seed = 0;
  for (const auto& [shape, spare, where] : {Case{{100, 90, 256}, 900, MemoryKind::pageable},
                                            {{9, 8, 20'000}, 12'000, MemoryKind::pageable},
                                            {{70, 60, 256}, 500, MemoryKind::device},
                                            {{20, 18, 3000}, 600, MemoryKind::device}}) {
    Settings settings = make_offloading_settings(16);
    const int64_t operands = ((shape.m + shape.n) * shape.k + shape.m * shape.n) * int64_t{sizeof(double)};
    settings.device_memory = spare * kibibyte + (where == MemoryKind::device ? operands : 0);
    RealProblem problem({.shape = shape}, entries, entries);
    EXPECT_EQ(problem.solve(*create_engine(Arithmetic::int8, settings, ++seed), where), 1) << seed;
    EXPECT_LE(problem.compute_errors().worst, 4) << seed;
  }
}

// The halves of each sum cancel, but for one term. Rounding a slice of k by itself would lose that term.
TEST_P(EmulatedGemm, RoundsADeepProductOnceOrLeavesItToFp64) {
  constexpr Shape shape{40, 36, 2048};
  constexpr double large = 0x1p44 + 1;
  RealProblem problem(
      {.shape = shape}, [&](int64_t, int64_t t) { return t < shape.k / 2 ? large : -large; },
      [&](int64_t, int64_t t) { return large + (t == 0 ? 1 : 0); });
  for (const auto& [kibibytes, share] : {std::pair(2000, 0), std::pair(6000, 1)}) {
    Settings settings = make_offloading_settings();
    settings.device_memory = kibibytes * kibibyte;
    const auto engine = create_engine(Arithmetic::int8, settings);
    EXPECT_EQ(problem.solve(*engine, MemoryKind::pageable), share);
    EXPECT_EQ(engine->get_counters().get_statistics().fallback_flops, (1 - share) * shape.flops());
  }
  EXPECT_EQ(problem.result(), std::vector(shape.m * shape.n, large));
}

TEST_P(EmulatedGemm, FallsBackOnlyForTheTilesThatNeedIt) {
  Random random(1);
  // A GPU gets enough rows for several tiles of a product that is on the device.
  const Shape shape{is_on_gpu() ? 9000 : 64, 32, 300};
  RealProblem problem(
      {.shape = shape},
      [&](int64_t i, int64_t t) { return i == 20 && t == 7 ? 1e200 : draw_uniform_real(random); },
      [&](int64_t, int64_t) { return draw_uniform_real(random); });
  const auto engine = create_engine(Arithmetic::int8, make_offloading_settings(16));
  const double share = problem.solve(*engine, is_on_gpu() ? MemoryKind::device : MemoryKind::pageable);
  EXPECT_GT(share, 0.5);
  EXPECT_LT(share, 1);
  EXPECT_DOUBLE_EQ(engine->get_counters().get_statistics().fallback_flops, (1 - share) * shape.flops());
  EXPECT_LE(problem.compute_errors().worst, 4);
}

TEST_P(EmulatedGemm, StaysNativeUnlessAskedOrFaster) {
  Random random(1);
  Settings reproducible = make_offloading_settings();
  reproducible.reproducible = true;
  for (const auto& engine : {create_engine(Arithmetic::native), create_engine(Arithmetic::automatic),
                             create_engine(Arithmetic::int8, reproducible)}) {
    const ExactProblem problem({.shape = {20, 20, 400}}, random);
    engine->gemm(problem.product());
    EXPECT_TRUE(problem.is_solved());
    EXPECT_EQ(engine->get_counters().get_statistics().emulated_flops, 0);
    EXPECT_EQ(engine->get_counters().get_statistics().fallback_flops, 0);
  }
}

CALDGEMM_ON_EACH_EMULATOR(EmulatedGemm);

TEST(EmulatedFaults, GemmRecoversOnTheCpu) {
  Settings settings = make_offloading_settings(8);
  settings.arithmetic = Arithmetic::int8;
  for (int64_t operation = 0; operation < 36; ++operation) {
    Random random(operation);
    const auto device = make_test_device({.seed = random(), .fail_at = operation});
    Caldgemm engine(settings, make_selection({device}));
    const ExactProblem problem({.shape = {16, 16, 256}, .beta = 2}, random);
    engine.gemm(problem.product());
    ASSERT_TRUE(problem.is_solved()) << operation;
  }
}

TEST(EmulationLayout, StaysWithinAnyMemoryForAnyDepth) {
  Random random(1);
  const auto draw_size = [&](int64_t min_bits, int64_t max_bits) {
    return uniform(random, 1, int64_t{1} << uniform(random, min_bits, max_bits));
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const Shape shape{draw_size(0, 17), draw_size(0, 17), draw_size(8, 30)};
    const int64_t memory = draw_size(16, 36);
    const std::optional<int8::Layout> layout = int8::fit_layout(shape, memory);
    ASSERT_TRUE(layout ? layout->bytes() <= memory : memory < 8 * mebibyte) << trial;
  }
}

TEST(EmulationLayout, TrimsSpareBytesOnlyWhereThatMeetsTheLimit) {
  int8::Layout layout = *int8::fit_layout({9000, 9000, 9000}, 64 * gibibyte);
  const int64_t bytes = layout.bytes();
  const int64_t required_bytes = bytes - layout.spare_bytes;
  for (const int64_t max_bytes : {bytes + 1, required_bytes - 1}) {
    layout.trim_spare_bytes(max_bytes);
    EXPECT_EQ(layout.bytes(), bytes);
  }
  layout.trim_spare_bytes(required_bytes + 1);
  EXPECT_EQ(layout.spare_bytes, 1);
}

TEST(EmulationChoice, NeverSlicesKAndShrinksItsTilesInstead) {
  const GemmDescriptor gemm{.shape = {30000, 30000, 30000}};
  for (const int64_t memory : {gibibyte, 4 * gibibyte, 8 * gibibyte, 64 * gibibyte}) {
    const std::optional<TilePlan> plan = plan_emulated_tiles(gemm, {0, 0, 30000, 30000}, {memory, memory});
    ASSERT_TRUE(plan) << memory;
    EXPECT_EQ(plan->depth.edge, gemm.shape.k);
    EXPECT_LE(plan->workspace.get_total() + plan->emulation->bytes(), memory);
  }
}

TEST(EmulationChoice, FollowsTheRates) {
  const auto is_faster = [](const Shape& shape, const int8::Rates& rates, int64_t memory = 64 * gibibyte) {
    return saves_time({shape.flops(), count_operand_bytes(shape)}, {rates.native_flops, 45e9},
                      estimate_emulated_gemm({shape}, {memory, memory}, rates, 45e9));
  };
  EXPECT_TRUE(is_faster({30000, 30000, 30000}, strong_fp64));
  EXPECT_FALSE(is_faster({30000, 30000, 30000}, strong_fp64, gibibyte));
  EXPECT_FALSE(is_faster({30000, 30000, 1000}, strong_fp64));
  EXPECT_FALSE(is_faster({5000, 5000, 5000}, strong_fp64));
  EXPECT_TRUE(is_faster({30000, 30000, 30000}, weak_fp64, gibibyte));
  EXPECT_TRUE(is_faster({30000, 30000, 1000}, weak_fp64));
  EXPECT_TRUE(is_faster({2000, 2000, 2000}, weak_fp64));
  EXPECT_FALSE(is_faster({30000, 30000, 200}, weak_fp64));
}

}  // namespace
}  // namespace caldgemm::testing
