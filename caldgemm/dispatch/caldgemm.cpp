#include "caldgemm/dispatch/caldgemm.hpp"

#include "caldgemm/platform/exit_files.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm {

Caldgemm::Caldgemm(Settings settings, std::function<Selection()> select, std::optional<double> cpu_flops)
    : settings_(std::move(settings)),
      device_set_(settings_, counters_, std::move(select)),
      dispatcher_(settings_, counters_, device_set_, cpu_flops) {
  request_exit_files(settings_);
}

Caldgemm::Caldgemm(const Settings& settings, const Selection& selection, std::optional<double> cpu_flops)
    : Caldgemm(
          settings, [&selection] { return selection; }, cpu_flops) {
  device_set_.discover();
}

Allocation Caldgemm::allocate_pinned(int64_t bytes) const {
  require_host_memory(static_cast<double>(bytes), "a pinned allocation");
  const std::vector<DevicePtr> usable = get_devices(Precision::s);
  return usable.empty() ? allocate_host(bytes) : usable.front()->allocate_pinned(bytes);
}

void Caldgemm::release_workspaces() {
  for (const auto& worker : device_set_.get_workers()) worker->release_memory();
}

std::vector<DevicePtr> Caldgemm::get_devices(Precision precision) const {
  std::vector<DevicePtr> usable;
  for (const auto& worker : device_set_.get_workers()) {
    if (!worker->is_retired() && worker->get_device().get_info().supports(precision))
      usable.push_back(worker->get_device().shared_from_this());
  }
  return usable;
}

DeviceWorker* Caldgemm::find_worker(const Device& device) const {
  for (const auto& worker : device_set_.get_workers()) {
    if (&worker->get_device() == &device) return worker.get();
  }
  return nullptr;
}

TemperatureGuard* Caldgemm::get_temperature_guard(const Device& device) const {
  const DeviceWorker* const worker = find_worker(device);
  return worker != nullptr ? worker->get_temperature_guard() : nullptr;
}

}  // namespace caldgemm
