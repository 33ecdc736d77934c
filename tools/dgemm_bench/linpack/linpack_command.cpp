#include "tools/dgemm_bench/linpack/linpack_command.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/cluster/mpi_job.hpp"
#include "tools/dgemm_bench/gemm/operands.hpp"
#include "tools/dgemm_bench/linpack/cluster_linpack.hpp"
#include "tools/dgemm_bench/linpack/hpl_dat_command.hpp"
#include "tools/dgemm_bench/linpack/linpack_output.hpp"
#include "tools/dgemm_bench/output/result.hpp"

namespace caldgemm::bench {
namespace {

struct LinpackFlags {
  LinpackCase problem;          // Order and memory kind are set per case.
  std::vector<int64_t> orders;  // Empty for the default.
  std::vector<MemoryKind> memories{MemoryKind::pinned};
  LinpackPlan grid;  // What is 0 is chosen.
  HplDatOptions hpl_dat;
  std::string html;
  bool is_standalone = false;
};

// The largest order that fits in memory. A slow machine gets the share for each rank that would take one
// about 30 s.
int64_t choose_default_order(const LinpackHardware& hardware, const LinpackPlan& fixed) {
  constexpr double target_seconds = 30;
  const LinpackPlan plan = plan_linpack(hardware, fixed);
  const double max_order = static_cast<double>(get_linpack_order(target_seconds * hardware.nominal_flops)) *
                           std::sqrt(hardware.count_ranks());
  return std::min(plan.n, round_up(std::llround(max_order), plan.nb));
}

// Returns whether it is verified.
bool report_case(const CommonOptions& common, const Caldgemm& engine, const LinpackResult& result,
                 CaseSensors& page) {
  if (!common.json) print_linpack_rows(result);
  write_result(common, linpack_to_json(result, engine.get_settings()), result.devices);
  add_linpack_to_page(result, page);
  return result.timing.verified();
}

ExitCode run_in_process(const CommonOptions& common, LinpackFlags parsed) {
  if (parsed.grid.p > 0 || parsed.grid.nb > 0)
    throw_error(CALDGEMM_INVALID_ARGUMENT,
                "--grid and --nb need --write-hpl-dat, or several ranks from mpirun or srun");
  const Context context(common.settings);
  Caldgemm& engine = get_engine(context);
  // The default order is for the devices of the first one's model, or with `--memory device` for the first
  // alone.
  std::vector<DevicePtr> sizing_devices = engine.get_devices();
  std::erase_if(sizing_devices, [&](const DevicePtr& device) {
    const DevicePtr first = engine.get_devices().front();
    return std::ranges::count(parsed.memories, MemoryKind::device) > 0
               ? device != first
               : device->get_info().name != first->get_info().name;
  });
  if (parsed.orders.empty())
    parsed.orders = {choose_default_order(describe_local_hardware(sizing_devices), {})};
  for (const int64_t n : parsed.orders) require_host_memory(count_linpack_bytes(n), fmt::format("N = {}", n));

  if (!common.json) print_linpack_header(engine);
  warm_up_lu(engine);
  Progress progress;
  CaseSensors sensors(engine, engine.get_devices());
  bool passed = true;
  for (const int64_t n : parsed.orders) {
    for (const MemoryKind memory : parsed.memories) {
      parsed.problem.n = n;
      parsed.problem.memory = memory;
      passed &=
          report_case(common, engine, run_linpack_case(context, parsed.problem, progress, sensors), sensors);
    }
  }
  sensors.write(common, parsed.html, "N", !passed);
  return passed ? exit_verified : exit_failed;
}

ExitCode run_on_ranks(ClusterLinpack& cluster, const CommonOptions& common, LinpackFlags parsed) {
  const LinpackHardware hardware = cluster.describe_hardware();
  if (parsed.orders.empty()) parsed.orders = {choose_default_order(hardware, parsed.grid)};
  const std::string ranks = cluster.start_solver();
  Caldgemm& engine = cluster.get_engine();
  if (cluster.is_root() && !common.json) print_linpack_header(engine, ranks);
  CaseSensors sensors(engine, engine.get_devices());
  bool passed = true;
  for (const int64_t n : parsed.orders) {
    parsed.grid.n = parsed.problem.n = n;
    const std::optional<LinpackResult> result =
        cluster.run_case(parsed.problem, plan_linpack(hardware, parsed.grid), sensors);
    if (!result) return exit_bad_usage;
    if (cluster.is_root()) passed &= report_case(common, engine, *result, sensors);
  }
  if (cluster.is_root()) sensors.write(common, parsed.html, "N", !passed);
  return passed ? exit_verified : exit_failed;
}

ExitCode run_in_job(MpiCommunicator& world, const CommonOptions& common, const LinpackFlags& parsed) {
  // Rank 0 alone reports bad usage.
  try {
    if (parsed.problem.compare || parsed.memories != std::vector{MemoryKind::pinned})
      throw_error(CALDGEMM_INVALID_ARGUMENT,
                  "--compare and --memory need one process, and {} were launched; see --no-mpi",
                  world.get_size());
    check_grid_size(parsed.grid, world.get_size());
  } catch (const Error& error) {
    if (world.get_rank() == 0) fmt::print(stderr, "dgemm_bench: {}\n", error.what());
    return exit_bad_usage;
  }
  ClusterLinpack cluster(world, common.settings.handle()->resolve());
  // The destructor is collective, so an exception must end the job before it runs.
  return call_or_abort(world, [&] { return run_on_ranks(cluster, common, parsed); });
}

ExitCode run_linpack(const CommonOptions& common, const LinpackFlags& parsed) {
  // TOP500's rules ask for double precision throughout.
  if (common.settings.handle()->resolve().arithmetic == Arithmetic::automatic) {
    caldgemm_options_set(common.settings.handle(), "arithmetic", "native");
  }
  if (!parsed.hpl_dat.path.empty()) return write_hpl_dat(common, parsed.hpl_dat, parsed.orders, parsed.grid);
  if (parsed.hpl_dat.describes_hardware())
    throw_error(
        CALDGEMM_INVALID_ARGUMENT,
        "--nodes, --gpus-per-node, --gpu-memory, --gpu-gflops and --host-memory need --write-hpl-dat");
  if (MpiCommunicator* world = parsed.is_standalone ? nullptr : join_mpi_job())
    return run_mpi_job(*world, [&] { return run_in_job(*world, common, parsed); });
  return run_in_process(common, parsed);
}

void parse_grid(const std::string& text, LinpackPlan& grid) {
  const std::string lower = to_lower(text);
  const std::vector<std::string_view> sizes = split(lower, 'x');
  if (sizes.size() != 2) throw std::invalid_argument("PxQ, such as 2x4");
  grid.p = parse_integer(sizes[0], 1, 1'000'000);
  grid.q = parse_integer(sizes[1], 1, 1'000'000);
}

}  // namespace

Command make_linpack_command() {
  const auto parsed = std::make_shared<LinpackFlags>();
  LinpackFlags& flags = *parsed;
  Command command{
      .name = "linpack",
      .help =
          "Time and check the solution of HPL's system, on all ranks of mpirun or srun; or write an HPL.dat",
      .flags =
          {
              {"--sizes", "LIST", "Several orders: N, or FROM:TO for orders that double",
               [&](const auto& text) { flags.orders = parse_orders(text); }},
              {"-n", "N", "The order. Default: from the memory",
               [&](const auto& text) { flags.orders = {parse_integer(text, 1, max_dimension)}; }, "--sizes"},
              {"--memory", "LIST", "Memory kind of the matrix: pinned (default), ordinary (pageable), device",
               [&](const auto& text) { flags.memories = parse_memories(text); }},
              make_integer_flag("--depth", "Width of the panels. Default: from the order",
                                flags.problem.depth, 1, 1 << 16),
              make_integer_flag("--repeat",
                                "Timed runs; the median is reported. Default: 1, or 5 while they are short",
                                flags.problem.repeat, 1, 1'000'000),
              make_switch_flag("--compare", "Also time cuSOLVER, where there is a CUDA device, and OpenBLAS",
                               flags.problem.compare),
              {"--grid", "PxQ", "The process grid, for several ranks or an HPL.dat. Default: chosen",
               [&](const auto& text) { parse_grid(text, flags.grid); }},
              make_integer_flag("--nb", "The block size of that grid. Default: chosen", flags.grid.nb, 1,
                                1 << 16),
              make_no_mpi_flag(flags.is_standalone),
              make_html_flag(flags.html),
          },
      .run = [parsed](const CommonOptions& common) { return run_linpack(common, *parsed); },
      .example = "-n 32768 --compare"};
  std::ranges::move(make_hpl_dat_flags(flags.hpl_dat), std::back_inserter(command.flags));
  return command;
}

}  // namespace caldgemm::bench
