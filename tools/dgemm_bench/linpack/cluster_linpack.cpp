#include "tools/dgemm_bench/linpack/cluster_linpack.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/cluster/mpi_job.hpp"
#include "tools/dgemm_bench/linpack/power.hpp"

namespace caldgemm::bench {
namespace {

Selection select_rank_devices(Communicator& world, const Settings& settings) {
  Selection selection = select_devices(settings.devices);
  require_device_on_all_ranks(world, selection, "Exclude their hosts");
  return selection;
}

}  // namespace

ClusterLinpack::ClusterLinpack(MpiCommunicator& world, const Settings& settings)
    : world_(world),
      session_(world, settings, select_rank_devices(world, settings)),
      node_(world.split_by_node()) {}

LinpackHardware ClusterLinpack::describe_hardware() {
  LinpackHardware hardware = describe_local_hardware(get_engine().get_devices(), node_->get_size());
  for (const LinpackHardware& other : world_.all_gather(hardware)) {
    hardware.device_memory = std::min(hardware.device_memory, other.device_memory);
    hardware.host_memory = std::min(hardware.host_memory, other.host_memory);
    hardware.nominal_flops = std::min(hardware.nominal_flops, other.nominal_flops);
  }
  // Nodes may differ in their number of ranks, and only whether there are several matters.
  (node_->get_size() == world_.get_size() ? hardware.ranks_per_node : hardware.node_count) =
      world_.get_size();
  return hardware;
}

std::string ClusterLinpack::start_solver() {
  progress_.begin("starting the devices");
  session_.start_solver();
  if (const std::string warning = session_.collect_warning(); is_root() && !warning.empty())
    print_warning(warning);
  return session_.describe_ranks();
}

std::optional<LinpackResult> ClusterLinpack::run_case(const LinpackCase& problem, const LinpackPlan& plan,
                                                      CaseSensors& sensors) {
  const int64_t n = plan.n;
  const std::string name = fmt::format("N = {}", n);
  // Column-major, as in the HPL.dat that we write.
  const auto p = static_cast<int>(plan.p);
  const BlockCyclic rows{plan.nb, p, world_.get_rank() % p};
  const BlockCyclic cols{plan.nb, static_cast<int>(plan.q), world_.get_rank() / p};
  HostMatrix<double> local{nullptr, rows.count_local(n), cols.count_local(n + 1),
                           get_linpack_ld(rows.count_local(n))};
  // A double, since the size may overflow 64 bits.
  const double bytes = std::clamp(
      static_cast<double>(local.ld) * static_cast<double>(local.cols) * sizeof(double), 1.0, 0x1p62);
  progress_.begin(name + ", allocating");
  local.data = static_cast<double*>(session_.allocate_matrix(world_, static_cast<int64_t>(bytes)));
  if (local.data == nullptr) return std::nullopt;
  session_.create_grid(world_, {rows.process, cols.process});
  preload_lu_kernels(get_engine(), local, {problem.depth});

  LinpackResult result;
  result.timing.n = n;
  result.grid = plan;
  PowerMeter power(sensors, get_engine().get_settings().sysfs);
  while (result.timing.runs < problem.repeat.value_or(1)) {
    progress_.begin(name + ", generating");
    generate_linpack(local, n, rows, cols);
    // After a zero pivot x stays NaN, and verification fails.
    std::vector<double> x(cols.count_local(n), std::numeric_limits<double>::quiet_NaN());
    wait_until_cool(get_engine());
    wait_for_all_ranks(world_);
    progress_.begin(name + ", solving");
    const double seconds = power.sample_during([&] {
      const double start = get_time();
      result.outcome = session_.solve_system({n, plan.nb, local, x.data()},
                                             {problem.depth, make_progress_callback(progress_, n)});
      return std::ranges::max(world_.all_gather(get_time() - start));
    });
    progress_.begin(name + ", checking");
    result.timing.add_run(seconds, compute_linpack_residual(gather_solution(plan, x), world_));
  }

  const DevicePtr& device = session_.get_resources().device;
  if (device) result.memory = device->get_memory_kind(local.data, static_cast<int64_t>(bytes));
  result.outcome.emulated_flops = sum_over_ranks(world_, result.outcome.emulated_flops);
  result.outcome.fallback_flops = sum_over_ranks(world_, result.outcome.fallback_flops);
  result.readings = power.finish_case(world_, *node_, get_engine().get_devices(), result.timing.gflops());
  // One rank's sensors do not describe the job.
  result.readings.devices.clear();
  const std::string uuid = device ? device->get_info().uuid : "";
  result.gpu_uuids = gather_texts(world_, 0, find_first_rank(world_, uuid) == world_.get_rank() ? uuid : "");
  return result;
}

std::vector<double> ClusterLinpack::gather_solution(const LinpackPlan& plan,
                                                    const std::vector<double>& local_x) {
  std::vector<double> x(plan.n);
  for (int col = 0; col < plan.q; ++col) {
    const BlockCyclic cols{plan.nb, static_cast<int>(plan.q), col};
    std::vector<double> part = local_x;
    part.resize(cols.count_local(plan.n));
    world_.broadcast(static_cast<int>(col * plan.p), std::as_writable_bytes(std::span(part)));
    for (int64_t i = 0; i < std::ssize(part); ++i) x[cols.to_global(i)] = part[i];
  }
  return x;
}

}  // namespace caldgemm::bench
