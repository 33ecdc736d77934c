#include "tools/dgemm_bench/health/case_sensors.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

#include "caldgemm/cpu/cpu_blas.hpp"

namespace caldgemm::bench {
namespace {

std::string describe_devices(const std::vector<SensorSummary>& devices) {
  std::string text;
  for (const SensorSummary& device : devices) {
    if (const std::string description = describe(device); !description.empty())
      text += fmt::format("{}{} {}", text.empty() ? "" : "; ", device.id, description);
  }
  return text;
}

// Such as " at 652 W (GPUs) + 310 W (CPUs), which leaves out memory, network"; empty if it is not itemised.
std::string describe_power_parts(const CaseReadings& readings) {
  std::string text;
  for (const auto& [part, watts] : readings.power_parts)
    text += fmt::format("{} {:.0f} W ({})", text.empty() ? " at" : " +", watts, part);
  return text.empty()
             ? ""
             : fmt::format("{}, which leaves out {}", text, fmt::join(readings.excluded_parts, ", "));
}

}  // namespace

void CaseReadings::print() const {
  std::string text = describe_devices(devices);
  if (gflops_per_watt)
    text += fmt::format("{}{:.1f} GFLOPS/W{}", text.empty() ? "" : "; ", *gflops_per_watt,
                        describe_power_parts(*this));
  if (!text.empty()) fmt::print("{:8}{}\n", "", text);
}

void CaseReadings::add_to(Json& object) const {
  object["gflops_per_watt"] = to_json_value(gflops_per_watt);
  for (const auto& [part, watts] : power_parts) object["power_watts"][to_lower(part)] = watts;
  for (const std::string& part : excluded_parts) object["power_excludes"].push_back(to_lower(part));
  object["sensors"] = Json::array();
  for (const SensorSummary& device : devices) object["sensors"].push_back(sensors_to_json(device));
}

CaseSensors::CaseSensors(Caldgemm& engine, const std::vector<DevicePtr>& devices)
    : recorder_(engine, devices) {
  device_table_.push_back({"cpu", describe_cpu_blas()});
  for (const DevicePtr& device : devices)
    device_table_.push_back({device->get_info().id, device->get_info().name});
}

CaseReadings CaseSensors::finish_case(double device_gflops) {
  const std::vector<SensorSummary> devices = recorder_.summaries();
  in_case_ = false;
  return {devices, device_gflops > 0 ? compute_gflops_per_watt(device_gflops, devices) : std::nullopt};
}

void CaseSensors::add_result(const std::string& implementation, const std::string& problem, double size,
                             double gflops, const std::string& verdict, const CaseReadings& readings) {
  results_.push_back({problem, implementation, format_measurement(gflops, "", 1), verdict,
                      readings.gflops_per_watt ? format_measurement(readings.gflops_per_watt, "", 1) +
                                                     describe_power_parts(readings)
                                               : "",
                      describe_devices(readings.devices)});
  by_size_.add(implementation, {size, gflops});
  if (!readings.devices.empty()) over_time_.add(implementation, {recorder_.seconds(), gflops});
}

void CaseSensors::write(const CommonOptions& common, const std::string& path, const char* size_label,
                        bool failed) {
  by_size_.x_label = size_label;
  Page page{failed ? "FAILED" : "", failed, {}, {device_table_, results_}, {by_size_, over_time_}};
  recorder_.charts().append_to(page);
  write_page(common, path, page);
}

}  // namespace caldgemm::bench
