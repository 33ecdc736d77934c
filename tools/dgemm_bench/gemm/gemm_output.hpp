// The results of `dgemm_bench gemm` and `batch`, as a table or as one JSON object for each case.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/dgemm_bench/gemm/operands.hpp"
#include "tools/dgemm_bench/gemm/timing.hpp"
#include "tools/dgemm_bench/health/case_sensors.hpp"
#include "tools/dgemm_bench/health/ceilings.hpp"
#include "tools/dgemm_bench/peers/peers.hpp"

namespace caldgemm::bench {

struct GemmResult {
  GemmCase problem;
  Timing timing;
  double device_share = 0;
  uint64_t device_faults = 0;
  std::vector<PeerResult<Timing>> peers;
  double emulated_flops = 0, fallback_flops = 0;  // Means of all runs.
  CaseReadings readings = {};
  std::map<std::string, double> stage_seconds = {};  // For each run. The stages overlap.
  int64_t count = 0;                                 // The batch size; 0 for a single call.
  std::string routine = {};                          // Empty for `gemm` in double precision.

  // From the context's totals before and after the runs of `timing`.
  void record_statistics(const Statistics& before, const Statistics& after);
};

struct DeviceSummary {
  DevicePtr device;
  std::optional<LinkCeilings> link;
};

// Measures the links if asked, and prints the table's heading.
std::vector<DeviceSummary> print_results_header(const Context& context, bool json, bool links);
// False if the result is wrong or a device has failed.
bool print_result(const GemmResult& result, const std::vector<DeviceSummary>& devices,
                  const CommonOptions& common);
void add_to_page(const GemmResult& result, CaseSensors& page);

}  // namespace caldgemm::bench
