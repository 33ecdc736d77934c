#include "tools/dgemm_bench/gemm/gemm_output.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "tools/dgemm_bench/output/result.hpp"

namespace caldgemm::bench {
namespace {

std::string format_transposes(const GemmCase& problem) {
  return {problem.a_transposed ? 'T' : 'N', problem.b_transposed ? 'T' : 'N'};
}

const char* get_verdict(const Timing& timing) {
  return !timing.error ? "not checked" : timing.is_wrong() ? "WRONG" : "verified";
}

std::string describe_emulation(const GemmResult& result) {
  const auto part = [&](double flops, const char* what) {
    return flops > 0 ? fmt::format(", {:.3g}% {}", 100 * flops / result.timing.flops, what) : "";
  };
  return part(result.emulated_flops, "emulated on INT8") +
         part(result.fallback_flops,
              is_single_precision(result.problem.precision) ? "fell back to FP32" : "fell back to FP64");
}

Json timing_to_json(const Timing& timing) {
  Json object = {{"gflops", timing.gflops()},
                 {"verified", timing.error && !timing.is_wrong()},
                 {"seconds", timing.seconds},
                 {"first_seconds", timing.first_seconds},
                 {"runs", timing.runs}};
  if (timing.error) object["error_over_bound"] = *timing.error;
  return object;
}

void print_header(const std::vector<DeviceSummary>& devices) {
  fmt::print("cpu: {}\n", describe_cpu_blas());
  for (const auto& [device, link] : devices) {
    const DeviceInfo& info = device->get_info();
    fmt::print("{}: {}\n", info.id, make_printable(info.name));
    if (link) fmt::print("  {}\n", describe(*link));
  }
  fmt::print("{:>7} {:>7} {:>7} {:2} {:8} {:>10} {:>10} {:>9} {:>7}  {}\n", "m", "n", "k", "op", "memory",
             "first ms", "steady ms", "GFLOP/s", "devices", "result");
}

void print_row(const GemmResult& result) {
  const auto [m, n, k] = result.problem.shape;
  const Timing& ours = result.timing;
  fmt::print("{:7} {:7} {:7} {} {:8} {:10.3f} {:10.3f} {:9.1f} {:6.0f}%  {}{}{}{}{}\n", m, n, k,
             format_transposes(result.problem), get_memory_name(result.problem.memory),
             ours.first_seconds * 1e3, ours.seconds * 1e3, ours.gflops(), 100 * result.device_share,
             get_verdict(ours), result.routine.empty() ? "" : ", " + result.routine,
             result.count > 0 ? fmt::format(", batch of {}", result.count) : "", describe_emulation(result),
             result.device_faults > 0 ? ", DEVICE FAULT" : "");
  result.readings.print();
  for (const auto& [stage, seconds] : result.stage_seconds)
    fmt::print("{:>35} {:21.3f}\n", stage, seconds * 1e3);
  for (const auto& [name, note, timing] : result.peers) {
    if (!timing) {
      fmt::print("{:>35}  could not run: {}\n", name, note);
    } else if (timing->gflops() > 0) {
      fmt::print("{:>35} {:31.1f} {:7}  {}; ours is {:.2f} x{}{}\n", name, timing->gflops(), "",
                 get_verdict(*timing), ours.gflops() / timing->gflops(), note.empty() ? "" : "; ", note);
    }
  }
}

Json result_to_json(const GemmResult& result, const std::vector<DeviceSummary>& devices) {
  const GemmCase& problem = result.problem;
  Json object = {{"m", problem.shape.m},
                 {"n", problem.shape.n},
                 {"k", problem.shape.k},
                 {"transposes", format_transposes(problem)},
                 {"layout", problem.row_major ? "row" : "column"},
                 {"memory", get_memory_name(problem.memory)}};
  if (problem.data != DataKind::uniform) object["data"] = get_data_name(problem.data);
  if (!result.routine.empty()) object["routine"] = result.routine;
  object["precision"] = std::string(1, get_prefix(problem.precision));
  object["interface"] = get_api_name(problem.api);
  if (result.count > 0) object["count"] = result.count;
  object.update(timing_to_json(result.timing));
  object["device_share"] = result.device_share;
  object["emulated_flops"] = result.emulated_flops;
  object["fallback_flops"] = result.fallback_flops;
  object["device_faults"] = result.device_faults;
  result.readings.add_to(object);
  if (!result.stage_seconds.empty()) object["stage_seconds"] = result.stage_seconds;
  object["devices"] = Json::array();
  for (const auto& [device, link] : devices) {
    const DeviceInfo& info = device->get_info();
    auto& entry = object["devices"].emplace_back(Json{{"id", info.id}, {"name", info.name}});
    if (link) entry["link_bytes_per_second"] = link_to_json(*link);
  }
  for (const auto& [name, note, timing] : result.peers) {
    auto& entry = object["peers"].emplace_back(Json{{"name", name}, {"note", note}});
    if (timing) entry.update(timing_to_json(*timing));
  }
  return object;
}

}  // namespace

void GemmResult::record_statistics(const Statistics& before, const Statistics& after) {
  const double on_devices = after.device_flops - before.device_flops;
  device_share = on_devices > 0 ? on_devices / (on_devices + after.cpu_flops - before.cpu_flops) : 0;
  device_faults = after.device_faults - before.device_faults;
  emulated_flops = (after.emulated_flops - before.emulated_flops) / (timing.runs + 1);
  fallback_flops = (after.fallback_flops - before.fallback_flops) / (timing.runs + 1);
}

void add_to_page(const GemmResult& result, CaseSensors& page) {
  const auto add = [&](const std::string& implementation, const Timing& timing,
                       const CaseReadings& readings) {
    const Shape& shape = result.problem.shape;
    page.add_result(
        fmt::format("{}, {}{} memory", implementation, result.routine.empty() ? "" : result.routine + ", ",
                    get_memory_name(result.problem.memory)),
        fmt::format("{} x {} x {}", shape.m, shape.n, shape.k), std::round(std::cbrt(shape.flops() / 2)),
        timing.gflops(), get_verdict(timing), readings);
  };
  add("caldgemm", result.timing, result.readings);
  for (const auto& [name, note, timing] : result.peers) {
    if (timing) add(name, *timing, {});
  }
}

std::vector<DeviceSummary> print_results_header(const Context& context, bool json, bool links) {
  std::vector<DeviceSummary> devices;
  for (const DevicePtr& device : get_engine(context).get_devices(Precision::s))
    devices.push_back({device, links ? std::optional(measure_link(*device)) : std::nullopt});
  // A program that links OpenBLAS has loaded it before its first call too.
  require_cpu_blas();
  if (!json) print_header(devices);
  return devices;
}

bool print_result(const GemmResult& result, const std::vector<DeviceSummary>& devices,
                  const CommonOptions& common) {
  if (!common.json) print_row(result);
  std::vector<DevicePtr> used;
  for (const DeviceSummary& summary : devices) used.push_back(summary.device);
  write_result(common, result_to_json(result, devices), used);
  return !result.timing.is_wrong() && result.device_faults == 0;
}

}  // namespace caldgemm::bench
