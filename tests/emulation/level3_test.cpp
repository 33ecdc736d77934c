// Emulation in the Level-3 routines: results, counters, faults, and the choice that `auto` makes.
#include <sys/mman.h>

#include <cmath>

#include "caldgemm/blas/batch/batch.hpp"
#include "caldgemm/blas/level3/resident_tiles.hpp"
#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/emulation/certificate.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tests/blas/level3/problem.hpp"
#include "tests/emulation/real_problem.hpp"

namespace caldgemm::testing {
namespace {

class EmulatedLevel3 : public OnEachEmulator {};

TEST_P(EmulatedLevel3, IsExactAndCountsItsFlops) {
  Random random(4);
  uint64_t seed = 0;
  for (const Routine routine : all_routines) {
    for (int trial = 0; trial < (is_on_gpu() ? 2 : 1); ++trial) {
      const auto engine = create_engine(Arithmetic::int8, make_offloading_settings(256), ++seed);
      const bool rank_update = routine == Routine::syrk || routine == Routine::syr2k;
      const int64_t order = rank_update && !is_on_gpu() ? 40 : 530;
      const Level3Problem problem(routine, order, rank_update ? 260 : is_on_gpu() ? 70 : 12, random);
      engine->level3(problem.call);
      ASSERT_TRUE(problem.is_solved());
      const caldgemm_statistics totals = engine->get_counters().get_statistics();
      EXPECT_GT(totals.emulated_flops, 0.4 * problem.call.shape().flops()) << seed;
      EXPECT_LE(totals.emulated_flops + totals.fallback_flops, problem.call.shape().flops()) << seed;
      EXPECT_EQ(totals.cpu_flops, 0);
    }
  }
}

TEST_P(EmulatedLevel3, IsExactForComplexNumbers) {
  Random random(5);
  const auto engine = create_engine(Arithmetic::int8, make_offloading_settings(256));
  for (int trial = 0; trial < 4; ++trial) {
    const BasicLevel3Problem<Complex<double>> problem(Routine::syr2k, is_on_gpu() ? 300 : 5, 260, random);
    engine->level3(problem.call);
    ASSERT_TRUE(problem.is_solved());
  }
  const caldgemm_statistics totals = engine->get_counters().get_statistics();
  EXPECT_GT(totals.emulated_flops, 0);
  EXPECT_EQ(totals.fallback_flops, 0);
}

// The NaN lies once among the sampled lines of B, and once beyond them.
TEST_P(EmulatedLevel3, FallsBackForTheProductsThatHaveNoCertificate) {
  Random random(1);
  for (const int64_t column : {0, 33}) {
    const auto engine = create_engine(Arithmetic::int8, make_offloading_settings(256));
    Level3Problem problem(Routine::trmm, 300, 34, random, std::pair(Side::left, true));
    problem.call.c(100, column) = NAN;
    engine->level3(problem.call);
    EXPECT_TRUE(problem.is_solved_except({100, column, 200, 1}));
    EXPECT_EQ(engine->get_counters().get_statistics().emulated_flops, 0);
    EXPECT_GE(engine->get_counters().get_statistics().fallback_flops, (Shape{44, 34, 256}.flops()));
  }
}

CALDGEMM_ON_EACH_EMULATOR(EmulatedLevel3);

TEST(EmulatedFaults, Level3CallRecovers) {
  Settings settings = make_offloading_settings(128);
  settings.arithmetic = Arithmetic::int8;
  Random random(2);
  Level3Problem problem(Routine::syrk, 4, 256, random);
  expect_recovery(problem, settings);
}

TEST(EmulationChoice, EstimatesFromASampleOnTheHost) {
  Random random(3);
  const ExactProblem problem({.shape = {9, 9, 300}, .a_transposed = true, .b_transposed = true}, random);
  EXPECT_TRUE(int8::is_likely_certifiable(int8::get_lines(problem.product())));
  EXPECT_FALSE(int8::is_likely_certifiable(int8::get_lines(problem.product().slice(0, 255))));
  problem.b.argument()(1, 299) = NAN;
  EXPECT_FALSE(int8::is_likely_certifiable(int8::get_lines(problem.product())));
}

TEST(EmulationChoice, EmulatesAComputeBoundLevel3Call) {
  // The estimate reads no element.
  constexpr int64_t largest = 40'000;
  constexpr size_t bytes = largest * largest * sizeof(double);
  void* const address = mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) GTEST_SKIP() << "mmap failed for a sparse mapping";
  for (const Routine routine : all_routines) {
    const auto is_faster = [&](int64_t order, const int8::Rates& rates, int64_t memory = 8 * gibibyte) {
      const HostMatrix<double> square{static_cast<double*>(address), order, order, order};
      const HostLevel3 call{routine, Side::left, true, false, 1, {square}, {square}, 1, square};
      return saves_time({call.shape().flops(), count_operand_bytes(call.shape())}, {rates.native_flops, 45e9},
                        estimate_emulated_level3(call, choose_tiling(call, true, {}), memory, rates, 45e9));
    };
    EXPECT_TRUE(is_faster(largest, strong_fp64)) << static_cast<int>(routine);
    EXPECT_FALSE(is_faster(largest, strong_fp64, 100 * mebibyte));
    EXPECT_FALSE(is_faster(8000, strong_fp64));
    EXPECT_TRUE(is_faster(4000, weak_fp64));
    EXPECT_FALSE(is_faster(200, weak_fp64));
  }
  munmap(address, bytes);
}

}  // namespace
}  // namespace caldgemm::testing
