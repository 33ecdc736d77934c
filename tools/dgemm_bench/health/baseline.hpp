// The rates of a passed `torture` run, as a reference for later runs or identical machines.
#pragma once

#include "tools/dgemm_bench/health/torture_verdict.hpp"

namespace caldgemm::bench {

void save_baseline(const std::string& path, const std::vector<DeviceRun>& runs);

// Sets each run's baseline_gflops, and returns the number of devices in the baseline. Throws
// CALDGEMM_INVALID_ARGUMENT, with the cause, for a damaged file or one from other hardware.
int64_t apply_baseline(const std::string& path, std::vector<DeviceRun>& runs);

}  // namespace caldgemm::bench
