#include "caldgemm/dispatch/lu.hpp"

#include <cmath>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/dispatch/lapack.hpp"
#include "caldgemm/lapack/getrf/cpu_getrf.hpp"
#include "caldgemm/lapack/getrf/device_group.hpp"
#include "caldgemm/lapack/getrf/emulation.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/trace.hpp"

namespace caldgemm {
namespace {

void check_lu_arguments(int64_t m, int64_t n, const LuOptions& options) {
  // Pivots have 32 bits, and so have LAPACK's sizes.
  constexpr int64_t max_size = int64_t{1} << 30;
  if (std::max(m, n) > max_size)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "m is {} and n is {}; expected at most {}", m, n, max_size);
  if (options.depth.value_or(1) < 1)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "depth is {}; expected at least 1", *options.depth);
}

// `a` is this process's part of `problem`. With a `required_worker`, the operands are not inspected.
template <class T = double>
Reason dispatch_lu(Caldgemm& engine, const lu::Problem& problem, const HostMatrix<T>& a,
                   const HostMatrix<T>& b, const CallOptions& options, const Algorithms& algorithms,
                   DeviceWorker* required_worker = nullptr) {
  constexpr double seconds_per_pivot = 5e-6, seconds_per_factorization = 2e-3;
  const int64_t pivot_count = std::min(problem.m, problem.n);
  const double flops =
      count_lu_flops(problem.m, problem.n, b.cols, problem.precision) / problem.count_processes();
  const auto estimate_emulation = [&](DeviceWorker& /*worker*/, const int8::Rates& rates, double /*link*/) {
    return flops / lu::estimate_emulated_flop_rate(problem, rates);
  };
  Cost cost{
      .routine = "getrf",
      .shape = {problem.m, problem.n, ceil_div(pivot_count, 3) + b.cols},
      .flops = flops,
      .precision = problem.precision,
      .serial_seconds = seconds_per_factorization + seconds_per_pivot * static_cast<double>(pivot_count),
      .device_operands = DeviceOperands::all_or_none,
      .required_worker = required_worker,
      .estimate_emulation = estimate_emulation};
  if (required_worker == nullptr)
    cost.operands = {describe_operand("a", a, a.empty() ? 0 : 2),
                     describe_operand("b", b, b.empty() ? 0 : 2)};
  return engine.get_dispatcher().run(cost, options, algorithms);
}

lu::Call make_lu_call(const Settings& settings, std::vector<DeviceShare> shares, const lu::Problem& problem,
                      const LuOptions& options) {
  lu::Call call{shares.back(), problem, options};
  if (settings.reproducible && !problem.is_distributed()) {
    int64_t memory = settings.device_memory.value_or(std::numeric_limits<int64_t>::max());
    for (const DeviceShare& share : shares)
      memory = std::min(memory, share.worker->get_device().get_info().memory / 2);
    call.fixed_memory = memory;
  }
  shares.pop_back();
  call.other_shares = std::move(shares);
  return call;
}

// Of the engine's devices, by their nominal rates. There is at least one.
std::vector<DeviceShare> select_solver_shares(Caldgemm& engine, int64_t order) {
  std::vector<DeviceShare> shares;
  for (const DevicePtr& device : engine.get_devices())
    shares.push_back({engine.find_worker(*device), device->get_info().nominal_flops});
  return lu::select_shares(std::move(shares), order, engine.get_settings().min_size == 0);
}

// For a call that must not move, such as a collective one.
void run_on_shares(Caldgemm& engine, std::vector<DeviceShare> shares, const lu::Problem& problem,
                   const LuOptions& options, FunctionRef<void(lu::Call&&)> algorithm) {
  const auto run_on_devices = [&](const WorkPartition& partition) {
    for (DeviceShare& share : shares) {
      share.arithmetic = partition.devices.front().arithmetic;
      share.cooling_wait = partition.devices.front().cooling_wait;
    }
    algorithm(make_lu_call(engine.get_settings(), shares, problem, options));
    return true;
  };
  dispatch_lu(engine, problem, {}, {}, {.is_part = true}, {[] {}, run_on_devices}, shares.front().worker);
}

