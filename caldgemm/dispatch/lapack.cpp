// A factorisation or inversion that fits a fast device runs there as a whole. Any other call is split into
// steps, which are dispatched as calls of their own, and so run out of core and on several devices.
#include "caldgemm/dispatch/lapack.hpp"

#include <cmath>

#include "caldgemm/lapack/permutation.hpp"
#include "caldgemm/lapack/square/device_inverse.hpp"
#include "caldgemm/lapack/square/device_potrf.hpp"
#include "caldgemm/lapack/square/host_potrf.hpp"
#include "caldgemm/lapack/square/resident_call.hpp"

namespace caldgemm {
namespace {

using lapack::HostTriangle;
using lapack::SquareCall;
using lapack::SquareRoutine;

// With several devices, a larger matrix is split, so that they can share its products.
constexpr int64_t max_unshared_square_order = 32768;

// For order n: the flops on A in units of n^3, its transferred elements in units of n^2, and the triangular
// solves with B.
struct SquareCost {
  double flops, transfers, solve_count;
};

// In the order of SquareRoutine.
constexpr std::array<SquareCost, 8> square_costs{{{0, 1, 2},          // getrs
                                                  {4.0 / 3, 2, 0},    // getri
                                                  {1.0 / 3, 1, 0},    // potrf
                                                  {0, 1, 2},          // potrs
                                                  {2.0 / 3, 1.5, 0},  // potri
                                                  {1.0 / 3, 1, 2},    // posv
                                                  {0, 0.5, 1},        // trtrs
                                                  {1.0 / 3, 1, 0}}};  // trtri

template <class T>
Cost describe_square_cost(const SquareCall<T>& call) {
  constexpr double seconds_per_column = 1e-6, seconds_per_call = 0.5e-3;
  const SquareCost& cost = square_costs.at(static_cast<size_t>(call.routine));
  const int64_t n = call.a.order();
  const double depth =
      cost.flops * static_cast<double>(n) + cost.solve_count * static_cast<double>(call.b.cols);
  return {.routine = lapack::square_routine_names.at(static_cast<size_t>(call.routine)),
          .shape = {n, n, static_cast<int64_t>(std::ceil(depth / 2))},
          .flops = count_lapack_flops(call),
          .precision = precision_of<T>,
          .operands = {describe_operand("a", call.a.stored, n == 0 ? 0 : cost.transfers, true),
                       describe_operand("b", call.b, call.b.empty() ? 0 : 2 * cost.solve_count, true)},
          .serial_seconds = seconds_per_call + seconds_per_column * static_cast<double>(n),
          .device_operands = DeviceOperands::all_or_none};
}

template <class T>
class DispatchedSteps : public lapack::HostSteps<T> {
 public:
  DispatchedSteps(Caldgemm& engine, const CallOptions& options) : engine_(engine), options_(options) {}

  void gemm(const Product<T, OnHost>& product) override { record(engine_.gemm(product, options_)); }
  void level3(const Level3<T, OnHost>& call) override { record(engine_.level3(call, options_)); }
  void potrf(const HostTriangle<T>& a) override {
    record(run_lapack<T>(engine_, {SquareRoutine::potrf, a}, options_).reason);
  }
  void trtri(const HostTriangle<T>& a) override {
    record(run_lapack<T>(engine_, {SquareRoutine::trtri, a}, options_).reason);
  }
  void lauum(const HostTriangle<T>& a) override {
    constexpr int64_t max_cpu_order = 1024;
    a.order() > max_cpu_order ? multiply_halves(*this, a) : lapack::HostSteps<T>().lauum(a);
  }

  // Reason::offloaded if any step was.
  [[nodiscard]] Reason get_reason() const { return reason_; }

 private:
  void record(Reason reason) { reason_ = reason_ == Reason::offloaded ? reason_ : reason; }

  Caldgemm& engine_;
  CallOptions options_;
  Reason reason_ = Reason::cpu_faster;
};

// The state of one call, and the ways to run it.
template <class T>
class SquareRun {
 public:
  SquareRun(Caldgemm& engine, const SquareCall<T>& call) : engine_(engine), call_(call) {
    if (call.routine != SquareRoutine::getri) return;
    // Recovery must not allocate. The pages stay untouched unless a step runs on the host matrix.
    const int64_t n = call.a.order();
    const int64_t width = lapack::choose_block_width(call.routine, n, false, engine.get_settings());
    workspace_ = {nullptr, n, std::min(n, width), n};
    workspace_memory_.reset(operator new(as_bytes(workspace_).span()), [](void* p) { operator delete(p); });
    workspace_.data = static_cast<T*>(workspace_memory_.get());
  }

