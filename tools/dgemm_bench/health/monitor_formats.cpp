#include "tools/dgemm_bench/health/monitor_formats.hpp"

#include <fmt/chrono.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/output_path.hpp"

namespace caldgemm::bench {
namespace {

struct Quantity {
  Measurement Reading::*member;
  const char* name;
  const char* help;
  // Prometheus asks for base units, and for a suffix on counters.
  const char* metric = name;
  double to_metric = 1;
};

constexpr auto quantities = std::to_array<Quantity>({
    {&Reading::temperature, "temperature_celsius", "Temperature"},
    {&Reading::slowdown_temperature, "slowdown_temperature_celsius",
     "Temperature at which the device slows down"},
    {&Reading::power, "power_watts", "Power drawn"},
    {&Reading::power_limit, "power_limit_watts", "Power cap"},
    {&Reading::clock, "clock_mhz", "Clock of the compute units", "clock_hertz", 1e6},
    {&Reading::memory_clock, "memory_clock_mhz", "Clock of the memory", "memory_clock_hertz", 1e6},
    {&Reading::utilization, "utilization_percent", "Share of the time with a kernel running",
     "utilization_ratio", 0.01},
    {&Reading::memory_used, "memory_used_bytes", "Memory in use by all processes"},
    {&Reading::memory_total, "memory_total_bytes", "Memory installed"},
    {&Reading::thermal_throttle, "thermal_throttle", "1 during thermal throttling"},
    {&Reading::power_throttle, "power_throttle", "1 while the power cap lowers the clock"},
    {&Reading::hardware_throttle, "hardware_throttle", "1 during a hardware slowdown"},
    {&Reading::ecc_corrected, "ecc_corrected", "Corrected ECC errors since the driver was loaded",
     "ecc_corrected_total"},
    {&Reading::ecc_uncorrected, "ecc_uncorrected", "Uncorrected ECC errors since the driver was loaded",
     "ecc_uncorrected_total"},
    {&Reading::link_generation, "link_generation", "PCIe generation in use, which drops while idle"},
    {&Reading::link_width, "link_width", "PCIe lanes in use"},
    {&Reading::max_link_generation, "max_link_generation", "Highest PCIe generation"},
    {&Reading::max_link_width, "max_link_width", "Most PCIe lanes"},
});

std::string format_throttle_causes(const Reading& reading) {
  std::string causes;
  if (reading.thermal_throttle > 0.0) causes += " heat";
  if (reading.power_throttle > 0.0) causes += " power";
  if (reading.hardware_throttle > 0.0) causes += " board";
  return !causes.empty() ? causes.substr(1) : reading.thermal_throttle ? "none" : "unknown";
}

std::string describe_memory(const Reading& reading) {
  if (!reading.memory_used || !reading.memory_total) return "unknown";
  return fmt::format("{:.1f} of {:.1f} GiB", *reading.memory_used / gibibyte,
                     *reading.memory_total / gibibyte);
}

std::string describe_ecc(const Reading& reading) {
  if (!reading.ecc_corrected && !reading.ecc_uncorrected) return "unknown";
  return fmt::format("{}, {}", format_measurement(reading.ecc_corrected, "corrected"),
                     format_measurement(reading.ecc_uncorrected, "uncorrected"));
}

// Bars from 0 to `full_scale`, or to the maximum value if that is larger or `full_scale` is empty.
std::string draw_sparkline(const std::deque<Reading>& history, Measurement Reading::*member,
                           Measurement full_scale, int length) {
  constexpr std::array bars{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
  const auto first = history.end() - std::clamp<int64_t>(length, 0, std::ssize(history));
  for (auto reading = first; reading != history.end(); ++reading)
    full_scale = std::max(full_scale, (*reading).*member);
  std::string line;
  for (auto reading = first; reading != history.end(); ++reading) {
    const Measurement value = (*reading).*member;
    line += !value ? " " : bars.at(value > 0.0 ? std::lround(*value / *full_scale * (bars.size() - 1)) : 0);
  }
  return line;
}

std::string format_device_block(const MonitoredDevice& device, int columns, bool compact) {
  const Reading& latest = device.history.back();
  const SensorInfo& info = device.sensor->get_info();
  if (compact) {
    return fmt::format(
        "{:12} {:>7} {:>7} {:>8} {:8} {}\n", device.id, format_measurement(latest.temperature, "C"),
        format_measurement(latest.power, "W"), format_measurement(latest.clock, "MHz"),
        format_throttle_causes(latest),
        draw_sparkline(device.history, &Reading::temperature, latest.slowdown_temperature, columns - 48));
  }
  std::string block = fmt::format("\n{}  {}  {}\n", device.id, make_printable(info.name), info.pci_address);
  const auto row = [&](const char* label, Measurement Reading::*member, const char* unit,
                       Measurement full_scale) {
    block += fmt::format("  {:11} {:>8} {:10} {}\n", label, format_measurement(latest.*member, unit),
                         full_scale ? "of " + format_measurement(full_scale, unit) : "",
                         draw_sparkline(device.history, member, full_scale, columns - 35));
  };
  row("temperature", &Reading::temperature, "C", latest.slowdown_temperature);
  if (info.pci_address.empty()) return block;
  row("power", &Reading::power, "W", latest.power_limit);
  row("clock", &Reading::clock, "MHz", std::nullopt);
  row("busy", &Reading::utilization, "%", 100);
  return block + fmt::format("  memory {}; throttling: {}\n  link {}; ECC errors: {}\n",
                             describe_memory(latest), format_throttle_causes(latest),
                             describe_link(latest.link_generation, latest.link_width), describe_ecc(latest));
}

std::string format_utc_time(double time) {
  return fmt::format("{:%Y-%m-%dT%H:%M:%S}.{:03}Z", fmt::gmtime(static_cast<std::time_t>(time)),
                     static_cast<int64_t>(time * 1e3) % 1000);
}

}  // namespace

Json reading_to_json(const Reading& reading) {
  Json object;
  for (const Quantity& quantity : quantities) object[quantity.name] = to_json_value(reading.*quantity.member);
  return object;
}

std::string describe_link(Measurement generation, Measurement width) {
  return generation && width
             ? fmt::format("PCIe {} x{}", format_measurement(generation, ""), format_measurement(width, ""))
             : "unknown";
}

void print_json_lines(const std::vector<MonitoredDevice>& devices, double time) {
  for (const auto& [id, sensor, history] : devices) {
    Json object = {{"time", format_utc_time(time)},
                   {"host", get_host_name()},
                   {"id", id},
                   {"name", sensor->get_info().name},
                   {"pci_address", sensor->get_info().pci_address},
                   {"uuid", sensor->get_info().uuid}};
    object.update(reading_to_json(history.back()));
    print_json_line(object);
  }
}

std::string format_csv_header() {
  std::string line = "time,host,id,name,pci_address";
  for (const Quantity& quantity : quantities) line += fmt::format(",{}", quantity.name);
  return line + '\n';
}

std::string format_csv_rows(const std::vector<MonitoredDevice>& devices, double time) {
  std::string text;
  for (const auto& [id, sensor, history] : devices) {
    text += format_utc_time(time);
    for (const std::string& field :
         {get_host_name(), id, sensor->get_info().name, sensor->get_info().pci_address})
      text += ',' + quote_csv_field(field);
    for (const Quantity& quantity : quantities) {
      const Measurement value = history.back().*quantity.member;
      text += value ? fmt::format(",{:.15g}", *value) : ",";
    }
    text += '\n';
  }
  return text;
}

std::string format_prometheus(const std::vector<MonitoredDevice>& devices) {
  std::string text;
  const auto append_family = [&](std::string_view metric, const char* help, const auto& get_value) {
    std::string samples;
    for (const auto& [id, sensor, history] : devices) {
      const Measurement value = get_value(history.back());
      if (!value) continue;
      samples += fmt::format("caldgemm_{}{{host={},id={},name={},pci_address={}}} {:.15g}\n", metric,
                             quote_prometheus_label(get_host_name()), quote_prometheus_label(id),
                             quote_prometheus_label(sensor->get_info().name),
                             quote_prometheus_label(sensor->get_info().pci_address), *value);
    }
    if (samples.empty()) return;
    text += fmt::format("# HELP caldgemm_{0} {1}.\n# TYPE caldgemm_{0} {2}\n{3}", metric, help,
                        metric.ends_with("_total") ? "counter" : "gauge", samples);
  };
  append_family("sensor_up", "1 if the temperature sensor is readable",
                [](const Reading& r) { return r.temperature ? 1.0 : 0.0; });
  for (const Quantity& quantity : quantities) {
    append_family(quantity.metric, quantity.help, [&](const Reading& reading) {
      const Measurement value = reading.*quantity.member;
      return value ? Measurement(*value * quantity.to_metric) : std::nullopt;
    });
  }
  return text;
}

std::string format_log_lines(const std::vector<MonitoredDevice>& devices, double time) {
  std::string text;
  for (const auto& [id, sensor, history] : devices) {
    const Reading& r = history.back();
    text += fmt::format("{} {:9} temperature {}", format_utc_time(time), id,
                        format_measurement(r.temperature, "C"));
    if (!sensor->get_info().pci_address.empty()) {
      text += fmt::format("; power {}; clock {}; memory {}; throttling {}; link {}; ECC errors {}",
                          format_measurement(r.power, "W"), format_measurement(r.clock, "MHz"),
                          describe_memory(r), format_throttle_causes(r),
                          describe_link(r.link_generation, r.link_width), describe_ecc(r));
    }
    text += '\n';
  }
  return text;
}

std::string format_live_view(const std::vector<MonitoredDevice>& devices, int columns, int rows) {
  for (const bool compact : {false, true}) {
    std::string view = fmt::format("{}; Ctrl-C exits\n", get_host_name());
    for (const MonitoredDevice& device : devices) view += format_device_block(device, columns, compact);
    if (compact || std::ranges::count(view, '\n') < rows) return view;
  }
  return {};
}

}  // namespace caldgemm::bench
