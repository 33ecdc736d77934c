#include "tools/dgemm_bench/linpack/power.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "caldgemm/monitor/sysfs.hpp"

namespace caldgemm::bench {
namespace {

constexpr double unknown_value = std::numeric_limits<double>::quiet_NaN();
// A counter wraps after a minute or more.
constexpr std::chrono::seconds energy_polling_interval{1};

// The sum of the RAPL zones whose name starts with `name`. Linux lists AMD's as intel-rapl too.
class EnergyCounters {
 public:
  EnergyCounters(const std::string& sysfs, std::string_view name) {
    for (const auto& zone : list_entries(std::filesystem::path(sysfs) / "class/powercap", "intel-rapl:")) {
      if (read_line(zone / "name").starts_with(name))
        counters_.emplace_back(zone, read_joules(zone / "energy_uj"));
    }
  }

  void update() {
    for (auto& [zone, previous] : counters_) {
      const double current = read_joules(zone / "energy_uj");
      joules_ += current - previous + (current < previous ? read_joules(zone / "max_energy_range_uj") : 0);
      previous = current;
    }
  }

  // A virtual machine may offer counters that never advance.
  [[nodiscard]] double get_joules() const { return joules_ > 0 ? joules_ : unknown_value; }

 private:
  static double read_joules(const std::filesystem::path& path) {
    return read_scaled(path, 1e-6).value_or(unknown_value);
  }

  std::vector<std::pair<std::filesystem::path, double>> counters_;
  double joules_ = 0;
};

// Collective. The ranks and the MIG slices on one card share its sensor, which counts once.
double sum_own_gpu_watts(Communicator& node, const std::vector<SensorSummary>& devices, bool uses_gpu) {
  double watts = 0;
  std::set<std::string> counted;
  for (int rank = 0; rank < node.get_size(); ++rank) {
    std::string addresses;
    for (const SensorSummary& device : rank == node.get_rank() ? devices : std::vector<SensorSummary>()) {
      const std::string& address = device.sensor->get_info().pci_address;
      if (!address.empty() && !counted.insert(address).second) continue;
      watts += device.watts().value_or(uses_gpu ? unknown_value : 0);
      addresses += address + ' ';
    }
    addresses = broadcast_text(node, rank, addresses);
    for (const std::string_view address : split(addresses, ' ')) counted.emplace(address);
  }
  return watts;
}

}  // namespace

double PowerMeter::sample_during(const std::function<double()>& call) {
  EnergyCounters cpus(sysfs_, "package");
  EnergyCounters memory(sysfs_, "dram");
  const auto update = [&] {
    cpus.update();
    memory.update();
  };
  double result = 0;
  seconds_ += measure_seconds([&] {
    const std::jthread poller([&](const std::stop_token& stop) {
      std::mutex mutex;
      std::unique_lock lock(mutex);
      std::condition_variable_any stopping;
      while (!stopping.wait_for(lock, stop, energy_polling_interval, [&] { return stop.stop_requested(); }))
        update();
    });
    result = sensors_.sample_during(call);
  });
  update();
  cpu_joules_ += cpus.get_joules();
  memory_joules_ += memory.get_joules();
  return result;
}

CaseReadings PowerMeter::finish_case(Communicator& world, Communicator& node,
                                     const std::vector<DevicePtr>& devices, double gflops) {
  CaseReadings readings = sensors_.finish_case(0);
  std::erase_if(readings.devices, [&](const SensorSummary& summary) {
    return std::ranges::none_of(devices,
                                [&](const DevicePtr& device) { return device->get_info().id == summary.id; });
  });
  const bool has_own_gpu = !std::ranges::all_of(devices, &DeviceInfo::uses_host_cores, &Device::get_info);
  const auto sum_over_hosts = [&](double joules) {
    return sum_over_ranks(world, node.get_rank() == 0 ? joules / seconds_ : 0);
  };
  const double gpu_watts = sum_over_ranks(world, sum_own_gpu_watts(node, readings.devices, has_own_gpu));
  const double cpu_watts = sum_over_hosts(cpu_joules_);
  const double memory_watts = sum_over_hosts(memory_joules_);
  const bool uses_gpu = sum_over_ranks(world, has_own_gpu ? 1 : 0) > 0;
  if (!(gpu_watts > 0) && (uses_gpu || std::isnan(cpu_watts))) return readings;

  double total_watts = 0;
  for (const auto& [part, watts] :
       {std::pair{"GPUs", gpu_watts}, {"CPUs", cpu_watts}, {"memory", memory_watts}}) {
    if (watts > 0) {
      total_watts += watts;
      readings.power_parts.emplace_back(part, watts);
    } else {
      readings.excluded_parts.emplace_back(part);
    }
  }
  readings.excluded_parts.insert(readings.excluded_parts.end(),
                                 {"network", "storage", "cooling", "power supplies"});
  readings.gflops_per_watt = gflops / total_watts;
  return readings;
}

}  // namespace caldgemm::bench
