#include "caldgemm/dispatch/dispatcher.hpp"

#include <algorithm>
#include <cfenv>

#include "caldgemm/cpu/blas_threads.hpp"
#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {
namespace {

// No smaller call can make up for a device's latency: 256 cubed multiply-adds.
constexpr double min_offloaded_flops = 1 << 25;
// Sharing a shorter call costs more in threads and small tiles than it gains.
constexpr double min_shared_seconds = 4e-3;
// Loading and initialising the driver, and creating a context with its GEMM library.
constexpr double discovery_seconds = 0.6, context_seconds = 0.2;

void check_device_operand(const Cost& cost, const OperandCost& operand) {
  if (cost.device_operands == DeviceOperands::none)
    throw_error(CALDGEMM_INVALID_ARGUMENT,
                "{} is in device memory, at {}; this routine takes host memory only", operand.name,
                operand.address);
  // A misaligned access would destroy the application's CUDA context.
  if (const int64_t size = get_element_size(cost.precision);
      reinterpret_cast<uintptr_t>(operand.address) % size != 0)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "{} is {}, in device memory; expected a multiple of {} bytes",
                operand.name, operand.address, size);
}

}  // namespace

DeviceWorker* Dispatcher::find_owner(const OperandCost& operand, MemoryKind* kind) const {
  bool is_foreign = false;
  for (const auto& worker : devices_.get_workers()) {
    const MemoryKind found = worker->get_device().get_memory_kind(operand.address, operand.span_bytes);
    if (kind != nullptr && (found == MemoryKind::pinned || found == MemoryKind::device)) *kind = found;
    if (found == MemoryKind::device) return worker.get();
    is_foreign |= found == MemoryKind::other_device;
  }
  if (is_foreign)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "{} is {}, on a GPU that this context does not use", operand.name,
                operand.address);
  return nullptr;
}

// Returns the worker that owns the operands in device memory, if any.
DeviceWorker* Dispatcher::locate_operands(const Cost& cost, Load& load) const {
  DeviceWorker* owner = nullptr;
  const OperandCost* on_host = nullptr;
  for (const OperandCost& operand : cost.operands) {
    MemoryKind kind = MemoryKind::pageable;
    DeviceWorker* const worker = operand.address != nullptr ? find_owner(operand, &kind) : nullptr;
    if (worker != nullptr) check_device_operand(cost, operand);
    if (worker != nullptr && owner != nullptr && worker != owner)
      throw_error(CALDGEMM_INVALID_ARGUMENT, "{} is on {}, and another operand on {}", operand.name,
                  worker->get_device().get_info().id, owner->get_device().get_info().id);
    if (worker != nullptr) owner = worker;
    if (worker == nullptr && operand.address != nullptr) on_host = &operand;
    load.operand_bytes += operand.transferred_bytes;
    if (worker == nullptr) load.link_bytes += operand.transferred_bytes;
    if (worker == nullptr && (kind == MemoryKind::pageable || operand.is_always_staged))
      load.staged_bytes += operand.transferred_bytes;
  }
  if (owner != nullptr && on_host != nullptr && cost.device_operands == DeviceOperands::all_or_none) {
    throw_error(
        CALDGEMM_INVALID_ARGUMENT,
        "{} is in host memory, and another operand on {}; they must all be on the host, or all on one GPU",
        on_host->name, owner->get_device().get_info().id);
  }
  return owner;
}

CpuRates Dispatcher::get_cpu_rates(Precision precision) const {
  const int thread_count = get_cpu_thread_count();
  const double thread_flops = settings_.reproducible ? thread_flops_.get_nominal() : thread_flops_.get_best();
  // A vector register holds twice as many floats.
  return {fixed_cpu_flops_.value_or(thread_count * thread_flops) * (is_single_precision(precision) ? 2 : 1),
          thread_count};
}

DeviceRates Dispatcher::get_rates(const DeviceWorker& worker, Precision precision) const {
  return settings_.reproducible ? worker.get_nominal_rates(precision) : worker.get_rates(precision);
}

// With these settings, where a call runs must not depend on the clock.
bool Dispatcher::is_placement_fixed() const {
  const auto is_cpu = [](const DeviceName& name) { return name.backend == "cpu"; };
  const bool excludes_cpu = devices_.is_discovered() ? !devices_.get_selection().cpu
                                                     : !settings_.devices.empty() &&
                                                           std::ranges::none_of(settings_.devices, is_cpu);
  return settings_.min_size || settings_.gpu_ratio || settings_.reproducible || excludes_cpu;
}

