#include "tools/dgemm_bench/health/monitor_command.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>

#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/health/monitor_formats.hpp"
#include "tools/dgemm_bench/health/sensor_recorder.hpp"
#include "tools/dgemm_bench/interrupt.hpp"
#include "tools/dgemm_bench/output/files.hpp"

namespace caldgemm::bench {
namespace {

constexpr size_t max_history_length = 120;

enum class MonitorFormat { text, csv, json, prometheus };

struct MonitorOptions {
  std::optional<MonitorFormat> format;
  double interval = 1;
  std::optional<double> duration;
  std::optional<int64_t> count;
  std::string textfile, html;
};

// With no devices named, also the GPUs that no backend offers.
std::vector<MonitoredDevice> select_monitored_devices(Caldgemm& engine) {
  const Sensors& sensors = engine.get_sensors();
  std::vector<MonitoredDevice> selected;
  const auto add = [&](const std::string& id, const SensorPtr& sensor) {
    if (std::ranges::count(selected, sensor, &MonitoredDevice::sensor) == 0) selected.push_back({id, sensor});
  };
  const Selection selection = engine.get_selection();
  for (const DevicePtr& device : selection.devices)
    add(device->get_info().id, sensors.find_sensor(device->get_info()));
  if (engine.get_settings().devices.empty()) {
    for (const SensorPtr& sensor : sensors.gpus) add(sensor->get_info().pci_address, sensor);
  }
  if (selection.cpu) add("cpu", sensors.cpu);
  return selected;
}

class MonitorOutput {
 public:
  explicit MonitorOutput(MonitorFormat format) : format_(format) {
    if (format == MonitorFormat::csv) fmt::print("{}", format_csv_header());
  }

  void show(const std::vector<MonitoredDevice>& devices) {
    const double time =
        std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    if (format_ == MonitorFormat::json) return print_json_lines(devices, time);
    if (format_ == MonitorFormat::csv) return fmt::print("{}", format_csv_rows(devices, time));
    if (format_ == MonitorFormat::prometheus) return fmt::print("{}", format_prometheus(devices));
    winsize terminal{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &terminal) != 0)
      return fmt::print("{}", format_log_lines(devices, time));
    const std::string view = format_live_view(devices, terminal.ws_col > 0 ? terminal.ws_col : 80,
                                              terminal.ws_row > 0 ? terminal.ws_row : 24);
    // Erases the previous view, and disables line wrapping, which would invalidate lines_shown_.
    if (lines_shown_ > 0) fmt::print("\x1b[{}F\x1b[J", lines_shown_);
    fmt::print("\x1b[?7l{}\x1b[?7h", view);
    (void)std::fflush(stdout);
    lines_shown_ = std::ranges::count(view, '\n');
  }

 private:
  MonitorFormat format_;
  int64_t lines_shown_ = 0;
};

ExitCode run_monitor(const CommonOptions& common, MonitorOptions options) {
  const MonitorFormat format =
      options.format.value_or(common.json ? MonitorFormat::json : MonitorFormat::text);
  if (common.json && format != MonitorFormat::json)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "--json excludes another --format");
  // A scraper reads one exposition.
  if (format == MonitorFormat::prometheus && !options.count && !options.duration) options.count = 1;
  const Context context(common.settings);
  Caldgemm& engine = get_engine(context);
  std::vector<MonitoredDevice> devices = select_monitored_devices(engine);
  if (engine.get_sensors().gpus.empty() && format == MonitorFormat::text) {
    fmt::print(stderr, "No GPU has sensors here; `dgemm_bench devices` says why.\n");
  }

  install_interrupt_handler();
  MonitorOutput output(format);
  SensorCharts charts;
  const double start = get_time();
  const double end = start + options.duration.value_or(std::numeric_limits<double>::infinity());
  for (int64_t samples = 1; !is_interrupted(); ++samples) {
    const double sample_time = get_time();
    for (auto& [id, sensor, history] : devices) {
      if (history.size() == max_history_length) history.pop_front();
      charts.add(fmt::format("{} {}", id, sensor->get_info().name), sample_time - start,
                 history.emplace_back(sensor->read(Detail::all)));
    }
    options.textfile.empty() ? output.show(devices)
                             : replace_file(options.textfile, format_prometheus(devices));
    if (samples == options.count || sample_time + options.interval > end) break;
    sleep_until(sample_time + options.interval);
  }
  Page page;
  Table& table = page.tables.emplace_back(Table{{"Device", "Name", "PCI address"}});
  for (const MonitoredDevice& device : devices)
    table.push_back({device.id, device.sensor->get_info().name, device.sensor->get_info().pci_address});
  charts.append_to(page);
  write_page(common, options.html, page);
  return exit_verified;
}

}  // namespace

Command make_monitor_command() {
  const auto parsed = std::make_shared<MonitorOptions>();
  MonitorOptions& options = *parsed;
  Flag textfile = make_output_flag(
      "--textfile", "Print nothing, and keep this file of Prometheus metrics up to date", options.textfile);
  textfile.excludes = "--format";
  return {.name = "monitor",
          .help = "Show temperature, power, clocks, memory, throttling, ECC errors and the link",
          .flags =
              {
                  make_choice_flag<MonitorFormat>(
                      "--format", "Default: text, which is a live view on a terminal", options.format,
                      {{"text", MonitorFormat::text},
                       {"csv", MonitorFormat::csv},
                       {"json", MonitorFormat::json},
                       {"prometheus", MonitorFormat::prometheus}}),
                  {"--interval", "TIME", "Between samples. Default: 1s",
                   [&](const auto& text) {
                     options.interval = parse_seconds(text);
                     if (options.interval < 0.01) throw std::invalid_argument("at least 10ms");
                   }},
                  {"--duration", "TIME", "Stop after this long. Default: at Ctrl-C",
                   [&](const auto& text) { options.duration = parse_seconds(text); }},
                  make_integer_flag("--count", "Stop after N samples. Default for prometheus: 1",
                                    options.count, 1),
                  textfile,
                  make_html_flag(options.html),
              },
          .run = [parsed](const CommonOptions& common) { return run_monitor(common, *parsed); },
          .example = "--format csv --interval 200ms --duration 1h"};
}

}  // namespace caldgemm::bench
