// The cost and algorithms of the other Level-3 routines, for the dispatcher. A call that fits a fast
// device runs there as a whole. Any other is split, and its parts are dispatched as calls of their own.
#include "caldgemm/blas/gemm/partition.hpp"
#include "caldgemm/blas/level3/cpu_level3.hpp"
#include "caldgemm/blas/level3/resident_level3.hpp"
#include "caldgemm/blas/level3/resident_tiles.hpp"
#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {
namespace {

// With several devices, a larger call is split until the products that they can share are most of the work.
constexpr int64_t max_unshared_order = 16384;
// While the devices start, a longer call is split, so that they can join it.
constexpr double max_unsplit_seconds = 0.05;

template <class T>
struct PartDispatcher {
  Caldgemm& engine;
  CallOptions options;

  void gemm(const Product<T, OnHost>& product) { engine.gemm(product, options); }
  static bool is_leaf(const Level3<T, OnHost>& /*call*/) { return true; }
  void compute_leaf(const Level3<T, OnHost>& call) { engine.level3(call, options); }
};

template <class T>
void finish_level3(Caldgemm& engine, const Level3<T, OnHost>& call, CommitLog& log,
                   const CallOptions& options) {
  PartDispatcher<T> parts{engine, options};
  log.for_each_uncommitted({0, 0, call.c.rows, call.c.cols}, runs_backwards(call),
                           [&](const Rect& block) { compute_level3_block(parts, call, block); });
}

// In slices of `slice_breadth`, or in halves of the order if that is 0.
template <class T>
void dispatch_parts(Caldgemm& engine, const Level3<T, OnHost>& call, int64_t slice_breadth,
                    const CallOptions& options) {
  PartDispatcher<T> parts{engine, options.for_part()};
  if (slice_breadth == 0) return compute_level3_halves(parts, call);
  for (int64_t first = 0; first < call.breadth(); first += slice_breadth)
    parts.compute_leaf(call.slice({first, std::min(slice_breadth, call.breadth() - first)}));
}

template <class T>
Cost describe_cost(const Level3<T, OnHost>& call) {
  constexpr double seconds_per_substitution = 0.5e-6;
  constexpr std::array names{"symm", "syrk", "syr2k", "trmm", "trsm"};
  const double flops = count_flops(call);
  const double read_count = flops > 0 ? 1 : 0;
  // The square operand is a triangle, and one that is updated in place is transferred both ways.
  const double c_count = call.leaves_c_unchanged() ? 0
                         : call.is_rank_update()   ? 0.5
                         : call.is_in_place()      ? 2
                                                   : 1;
  const bool has_b = call.routine == Routine::symm || call.routine == Routine::syr2k;
  return {
      .routine = names.at(static_cast<size_t>(call.routine)),
      .shape = call.shape(),
      .flops = flops,
      .precision = precision_of<T>,
      .operands = {describe_operand("a", call.a.stored, call.is_rank_update() ? read_count : read_count / 2),
                   describe_operand("b", call.b.stored, has_b ? read_count : 0),
                   describe_operand(call.is_in_place() ? "b" : "c", call.c, c_count, true)},
      .serial_seconds = call.is_in_place() ? seconds_per_substitution * static_cast<double>(call.order()) : 0,
      .device_operands = DeviceOperands::any};
}

// For a call that multiplies nothing, and so has no A or B: C = beta * C in device memory.
template <class T>
bool try_scale_resident(Caldgemm& engine, Level3<T, OnHost> call, const DeviceShare& share,
                        const CallOptions& options) {
  call.a = call.b = {call.c.block(0, 0, call.c.rows, 0)};
  CommitLog log;
  if (call.is_rank_update()) return try_resident_level3(call, share, engine.get_settings(), log);
  engine.gemm<T>({T{}, call.a, {call.c.block(0, 0, 0, call.c.cols)}, call.beta, call.c}, options.for_part());
  return true;
}

}  // namespace

template <class T>
Reason Caldgemm::level3(const Level3<T, OnHost>& call, const CallOptions& options) {
  Cost cost = describe_cost(call);
  const auto estimate_emulation = [&](DeviceWorker& worker, const int8::Rates& rates, double link_rate) {
    const int64_t memory = settings_.device_memory.value_or(worker.get_device().get_info().memory) / 4;
    return estimate_emulated_level3(call, choose_tiling(call, true, settings_), memory, rates, link_rate);
  };
  cost.estimate_emulation = estimate_emulation;
  const auto run_on_cpu = [&] {
    cpu_level3(call);
    counters_.add_cpu(cost.flops);
  };
  CommitLog log;
  bool is_pending = false, is_resident = false;
  int64_t slice_breadth = 0;
  const auto run_on_devices = [&](const WorkPartition& partition) {
    const DeviceShare& share = *std::ranges::max_element(partition.devices, {}, &DeviceShare::flops);
    is_resident = partition.is_resident;
    if (cost.flops == 0) {
      if (try_scale_resident(*this, call, share, options)) return true;
    } else if (share.flops >= 2 * partition.cpu_flops &&
               (call.order() <= max_unshared_order || partition.devices.size() == 1)) {
      const int64_t max_breadth = get_max_resident_breadth(call, share.worker->get_device(), settings_);
      if (max_breadth == call.breadth() && try_resident_level3(call, share, settings_, log)) return true;
      // Each slice transfers the square operand again.
      if (max_breadth < call.breadth() && 2 * max_breadth >= call.order())
        slice_breadth = get_balanced_edge(call.breadth(), max_breadth);
    }
    is_pending = true;
    return false;
  };
  const auto finish = [&](const CallOptions& part_options) { finish_level3(*this, call, log, part_options); };
  const auto run_during_start = [&](double cpu_seconds) {
    is_pending = cpu_seconds > max_unsplit_seconds;
    if (!is_pending) run_on_cpu();
    return Reason::starting;
  };
  const Reason reason =
      dispatcher_.run(cost, options, {run_on_cpu, run_on_devices, finish, run_during_start});
  if (!is_pending) return reason;

  if (slice_breadth == 0 && call.order() < level3_grid) {
    if (is_resident)
      throw_error(CALDGEMM_OUT_OF_MEMORY,
                  "the device that holds an operand has too little free memory for the others");
    run_on_cpu();
    return Reason::cpu_faster;
  }
  dispatch_parts(*this, call, slice_breadth, options);
  return reason;
}

#define CALDGEMM_INSTANTIATE(T) \
  template Reason Caldgemm::level3(const Level3<T, OnHost>&, const CallOptions&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
