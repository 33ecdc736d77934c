// Reads the JSON results of `torture`, `devices` and the benchmarks into one form that can be compared.
#pragma once

#include <istream>

#include "tools/dgemm_bench/health/findings.hpp"

namespace caldgemm::bench {

enum class Metric { rate, link, network, temperature, power };

struct MetricSample {
  Metric metric;
  std::string quantity;  // What was measured, and under which load. Only equal quantities are compared.
  double value;          // In GFLOP/s, GB/s, degrees Celsius or watts.
};

// A device or, with an empty `id`, a whole host.
struct Component {
  std::string id, uuid, model;
  std::vector<MetricSample> samples = {};
};

struct ResultRecord {
  std::string host, command, cpu_model;
  std::string gpu_model = {};                              // Empty with no GPU.
  std::vector<std::string> gpus = {};                      // The UUID of each, or else its id.
  std::vector<Component> components = {};                  // The devices, and then the host.
  std::vector<std::pair<std::string, double>> links = {};  // The GB/s received from each other host.
  Findings findings = {};
};

// Appends the results in `input`: a sequence of JSON objects, or of arrays of them. At the first damaged one,
// throws CALDGEMM_INVALID_ARGUMENT with its index and the cause.
void read_results(std::istream& input, std::vector<ResultRecord>& records);

}  // namespace caldgemm::bench
