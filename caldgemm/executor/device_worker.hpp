// One device of a context: its lock, its resources, its measured rates and the fault policy.
#pragma once

#include <atomic>
#include <memory>
#include <mutex>

#include "caldgemm/executor/executor.hpp"
#include "caldgemm/executor/rates.hpp"

namespace caldgemm {

// Thread-safe.
class DeviceWorker {
 public:
  // `cpus` is where its `thread_count` staging threads run. `guard` is null without a temperature limit.
  DeviceWorker(DevicePtr device, CpuSet cpus, int64_t thread_count, Counters& counters,
               std::unique_ptr<TemperatureGuard> guard = nullptr);

  // Locks and starts the device, runs `algorithm`, waits for its tasks, and counts the work.
  // After any exception the streams are drained and the resources dropped before it is rethrown, so nothing
  // writes to the operands any more. CALDGEMM_DEVICE_FAILURE also retires the device.
  void execute(FunctionRef<void(Executor&)> algorithm);
  // Starts the device and loads its GEMM code, so that the first product is as fast as the others.
  void warm_up();
  // A call on several devices holds this lock of each, since two of them could otherwise wait for each other.
  [[nodiscard]] std::unique_lock<std::mutex> lock_for_multi_device_call() {
    return std::unique_lock(multi_device_mutex_);
  }
  // Frees the device memory that is kept between calls.
  void release_memory();

  [[nodiscard]] Device& get_device() const { return *device_; }
  [[nodiscard]] const CpuSet& get_cpus() const { return cpus_; }
  [[nodiscard]] TemperatureGuard* get_temperature_guard() const { return guard_.get(); }
  [[nodiscard]] bool is_started() const { return is_started_; }
  [[nodiscard]] bool is_busy() const { return caller_count_ > 0; }
  [[nodiscard]] bool is_retired() const { return is_retired_; }

  // The measured rates, unless they have expired at `time`.
  [[nodiscard]] DeviceRates get_rates(Precision precision = Precision::d, double time = get_time()) const;
  [[nodiscard]] DeviceRates get_nominal_rates(Precision precision = Precision::d) const;
  [[nodiscard]] const int8::Rates* get_cached_emulation_rates(Precision precision) const {
    return emulation_rates_.at(static_cast<size_t>(precision));
  }
  // Calibrates on the first call. Null if the device cannot emulate, or lacks the memory to measure.
  [[nodiscard]] const int8::Rates* get_emulation_rates(Precision precision);

 private:
  void start();
  void handle_fault() noexcept;
  void learn_rates(Precision precision, const DeviceWork& work, double staged_bytes);

  DevicePtr device_;
  CpuSet cpus_;
  int64_t thread_count_;
  Counters* counters_;
  std::unique_ptr<TemperatureGuard> guard_;
  RateEstimate fp64_flops_, fp32_flops_, link_{nominal_link_rate}, staging_;
  std::atomic<double> sampled_at_ = 0;
  std::array<std::atomic<const int8::Rates*>, 4> emulation_rates_{};  // By precision.
  std::atomic<bool> is_started_ = false, is_retired_ = false;
  std::atomic<int> caller_count_ = 0;
  std::mutex mutex_, multi_device_mutex_;
  std::unique_ptr<DeviceResources> resources_;
};

// The one line on stderr for a fault that costs a call only time.
void print_recovery_warning(const std::exception& error) noexcept;

// A device's part in a call, as the dispatcher assigned it.
struct DeviceShare {
  DeviceWorker* worker = nullptr;
  double flops = 0;  // Its expected rate.
  Arithmetic arithmetic =
      Arithmetic::native;  // `automatic` emulates those products for which that is faster.
  CoolingWait cooling_wait = {};

  // DeviceWorker::execute() with that temperature policy.
  void execute(FunctionRef<void(Executor&)> algorithm) const;
  // For operands in device memory: `commands` feeds the compute stream directly, after the application's own
  // work.
  void execute_resident(FunctionRef<void(Executor&)> commands) const;
};

// The workers of a call.
struct WorkPartition {
  std::vector<DeviceShare> devices;  // In the context's order.
  double cpu_flops = 0;              // The CPU's expected rate, or 0 if it takes no part.
  bool splits_k = false;
  bool is_resident =
      false;  // An operand is in the memory of the one device, so no other worker can take over.
};

// Calls work(index, share) for each device, on a thread near that device, while the calling thread runs
// `cpu_work`. Without a CPU share the calling thread takes the last device. A device whose thread cannot
// start or whose work throws is passed to `on_fault`, and the first exception is rethrown once all workers
// have returned.
void run_on_workers(const WorkPartition& partition, FunctionRef<void(size_t, const DeviceShare&)> work,
                    FunctionRef<void(size_t)> on_fault, FunctionRef<void()> cpu_work);

}  // namespace caldgemm
