#include "tools/dgemm_bench/linpack/linpack_run.hpp"

#include <algorithm>
#include <limits>

#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/gemm/operands.hpp"
#include "tools/dgemm_bench/linpack/power.hpp"

namespace caldgemm::bench {
namespace {

class LinpackRun {
 public:
  LinpackRun(const Context& context, const LinpackCase& problem, Progress& progress, CaseSensors& sensors)
      : context_(context),
        engine_(get_engine(context)),
        problem_(problem),
        progress_(progress),
        power_(sensors, engine_.get_settings().sysfs) {}

  LinpackResult run() {
    const std::string name = fmt::format("N = {}", problem_.n);
    progress_.begin(name + ", allocating");
    const auto bytes = static_cast<int64_t>(count_linpack_bytes(problem_.n));
    memory_ = problem_.memory == MemoryKind::pageable ? allocate_host(bytes) : engine_.allocate_pinned(bytes);
    if (problem_.memory != MemoryKind::device)
      preload_lu_kernels(engine_, get_system(problem_.n), {problem_.depth});
    LinpackResult result;
    const std::vector<DevicePtr> devices = engine_.get_devices();
    if (problem_.memory == MemoryKind::device) {
      result.memory = MemoryKind::device;
    } else if (!devices.empty()) {
      result.memory = devices.front()->get_memory_kind(memory_.get(), bytes);
    }
    result.timing = time_solver(name, problem_.n, [&](const HostMatrix<double>& system, double* x) {
      return problem_.memory == MemoryKind::device
                 ? solve_on_device(system, x, result.outcome)
                 : power_.sample_during([&] { return solve_from_host(system, x, result.outcome); });
    });
    const std::vector<std::string_view> used_ids = split(result.outcome.device, ',');
    std::ranges::copy_if(devices, std::back_inserter(result.devices), [&](const DevicePtr& device) {
      return std::ranges::count(used_ids, device->get_info().id) > 0;
    });
    SelfCommunicator self;
    result.readings = power_.finish_case(self, self, result.devices, result.timing.gflops());
    if (!problem_.compare) return result;

    engine_.release_workspaces();
    for (const SolverPeer& peer : find_solver_peers(problem_.n, engine_.get_devices())) {
      try {
        result.peers.push_back({peer.name, peer.note, time_solver(peer.name, peer.n, peer.solve)});
      } catch (const Error& error) {
        if (error.status() == CALDGEMM_TOO_HOT) throw;
        result.peers.push_back({peer.name, error.what(), std::nullopt});
      }
    }
    return result;
  }

 private:
  [[nodiscard]] HostMatrix<double> get_system(int64_t n) const {
    return {static_cast<double*>(memory_.get()), n, n + 1, get_linpack_ld(n)};
  }

  // Without --repeat, short solves run up to five times.
  SolveTiming time_solver(const std::string& name, int64_t n, const SolverPeer::Solve& solve) {
    const HostMatrix<double> system = get_system(n);
    SolveTiming timing{.n = n};
    const double start = get_time();
    do {
      progress_.begin(name + ", generating");
      generate_linpack(system, n);
      // After a zero pivot x stays NaN, and verification fails.
      std::vector<double> x(n, std::numeric_limits<double>::quiet_NaN());
      wait_until_cool(engine_);
      progress_.begin(name + ", solving");
      const double seconds = solve(system, x.data());
      progress_.begin(name + ", checking");
      timing.add_run(seconds, compute_linpack_residual(x));
    } while (timing.runs < problem_.repeat.value_or(get_time() - start < 0.5 ? 5 : 1));
    return timing;
  }

  // The call that the patched HPL makes.
  double solve_from_host(const HostMatrix<double>& system, double* x, LuOutcome& outcome) {
    SingleGrid grid;
    const double start = get_time();
    outcome = solve_distributed(engine_, grid, {system.rows, linpack_block, system, x},
                                {.depth = problem_.depth,
                                 .progress = make_progress_callback(progress_, system.rows),
                                 .measures_phases = true});
    return get_time() - start;
  }

  double solve_on_device(const HostMatrix<double>& system, double* x, LuOutcome& outcome) {
    const int64_t n = system.rows;
    const DevicePtr device = get_operand_device(context_);
    const auto resident = allocate_matrix<double>(*device, n, n + 1, system.ld);
    const auto stream = device->create_stream(Priority::normal);
    stream->upload(system, resident);
    stream->synchronize();
    const HostMatrix<double> a = to_pointer_view(resident);
    std::vector<int64_t> pivots(n);
    const double seconds = power_.sample_during([&] {
      return measure_seconds([&] {
        outcome = gesv(engine_, a.block(0, 0, n, n), pivots.data(), a.block(0, n, n, 1), {problem_.depth});
      });
    });
    stream->download(resident.block(0, n, n, 1), HostMatrix<double>{x, n, 1, n});
    stream->synchronize();
    return seconds;
  }

  const Context& context_;
  Caldgemm& engine_;
  const LinpackCase& problem_;
  Progress& progress_;
  PowerMeter power_;
  Allocation memory_;
};

}  // namespace

void SolveTiming::add_run(double run_time, double run_residual) {
  run_seconds.insert(std::ranges::upper_bound(run_seconds, run_time), run_time);
  seconds = run_seconds[runs++ / 2];
  residual = std::max(residual, run_residual);
}

double SolveTiming::gflops() const { return seconds > 0 ? count_linpack_flops(n) / seconds / 1e9 : 0; }

bool SolveTiming::verified() const { return residual < linpack_threshold; }

std::function<void(double)> make_progress_callback(Progress& progress, int64_t n) {
  return [&progress, n, start = get_time()](double fraction) {
    progress.set_activity(fmt::format("N = {}, {}", n, describe_progress(n, fraction, get_time() - start)));
  };
}

double count_linpack_bytes(int64_t n) {
  return static_cast<double>(get_linpack_ld(n)) * static_cast<double>(n + 1) * sizeof(double);
}

LinpackResult run_linpack_case(const Context& context, const LinpackCase& problem, Progress& progress,
                               CaseSensors& sensors) {
  return LinpackRun(context, problem, progress, sensors).run();
}

}  // namespace caldgemm::bench
