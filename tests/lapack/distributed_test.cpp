// HPL's system on grids of threads, checked by HPL's residual.
#include <gmock/gmock.h>

#include <bit>
#include <caldgemm/error.hpp>
#include <cmath>

#include "caldgemm/dispatch/lu.hpp"
#include "caldgemm/lapack/getrf/cpu_getrf.hpp"
#include "caldgemm/lapack/getrf/plan.hpp"
#include "caldgemm/lapack/linpack.hpp"
#include "tests/lapack/thread_grid.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/targets.hpp"
#include "tests/support/test_device.hpp"

namespace caldgemm::testing {
namespace {

struct GridCase {
  int rows = 1, cols = 1;
  int64_t n = 0, nb = 1;
  std::optional<int64_t> depth = std::nullopt;
  std::optional<int64_t> budget = std::nullopt;
  bool pinned = false;
  // Replaces elements of HPL's matrix: its arguments are the row, the column and the element.
  std::function<double(int64_t, int64_t, double)> transform = nullptr;
  Arithmetic arithmetic = Arithmetic::automatic;
  TestTransport transport = TestTransport::staged;
  bool is_time_sliced = false;
  std::optional<uint64_t> delay_seed = std::nullopt;
};

struct GridResult {
  LuOutcome outcome;
  double residual = 0;
  std::vector<double> x;
};

// A null device means none.
GridResult solve_on_grid(const GridCase& test_case, const std::function<DevicePtr(int)>& create_device) {
  std::vector<std::vector<double>> x(test_case.rows, std::vector<double>(test_case.n, NAN));
  std::vector<LuOutcome> outcomes(static_cast<size_t>(test_case.rows) * test_case.cols);
  run_on_grid(test_case.rows, test_case.cols, test_case.transport, test_case.delay_seed, [&](Grid& grid) {
    const int rank = grid.get_coordinate().row * test_case.cols + grid.get_coordinate().col;
    const DevicePtr device = create_device(rank);
    Settings settings;
    settings.device_memory = test_case.budget;
    settings.threads = 0;
    settings.arithmetic = test_case.arithmetic;
    Caldgemm engine(settings, device ? make_selection({device}) : make_selection({}, true));
    const BlockCyclic rows{test_case.nb, test_case.rows, grid.get_coordinate().row};
    const BlockCyclic cols{test_case.nb, test_case.cols, grid.get_coordinate().col};
    HostMatrix<double> local{nullptr, rows.count_local(test_case.n), cols.count_local(test_case.n + 1),
                             rows.count_local(test_case.n) + 1};
    std::vector<double> pageable(local.span() + 1);
    const Allocation pinned = test_case.pinned ? engine.allocate_pinned(std::ssize(pageable) * 8) : nullptr;
    local.data = pinned ? static_cast<double*>(pinned.get()) : pageable.data();
    generate_linpack(local, test_case.n, rows, cols);
    for (int64_t j = 0; test_case.transform && j < local.cols; ++j) {
      for (int64_t i = 0; i < local.rows; ++i)
        local(i, j) = test_case.transform(rows.to_global(i), cols.to_global(j), local(i, j));
    }

    std::vector<double> local_x(cols.count_local(test_case.n), NAN);
    outcomes[rank] =
        solve_distributed(engine, grid, {test_case.n, test_case.nb, local, local_x.data()},
                          {.depth = test_case.depth, .is_time_sliced = test_case.is_time_sliced});
    for (int64_t j = 0; j < std::ssize(local_x); ++j) x[rows.process][cols.to_global(j)] = local_x[j];
  });
  for (const std::vector<double>& copy : x) EXPECT_TRUE(have_same_values(copy, x.front()));
  for (const LuOutcome& outcome : outcomes) EXPECT_EQ(outcome.info, outcomes.front().info);
  return {outcomes.front(), compute_linpack_residual(x.front()), x.front()};
}

DevicePtr make_seeded_device(int rank) {
  return make_test_device({.id = "test:" + std::to_string(rank), .seed = static_cast<uint64_t>(rank)});
}

class Distributed : public OnEachBackend {};
CALDGEMM_ON_EACH_BACKEND(Distributed);

TEST_P(Distributed, PreloadingModifiesNeitherTheMatrixNorTheCounters) {
  constexpr int64_t n = 401;
  for (const int64_t budget : {600'000, 100'000'000}) {
    Settings settings;
    settings.device_memory = budget;
    Caldgemm engine(settings, make_selection({create_device()}));
    std::vector<double> values(n * (n + 1));
    const HostMatrix<double> system{values.data(), n, n + 1, n};
    preload_lu_kernels(engine, system, {40});
    generate_linpack(system, n);
    const std::vector<double> before = values;
    preload_lu_kernels(engine, system, {40});
    EXPECT_TRUE(have_same_values(values, before));
    EXPECT_EQ(engine.get_counters().get_statistics().device_flops, 0);
    EXPECT_EQ(engine.get_counters().get_statistics().device_faults, 0);

    SingleGrid grid;
    std::vector<double> x(n);
    solve_distributed(engine, grid, {n, 1, system, x.data()});
    EXPECT_LT(compute_linpack_residual(x), 0.1);
  }
}

TEST_P(Distributed, SolvesWithinAndBeyondTheDevicesMemory) {
  for (const auto& [rows, cols] : {std::pair{1, 1}, {2, 2}}) {
    for (const bool fits : {true, false}) {
      GridCase test_case{rows, cols, 401, 24, 40};
      if (!fits) test_case.budget = 1'000'000 / (rows + cols - 1) + 200'000;
      test_case.pinned = fits;
      test_case.transport = fits ? TestTransport::shared_memory : TestTransport::staged;
      const auto [outcome, residual, x] =
          solve_on_grid(test_case, [](int rank) { return create_device(rank); });
      EXPECT_LT(residual, 0.1) << rows << " x " << cols;
      EXPECT_EQ(outcome.slabs == 1, fits) << rows << " x " << cols;
    }
  }
}

TEST_P(Distributed, SolvesOnGridsAtSizesForAGpu) {
  if (create_device()->get_info().uses_host_cores) GTEST_SKIP() << "too large for a CPU";
  for (GridCase test_case : {GridCase{1, 3, 9001, 600},
                             {3, 2, 9001, 100},
                             {2, 1, 9001, 512, std::nullopt, 250 << 20},
                             {2, 2, 9001, 1024}}) {
    test_case.is_time_sliced = test_case.nb == 1024;
    if (test_case.cols > 1 && create_device()->get_address_space() == AddressSpace::cuda)
      test_case.transport = TestTransport::peer_copies;
    EXPECT_LT(solve_on_grid(test_case, [](int rank) { return create_device(rank); }).residual, 0.01)
        << test_case.rows;
  }
}

TEST(DistributedLu, EmulatesItsUpdatesWithInt8Arithmetic) {
  const auto [outcome, residual, x] = solve_on_grid(
      {.rows = 2, .cols = 2, .n = 1030, .nb = 256, .arithmetic = Arithmetic::int8}, make_seeded_device);
  EXPECT_LT(residual, 0.1);
  EXPECT_GT(outcome.emulated_flops, 0.15 * count_linpack_flops(1030) / 4);
}

TEST(DistributedLu, SolvesRandomCasesInAnyOrderOfCommands) {
  int out_of_core_count = 0;
  for (uint64_t seed = 0; seed < 96; ++seed) {
    Random random(seed);
    const auto draw = [&](int64_t minimum, int64_t maximum) { return uniform(random, minimum, maximum); };
    GridCase test_case{static_cast<int>(draw(1, 3)), static_cast<int>(draw(1, 4)),
                       draw(1, seed % 4 == 0 ? 8 : 130), draw(1, 40)};
    if (seed % 8 != 0) test_case.depth = draw(2, 40);
    if (seed % 2 == 1) test_case.budget = 20'000 + draw(300, 500) * test_case.n;
    test_case.pinned = draw(0, 1) == 1;
    test_case.transport = static_cast<TestTransport>(draw(0, 3));
    test_case.is_time_sliced = draw(0, 2) == 0;
    if (seed % 5 == 0) test_case.delay_seed = seed;
    const int64_t max_allocation = seed % 3 == 0 ? 20'000 : 1 << 30;
    const auto [outcome, residual, x] = solve_on_grid(test_case, [&](int rank) {
      return make_test_device(
          {.seed = seed * 16 + rank, .max_allocation = max_allocation + 64 * int64_t{rank}});
    });
    ASSERT_LT(residual, test_case.n < 10 ? linpack_threshold : 1) << "seed " << seed;
    out_of_core_count += static_cast<int>(outcome.slabs > 1);
  }
  EXPECT_GT(out_of_core_count, 5);
}

TEST(DistributedLu, UpdatesBeginDuringTheUploadAndNoPanelIsBroadcastTwice) {
  for (const int rows : {1, 2}) {
    const lu::Problem problem{100'000, 100'001, {1024, rows, 0}, {1024, 4 / rows, 0}};
    const lu::Plan plan = *lu::make_plan(problem, {int64_t{70} << 30, int64_t{70} << 30, 8000});
    const std::vector<lu::Pass>& passes = plan.slabs.front().passes;
    EXPECT_EQ(passes.front().blocks.size(), 2);
    // The updates by the buffered panels take longer than the upload of the last block column.
    const auto last =
        std::ranges::find(passes, plan.count_blocks(), [](const lu::Pass& pass) { return pass.blocks.end; });
    EXPECT_GE(2 * plan.edges[(last + 1)->panels.first], 8000);
    EXPECT_LT(last->panels.size(), plan.panel_buffer_count);
    for (int64_t k = 0; k < plan.panel_count; ++k)
      EXPECT_EQ(problem.cols.get_owner(plan.edges[k]), problem.cols.get_owner(plan.edges[k + 1] - 1));
  }
}

TEST(DistributedLu, EveryProcessReturnsTheInfoOfASingularMatrix) {
  GridCase test_case{2, 3, 70, 8, 16};
  test_case.transform = [](int64_t /*row*/, int64_t col, double value) { return col == 37 ? 0 : value; };
  EXPECT_EQ(solve_on_grid(test_case, make_seeded_device).outcome.info, 38);
}

// In a Hadamard matrix all candidates are tied, and the arithmetic is exact.
TEST(DistributedLu, AgreesOnOneOfTiedPivots) {
  constexpr int64_t n = 64, solution_column = 5;
  for (const int rows : {3, 5}) {
    GridCase test_case{rows, 2, n, 6};
    test_case.transform = [](int64_t row, int64_t col, double /*value*/) {
      return std::popcount(static_cast<uint64_t>(row & (col == n ? solution_column : col))) % 2 == 0 ? 1.0
                                                                                                     : -1.0;
    };
    const std::vector<double> x = solve_on_grid(test_case, make_seeded_device).x;
    for (int64_t j = 0; j < n; ++j) EXPECT_NEAR(x[j], j == solution_column ? 1 : 0, 1e-13) << j;
  }
}

// Each column has one usable pivot, in any process row. Any other choice loses all accuracy.
TEST(DistributedLu, FindsThePivotOnAnyProcess) {
  constexpr int64_t n = 101;
  GridCase test_case{3, 4, n, 7};
  test_case.transform = [](int64_t row, int64_t col, double value) {
    return col == n ? static_cast<double>(row) : row == col * 37 % n ? -1 : value * 1e-30;
  };
  const std::vector<double> x = solve_on_grid(test_case, make_seeded_device).x;
  for (int64_t j = 0; j < n; ++j) EXPECT_NEAR(x[j], -static_cast<double>(j * 37 % n), 1e-13) << j;
}

TEST(DistributedLu, SpreadsEachDiagonalBlockOverTheProcessRows) {
  const lu::Problem problem{100'000, 100'001, {1024, 8, 0}, {1024, 8, 0}};
  const lu::Plan plan = *lu::make_plan(problem, {int64_t{70} << 30, int64_t{70} << 30, 8000});
  for (int row = 0; row < 8; ++row) {
    EXPECT_EQ(plan.get_top_rows(20, row).size(), plan.get_columns(20).size() / 8);
    EXPECT_EQ(plan.get_top_rows(plan.panel_count - 1, row).end,
              problem.rows.for_process(row).count_local(problem.m));
  }
}

// Two logical devices on the backend's hardware, and one of another kind.
TEST_P(Distributed, UsesAllDevicesOfAProcess) {
  const bool is_gpu = !create_device()->get_info().uses_host_cores;
  const int64_t n = is_gpu ? 9001 : 131;
  for (const bool fits : {true, false}) {
    Settings settings;
    settings.min_size = 0;
    settings.arithmetic = Arithmetic::native;
    if (!fits) settings.device_memory = 4 * n * n;
    Caldgemm engine(settings, make_selection({create_device(0), create_device(1)}));
    std::vector<double> values(n * (n + 1));
    const HostMatrix<double> system{values.data(), n, n + 1, n};
    std::vector<double> x(n);
    generate_linpack(system, n);
    preload_lu_kernels(engine, system);
    const LuOutcome outcome =
        solve_distributed(engine, SingleGrid(), {n, 1, system, x.data()}, {.measures_phases = true});
    EXPECT_LT(compute_linpack_residual(x), 0.1);
    EXPECT_EQ(outcome.slabs == 1, fits);
    ASSERT_EQ(outcome.ranks.size(), 2);
    EXPECT_THAT(lu::format_phase_table(outcome.ranks), ::testing::HasSubstr("Slowest"));

    std::vector<int64_t> pivots(n);
    generate_linpack(system, n);
    EXPECT_THAT(gesv(engine, system.block(0, 0, n, n), pivots.data(), system.block(0, n, n, 1)).device,
                ::testing::HasSubstr(","));
    EXPECT_LT(compute_linpack_residual(std::span(values).last(n)), 0.1);
  }
}

TEST(DistributedLu, SeveralDevicesGiveLapacksPivotsAlsoAfterAFault) {
  for (const auto& [m, n] : {std::pair<int64_t, int64_t>{90, 61}, {61, 90}}) {
    std::vector<double> expected(m * n);
    std::vector<int64_t> expected_pivots(std::min(m, n));
    generate_linpack({expected.data(), m, n, m}, m);
    lu::finish_on_host({expected.data(), m, n, m}, expected_pivots.data());
    for (const int64_t operation : {3, 20, 45, 1'000'000}) {
      Settings settings;
      settings.min_size = 0;
      Caldgemm engine(settings, make_selection({make_seeded_device(0), make_seeded_device(1),
                                                make_test_device({.id = "test:2", .fail_at = operation})}));
      std::vector<double> a(m * n);
      std::vector<int64_t> pivots(expected_pivots.size());
      generate_linpack({a.data(), m, n, m}, m);
      const LuOutcome outcome =
          getrf(engine, {a.data(), m, n, m}, pivots.data(), {.depth = 8, .survives_faults = true});
      EXPECT_EQ(outcome.device, operation < 1000 ? "cpu" : "test:0,test:1,test:2");
      EXPECT_EQ(pivots, expected_pivots);
      EXPECT_THAT(a, ::testing::Pointwise(::testing::DoubleNear(1e-11), expected));
    }
  }
}

TEST(DistributedLu, CountsEachMomentForTheFirstActivePhase) {
  lu::PhaseRecorder recorder;
  recorder.add_task("factor", 1, 4);
  recorder.add_task("gemm", 2, 3);
  recorder.add_task("swap", 3, 6);
  recorder.add_task("upload", 1, 9);
  EXPECT_THAT(recorder.count_seconds(10), ::testing::ElementsAre(1, 2, 0, 2, 5));
}

TEST(DistributedLu, WorksWithNoDevice) {
  const auto none = [](int /*rank*/) { return DevicePtr(); };
  const GridResult single = solve_on_grid({1, 1, 90, 16}, none);
  EXPECT_EQ(single.outcome.device, "cpu");
  EXPECT_LT(single.residual, 1);
  const GridResult distributed = solve_on_grid({2, 1, 90, 16}, none);
  EXPECT_EQ(distributed.outcome.device, "host:0");
  EXPECT_LT(distributed.residual, 1);
}

TEST(DistributedLu, ProcessesDivideTheMemoryThatTheirDevicesShare) {
  const auto count_slabs = [](bool same_uuid, bool integrated) {
    const auto create_device = [&](int rank) {
      return make_test_device({.memory = 700'000,
                               .pci_address = "0000:01:00.0",
                               .uuid = std::to_string(same_uuid ? 0 : rank),
                               .shares_host_memory = integrated});
    };
    return solve_on_grid({1, 2, 200, 16, 16}, create_device).outcome.slabs;
  };
  EXPECT_EQ(count_slabs(false, false), 1);
  EXPECT_GT(count_slabs(true, false), 1);
  EXPECT_GT(count_slabs(false, true), 1);
}

TEST(DistributedLu, AFaultOnOneProcessIsAnError) {
  for (int64_t operation = 0; operation < 150; operation += 7) {
    const auto create_device = [&](int rank) {
      return rank == 2 ? make_test_device({.seed = static_cast<uint64_t>(operation), .fail_at = operation})
                       : make_seeded_device(rank);
    };
    EXPECT_THAT(
        [&] {
          solve_on_grid({2, 2, 100, 8, 12}, create_device);
        },
        ::testing::ThrowsMessage<Error>(::testing::HasSubstr("injected fault")));
  }
}

TEST(DistributedLu, RejectsTooLittleMemoryAndAWrongLocalSize) {
  EXPECT_THAT(
      [] {
        solve_on_grid({1, 2, 100, 8, std::nullopt, 1000}, make_seeded_device);
      },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr("too few for a panel of 100 rows")));
  Caldgemm engine({}, make_selection({}, true));
  SingleGrid grid;
  EXPECT_THAT(
      [&] {
        solve_distributed(engine, grid, {4, 2, {nullptr, 4, 4, 4}});
      },
      ::testing::ThrowsMessage<Error>(::testing::HasSubstr("expected 4 x 5")));
}

}  // namespace
}  // namespace caldgemm::testing
