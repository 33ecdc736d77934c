#include "tools/dgemm_bench/sweep/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <sstream>

#include "caldgemm/lapack/linpack.hpp"
#include "tools/dgemm_bench/gemm/operands.hpp"
#include "tools/dgemm_bench/gemm/routine_case.hpp"
#include "tools/dgemm_bench/output/result.hpp"
#include "tools/dgemm_bench/output/text.hpp"

namespace caldgemm::bench {
namespace {

// The roofline applies to cases of at least min_roofline_seconds, which should reach min_roofline_ratio of
// it.
constexpr double min_roofline_seconds = 5e-3, min_roofline_ratio = 0.75;
// The tolerance for timing noise in the comparison with a peer.
constexpr double min_peer_ratio = 0.95;

void set_roofline(SweepRow& row, const Demand& demand, const MachineCeilings& ceilings) {
  row.operand_bytes = demand.up + demand.down;
  const Roofline roofline = compute_roofline(demand, ceilings);
  if (roofline.seconds < min_roofline_seconds) return;
  row.roofline = demand.flops / roofline.seconds / 1e9;
  row.limit = roofline.limit;
}

void consider_peer(SweepRow& row, const std::string& name, const Json& timing, double rate) {
  if (!timing.value("verified", false) || rate <= row.peer_rate) return;
  row.peer = name;
  row.peer_rate = rate;
}

MemoryKind get_memory_kind(const Json& result) {
  return parse_memories(result.value("memory", "ordinary")).front();
}

double get_steady_rate(const Json& timing) { return timing.at("gflops"); }

SweepRow make_row(const Json& result, const std::string& problem) {
  SweepRow row{"", problem, result.at("verified"), get_steady_rate(result)};
  for (const Json& peer : result.value("peers", Json::array())) {
    // A peer with device-resident operands is not comparable with a call from host memory.
    const bool resident = peer.value("note", "").find("already on the device") != std::string::npos;
    if (!resident || get_memory_kind(result) == MemoryKind::device)
      consider_peer(row, std::filesystem::path(peer.value("name", "")).filename(), peer,
                    peer.value("gflops", 0.0));
  }
  return row;
}

void read_product(const Json& result, const MachineCeilings& ceilings, std::vector<SweepRow>& rows) {
  const Shape shape{result.at("m"), result.at("n"), result.at("k")};
  const std::string routine = result.value("routine", "dgemm");
  const double count = result.value("count", 1.0);
  SweepRow row =
      make_row(result, fmt::format("{}{} {}x{}x{} {} {}", count > 1 ? fmt::format("{:.0f} x ", count) : "",
                                   routine, shape.m, shape.n, shape.k, result.value("transposes", "NN"),
                                   get_memory_name(get_memory_kind(result))));
  const BenchRoutine cost = find_bench_routine(routine).value_or(find_bench_routine("dgemm").value());
  const auto matrix = [&](int64_t height, int64_t width) {
    return count * static_cast<double>(height * width * get_element_size(cost.precision));
  };
  set_roofline(row,
               {count * shape.flops() * cost.flops / 2,
                (matrix(shape.m, shape.k) + matrix(shape.k, shape.n)) * cost.uploaded_elements / 2,
                matrix(shape.m, shape.n) * cost.downloaded_elements, get_memory_kind(result)},
               ceilings);
  // A first call may start the device.
  if (result.value("runs", 1) == 0) row.roofline = 0;
  if (const double share = result.value("device_share", 1.0); share < 0.995 && ceilings.device_flops > 0)
    row.problem += fmt::format(", {:.0f}% on the CPU", 100 * (1 - share));
  rows.push_back(row);
}

SweepRow make_solve_row(SweepRow row, int64_t n, MemoryKind memory, const MachineCeilings& ceilings) {
  row.problem = fmt::format("N = {} {}", n, get_memory_name(memory));
  set_roofline(row, {count_linpack_flops(n), static_cast<double>(n * n) * sizeof(double), 0, memory},
               ceilings);
  return row;
}

void read_clblas(const Json& object, const MachineCeilings& ceilings, std::vector<SweepRow>& rows) {
  for (const Json& result : object.at("results")) {
    const std::string routine = result.at("routine");
    const bool multiplies = routine.ends_with("mm") || routine.ends_with("rk") || routine.ends_with("sm");
    const char* const unit = multiplies ? "gflops" : "gbps";
    SweepRow& row = rows.emplace_back(SweepRow{
        "", fmt::format("{} {}{}", routine, result.at("m").get<int64_t>(), multiplies ? "" : ", GB/s"),
        result.at("verified"), result.at(unit)});
    const Json peer = result.value("clblast", Json::object());
    consider_peer(row, "CLBlast", peer, peer.value(unit, 0.0));
    const double ceiling = !multiplies                ? object.at("copy_gbps").get<double>()
                           : routine.starts_with('d') ? ceilings.device_flops / 1e9
                                                      : 0;
    // With no transfers, latency is a hundredth of a call's from host memory.
    if (ceiling == 0 || row.rate * result.at("seconds").get<double>() / ceiling < min_roofline_seconds / 50)
      continue;
    row.roofline = ceiling;
    row.limit = multiplies ? "compute" : "device memory";
  }
}

// HPL's line has the variant, N, NB, P, Q, the time and the rate. The verdict follows it.
void read_hpl(std::string_view line, const MachineCeilings& ceilings, std::vector<SweepRow>& rows) {
  std::istringstream fields{std::string(line)};
  std::string skipped;
  int64_t n = 0;
  SweepRow row;
  if (line.starts_with('W') && fields >> skipped >> n >> skipped >> skipped >> skipped >> skipped >> row.rate)
    rows.push_back(make_solve_row(row, n, MemoryKind::pinned, ceilings));
  if (line.starts_with("||Ax-b||") && line.ends_with("PASSED") && !rows.empty()) rows.back().verified = true;
}

Json row_to_json(const SweepRow& row) {
  return {
      {"job", row.job},       {"case", row.problem}, {"verified", row.verified},   {"rate", row.rate},
      {"ratio", row.ratio()}, {"peer", row.peer},    {"peer_rate", row.peer_rate}, {"roofline", row.roofline},
      {"limit", row.limit}};
}

void print_sweep_row(const SweepRow& row) {
  const auto format_ratio = [&](double other, const std::string& name) {
    return other > 0 ? fmt::format("{:.2f} x {}", row.rate / other, make_printable(name)) : "";
  };
  fmt::print("{:5.2f} {:10.4g}  {:36} {:22} {}: {}\n", row.ratio(), row.rate,
             format_ratio(row.peer_rate, row.peer), format_ratio(row.roofline, row.limit), row.job,
             row.problem);
}

std::string describe_ceilings(const MachineCeilings& ceilings) {
  return fmt::format(
      "CPU {:.0f} GFLOP/s, host copies {:.1f} GB/s{}{}", ceilings.cpu_flops / 1e9, ceilings.host_copy / 1e9,
      ceilings.device_flops > 0 ? fmt::format(", device {:.0f} GFLOP/s", ceilings.device_flops / 1e9) : "",
      ceilings.link ? ", " + describe(*ceilings.link) : "");
}

}  // namespace

double SweepRow::ratio() const { return rate / std::max(peer_rate, roofline); }

std::vector<SweepRow> read_rows(const SweepJob& job, const std::string& output,
                                const MachineCeilings& ceilings) {
  std::vector<SweepRow> rows;
  for (const std::string_view line : split(output, '\n')) {
    if (job.format == ResultFormat::hpl) read_hpl(line, ceilings, rows);
    // Libraries may print other lines, and a program that timed out may leave a partial line.
    const Json object = Json::parse(line, nullptr, false);
    if (!object.is_object()) continue;
    if (job.format == ResultFormat::products) read_product(object, ceilings, rows);
    if (job.format == ResultFormat::named_cases) rows.push_back(make_row(object, object.at("case")));
    if (job.format == ResultFormat::clblas) read_clblas(object, ceilings, rows);
    if (job.format == ResultFormat::linpack)
      rows.push_back(make_solve_row(make_row(object, ""), object.at("n"), get_memory_kind(object), ceilings));
  }
  for (SweepRow& row : rows) {
    row.job = job.label();
    // Neither GEMM's rate nor the link bounds an eigenvalue solver.
    if (job.topic == "lapack") row.roofline = 0;
  }
  return rows;
}

void read_device_ceilings(const std::string& output, MachineCeilings& ceilings) {
  const Json device = Json::parse(output).at("devices").at(0);
  ceilings.device_flops = device.at("kernel_gflops").get<double>() * 1e9;
  if (const Json link = device.value("link_bytes_per_second", Json()); link.is_object())
    ceilings.link = {link.at("up"), link.at("down"), link.at("duplex"), link.at("staged")};
}

void read_host_ceilings(const std::string& devices_output, const std::string& gemm_output,
                        MachineCeilings& ceilings) {
  ceilings.host_copy = Json::parse(devices_output).at("cpu").at("copy_bytes_per_second");
  ceilings.cpu_flops = get_steady_rate(Json::parse(gemm_output)) * 1e9;
}

void print_sweep(SweepReport report, const CommonOptions& common) {
  std::vector<SweepRow>& rows = report.rows;
  std::ranges::stable_sort(rows, {}, &SweepRow::ratio);
  const auto slower = std::ranges::count_if(
      rows, [](const SweepRow& row) { return row.rate < min_peer_ratio * row.peer_rate; });
  const auto large = std::ranges::count_if(rows, [](const SweepRow& row) { return row.roofline > 0; });
  const auto below_roofline_count = std::ranges::count_if(
      rows, [](const SweepRow& row) { return row.rate < min_roofline_ratio * row.roofline; });
  if (common.json || !common.output.empty()) {
    Json object{{"seed", report.seed},
                {"verified", report.failures.empty() && !rows.empty()},
                {"slower_than_peer", slower},
                {"large", large},
                {"short_of_roofline", below_roofline_count},
                {"notes", report.notes},
                {"failures", report.failures},
                {"unfinished", report.unfinished},
                {"cases", Json::array()}};
    for (const auto& [name, ceilings] : report.ceilings)
      object["ceilings"][name] = describe_ceilings(ceilings);
    for (const SweepRow& row : rows) object["cases"].push_back(row_to_json(row));
    write_result(common, object, {});
  }
  if (common.json) return;
  for (const auto& [name, ceilings] : report.ceilings)
    fmt::print("{}: {}\n", name, describe_ceilings(ceilings));
  fmt::print("\n{:5} {:>10}  {:36} {:22} {}\n", "ratio", "GFLOP/s", "to the peer", "to the roofline", "case");
  std::ranges::for_each(rows, print_sweep_row);
  fmt::print("\n");
  for (const std::string& note : report.notes) fmt::print("{}\n", note);
  for (const std::string& job : report.unfinished) fmt::print("Timed out: {}\n", job);
  for (const std::string& failure : report.failures) fmt::print("FAILED: {}\n", make_printable(failure));
  fmt::print(
      "Seed {}: {} verified cases, {} below {:.0f}% of their peer; {} of {} large ones below {:.0f}% of the "
      "roofline.\n",
      report.seed, rows.size(), slower, 100 * min_peer_ratio, below_roofline_count, large,
      100 * min_roofline_ratio);
}

}  // namespace caldgemm::bench
