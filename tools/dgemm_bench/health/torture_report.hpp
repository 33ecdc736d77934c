// `torture` in one process: its devices, its findings, and their text, JSON and page.
#pragma once

#include "tools/dgemm_bench/common_flags.hpp"
#include "tools/dgemm_bench/health/torture_run.hpp"

namespace caldgemm::bench {

struct TortureOptions {
  TortureLength length;
  double tolerance = default_tolerance;
  bool compare = false, is_standalone = false;
  std::optional<int64_t> expected_gpu_count;
  std::string baseline, save_baseline, html;
};

struct TortureReport {
  std::shared_ptr<Caldgemm> engine;  // A hung thread still uses it.
  TortureRecord record;
  Findings findings;
  std::vector<DevicePtr> devices;
  bool was_interrupted = false;

  [[nodiscard]] bool has_passed() const { return !was_interrupted && !has_failure(findings); }
};

// Of all the processes that test one host.
struct HostDeviceCounts {
  int64_t devices = 0, gpus = 0;
};

// The CPU is tested as `host` if it is named or there is no GPU. Otherwise its cores verify the GPUs'
// results.
Selection select_torture_devices(const Settings& settings);

TortureReport test_devices(const Settings& settings, const Selection& selection, HostDeviceCounts counts,
                           const TortureOptions& options);

void print_torture_report(const TortureReport& report);
Json torture_to_json(const TortureReport& report);
Page make_torture_page(const TortureReport& report);
// Does nothing if `path` is empty.
void save_passed_baseline(const std::string& path, const TortureReport& report, bool passed);

}  // namespace caldgemm::bench
