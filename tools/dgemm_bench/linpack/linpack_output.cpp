#include "tools/dgemm_bench/linpack/linpack_output.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/lapack/linpack.hpp"
#include "tools/dgemm_bench/gemm/operands.hpp"

namespace caldgemm::bench {
namespace {

Json solve_to_json(const SolveTiming& timing) {
  return {{"n", timing.n},
          {"gflops", timing.gflops()},
          {"verified", timing.verified()},
          {"seconds", timing.seconds},
          {"runs", timing.runs},
          {"residual", timing.residual}};
}

}  // namespace

Json linpack_to_json(const LinpackResult& result, const Settings& settings) {
  Json object = solve_to_json(result.timing);
  object["memory"] = get_memory_name(result.memory);
  object["device"] = result.outcome.device;
  object["arithmetic"] = get_linpack_arithmetic(settings);
  if (get_linpack_arithmetic(settings) != "native") object["notice"] = emulation_notice;
  object["emulated_flops"] = result.outcome.emulated_flops;
  object["fallback_flops"] = result.outcome.fallback_flops;
  object["depth"] = result.outcome.depth;
  object["slabs"] = result.outcome.slabs;
  object["devices"] = Json::array();
  for (const DevicePtr& device : result.devices)
    object["devices"].push_back({{"id", device->get_info().id}, {"name", device->get_info().name}});
  if (const std::optional<LinpackPlan>& grid = result.grid) {
    object.update({{"ranks", grid->p * grid->q},
                   {"p", grid->p},
                   {"q", grid->q},
                   {"nb", grid->nb},
                   {"gpu_uuids", result.gpu_uuids}});
  }
  for (const lu::RankTimes& rank : result.outcome.ranks) {
    Json& entry = object["phases"].emplace_back(Json{{"host", rank.host}, {"device", rank.device}});
    for (size_t i = 0; i < rank.seconds.size(); ++i)
      entry[fmt::format("{}_seconds", lu::phase_names.at(i))] = rank.seconds.at(i);
  }
  result.readings.add_to(object);
  for (const auto& [name, note, timing] : result.peers) {
    auto& entry = object["peers"].emplace_back(Json{{"name", name}, {"note", note}});
    if (timing) entry.update(solve_to_json(*timing));
  }
  return object;
}

void print_linpack_header(const Caldgemm& engine, const std::string& ranks) {
  fmt::print("cpu: {}\n", describe_cpu_blas());
  const std::string arithmetic = get_linpack_arithmetic(engine.get_settings());
  if (!ranks.empty()) fmt::print("{}; {} arithmetic\n", make_printable(ranks), arithmetic);
  for (const DevicePtr& device : ranks.empty() ? engine.get_devices() : std::vector<DevicePtr>())
    fmt::print("{}: {}; {} arithmetic\n", device->get_info().id, make_printable(device->get_info().name),
               arithmetic);
  if (arithmetic != "native" && !engine.get_devices().empty())
    fmt::print("These figures are {}.\n", emulation_notice);
  fmt::print("{:>7} {:8} {:>9} {:>9} {:>9}  {}\n", "N", "memory", "seconds", "GFLOP/s", "residual", "result");
}

void print_linpack_rows(const LinpackResult& result) {
  const auto row = [](const SolveTiming& timing, std::string_view label, const std::string& remark) {
    fmt::print("{:7} {:8} {:9.3f} {:9.1f} {:9.2e}  {}{}\n", timing.n, label, timing.seconds, timing.gflops(),
               timing.residual, timing.verified() ? "PASSED" : "FAILED", remark);
  };
  const int64_t slabs = result.outcome.slabs;
  const double emulated = result.outcome.emulated_flops / count_linpack_flops(result.timing.n);
  row(result.timing, get_memory_name(result.memory),
      (result.grid ? fmt::format("; {} x {} grid, NB = {}", result.grid->p, result.grid->q, result.grid->nb)
                   : "") +
          (slabs > 1 ? fmt::format("; in {} slabs", slabs) : "") +
          (emulated > 0 ? fmt::format("; {:.0f}% emulated", 100 * emulated) : ""));
  result.readings.print();
  if (!result.outcome.ranks.empty()) fmt::print("\n{}\n", lu::format_phase_table(result.outcome.ranks));
  for (const auto& [name, note, timing] : result.peers) {
    if (timing) {
      row(*timing, name,
          fmt::format("; ours is {:.2f} x; {}", result.timing.gflops() / timing->gflops(), note));
    } else {
      fmt::print("{:7} {:8} could not run: {}\n", "", name, note);
    }
  }
}

void add_linpack_to_page(const LinpackResult& result, CaseSensors& page) {
  const auto add = [&](const std::string& implementation, const SolveTiming& timing,
                       const CaseReadings& readings) {
    page.add_result(
        implementation, fmt::format("N = {}", timing.n), static_cast<double>(timing.n), timing.gflops(),
        fmt::format("{}, residual {:.2e}", timing.verified() ? "PASSED" : "FAILED", timing.residual),
        readings);
  };
  add(fmt::format("caldgemm, {} memory", get_memory_name(result.memory)), result.timing, result.readings);
  for (const auto& [name, note, timing] : result.peers) {
    if (timing) add(name, *timing, {});
  }
}

}  // namespace caldgemm::bench
