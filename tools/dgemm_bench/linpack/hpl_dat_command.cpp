#include "tools/dgemm_bench/linpack/hpl_dat_command.hpp"

#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/output_path.hpp"
#include "tools/dgemm_bench/output/files.hpp"
#include "tools/dgemm_bench/output/result.hpp"

namespace caldgemm::bench {
namespace {

// The share of its nominal rate that a large run gets from each rank.
constexpr double assumed_linpack_efficiency = 0.7;
// An H100's, for GPUs that only the flags describe.
constexpr double assumed_nominal_flops = 67e12;

// With --gpu-memory the nodes are not like this one, so neither its host memory nor its rates apply.
LinpackHardware describe_target_hardware(const HplDatOptions& options,
                                         const std::vector<DevicePtr>& devices) {
  LinpackHardware hardware = describe_local_hardware(devices);
  if (options.gpu_memory) {
    if (devices.empty() && !options.gpus_per_node)
      throw_error(CALDGEMM_INVALID_ARGUMENT,
                  "--gpu-memory needs --gpus-per-node, since this machine has no GPU");
    hardware = {1, hardware.ranks_per_node, estimate_available_memory(*options.gpu_memory), std::nullopt,
                assumed_nominal_flops};
  } else if (devices.empty() && (options.gpus_per_node || options.gpu_gflops)) {
    throw_error(CALDGEMM_INVALID_ARGUMENT,
                "--gpus-per-node and --gpu-gflops need --gpu-memory, since this machine has no GPU");
  }
  const int64_t ranks_per_node = options.gpus_per_node.value_or(hardware.ranks_per_node);
  if (hardware.host_memory)
    hardware.host_memory = *hardware.host_memory * hardware.ranks_per_node / ranks_per_node;
  if (options.host_memory) hardware.host_memory = *options.host_memory / ranks_per_node;
  if (options.gpu_gflops) hardware.nominal_flops = *options.gpu_gflops * 1e9 / assumed_linpack_efficiency;
  hardware.ranks_per_node = ranks_per_node;
  hardware.node_count = options.node_count.value_or(1);
  return hardware;
}

std::string format_duration(double seconds) {
  if (seconds < 100) return fmt::format("{:.2g} s", std::min(seconds, 99.0));
  return seconds < 6000 ? fmt::format("{:.0f} min", seconds / 60) : fmt::format("{:.1f} h", seconds / 3600);
}

void report_plan(const CommonOptions& common, const std::string& path, const std::string& backup,
                 const LinpackHardware& hardware, const LinpackPlan& plan,
                 const std::vector<DevicePtr>& devices) {
  const int64_t rank_bytes = BlockCyclic{plan.nb, static_cast<int>(plan.p)}.count_local(plan.n) *
                             BlockCyclic{plan.nb, static_cast<int>(plan.q)}.count_local(plan.n + 1) *
                             int64_t{sizeof(double)};
  const double node_bytes = static_cast<double>(rank_bytes) * static_cast<double>(hardware.ranks_per_node);
  const double rank_flops = assumed_linpack_efficiency * hardware.nominal_flops;
  const double seconds =
      count_linpack_flops(plan.n) / rank_flops / static_cast<double>(hardware.count_ranks());
  const bool is_out_of_core = hardware.device_memory && !make_resident_plan(hardware, plan);
  write_result(common,
               {{"n", plan.n},
                {"nb", plan.nb},
                {"p", plan.p},
                {"q", plan.q},
                {"ranks", hardware.count_ranks()},
                {"backup", backup},
                {"matrix_bytes_per_rank", rank_bytes},
                {"host_bytes_per_node", node_bytes},
                {"out_of_core", is_out_of_core},
                {"expected_seconds", seconds}},
               devices);
  if (common.json) return;
  if (!backup.empty()) fmt::print("Kept the previous {} as {}.\n", path, backup);
  fmt::print("Wrote {}: N = {}, NB = {}, a {} x {} grid. Run {} rank(s), {} on each node.\n", path, plan.n,
             plan.nb, plan.p, plan.q, hardware.count_ranks(), hardware.ranks_per_node);
  fmt::print("Memory: the matrix takes {:.3g} GiB of each node's host memory", node_bytes / gibibyte);
  if (hardware.device_memory) {
    fmt::print(", and {:.3g} GiB of each device's{}", static_cast<double>(rank_bytes) / gibibyte,
               is_out_of_core ? ", which may not fit; the solver then works in slabs, and is slower" : "");
  }
  fmt::print(".\nTime: about {} for the solve, if each rank sustains {:.0f} GFLOP/s.\n",
             format_duration(seconds), rank_flops / 1e9);
}

}  // namespace

std::vector<Flag> make_hpl_dat_flags(HplDatOptions& options) {
  Flag path_flag = make_file_flag(
      "--write-hpl-dat",
      "Solve nothing, and write an input file for the patched HPL. An existing one is kept as FILE.bak",
      options.path);
  path_flag.store = [store = path_flag.store](const std::string& text) { store(expand_output_path(text)); };
  path_flag.is_output = true;
  return {
      path_flag,
      make_integer_flag("--nodes", "How many nodes that file is for. Default: 1", options.node_count, 1,
                        100'000),
      make_integer_flag("--gpus-per-node", "Of those nodes. Default: as on this machine",
                        options.gpus_per_node, 1, 1024),
      {"--gpu-memory", "SIZE", "Of each of their GPUs, such as 80G. Default: as on this machine",
       [&](const std::string& text) { options.gpu_memory = parse_bytes(text, mebibyte); }},
      {"--host-memory", "SIZE", "Of each node. Default: as on this machine, or with --gpu-memory no limit",
       [&](const std::string& text) { options.host_memory = parse_bytes(text, mebibyte); }},
      {"--gpu-gflops", "RATE",
       "Each GPU's Linpack rate, for the expected time. Default: 70% of its nominal rate",
       [&](const std::string& text) { options.gpu_gflops = parse_real(text, 1, 1e9); }},
  };
}

ExitCode write_hpl_dat(const CommonOptions& common, const HplDatOptions& options,
                       const std::vector<int64_t>& orders, LinpackPlan fixed) {
  const Context context(common.settings);
  const std::vector<DevicePtr> devices = get_engine(context).get_devices();
  const LinpackHardware hardware = describe_target_hardware(options, devices);
  check_grid_size(fixed, hardware.count_ranks());
  if (orders.size() > 1)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "--write-hpl-dat takes one N, and --sizes has {}", orders.size());
  if (!orders.empty()) fixed.n = orders.front();
  if (fixed.n > max_linpack_order)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "N is {}; expected at most {}", fixed.n, max_linpack_order);
  const LinpackPlan plan = plan_linpack(hardware, fixed);

  const std::string backup = create_backup(options.path, common);
  std::ofstream file(options.path, is_descriptor_path(options.path) ? std::ios::app : std::ios::trunc);
  if (!(file << format_hpl_dat(plan) << std::flush))
    throw_error(CALDGEMM_INVALID_ARGUMENT, "cannot write {}: {}", options.path, std::strerror(errno));
  report_plan(common, options.path, backup, hardware, plan, devices);
  return exit_verified;
}

}  // namespace caldgemm::bench
