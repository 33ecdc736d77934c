// A pure function that ranks hosts and devices, and finds those that differ from the median of their model.
#pragma once

#include "tools/dgemm_bench/cluster/result_reader.hpp"

namespace caldgemm::bench {

struct Distribution {
  std::string quantity, model, unit;
  std::vector<double> values = {};  // Ascending.
  double median = 0;
  double min_accepted = 0, max_accepted = 0;  // Infinite on a side that has no limit.
};

struct RankingEntry {
  std::string host, id = {}, uuid = {}, model = {};  // `id` and `uuid` are empty for a host.
  int64_t gpu_count = 0;                             // Of a host.
  // The lowest ratio of one of its rates to that rate's median, and that rate.
  Measurement relative_rate = {}, gflops = {};
  std::vector<std::string> failure_kinds = {};
};

struct Comparison {
  int64_t result_count = 0;
  double tolerance = 0;
  std::vector<Distribution> distributions = {};
  std::vector<RankingEntry> hosts = {}, devices = {};  // The slowest first.
  Findings findings = {};                              // The failures first.
};

// `tolerance` is the accepted deviation, as a fraction of the median.
Comparison compare_results(const std::vector<ResultRecord>& records, double tolerance);

// With at least three significant digits, and no exponent for a large value.
std::string format_significant(double value);

}  // namespace caldgemm::bench