int64_t Dispatcher::count_retired_devices() const {
  return std::ranges::count_if(devices_.get_workers(),
                               [](const auto& worker) { return worker->is_retired(); });
}

// The best set of workers that includes a device, and its predicted time.
Dispatcher::Decision Dispatcher::partition_work(const Cost& cost, const Load& load,
                                                const CallOptions& options) const {
  const CpuRates cpu = get_cpu_rates(cost.precision);
  Decision decision{.reason = Reason::no_device, .cpu_seconds = predict_cpu_seconds(load, cpu)};
  // Waiting for a hot device pays only for as long as the CPU would need for the whole call.
  const bool may_reschedule = options.must_succeed || (!settings_.reproducible && settings_.cooling_time > 0);
  const CoolingWait cooling_wait = may_reschedule
                                       ? CoolingWait{std::min(settings_.cooling_time, decision.cpu_seconds)}
                                       : CoolingWait{settings_.cooling_time, get_time()};
  std::vector<DeviceShare>& shares = decision.partition.devices;
  bool is_link_bound = true;
  for (const auto& worker : devices_.get_workers()) {
    TemperatureGuard* const guard = worker->get_temperature_guard();
    if (worker->is_retired() || worker->get_device().is_shut_down() ||
        !worker->get_device().get_info().supports(cost.precision) ||
        (guard != nullptr && may_reschedule && guard->has_timed_out(cooling_wait)))
      continue;
    const DeviceRates rates = get_rates(*worker, cost.precision);
    const double transfer_rate = get_transfer_rate(load, rates);
    double compute_seconds = load.flops / rates.flops;
    is_link_bound &= compute_seconds < load.link_bytes / transfer_rate;
    if (const int8::Rates* emulation = worker->get_cached_emulation_rates(cost.precision);
        emulation != nullptr && cost.estimate_emulation && compute_seconds > load.link_bytes / transfer_rate)
      compute_seconds =
          std::min(compute_seconds, (*cost.estimate_emulation)(*worker, *emulation, transfer_rate));
    shares.push_back({worker.get(), load.flops / predict_device_seconds(load, rates, compute_seconds),
                      Arithmetic::native, cooling_wait});
  }
  if (shares.empty()) return decision;

  const auto get_priority = [this](const DeviceShare& share) {
    return share.flops / (share.worker->is_busy() && !settings_.reproducible ? 2 : 1);
  };
  const DeviceShare fastest = std::ranges::max(shares, {}, get_priority);
  const bool is_shared = settings_.min_size == 0 || load.flops / fastest.flops > min_shared_seconds;
  if (!is_shared) shares = {fastest};
  double device_flops = 0;
  for (const DeviceShare& share : shares) device_flops += share.flops;
  double& cpu_flops = decision.partition.cpu_flops;
  if (settings_.gpu_ratio > 0.0) {
    cpu_flops = device_flops * (1 - *settings_.gpu_ratio) / *settings_.gpu_ratio;
  } else if (is_shared && devices_.get_selection().cpu) {
    cpu_flops = get_spare_cpu_flops(load, cpu, device_flops);
  }
  const bool adapts =
      !settings_.gpu_ratio && !settings_.reproducible && settings_.arithmetic != Arithmetic::int8;
  decision.partition.splits_k =
      cost.may_split_k && adapts && is_link_bound && (cpu_flops > 0 || shares.size() > 1);
  decision.device_seconds = load.flops / (device_flops + cpu_flops);
  decision.reason = Reason::offloaded;
  return decision;
}

