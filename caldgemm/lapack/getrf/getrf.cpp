#include "caldgemm/lapack/getrf/getrf.hpp"

#include "caldgemm/blas/level3/stream_target.hpp"
#include "caldgemm/blas/level3/trsm.hpp"
#include "caldgemm/comm/device_identity.hpp"
#include "caldgemm/cpu/host_copy.hpp"
#include "caldgemm/lapack/getrf/device_group.hpp"
#include "caldgemm/lapack/getrf/emulation.hpp"
#include "caldgemm/lapack/getrf/factorization.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/output_path.hpp"

namespace caldgemm::lu {
namespace {

// The same for the processes that allocate from the same memory.
size_t hash_memory_identity(const DeviceInfo& info) {
  return std::hash<std::string>()(fmt::format("{}/{}", get_host_name(), identify_memory(info)));
}

// 0 unless this process emulates its updates.
double get_width_coefficient(const Call& call, Executor& executor) {
  const Problem& problem = call.problem;
  int8::Emulator& emulator = *executor.get_resources().emulator;
  if (!emulator.is_candidate({problem.m, problem.n, std::min(problem.m, problem.n) / 4},
                             call.share.arithmetic, problem.precision))
    return 0;
  return compute_width_coefficient(
      executor.get_device().get_info().uses_host_cores ? nullptr : emulator.get_rates(problem.precision),
      problem.precision);
}

// The minimum over the grid. No process allocates before all have queried the free memory, which they may
// share.
Limits agree_on_limits(const Call& call, const Grid& grid, Executor& executor) {
  const double width_coefficient = get_width_coefficient(call, executor);
  // Querying the free memory takes as long as a small LU, and a resident one needs almost none.
  if (call.problem.is_resident && width_coefficient == 0 && call.problem.m < min_transposing_m)
    return {.max_width = call.options.depth};
  Device& device = executor.get_device();
  const size_t identity = hash_memory_identity(device.get_info());
  const int64_t sharer_count = std::ranges::count(grid.all.all_gather(identity), identity);
  const DeviceRates rates = call.share.worker->get_nominal_rates(call.problem.precision);
  Limits limits{call.fixed_memory ? *call.fixed_memory : device.get_available_memory(sharer_count),
                device.get_info().max_allocation,
                rates.flops / rates.link * static_cast<double>(call.problem.get_element_size()) /
                    get_flop_factor(call.problem.precision),
                call.options.depth,
                width_coefficient,
                call.options.is_time_sliced.value_or(sharer_count > 1 && !device.get_info().uses_host_cores)};
  for (const Limits& other : grid.all.all_gather(limits)) {
    limits.memory = std::min(limits.memory, other.memory);
    limits.max_allocation = std::min(limits.max_allocation, other.max_allocation);
    limits.flops_per_element = std::min(limits.flops_per_element, other.flops_per_element);
    limits.width_coefficient = std::min(limits.width_coefficient, other.width_coefficient);
    limits.is_time_sliced |= other.is_time_sliced;
  }
  return limits;
}

// Plans the LU within `max_memory`, which it lowers to the memory that it planned with, and runs `algorithm`.
std::optional<Result> plan_and_run(const Call& call, const Grid& grid, Executor& executor,
                                   std::span<Pivot> pivots, int64_t& max_memory,
                                   FunctionRef<int64_t(const LuContext&)> algorithm) {
  const Problem& problem = call.problem;
  if (TemperatureGuard* guard = call.share.worker->get_temperature_guard())
    guard->wait_for_cooling(call.share.cooling_wait);
  const double start = get_time();
  DeviceResources& resources = executor.get_resources();
  executor.is_counted = call.is_counted;
  executor.poll_in_background();
  const auto recorder = call.options.measures_phases ? std::make_shared<PhaseRecorder>() : nullptr;
  if (recorder) executor.on_completion = std::bind_front(&PhaseRecorder::add_task, recorder);
  problem.is_resident ? resources.device->synchronize_application() : resources.release_memory();

  Limits limits = agree_on_limits(call, grid, executor);
  max_memory = limits.memory = std::min(limits.memory, max_memory);
  const int64_t emulation_bytes = choose_emulation_bytes(problem, limits);
  limits.memory -= emulation_bytes;
  const std::optional<Plan> plan = make_plan(problem, limits);
  if (!plan && problem.is_distributed() && !problem.shares_matrix) {
    throw_error(
        CALDGEMM_OUT_OF_MEMORY,
        "getrf: a device of the grid has {} bytes of memory available, too few for a panel of {} rows",
        limits.memory, problem.m);
  }
  if (!plan) return std::nullopt;

  const int64_t local_rows = problem.rows.count_local(problem.m);
  const int64_t local_cols = problem.cols.count_local(problem.n);
  const bool emulates = emulation_bytes > 0 && resources.emulator->reserve(emulation_bytes);
  if (emulates) resources.emulator->reserve_host_norms(local_rows + local_cols);
  // A grid uploads each panel's pivots, which would block for pageable memory.
  if (problem.is_distributed()) pivots = allocate_pinned<Pivot>(executor, std::ssize(pivots));
  const int64_t info =
      algorithm({*plan, grid, executor, emulates ? call.share.arithmetic : Arithmetic::native, pivots});
  if (emulates) resources.emulator->release();

  DeviceWork& work = executor.work;
  work.flops = get_flop_factor(problem.precision) * count_getrf_flops(problem.m, problem.n) *
               static_cast<double>(local_rows * local_cols) / static_cast<double>(problem.m * problem.n);
  work.seconds = work.compute_seconds = get_time() - start;
  std::vector<RankTimes> ranks;
  if (recorder) {
    executor.wait_all();
    ranks.push_back({get_host_name(), resources.device->get_info().id, recorder->count_seconds(work.seconds),
                     work.flops});
  }
  return Result{info,
                plan->max_width,
                std::ssize(plan->slabs),
                resources.device->get_info().id,
                work.emulated_flops,
                work.fallback_flops,
                std::move(ranks)};
}

// Runs `algorithm`, which returns LAPACK's info, on a Factorization of `matrix`.
template <class T>
std::optional<Result> run_factorization(
    const Call& call, const Grid& grid, const HostMatrix<T>& matrix, std::span<Pivot> pivots, CommitLog* log,
    FunctionRef<int64_t(const Call&, const LuContext&, Factorization<T>&)> algorithm) {
  if (!call.other_shares.empty()) {
    return run_device_group(call, [&](const Call& part, const Grid& threads) {
      return run_factorization(part, threads, matrix, pivots, log, algorithm);
    });
  }
  const bool may_retry = !call.fixed_memory && !call.problem.is_distributed() && !call.problem.is_resident;
  int64_t max_memory = std::numeric_limits<int64_t>::max();
  std::optional<Result> result;
  // Another process may allocate the free memory after the query.
  for (int attempt = 0; attempt < 3; ++attempt, max_memory /= 2) {
    bool has_started = false;
    try {
      call.share.worker->execute([&](Executor& executor) {
        result = plan_and_run(call, grid, executor, pivots, max_memory, [&](const LuContext& context) {
          Factorization<T> factorization(context, matrix, log);
          has_started = true;
          if (call.retained_memory != nullptr)
            std::ranges::copy(executor.get_retained(), std::back_inserter(*call.retained_memory));
          return algorithm(call, context, factorization);
        });
      });
      break;
    } catch (const Error& error) {
      if (error.status() != CALDGEMM_OUT_OF_MEMORY || has_started || !may_retry) throw;
    }
  }
  return result;
}

// Between two steps, an LU waits for a hot device and reports its progress.
std::function<void(double)> make_step_callback(const Call& call) {
  return [&call](double fraction) {
    TemperatureGuard* const guard = call.share.worker->get_temperature_guard();
    if (guard != nullptr && fraction < 1) guard->wait_for_cooling();
    if (call.options.progress) call.options.progress(fraction);
  };
}

void convert_pivots(std::span<const Pivot> rows, int64_t* pivots) {
  std::ranges::transform(rows, pivots, [](Pivot row) { return row + 1; });
}

}  // namespace

// Columns are committed whole, in order and after their pivots, so the CPU can continue after the last one. A
// column that exceeds a staging chunk is not committed whole, nor do several devices keep the order: such a
// matrix is restored from a copy.
template <class T>
std::optional<Result> factor_host_matrix(const Call& call, const HostMatrix<T>& a, int64_t* pivots,
                                         Checkpoint& checkpoint) {
  const bool survives_faults = call.options.survives_faults;
  std::vector<Pivot> pivot_rows(std::min(a.rows, a.cols));
  CommitLog log;
  Allocation backup;
  const auto view_backup = [&] { return view_packed(static_cast<T*>(backup.get()), a.rows, a.cols); };
  if (survives_faults && (as_bytes(a).rows > staging_chunk_bytes || !call.other_shares.empty())) {
    require_host_memory(static_cast<double>(as_bytes(a).rows * a.cols), "getrf's copy of A");
    backup = allocate_host(as_bytes(a).rows * a.cols);
    copy_in_parallel(a, view_backup());
  }
  const auto set_checkpoint = [&](int64_t column_count) {
    checkpoint.column_count = column_count;
    if (column_count == 0) return;
    const int64_t pivot_count = *std::ranges::lower_bound(checkpoint.edges, std::min(column_count, a.rows));
    convert_pivots(std::span(pivot_rows).first(pivot_count), pivots);
  };
  try {
    std::optional<Result> result = run_factorization<T>(
        call, SingleGrid(), a, pivot_rows, survives_faults && !backup ? &log : nullptr,
        [&](const Call& part, const LuContext& context, Factorization<T>& factorization) {
          const bool is_first = context.cols.process == 0;
          if (is_first) checkpoint.edges = context.plan.edges;
          const int64_t info = factorization.factor_matrix(true, make_step_callback(part));
          if (is_first && context.plan.problem.is_distributed())
            std::ranges::copy(context.host_pivots, pivot_rows.begin());
          return info;
        });
    set_checkpoint(result ? a.cols : 0);
    return result;
  } catch (...) {
    int64_t column_count = a.cols;
    log.for_each_uncommitted({0, 0, a.rows, a.cols}, false,
                             [&](const Rect& block) { column_count = std::min(column_count, block.col); });
    backup ? copy_in_parallel(view_backup(), a) : set_checkpoint(column_count);
    throw;
  }
}

template <class T>
std::optional<Result> solve_resident_system(const Call& call, const HostMatrix<T>& a, int64_t* pivots,
                                            const HostMatrix<T>& b) {
  std::vector<Pivot> pivot_rows(std::min(a.rows, a.cols));
  return run_factorization<T>(
      call, SingleGrid(), a, pivot_rows, nullptr,
      [&](const Call& /*part*/, const LuContext& context, Factorization<T>& factorization) {
        Stream& stream = context.gemm_stream;
        const int64_t info = factorization.factor_matrix(false, make_step_callback(call));
        factorization.swap_rows_of_l();
        if (!b.empty() && info == 0) {
          // X = U^-1 L^-1 P B
          StreamTarget<T> solver(stream);
          const DeviceMatrix<T> x = as_device_memory(b);
          stream.get_solver_kernels().swap_rows(x, context.device_pivots.data, 0, a.rows);
          trsm(solver, Side::left, {{as_device_memory(a)}, true, true}, T{1}, x);
          trsm(solver, Side::left, {{as_device_memory(a)}, false, false}, T{1}, x);
        }
        convert_pivots(pivot_rows, pivots);
        stream.synchronize();
        return info;
      });
}

template <class T>
std::optional<Result> solve_on_grid(const Call& call, const Grid& grid, const HostMatrix<T>& local, T* x) {
  std::vector<Pivot> pivot_rows(call.problem.m);
  return run_factorization<T>(
      call, grid, local, pivot_rows, nullptr,
      [&](const Call& part, const LuContext& context, Factorization<T>& factorization) {
        const int64_t info = factorization.factor_matrix(false, make_step_callback(part));
        if (info == 0) substitute_back(context, factorization.get_matrix(), x);
        return info;
      });
}

template <class T>
void preload_kernels(const Call& call, const HostMatrix<T>& a) {
  std::vector<Pivot> pivot_rows(std::min(a.rows, a.cols));
  run_factorization<T>(
      call, SingleGrid(), a, pivot_rows, nullptr,
      [&](const Call& /*part*/, const LuContext& /*context*/, Factorization<T>& factorization) {
        const DeviceRates rates = call.share.worker->get_nominal_rates();
        factorization.run_first_steps(static_cast<double>(as_bytes(a).span()) / rates.link * rates.flops);
        return int64_t{0};
      });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                                     \
  template std::optional<Result> factor_host_matrix(const Call&, const HostMatrix<T>&, int64_t*,    \
                                                    Checkpoint&);                                   \
  template std::optional<Result> solve_resident_system(const Call&, const HostMatrix<T>&, int64_t*, \
                                                       const HostMatrix<T>&);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE
template std::optional<Result> solve_on_grid(const Call&, const Grid&, const HostMatrix<double>&, double*);
template void preload_kernels(const Call&, const HostMatrix<double>&);

}  // namespace caldgemm::lu
