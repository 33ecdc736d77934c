// The dispatcher's choice of arithmetic for the LU's updates, on simulated rates.
#include <gtest/gtest.h>

#include "caldgemm/dispatch/lu.hpp"
#include "caldgemm/emulation/calibration.hpp"
#include "caldgemm/lapack/getrf/emulation.hpp"
#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tests/support/targets.hpp"
#include "tests/support/test_device.hpp"

namespace caldgemm::testing {
namespace {

// Returns the fraction of the flops that was emulated.
double solve_linpack_system(Caldgemm& engine, int64_t n) {
  const Allocation memory = allocate_host(n * (n + 1) * int64_t{sizeof(double)});
  const HostMatrix<double> system{static_cast<double*>(memory.get()), n, n + 1, n};
  generate_linpack(system, n);
  std::vector<int64_t> pivots(n);
  const LuOutcome outcome = gesv(engine, system.block(0, 0, n, n), pivots.data(), system.block(0, n, n, 1));
  EXPECT_NE(outcome.device, "cpu");
  EXPECT_LT(compute_linpack_residual(std::vector<double>(&system(0, n), &system(n, n))), 0.1) << n;
  return outcome.emulated_flops / count_linpack_flops(n);
}

TEST(LuArithmetic, EmulationIsFasterFromASmallerOrderIfFp64IsSlow) {
  int8::Rates rates{55e12, 1400e12, 300e9, 100e9, 40e9};
  const auto is_faster = [&](int64_t n) {
    return lu::estimate_emulated_flop_rate({n, n}, rates) > rates.native_flops;
  };
  EXPECT_FALSE(is_faster(8192));
  EXPECT_TRUE(is_faster(200'000));
  rates.native_flops = 1e12;
  EXPECT_TRUE(is_faster(8192));
  rates.int8_operations = 10e12;
  EXPECT_FALSE(is_faster(200'000));
}

TEST(LuArithmetic, AutoEmulatesOnlyIfTheDevicesRatesPredictAGain) {
  constexpr double native_flops = 1e9;
  const auto solve = [](const std::string& id, double int8_operations, Arithmetic arithmetic) {
    int8::set_calibration(id, {native_flops, int8_operations, 1e12, 1e12, 1e12});
    Settings settings = make_offloading_settings();
    settings.arithmetic = arithmetic;
    Caldgemm engine(settings, make_selection({make_test_device(
                                  {.id = id, .nominal_flops = native_flops, .uses_host_cores = false})}));
    return solve_linpack_system(engine, 1030);
  };
  EXPECT_GT(solve("fast_int8:0", 100 * native_flops, Arithmetic::automatic), 0.3);
  EXPECT_EQ(solve("fast_int8:0", 100 * native_flops, Arithmetic::native), 0);
  // Each update would be faster, but not by enough to make up for the wider panels.
  EXPECT_EQ(
      solve("slow_int8:0", 1.2 * int8::get_min_moduli(Precision::d) * native_flops, Arithmetic::automatic),
      0);
}

}  // namespace
}  // namespace caldgemm::testing
