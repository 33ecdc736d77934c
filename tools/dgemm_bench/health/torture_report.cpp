#include "tools/dgemm_bench/health/torture_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/health/baseline.hpp"
#include "tools/dgemm_bench/health/diagnosis.hpp"
#include "tools/dgemm_bench/health/gpu_inventory.hpp"
#include "tools/dgemm_bench/interrupt.hpp"

namespace caldgemm::bench {
namespace {

constexpr double max_comparison_seconds = 10;

// With no devices named, the verdict applies to the whole machine.
Findings report_untested_gpus(Caldgemm& engine) {
  Findings findings;
  const std::vector<DevicePtr> devices = engine.get_devices();
  const bool cpu_only = devices.front()->get_info().uses_host_cores;
  check_unused_gpus(devices, engine.get_sensors(), engine.get_settings(), "untested",
                    cpu_only ? Severity::failure : Severity::warning, findings);
  if (cpu_only && engine.get_settings().devices.empty() && !has_failure(findings)) {
    findings.push_back({Severity::note, "untested", "host", "no GPU was found, so only the CPU was tested",
                        "See `dgemm_bench devices` for the reason. --expect-gpus makes this a failure."});
  }
  return findings;
}

void measure_bare_rates(const Caldgemm& engine, TortureRecord& record) {
  for (size_t i = 0; i < record.runs.size() && !is_interrupted(); ++i) {
    const DevicePtr device = engine.get_devices()[i];
    try {
      record.runs[i].bare_gflops = measure_kernel(*device, std::min(record.seconds, max_comparison_seconds),
                                                  engine.get_temperature_guard(*device)) /
                                   1e9;
    } catch (const Error& error) {
      record.runs[i].error = error;
    }
  }
}

Measurement compute_efficiency(const DeviceRun& run) {
  return run.gflops ? compute_gflops_per_watt(*run.gflops, {run.sensors}) : std::nullopt;
}

std::string describe_tested_memory(const DeviceRun& run) {
  return fmt::format("{:.3g} of {:.3g} GiB", static_cast<double>(run.tested_bytes) / gibibyte,
                     static_cast<double>(run.info.memory) / gibibyte);
}

void print_runs(const std::vector<DeviceRun>& runs) {
  for (const DeviceRun& run : runs) {
    fmt::print("{:9} {}\n", run.info.id, make_printable(run.info.name));
    fmt::print("{:9} {} iterations of {} x {} x {}, {} wrong, over {}\n", "", run.iterations, run.shape.m,
               run.shape.n, run.shape.k, run.wrong_iterations, describe_tested_memory(run));
    std::string rates = run.gflops ? format_measurement(run.gflops, "GFLOP/s", 1) : "";
    if (compute_efficiency(run)) rates += ", " + format_measurement(compute_efficiency(run), "GFLOPS/W", 1);
    for (const auto& [other, reference_name] :
         {std::pair{run.baseline_gflops, "the baseline's"}, {run.bare_gflops, "the bare kernel's"}}) {
      if (run.gflops && other)
        rates += fmt::format("; {:.1f}% of {} {:.1f}", 100 * *run.gflops / *other, reference_name, *other);
    }
    for (const std::string& line : {rates, describe(run.sensors)}) {
      if (!line.empty()) fmt::print("{:9} {}\n", "", line);
    }
  }
}

std::string_view get_torture_verdict(const TortureReport& report) {
  const auto is_definite_failure = [](const Finding& finding) {
    return finding.severity == Severity::failure && finding.kind != "no_work";
  };
  if (report.has_passed()) return "passed";
  return report.was_interrupted && std::ranges::none_of(report.findings, is_definite_failure) ? "interrupted"
                                                                                              : "failed";
}

std::string format_torture_conclusion(const TortureReport& report) {
  const std::string_view verdict = get_torture_verdict(report);
  return fmt::format("{} after {:.0f} s on {} device(s)",
                     verdict == "passed"   ? "PASSED"
                     : verdict == "failed" ? "FAILED"
                                           : "INTERRUPTED, with no verdict,",
                     report.record.seconds, report.record.runs.size());
}

}  // namespace

Selection select_torture_devices(const Settings& settings) {
  Selection selection = select_devices(settings.devices);
  const bool has_host = std::ranges::any_of(
      selection.devices, [](const DevicePtr& device) { return device->get_info().id == "host:0"; });
  if (selection.cpu && !has_host && (selection.devices.empty() || !settings.devices.empty())) {
    selection.devices.push_back(select_devices({{"host", std::nullopt}}).devices.front());
  }
  return selection;
}

TortureReport test_devices(const Settings& settings, const Selection& selection, HostDeviceCounts counts,
                           const TortureOptions& options) {
  auto engine = std::make_shared<Caldgemm>(settings, selection);
  std::vector<DeviceRun> planned = plan_torture(*engine);
  Findings findings = report_untested_gpus(*engine);
  check_gpu_count(counts.gpus, options.expected_gpu_count, findings);
  const int64_t missing =
      options.baseline.empty() ? 0 : apply_baseline(options.baseline, planned) - counts.devices;
  if (missing > 0) {
    findings.push_back({settings.devices.empty() ? Severity::failure : Severity::note, "missing_device",
                        "host", fmt::format("the baseline has {} more device(s)", missing),
                        "See `dgemm_bench devices` for what was skipped."});
  }

  install_interrupt_handler();
  TortureRecord record = run_torture(*engine, std::move(planned), options.length);
  if (options.compare && !has_failure(evaluate_runs(record.runs, 1))) measure_bare_rates(*engine, record);
  std::ranges::copy(evaluate_runs(record.runs, options.tolerance), std::back_inserter(findings));
  for (const DeviceRun& run : record.runs) diagnose_link(run.info, run.loaded, settings.sysfs, findings);
  std::ranges::stable_sort(findings, std::greater(), &Finding::severity);
  return {std::move(engine), std::move(record), std::move(findings), selection.devices, is_interrupted()};
}

void print_torture_report(const TortureReport& report) {
  print_runs(report.record.runs);
  print_findings(report.findings);
  fmt::print("{}\n", format_torture_conclusion(report));
}

Json torture_to_json(const TortureReport& report) {
  const TortureRecord& record = report.record;
  Json object = {{"verdict", get_torture_verdict(report)},
                 {"verified", report.has_passed()},
                 {"gflops", 0},
                 {"seconds", record.seconds}};
  for (const DeviceRun& run : record.runs) {
    object["gflops"] = object["gflops"].get<double>() + run.gflops.value_or(0);
    Json device = {{"id", run.info.id},
                   {"name", run.info.name},
                   {"pci_address", run.info.pci_address},
                   {"uuid", run.info.uuid},
                   {"iterations", run.iterations},
                   {"wrong_iterations", run.wrong_iterations},
                   {"tile_edge", run.shape.m},
                   {"memory_tested_bytes", run.tested_bytes},
                   {"memory_bytes", run.info.memory},
                   {"link_bytes_per_second", {{"capacity", to_json_value(get_link_capacity(run.loaded))}}},
                   {"gflops", to_json_value(run.gflops)},
                   {"gflops_per_watt", to_json_value(compute_efficiency(run))},
                   {"baseline_gflops", to_json_value(run.baseline_gflops)},
                   {"bare_gflops", to_json_value(run.bare_gflops)}};
    device.update(sensors_to_json(run.sensors));
    object["devices"].push_back(device);
  }
  object["findings"] = findings_to_json(report.findings);
  return object;
}

Page make_torture_page(const TortureReport& report) {
  const TortureRecord& record = report.record;
  Table table{{"Device", "Name", "Iterations", "Wrong", "Memory", "GFLOP/s", "GFLOPS/W", "Sensors"}};
  for (const DeviceRun& run : record.runs) {
    table.push_back({run.info.id, run.info.name, std::to_string(run.iterations),
                     std::to_string(run.wrong_iterations), describe_tested_memory(run),
                     format_measurement(run.gflops, "", 1),
                     format_measurement(compute_efficiency(run), "", 1), describe(run.sensors)});
  }
  Page page{
      format_torture_conclusion(report), !report.has_passed(), report.findings, {table}, {record.rates}};
  record.sensors.append_to(page);
  return page;
}

void save_passed_baseline(const std::string& path, const TortureReport& report, bool passed) {
  if (path.empty()) return;
  passed ? save_baseline(path, report.record.runs)
         : fmt::print(stderr, "Only a run that passes is saved as a baseline.\n");
}

}  // namespace caldgemm::bench
