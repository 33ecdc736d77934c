#include "caldgemm/dispatch/cost_model.hpp"

namespace caldgemm {

// A BLAS alternates between packing and multiplying, so the two times add up.
double predict_cpu_seconds(const Load& load, const CpuRates& cpu) {
  return load.cpu_flop_ratio * load.flops / cpu.flops + load.operand_bytes / cpu.get_memory_rate();
}

double get_transfer_rate(const Load& load, const DeviceRates& rates) {
  return load.staged_bytes > 0 ? std::min(rates.link, rates.staging * load.link_bytes / load.staged_bytes)
                               : rates.link;
}

double predict_device_seconds(const Load& load, const DeviceRates& rates, double compute_seconds) {
  const double transfer_seconds = load.link_bytes / get_transfer_rate(load, rates);
  // The pipeline overlaps about three quarters of the shorter of the two.
  return offload_latency + load.serial_seconds + std::max(compute_seconds, transfer_seconds) +
         std::min(compute_seconds, transfer_seconds) / 4;
}

bool saves_time(const Load& load, const DeviceRates& rates, double compute_seconds, double min_saving) {
  return predict_device_seconds(load, rates, compute_seconds) <
         (1 - min_saving) * predict_device_seconds(load, rates, load.flops / rates.flops);
}

double get_spare_cpu_flops(const Load& load, const CpuRates& cpu, double device_flops) {
  // The BLAS's threads delay the staging threads, which cancels a smaller gain, or any gain at a higher
  // staging load.
  constexpr double min_gain = 0.08, max_staging_load = 0.5;
  const double staging_load =
      load.staged_bytes / (core_copy_rate * cpu.thread_count * load.flops / device_flops);
  // A memory-bound CPU would take from the link what it adds.
  const bool is_compute_bound = load.flops / cpu.flops > load.operand_bytes / cpu.get_memory_rate();
  const double spare_flops = load.flops / predict_cpu_seconds(load, cpu) * (1 - staging_load);
  return is_compute_bound && staging_load < max_staging_load && spare_flops > min_gain * device_flops
             ? spare_flops
             : 0;
}

}  // namespace caldgemm