// False if the device stays hot for as long as the CPU would need, and the settings let the CPU take the
// call.
bool try_wait_for_cooling(const Settings& settings, const DeviceShare& share) {
  try {
    if (TemperatureGuard* guard = share.worker->get_temperature_guard())
      guard->wait_for_cooling(share.cooling_wait);
    return true;
  } catch (const Error&) {
    if (settings.reproducible || settings.cooling_time == 0) throw;
    return false;
  }
}

template <class T>
LuOutcome factor_on_cpu(Caldgemm& engine, const HostMatrix<T>& a, int64_t* pivots, const LuOptions& options,
                        const lu::Checkpoint& checkpoint = {}) {
  const int64_t first = checkpoint.column_count;
  const double start = get_time();
  const int64_t info = lu::finish_on_host(a, pivots, first, checkpoint.edges);
  trace_span("cpu", "lu", "getrf", start, get_time(), {0, first, a.rows, a.cols - first});
  engine.get_counters().add_cpu(
      flop_factor<T> * (lu::count_getrf_flops(a.rows, a.cols) - lu::count_getrf_flops(a.rows, first)));
  if (options.progress) options.progress(1);
  return {{.info = info}};
}

template <class T>
void solve_with_factors(Caldgemm& engine, const HostMatrix<T>& factors, const int64_t* pivots,
                        const HostMatrix<T>& b, const CallOptions& part_options) {
  run_lapack<T>(
      engine, {lapack::SquareRoutine::getrs, {factors, false}, b, Operation::none, {pivots, pivots + b.rows}},
      part_options);
}

}  // namespace

double count_lu_flops(int64_t m, int64_t n, int64_t rhs_count, Precision precision) {
  return get_flop_factor(precision) * (lu::count_getrf_flops(m, n) + Shape{m, n, rhs_count}.flops());
}

