// The one decision on where a call runs and in which arithmetic, and the recovery from its faults.
// Thread-safe.
#pragma once

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/dispatch/call_history.hpp"
#include "caldgemm/dispatch/cost_model.hpp"
#include "caldgemm/dispatch/device_set.hpp"

namespace caldgemm {

// The ways in which a routine can run a call. Only `run_on_devices` may throw for lack of a resource.
struct Algorithms {
  FunctionRef<void()> run_on_cpu;
  // Returns false, with the operands untouched, if the routine is going to run the call in another way.
  FunctionRef<bool(const WorkPartition&)> run_on_devices;
  // After a fault: computes what has not been committed. Without it, the fault is the call's error.
  std::optional<FunctionRef<void(const CallOptions&)>> finish = std::nullopt;
  // Works on the CPU while the devices start, and dispatches the rest. It gets the CPU's time for the whole
  // call.
  std::optional<FunctionRef<Reason(double)>> run_during_start = std::nullopt;
};

inline double get_min_size_flops(const Settings& settings) {
  const int64_t edge = settings.min_size.value_or(0);
  return Shape{edge, edge, edge}.flops();
}

class Dispatcher {
 public:
  // `cpu_flops`, if given, replaces the CPU's estimated and measured rates.
  Dispatcher(const Settings& settings, Counters& counters, DeviceSet& devices,
             std::optional<double> cpu_flops)
      : settings_(settings), counters_(counters), devices_(devices), fixed_cpu_flops_(cpu_flops) {}

  // Decides, runs, recovers and learns.
  Reason run(const Cost& cost, const CallOptions& options, const Algorithms& algorithms);
  // Whether run() would now use a started device for this call in pageable memory.
  [[nodiscard]] bool would_offload(const Cost& cost);
  // The worker whose device memory holds the operand; null for host memory. Throws for a GPU outside the
  // context.
  [[nodiscard]] DeviceWorker* find_owner(const OperandCost& operand, MemoryKind* kind = nullptr) const;
  [[nodiscard]] CpuRates get_cpu_rates(Precision precision = Precision::d) const;

 private:
  struct Decision {
    Reason reason = Reason::fault;
    WorkPartition partition = {};
    double cpu_seconds = 0, device_seconds = 0;  // Predicted.
    CallClass* call_class = nullptr;             // Null if the call's time says nothing about its class.
  };

  [[nodiscard]] DeviceWorker* locate_operands(const Cost& cost, Load& load) const;
  [[nodiscard]] Decision decide(const Cost& cost, const Load& load, const CallOptions& options);
  [[nodiscard]] Decision partition_work(const Cost& cost, const Load& load, const CallOptions& options) const;
  [[nodiscard]] Decision decide_with_start(const Cost& cost, const Load& load, const CallOptions& options,
                                           bool can_overlap);
  void choose_arithmetic(const Cost& cost, const Load& load, WorkPartition& partition) const;
  [[nodiscard]] DeviceRates get_rates(const DeviceWorker& worker, Precision precision) const;
  [[nodiscard]] bool is_placement_fixed() const;
  [[nodiscard]] int64_t count_retired_devices() const;
  static void run_on_devices(const Cost& cost, const Load& load, const Decision& decision,
                             const Algorithms& algorithms);
  Reason run_on_cpu(const Cost& cost, const Load& load, const Decision& decision, const CallOptions& options,
                    const Algorithms& algorithms);
  void recover(const std::exception& error, const CallOptions& options, const Algorithms& algorithms,
               bool has_retired_device);

  const Settings& settings_;
  Counters& counters_;
  DeviceSet& devices_;
  std::optional<double> fixed_cpu_flops_;
  RateEstimate thread_flops_{core_flops};
  CallHistory history_;
  std::atomic<double> forgone_seconds_ = 0;  // What started devices would have saved so far.
  std::atomic<bool> has_warned_ = false;
};

}  // namespace caldgemm