// For operands in host memory, as if the devices had started.
Dispatcher::Decision Dispatcher::decide(const Cost& cost, const Load& load, const CallOptions& options) {
  if (cost.flops == 0 || (!settings_.min_size && cost.flops < min_offloaded_flops))
    return {Reason::too_small};
  if (cost.shape.flops() < get_min_size_flops(settings_)) return {Reason::below_min_size};
  if (options.is_cpu_only) return {Reason::fault};
  // Devices always round to nearest.
  if (std::fegetround() != FE_TONEAREST) return {Reason::directed_rounding};
  if (devices_.is_forked()) return {Reason::forked};
  const bool is_fixed = is_placement_fixed();
  if (is_fixed) devices_.discover_or_warn();
  if (devices_.has_invalid_setting()) return {Reason::unusable_setting};

  Decision decision = partition_work(cost, load, options);
  if (!devices_.is_discovered()) {
    // A device with infinitely fast arithmetic stands in.
    decision.reason = Reason::offloaded;
    decision.device_seconds = predict_device_seconds(load, {.link = nominal_link_rate}, 0);
  }
  if (decision.reason != Reason::offloaded) return decision;
  bool offloads = settings_.gpu_ratio != 0.0;
  if (!is_fixed) {
    decision.call_class = &history_.find_class(cost, load.staged_bytes == load.link_bytes);
    offloads = decision.call_class->should_offload(cost.flops, decision.cpu_seconds, decision.device_seconds,
                                                   get_time());
  } else if (!settings_.min_size) {
    const bool prefers_devices = settings_.gpu_ratio || !devices_.get_selection().cpu;
    offloads &= decision.cpu_seconds > (prefers_devices ? 2 * offload_latency : decision.device_seconds);
  }
  if (!offloads) decision.reason = Reason::cpu_faster;
  return decision;
}

// A call that is long enough starts cold devices at once. Otherwise run_on_cpu() starts them after the call,
// since the starting thread would delay one of the BLAS's threads, and with it all.
Dispatcher::Decision Dispatcher::decide_with_start(const Cost& cost, const Load& load,
                                                   const CallOptions& options, bool can_overlap) {
  Decision decision = decide(cost, load, options);
  if (decision.reason != Reason::offloaded || decision.call_class == nullptr || !devices_.is_cold())
    return decision;
  const double start_seconds = context_seconds + (devices_.is_discovered() ? 0 : discovery_seconds);
  const double gain = decision.cpu_seconds - decision.device_seconds;
  if (can_overlap && gain > start_seconds / 2) devices_.start_in_background();
  if (!can_overlap && gain > start_seconds) {
    devices_.wait_for_start(gain);
    if (!devices_.is_starting()) {
      devices_.discover_or_warn();
      return decide(cost, load, options);
    }
  }
  decision.reason = devices_.is_starting() ? Reason::starting : Reason::not_worth_starting;
  return decision;
}

void Dispatcher::choose_arithmetic(const Cost& cost, const Load& load, WorkPartition& partition) const {
  // Calibration needs a call of this many seconds, of which instant arithmetic would save this fraction.
  constexpr double min_calibrated_seconds = 1e-3, min_saved_fraction = 0.1;
  const Arithmetic setting = int8::get_arithmetic(settings_);
  DeviceWorker* calibrated = nullptr;
  for (DeviceShare& share : partition.devices) {
    share.arithmetic = setting == Arithmetic::int8 ? setting : Arithmetic::native;
    if (setting != Arithmetic::automatic || !cost.estimate_emulation) continue;
    const DeviceInfo& info = share.worker->get_device().get_info();
    DeviceRates rates = share.worker->get_rates(cost.precision);
    if (info.uses_host_cores ||
        cost.flops < min_calibrated_seconds * info.get_nominal_flops(cost.precision) ||
        !saves_time(load, rates, 0, min_saved_fraction))
      continue;
    // Calibrating each device of one model would start them one after another.
    if (calibrated == nullptr || calibrated->get_device().get_info().name != info.name)
      calibrated = share.worker;
    const int8::Rates* const emulation = calibrated->get_emulation_rates(cost.precision);
    if (emulation == nullptr) continue;
    rates.flops = emulation->native_flops;
    if (saves_time(load, rates,
                   (*cost.estimate_emulation)(*share.worker, *emulation, get_transfer_rate(load, rates))))
      share.arithmetic = Arithmetic::automatic;
  }
}

