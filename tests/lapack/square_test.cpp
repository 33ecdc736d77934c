// The Cholesky factorisation, the solves and the inverses, and the LU in each precision.
#include <gmock/gmock.h>

#include <caldgemm/caldgemm.hpp>
#include <cmath>

#include "caldgemm/lapack/square/host_potrf.hpp"
#include "tests/lapack/square_problem.hpp"
#include "tests/support/targets.hpp"
#include "tests/support/test_device.hpp"

namespace caldgemm::testing {
namespace {

using enum lapack::SquareRoutine;

constexpr std::array all_square_routines{getrs, getri, potrf, potrs, potri, posv, trtrs, trtri};
constexpr std::array square_precisions{Precision::s, Precision::d, Precision::c, Precision::z};

Reason expect_solution(Caldgemm& engine, const SquareSpec& spec) {
  SquareProblem problem(spec);
  const LapackOutcome outcome = problem.run(engine);
  EXPECT_EQ(outcome.info, 0) << spec;
  EXPECT_TRUE(problem.is_solved()) << spec;
  return outcome.reason;
}

void for_each_square_variant(std::span<const Precision> precisions, int64_t order,
                             const std::function<void(SquareSpec)>& visit) {
  for (const lapack::SquareRoutine routine : all_square_routines) {
    for (const Precision precision : precisions)
      std::ranges::for_each(list_variants(routine, precision, order), visit);
  }
}

class Square : public OnEachBackend {
 protected:
  // The order spans several of the backend's leaves. OpenCL on a CPU compiles each precision for seconds.
  void SetUp() override {
    OnEachBackend::SetUp();
    if (IsSkipped()) return;
    device_ = create_device();
    const bool is_gpu = !device_->get_info().uses_host_cores;
    order_ = is_gpu ? 421 : 43;
    tile_size_ = is_gpu ? 160 : 12;
    if (!is_gpu && std::string_view(GetParam()) == "opencl") precisions_ = precisions_.last(1);
  }