template <class T>
LuOutcome gesv(Caldgemm& engine, const HostMatrix<T>& a, int64_t* pivots, const HostMatrix<T>& b,
               const LuOptions& options, const CallOptions& call_options) {
  check_lu_arguments(a.rows, std::max(a.cols, b.cols), options);
  std::optional<lu::Result> result;
  lu::Checkpoint checkpoint;
  CallOptions part_options = call_options.for_part();
  bool is_resident = false;
  bool was_declined = false;
  const auto run_on_cpu = [&] { result = factor_on_cpu(engine, a, pivots, options, checkpoint); };
  const auto run_on_devices = [&](const WorkPartition& partition) {
    // Several devices recover from a fault only with a copy of A.
    const bool may_share = !options.survives_faults || 2 * as_bytes(a).span() < get_available_host_memory();
    const std::vector<DeviceShare> shares = lu::select_shares(
        partition.devices, may_share ? std::min(a.rows, a.cols) : 0, engine.get_settings().min_size == 0);
    const DeviceShare& share = shares.back();
    is_resident = partition.is_resident;
    const lu::Call call = make_lu_call(
        engine.get_settings(), shares,
        {.m = a.rows, .n = a.cols, .is_resident = is_resident, .precision = precision_of<T>}, options);
    if (is_resident) {
      result = lu::solve_resident_system(call, a, pivots, b);
      return true;
    }
    if (share.flops >= 2 * partition.cpu_flops && try_wait_for_cooling(engine.get_settings(), share))
      result = lu::factor_host_matrix(call, a, pivots, checkpoint);
    was_declined = !result;
    if (was_declined) return false;
    const double start = get_time();
    lu::finish_on_host(a, pivots, a.cols, checkpoint.edges);
    trace_span("cpu", "lu", "swap", start, get_time(), {0, 0, a.rows, a.cols});
    return true;
  };
  const auto finish = [&](const CallOptions& recovery_options) {
    part_options = recovery_options;
    if (!result) run_on_cpu();
  };
  Algorithms algorithms{run_on_cpu, run_on_devices};
  if (options.survives_faults) algorithms.finish = finish;
  const Reason reason = dispatch_lu(engine, {.m = a.rows, .n = a.cols, .precision = precision_of<T>}, a, b,
                                    call_options, algorithms);
  if (was_declined && !result) run_on_cpu();
  if (!result) return {{}, reason, true};
  if (!is_resident && !b.empty() && result->info == 0) solve_with_factors(engine, a, pivots, b, part_options);
  return {*std::move(result), was_declined ? Reason::fault : reason};
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                                              \
  template LuOutcome gesv(Caldgemm&, const HostMatrix<T>&, int64_t*, const HostMatrix<T>&, const LuOptions&, \
                          const CallOptions&);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

LuOutcome solve_distributed(Caldgemm& engine, const Grid& grid, const DistributedSystem& system,
                            const LuOptions& options) {
  const auto& [n, nb, local, x] = system;
  if (n < 0 || nb < 1)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "n is {} and nb is {}; expected at least 0 and 1", n, nb);
  check_lu_arguments(n, n, options);
  const lu::Problem problem{n,
                            n + 1,
                            {nb, grid.get_row_count(), grid.get_coordinate().row},
                            {nb, grid.get_column_count(), grid.get_coordinate().col}};
  const int64_t rows = problem.rows.count_local(n);
  const int64_t cols = problem.cols.count_local(n + 1);
  if (local.rows != rows || local.cols != cols || local.ld < rows) {
    throw_error(CALDGEMM_INVALID_ARGUMENT, "the local matrix is {} x {} with ld {}; expected {} x {}",
                local.rows, local.cols, local.ld, rows, cols);
  }
  if (n == 0) return {};
  if (engine.get_devices().empty() && problem.is_distributed()) {
    Caldgemm host_engine(engine.get_settings(), select_devices({{"host", std::nullopt}}));
    return solve_distributed(host_engine, grid, system, options);
  }
  engine.get_counters().add_call();
  std::optional<lu::Result> result;
  if (!engine.get_devices().empty()) {
    // A process of a larger grid uses one device.
    run_on_shares(
        engine, select_solver_shares(engine, problem.is_distributed() ? 0 : n), problem, options,
        [&](const lu::Call& call) { result = lu::solve_on_grid(call, grid, system.local, system.x); });
  }
  if (result) return {*std::move(result)};
  std::vector<int64_t> pivots(n);
  const HostMatrix<double> a = local.block(0, 0, n, n);
  LuOutcome outcome = factor_on_cpu(engine, a, pivots.data(), options);
  if (outcome.info != 0) return outcome;
  std::copy_n(&local(0, n), n, x);
  solve_with_factors(engine, a, pivots.data(), {x, n, 1, n}, {.is_part = true});
  return outcome;
}

// A GEMM library loads a kernel when a shape first needs it, so a GPU gets a system with large products.
void warm_up_lu(Caldgemm& engine) {
  if (engine.get_devices().empty()) return require_cpu_blas();
  for (const DeviceShare& share : select_solver_shares(engine, std::numeric_limits<int64_t>::max())) {
    Device& device = share.worker->get_device();
    const auto max_order = static_cast<int64_t>(std::sqrt(device.get_available_memory() / 64));
    const int64_t n = std::clamp<int64_t>(max_order, 1, device.get_info().uses_host_cores ? 64 : 4096);
    std::vector<double> values(n * (n + 2));
    const HostMatrix<double> identity{values.data(), n, n + 1, n};
    for (int64_t i = 0; i < n; ++i) identity(i, i) = 1;
    run_on_shares(engine, {share}, {n, n + 1}, {}, [&](lu::Call call) {
      call.is_counted = false;
      lu::solve_on_grid(call, SingleGrid(), identity, &values[n * (n + 1)]);
    });
  }
}

void preload_lu_kernels(Caldgemm& engine, const HostMatrix<double>& local, const LuOptions& options) {
  if (engine.get_devices().empty() || local.empty()) return;
  run_on_shares(engine, select_solver_shares(engine, local.rows), {local.rows, local.cols}, options,
                [&](lu::Call call) {
                  call.is_counted = false;
                  lu::preload_kernels(call, local);
                });
}

}  // namespace caldgemm
