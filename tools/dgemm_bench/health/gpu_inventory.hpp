// Compares the GPUs in use with those that the machine has, or is expected to have.
#pragma once

#include <optional>

#include "caldgemm/platform/settings.hpp"
#include "tools/dgemm_bench/command.hpp"
#include "tools/dgemm_bench/health/findings.hpp"

namespace caldgemm::bench {

Flag make_expect_gpus_flag(std::optional<int64_t>& count);

int64_t count_gpus(const std::vector<DevicePtr>& devices);

// A "missing_device" failure if `count` is below `expected_count`.
void check_gpu_count(int64_t count, std::optional<int64_t> expected_count, Findings& findings);

// Reports each GPU on the PCI bus or with sensors that is not in `devices`. One without a working driver is a
// "no_driver" failure. One that is visible but that no backend offers gets `unused_kind` and
// `unused_severity`. One that the user, a container or a scheduler excludes is never a failure.
void check_unused_gpus(const std::vector<DevicePtr>& devices, const Sensors& sensors,
                       const Settings& settings, const char* unused_kind, Severity unused_severity,
                       Findings& findings);

}  // namespace caldgemm::bench
