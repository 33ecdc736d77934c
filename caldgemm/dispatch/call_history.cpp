#include "caldgemm/dispatch/call_history.hpp"

#include <cmath>

namespace caldgemm {
namespace {

// After a call, a BLAS's threads spin for about 0.1 s, which slows the staging threads. Offloaded calls in
// this time are not sampled: returning to the CPU for that reason would keep those threads spinning.
constexpr double settling_seconds = 0.2;

}  // namespace

void CallClass::add_cpu_call(double flops, double start, double end) {
  cpu_.add_sample(flops / (end - start));
  offloaded_seconds_ = 0;
}

void CallClass::add_device_call(double flops, double start, double end) {
  if (first_offload_at_ == 0) first_offload_at_ = start;
  if (end - first_offload_at_ >= settling_seconds) device_.add_sample(flops / (end - start));
  last_offload_at_ = end;
  offloaded_seconds_ += end - start;
}

bool CallClass::should_offload(double flops, double cpu_prediction, double device_prediction, double time) {
  // The model underestimates the latencies of short calls, by at most this many seconds.
  constexpr double max_latency_error = 1e-3;
  constexpr double min_gain = 1.08;
  // A smaller gain may come from a bad sample or prediction, so the CPU is retried for 2% of the time.
  constexpr double certain_gain = 4, retry_fraction = 0.02;
  if (time - last_offload_at_ > sample_lifetime) device_.reset();
  const double cpu_seconds = cpu_.is_measured() ? flops / cpu_.get_best() : cpu_prediction;
  const double device_seconds = device_.is_measured()
                                    ? flops / device_.get_best()
                                    : device_prediction + std::min(device_prediction, max_latency_error);
  const double retry_cost = cpu_seconds - device_seconds + settling_seconds / 10;
  const bool retries_cpu =
      cpu_seconds < certain_gain * device_seconds && retry_fraction * offloaded_seconds_ > retry_cost;
  return min_gain * device_seconds < cpu_seconds && !retries_cpu;
}

CallClass& CallHistory::find_class(const Cost& cost, bool is_staged) {
  uint64_t key = std::hash<std::string_view>()(cost.routine) + 2 * static_cast<uint64_t>(cost.precision) +
                 (is_staged ? 1 : 0);
  // In half octaves.
  for (const int64_t size : {cost.shape.m, cost.shape.n, cost.shape.k})
    key = 131 * key + std::lround(2 * std::log2(static_cast<double>(size + 1)));
  CallClass& entry = classes_.at(key % classes_.size());
  if (entry.key_.exchange(key) != key) {
    entry.cpu_.reset();
    entry.device_.reset();
    entry.first_offload_at_ = entry.offloaded_seconds_ = 0;
  }
  return entry;
}

}  // namespace caldgemm