Reason Dispatcher::run(const Cost& cost, const CallOptions& options, const Algorithms& algorithms) {
  if (!options.is_part) counters_.add_call();
  const int64_t retired_count = count_retired_devices();
  Load load{
      .flops = cost.flops, .serial_seconds = cost.serial_seconds, .cpu_flop_ratio = cost.cpu_flop_ratio};
  Decision decision;
  bool may_recover = options.must_succeed;
  try {
    DeviceWorker* const owner = locate_operands(cost, load);
    if (owner != nullptr || cost.required_worker != nullptr) {
      may_recover = false;
      const DeviceShare share{owner != nullptr ? owner : cost.required_worker,
                              1,
                              Arithmetic::native,
                              {settings_.cooling_time, get_time()}};
      decision = {Reason::offloaded, {.devices = {share}, .is_resident = owner != nullptr}};
    } else {
      const bool is_recoverable = options.must_succeed || !settings_.reproducible;
      may_recover = is_recoverable;
      decision = decide_with_start(cost, load, options, algorithms.run_during_start.has_value());
      const bool uses_blas = decision.reason != Reason::too_small &&
                             (decision.reason != Reason::offloaded || decision.partition.cpu_flops > 0);
      may_recover = false;
      if (uses_blas && !options.is_part && !options.must_succeed) require_cpu_blas();
      may_recover = is_recoverable;
    }
    if (decision.reason == Reason::offloaded) {
      choose_arithmetic(cost, load, decision.partition);
      run_on_devices(cost, load, decision, algorithms);
      return Reason::offloaded;
    }
  } catch (const std::exception& error) {
    const bool is_heat_an_error = settings_.cooling_time == 0 && !options.must_succeed;
    if (!may_recover || !algorithms.finish || (get_current_status() == CALDGEMM_TOO_HOT && is_heat_an_error))
      throw;
    recover(error, options, algorithms, count_retired_devices() > retired_count);
    return Reason::fault;
  }
  return run_on_cpu(cost, load, decision, options, algorithms);
}

void Dispatcher::run_on_devices(const Cost& cost, const Load& load, const Decision& decision,
                                const Algorithms& algorithms) {
  // The BLAS's threads spin for only a small part of a longer call.
  constexpr double max_parked_seconds = 0.5;
  const WorkPartition& partition = decision.partition;
  const double start = get_time();
  bool has_run = false;
  const auto run = [&] { has_run = algorithms.run_on_devices(partition); };
  const bool needs_cores = load.staged_bytes > 0 && decision.device_seconds > 0 &&
                           decision.device_seconds < max_parked_seconds && partition.cpu_flops == 0 &&
                           !partition.devices.front().worker->get_device().get_info().uses_host_cores;
  needs_cores ? run_with_blas_threads_parked(run) : run();
  if (has_run && decision.call_class != nullptr)
    decision.call_class->add_device_call(cost.flops, start, get_time());
}

Reason Dispatcher::run_on_cpu(const Cost& cost, const Load& load, const Decision& decision,
                              const CallOptions& options, const Algorithms& algorithms) {
  if (decision.reason == Reason::starting && algorithms.run_during_start)
    return (*algorithms.run_during_start)(decision.cpu_seconds);
  const FunctionRef<void()> work = options.forward != nullptr ? *options.forward : algorithms.run_on_cpu;
  if (decision.call_class == nullptr || decision.reason == Reason::starting) {
    work();
    return decision.reason;
  }
  const double start = get_time();
  work();
  const double end = get_time();
  decision.call_class->add_cpu_call(cost.flops, start, end);
  if (cost.serial_seconds == 0 &&
      std::min({cost.shape.m, cost.shape.n, cost.shape.k}) >= 4 * min_thick_edge) {
    const CpuRates fp64 = get_cpu_rates();
    thread_flops_.add_sample(fp64.flops / fp64.thread_count *
                             predict_cpu_seconds(load, get_cpu_rates(cost.precision)) / (end - start));
  }
  // A program that exits waits for the start, so loading the drivers has to be earned by a part of its time.
  if (devices_.is_cold() && (decision.reason == Reason::not_worth_starting || !devices_.is_discovered())) {
    const double forgone_seconds = forgone_seconds_ +=
        std::max(0.0, end - start - 2 * decision.device_seconds);
    if (devices_.is_discovered() || forgone_seconds > discovery_seconds / 3) devices_.start_in_background();
  }
  return decision.reason;
}

// Call it while handling `error`.
void Dispatcher::recover(const std::exception& error, const CallOptions& options,
                         const Algorithms& algorithms, bool has_retired_device) {
  if (has_retired_device || (get_current_status() != CALDGEMM_TOO_HOT && !has_warned_.exchange(true)))
    print_recovery_warning(error);
  CallOptions part_options = options.for_part();
  // Each retry on the devices has one fewer, so the recursion ends.
  part_options.is_cpu_only = !has_retired_device;
  (*algorithms.finish)(part_options);
}

bool Dispatcher::would_offload(const Cost& cost) {
  Load load{.flops = cost.flops, .serial_seconds = cost.serial_seconds};
  return locate_operands(cost, load) != nullptr || decide(cost, load, {}).reason == Reason::offloaded;
}

}  // namespace caldgemm