  DevicePtr device_;
  int64_t order_ = 0, tile_size_ = 0;
  std::span<const Precision> precisions_ = square_precisions;
};
CALDGEMM_ON_EACH_BACKEND(Square);

TEST_P(Square, SolvesEachVariantOnTheDevice) {
  Caldgemm engine(make_offloading_settings(tile_size_), make_selection({device_}));
  for (const int64_t order : {int64_t{1}, order_}) {
    for_each_square_variant(precisions_, order, [&](const SquareSpec& spec) {
      EXPECT_EQ(expect_solution(engine, spec), Reason::offloaded) << spec;
    });
  }
  EXPECT_EQ(engine.get_counters().get_statistics().cpu_flops, 0);
}

TEST_P(Square, FactorsAndSolvesAGeneralMatrix) {
  Caldgemm engine(make_offloading_settings(), make_selection({device_}));
  for (const Precision precision : precisions_) {
    const SquareSpec spec{getrs, precision, 2 * order_};
    EXPECT_TRUE(SquareProblem(spec).is_solved_by_gesv(engine)) << spec;
  }
  EXPECT_EQ(engine.get_counters().get_statistics().cpu_flops, 0);
}

TEST(SquareCall, FactorsAGeneralMatrixOnTwoDevicesAndAfterAFault) {
  for (const Precision precision : square_precisions) {
    const SquareSpec spec{getrs, precision, 50};
    Caldgemm pair(make_offloading_settings(),
                  make_selection({make_test_device(), make_test_device({.id = "test:1"})}));
    EXPECT_TRUE(SquareProblem(spec).is_solved_by_gesv(pair)) << spec;
    Caldgemm failing(make_offloading_settings(), make_selection({make_test_device({.fail_at = 10})}));
    EXPECT_TRUE(SquareProblem(spec).is_solved_by_gesv(failing)) << spec;
    EXPECT_EQ(failing.get_counters().get_statistics().device_faults, 1);
  }
}

TEST_P(Square, TakesMatricesInDeviceMemory) {
  const Allocation probe = device_->allocate(8);
  if (device_->get_memory_kind(probe.get(), 8) != MemoryKind::device) GTEST_SKIP() << "no device pointers";
  Caldgemm engine(make_offloading_settings(tile_size_), make_selection({device_}));
  for (const int64_t order : {int64_t{1}, order_}) {
    for_each_square_variant(precisions_.last(1), order, [&](SquareSpec spec) {
      spec.memory_kind = MemoryKind::device;
      expect_solution(engine, spec);
    });
  }
  for (const lapack::SquareRoutine routine : {potrf, getri}) {
    SquareProblem problem({.routine = routine, .order = order_, .memory_kind = MemoryKind::device});
    problem.a(20, 20) = 0;
    EXPECT_EQ(problem.run(engine).info, 21);
  }
}

TEST_P(Square, ReportsTheFirstNonpositivePivotAndKeepsTheLeadingFactor) {
  Caldgemm engine(make_offloading_settings(tile_size_), make_selection({device_}));
  for (const SquareSpec& spec : list_variants(potrf, Precision::z, order_)) {
    for (const int64_t column : {int64_t{0}, tile_size_, order_ - 1}) {
      for (const double pivot : {0.0, -1.0, double{NAN}}) {
        SquareProblem problem(spec);
        problem.a(column, column) = pivot;
        EXPECT_EQ(problem.run(engine).info, column + 1) << spec << ", pivot " << pivot;
        EXPECT_TRUE(problem.is_solved(column)) << spec;
      }
    }
  }
}

TEST(SquareCall, WritesNothingIfTheMatrixIsSingular) {
  Caldgemm engine(make_offloading_settings(), make_selection({make_test_device()}));
  for (const lapack::SquareRoutine routine : {getri, potri, trtri, trtrs, posv}) {
    SquareProblem problem({.routine = routine, .order = 9});
    problem.a(4, 4) = problem.a(7, 7) = 0;
    const SquareProblem input = problem;
    EXPECT_EQ(problem.run(engine).info, 5);
    EXPECT_TRUE(routine == posv || have_same_values(problem.a.values, input.a.values));
    EXPECT_TRUE(have_same_values(problem.b.values, input.b.values));
  }
}

TEST(SquareCall, RunsOnTheCpuWithAndWithoutLapack) {
  Caldgemm engine({}, make_selection({}, true));
  const BlasLibrary empty_library(IntegerWidth::bits32,
                                  [](const char* /*name*/) -> void* { return nullptr; });
  for (const BlasLibrary* library : {&empty_library, static_cast<const BlasLibrary*>(nullptr)}) {
    const ScopedBlasLibrary scope(library);
    for_each_square_variant(square_precisions, 21,
                            [&](const SquareSpec& spec) { expect_solution(engine, spec); });
    for (const double pivot : {-1.0, double{NAN}}) {
      SquareProblem problem({.order = 21});
      problem.a(13, 13) = pivot;
      EXPECT_EQ(problem.run(engine).info, 14);
      EXPECT_TRUE(problem.is_solved(13));
    }
  }
}

TEST(SquareCall, SplitsAMatrixThatExceedsTheDevice) {
  constexpr int64_t order = 260, memory = order * order * int64_t{sizeof(Complex<double>)} * 3 / 4;
  for (const lapack::SquareRoutine routine : {potrf, potri, getri}) {
    for (const SquareSpec& spec : list_variants(routine, Precision::z, order)) {
      const auto device = make_test_device({.memory = memory, .max_allocation = memory});
      Settings settings = make_offloading_settings(64);
      settings.device_memory = memory;
      Caldgemm engine(settings, make_selection({device}));
      EXPECT_EQ(expect_solution(engine, spec), Reason::offloaded) << spec;
      EXPECT_LE(device->get_peak_memory(), memory);
    }
  }
}

TEST(SquareCall, RecoversFromAFaultAtAnyOperation) {
  for (const lapack::SquareRoutine routine : {potrf, potri, getri, trtri}) {
    for (const SquareSpec& spec : list_variants(routine, Precision::z, 18)) {
      int64_t fault_count = 0;
      for (int64_t operation = 0;; operation += 3, ++fault_count) {
        const auto device =
            make_test_device({.seed = static_cast<uint64_t>(operation), .fail_at = operation});
        Caldgemm engine(make_offloading_settings(8), make_selection({device}));
        ::testing::internal::CaptureStderr();
        const Reason reason = expect_solution(engine, spec);
        ::testing::internal::GetCapturedStderr();
        if (reason != Reason::fault) break;
      }
      EXPECT_GT(fault_count, 5) << spec;
    }
  }
}

TEST(SquareCall, NamesTheInvalidArgumentInTheApi) {
  const Context context(Options().set("devices", "cpu"));
  std::array<float, 4> a{4, 2, 2, 2};
  const std::array<int64_t, 2> ipiv{1, 3};
  const auto expect_error = [](const char* message, const std::function<int64_t()>& call) {
    EXPECT_THAT(call, ::testing::ThrowsMessage<Error>(::testing::StrEq(message)));
  };
  expect_error("caldgemm_spotrf: lda is 1; expected at least 2",
               [&] { return context.spotrf(Uplo::lower, 2, a.data(), 1); });
  expect_error("caldgemm_sgetri: ipiv has 3 at index 1; expected 1 to 2",
               [&] { return context.sgetri(2, a.data(), 2, ipiv.data()); });
  EXPECT_EQ(context.spotrf(Uplo::upper, 0, nullptr, 1), 0);
  EXPECT_EQ(context.spotrf(Uplo::upper, 2, a.data(), 2), 0);
  EXPECT_THAT(a, ::testing::ElementsAre(2, 2, 1, 1));
}

// The first block column of width 4 is committed, and the second up to the stored column `end`.
void expect_finished_cholesky(int64_t order, bool lower, int64_t end) {
  // A(i, j) = min(i, j) + 1 has a factor of ones.
  std::vector<double> values(order * order);
  const lapack::HostTriangle<double> a{{values.data(), order, order, order}, lower};
  const std::array committed{a.rect({0, order}, {0, 4}), Rect{4, 4, lower ? order - 4 : 4, end - 4}};
  for (int64_t i = 0; i < order * order; ++i)
    values[i] = static_cast<double>(std::min(i % order, i / order) + 1);
  CommitLog log;
  for (const Rect& block : committed) {
    log.add(block);
    for (int64_t j = 0; j < block.cols; ++j)
      std::fill_n(&a.stored(block.row, block.col + j), block.rows, 1.0);
  }
  lapack::HostSteps<double> steps;
  finish_potrf(steps, a, log);
  for (int64_t j = 0; j < order; ++j) {
    for (int64_t i = j; i < order; ++i) ASSERT_EQ(*a.block({i, 1}, {j, 1}).data, 1) << i << ", " << j;
  }
}

// A large block column is committed in chunks of stored columns.
TEST(SquareCall, FinishesCholeskyAfterAPartOfABlockColumn) {
  constexpr int64_t order = 12;
  for (const bool lower : {true, false}) {
    for (int64_t end = 5; end <= (lower ? 8 : order); ++end) expect_finished_cholesky(order, lower, end);
  }
}

TEST(SquareCall, EmulatesItsProducts) {
  Settings settings = make_offloading_settings(8);
  settings.arithmetic = Arithmetic::int8;
  for (const lapack::SquareRoutine routine : {potrf, getri}) {
    Caldgemm engine(settings, make_selection({make_test_device()}));
    expect_solution(engine, {.routine = routine, .order = 264});
    EXPECT_GT(engine.get_counters().get_device_totals().front().work.emulated_flops, 0);
  }
}

}  // namespace
}  // namespace caldgemm::testing
