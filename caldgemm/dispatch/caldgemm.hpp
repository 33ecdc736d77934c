// A context's engine: its settings, devices, dispatcher and counters. All members are thread-safe.
#pragma once

#include "caldgemm/blas/level3/level3_call.hpp"
#include "caldgemm/dispatch/dispatcher.hpp"

namespace caldgemm {

class Caldgemm {
 public:
  // Discovers the devices that the settings name, without starting them.
  explicit Caldgemm(const Settings& settings) : Caldgemm(settings, select_devices(settings.devices)) {}
  // `cpu_flops` simulates the CPU's rate in the dispatcher's decisions.
  Caldgemm(const Settings& settings, const Selection& selection,
           std::optional<double> cpu_flops = std::nullopt);
  // Calls `select` only when a call would gain from a device, so construction is cheap and loads no driver.
  // An invalid selection gets one line on stderr, and all calls then run on the CPU.
  Caldgemm(Settings settings, std::function<Selection()> select,
           std::optional<double> cpu_flops = std::nullopt);

  // The arguments must be valid (arguments.hpp). Operands may be in any kind of memory. Calls on the
  // same device are serialised, and all others run concurrently.
  template <class T = double>
  Reason gemm(const Product<T, OnHost>& product, const CallOptions& options = {});
  template <class T = double>
  Reason level3(const Level3<T, OnHost>& call, const CallOptions& options = {});
  // Whether gemm() would now use a started device for this shape in pageable memory.
  [[nodiscard]] bool offloads(const Shape& shape);

  // Starts the devices and loads their GEMM code, which otherwise happens on first need.
  void warm_up() { device_set_.warm_up(); }
  // Memory that the first device copies by DMA; pageable memory if there is none.
  [[nodiscard]] Allocation allocate_pinned(int64_t bytes) const;
  // Frees the device memory that is kept between calls.
  void release_workspaces();

  // Those that support `precision` and are not retired. None in a forked child, which computes on the CPU.
  [[nodiscard]] std::vector<DevicePtr> get_devices(Precision precision = Precision::d) const;
  // Null unless `device` is the context's.
  [[nodiscard]] DeviceWorker* find_worker(const Device& device) const;
  // Call it between the steps of work that uses one of the devices directly. Null without a temperature
  // limit.
  [[nodiscard]] TemperatureGuard* get_temperature_guard(const Device& device) const;
  // What discovery chose and skipped. Empty in a forked child.
  [[nodiscard]] const Selection& get_selection() const { return device_set_.get_selection(); }
  [[nodiscard]] const Sensors& get_sensors() { return device_set_.get_sensors(); }
  [[nodiscard]] const Settings& get_settings() const { return settings_; }
  [[nodiscard]] Counters& get_counters() { return counters_; }
  [[nodiscard]] const Counters& get_counters() const { return counters_; }
  [[nodiscard]] DeviceSet& get_device_set() { return device_set_; }
  [[nodiscard]] Dispatcher& get_dispatcher() { return dispatcher_; }

 private:
  Settings settings_;
  Counters counters_{&get_process_counters()};
  DeviceSet device_set_;
  Dispatcher dispatcher_;
};

}  // namespace caldgemm
