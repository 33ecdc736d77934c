// A device's lock, fault policy and measured rates.
#include <gmock/gmock.h>

#include <future>

#include "caldgemm/platform/diagnostics.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/process.hpp"
#include "tests/support/targets.hpp"
#include "tests/support/test_device.hpp"

namespace caldgemm::testing {
namespace {

TEST(DeviceWorker, RunsCallsOnDifferentDevicesConcurrently) {
  Random random(1);
  const DevicePtr busy = make_test_device(), idle = make_test_device({.id = "test:1"});
  Caldgemm engine(make_offloading_settings(), make_selection({busy, idle}));
  ExactProblem problem({{40, 40, 40}}, random);
  problem.c.move_to(MemoryKind::device, *idle);
  // The test device cannot tell that memory is another device's, which does not matter here.
  engine.find_worker(*busy)->execute([&](Executor& /*executor*/) {
    std::async(std::launch::async, [&] { engine.gemm(problem.product()); }).get();
  });
  EXPECT_TRUE(problem.is_solved());
}

TEST(DeviceWorker, DoesNotDeadlockWhenCallsShareSeveralDevices) {
  Caldgemm engine(make_offloading_settings(16),
                  make_selection({make_test_device(), make_test_device({.id = "test:1"}),
                                  make_test_device({.id = "test:2"})}));
  std::vector<std::jthread> callers;
  for (uint64_t seed = 0; seed < 4; ++seed) {
    callers.emplace_back([&engine, seed] {
      Random random(seed);
      for (int call = 0; call < 10; ++call) {
        const ExactProblem problem({{40, 50, 5}}, random);
        engine.gemm(problem.product());
        EXPECT_TRUE(problem.is_solved());
      }
    });
  }
}

TEST(DeviceWorker, IsRetiredOnlyByItsOwnFailure) {
  Counters counters;
  const DevicePtr device = make_test_device();
  DeviceWorker worker(device, get_process_cpus(), 1, counters);
  const int64_t available = device->get_available_memory();
  for (const caldgemm_status status :
       {CALDGEMM_OUT_OF_MEMORY, CALDGEMM_SYSTEM_ERROR, CALDGEMM_DEVICE_FAILURE}) {
    const auto fail = [&](Executor& executor) {
      const auto matrix = allocate_matrix<double>(*device, 9, 9, 9);
      executor.retain(matrix.memory);
      executor.launch({executor.get_resources().compute.get()}, [&](Stream& stream) { stream.zero(matrix); });
      throw_error(status, "injected");
    };
    EXPECT_THAT(get_error_message([&] { worker.execute(fail); }), ::testing::HasSubstr("injected"));
    EXPECT_EQ(worker.is_retired(), status == CALDGEMM_DEVICE_FAILURE);
    EXPECT_EQ(device->get_available_memory(), available);
  }
  EXPECT_EQ(counters.get_statistics().device_faults, 3);
}

TEST(DeviceWorker, ForgetsThatItWasSlow) {
  Counters counters;
  DeviceWorker worker(make_test_device({.nominal_flops = 1e12}), get_process_cpus(), 1, counters);
  for (int call = 0; call < 2; ++call) {
    worker.execute([](Executor& executor) {
      executor.work = {.flops = 1e9, .compute_seconds = 1, .seconds = 1};
      executor.sampled_precision = Precision::z;
    });
  }
  EXPECT_EQ(worker.get_rates().flops, 1e9);
  EXPECT_EQ(worker.get_rates(Precision::s).flops, 2e12);
  EXPECT_EQ(worker.get_rates(Precision::d, get_time() + sample_lifetime + 1).flops, 1e12);
  worker.execute([](Executor& executor) {
    executor.work = {.flops = 1e6, .compute_seconds = 0x1p-12, .seconds = 0x1p-12};
    executor.sampled_precision = Precision::d;
  });
  EXPECT_EQ(worker.get_rates().flops, 4096e6);
}

}  // namespace
}  // namespace caldgemm::testing