  LapackOutcome run(const CallOptions& options) {
    Cost cost = describe_square_cost(call_);
    const auto estimate_emulation = [&](DeviceWorker& /*worker*/, const int8::Rates& rates, double /*link*/) {
      return lapack::estimate_emulated_seconds(call_.routine, cost.precision, call_.a.order(), cost.flops,
                                               rates, engine_.get_settings());
    };
    if (call_.b.empty()) cost.estimate_emulation = estimate_emulation;
    bool is_pending = false;
    const auto run_on_cpu = [&] {
      lapack::HostSteps<T> steps;
      finish(steps);
      engine_.get_counters().add_cpu(cost.flops);
    };
    const auto run_on_devices = [&](const WorkPartition& partition) {
      is_pending = !try_device(partition, cost.flops);
      return !is_pending;
    };
    const auto recover = [&](const CallOptions& part_options) {
      DispatchedSteps<T> steps(engine_, part_options);
      finish(steps);
    };
    const Reason reason = engine_.get_dispatcher().run(cost, options, {run_on_cpu, run_on_devices, recover});
    if (!is_pending) return {info_, reason};

    const bool is_one_step = call_.routine == SquareRoutine::potrf || call_.routine == SquareRoutine::trtri;
    if (fails_early_ || (is_one_step && call_.a.order() < level3_grid)) {
      run_on_cpu();
      return {info_, Reason::cpu_faster};
    }
    DispatchedSteps<T> steps(engine_, options.for_part());
    is_one_step ? run_halves(steps) : finish(steps);
    return {info_, steps.get_reason()};
  }

 private:
  [[nodiscard]] HostMatrix<T> get_diagonal() const { return lapack::view_diagonal(call_.a.stored); }

  // Sets `info_`. It reads the diagonal once, since a device may have overwritten it by the next call.
  bool is_singular() {
    if (!info_) info_ = call_.checks_singularity() ? lapack::find_zero_pivot(get_diagonal()) : 0;
    return *info_ != 0;
  }

  // False if the operands are untouched.
  bool try_device(const WorkPartition& partition, double flops) {
    const DeviceShare& share = *std::ranges::max_element(partition.devices, {}, &DeviceShare::flops);
    const bool factors = call_.routine == SquareRoutine::potrf;
    if (!partition.is_resident) {
      fails_early_ = is_singular() || (factors && !lapack::is_leading_block_positive(call_.a));
      if (fails_early_ || !(factors || call_.inverts()) || share.flops < 2 * partition.cpu_flops ||
          (partition.devices.size() > 1 && call_.a.order() > max_unshared_square_order))
        return false;
    }
    bool has_run = false;
    share.execute([&](Executor& executor) {
      lapack::DeviceCall<T> device(executor, share, call_, partition.is_resident);
      has_run = device.try_reserve_workspace(engine_.get_settings());
      if (!has_run) return;
      executor.work.seconds = executor.work.compute_seconds = measure_seconds([&] {
        if (partition.is_resident) {
          info_ = run_resident_call(device);
        } else {
          factors ? launch_potrf(device, factor_log_) : void(launch_inverse(device, inverse_logs_));
        }
        executor.wait_all();
      });
      executor.work.flops = flops;
    });
    if (!has_run || partition.is_resident) return has_run;
    if (factors) info_ = lapack::find_nonpositive_pivot(get_diagonal());
    lapack::unswap_columns(call_.a.stored, call_.pivots);
    return true;
  }

  void run_halves(lapack::HostSteps<T>& steps) {
    if (call_.inverts()) return invert_halves(steps, call_.a);
    factor_halves(steps, call_.a);
    info_ = lapack::find_nonpositive_pivot(get_diagonal());
  }

  // Runs what no device has committed.
  void finish(lapack::HostSteps<T>& steps) {
    if (is_singular() || call_.a.order() == 0) return;
    if (call_.inverts()) return finish_inverse(steps, call_, inverse_logs_, workspace_);
    if (call_.factors()) {
      finish_potrf(steps, call_.a, factor_log_);
      info_ = lapack::find_nonpositive_pivot(get_diagonal());
      if (info_ != 0) return;
    }
    const bool swaps_last = call_.operation != Operation::none;
    if (!swaps_last) lapack::swap_rows(call_.b, call_.pivots);
    for (const auto& triangle : call_.list_solves()) {
      if (triangle) steps.level3(make_triangular_call(Routine::trsm, Side::left, *triangle, T{1}, call_.b));
    }
    if (swaps_last) lapack::swap_rows(call_.b, call_.pivots, true);
  }

  Caldgemm& engine_;
  const SquareCall<T>& call_;
  std::optional<int64_t> info_;
  bool fails_early_ = false;
  CommitLog factor_log_;
  lapack::InverseLogs inverse_logs_;
  Allocation workspace_memory_;
  HostMatrix<T> workspace_;
};

}  // namespace

template <class T>
double count_lapack_flops(const SquareCall<T>& call) {
  const SquareCost& cost = square_costs.at(static_cast<size_t>(call.routine));
  const auto n = static_cast<double>(call.a.order());
  return flop_factor<T> * n * n * (cost.flops * n + cost.solve_count * static_cast<double>(call.b.cols));
}

template <class T>
LapackOutcome run_lapack(Caldgemm& engine, const SquareCall<T>& call, const CallOptions& options) {
  return SquareRun<T>(engine, call).run(options);
}

#define CALDGEMM_INSTANTIATE(T)                             \
  template double count_lapack_flops(const SquareCall<T>&); \
  template LapackOutcome run_lapack(Caldgemm&, const SquareCall<T>&, const CallOptions&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
