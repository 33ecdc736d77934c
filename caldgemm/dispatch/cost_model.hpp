// Predicts a call's time on each worker, and partitions its work. Pure functions.
#pragma once

#include <span>
#include <vector>

#include "caldgemm/executor/rates.hpp"

namespace caldgemm {

// The resources that a call needs, once its operands are located.
struct Load {
  double flops = 0;
  double link_bytes = 0;     // Transferred, in both directions together.
  double staged_bytes = 0;   // The part of those that staging threads handle.
  double operand_bytes = 0;  // What the CPU would read and write.
  double serial_seconds = 0;
  double cpu_flop_ratio = 1;
};

// Bytes per second that one core reads, and how many cores saturate the memory.
constexpr double core_read_rate = 10e9;
constexpr int saturating_core_count = 9;

struct CpuRates {
  double flops = 0;
  int thread_count = 1;

  [[nodiscard]] double get_memory_rate() const {
    return core_read_rate * std::min(thread_count, saturating_core_count);
  }
};

double predict_cpu_seconds(const Load& load, const CpuRates& cpu);
// Bytes per second on the link, as far as the staging threads keep up.
double get_transfer_rate(const Load& load, const DeviceRates& rates);
// `compute_seconds` is the time of the arithmetic alone.
double predict_device_seconds(const Load& load, const DeviceRates& rates, double compute_seconds);
// Whether arithmetic that takes `compute_seconds` in place of that at `rates.flops` shortens the call by
// `min_saving` of its time.
bool saves_time(const Load& load, const DeviceRates& rates, double compute_seconds, double min_saving = 0.05);
// The flop/s that the CPU can add with the cores that staging leaves; 0 if that gains too little.
double get_spare_cpu_flops(const Load& load, const CpuRates& cpu, double device_flops);

}  // namespace caldgemm
