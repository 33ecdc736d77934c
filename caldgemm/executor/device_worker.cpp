#include "caldgemm/executor/device_worker.hpp"

#include <sched.h>

#include <cstdio>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm {
namespace {

// In seconds. A shorter span measures latency, not a rate.
constexpr double min_sample_seconds = 1e-3;

// Binds the calling thread, and restores its affinity.
class ScopedAffinity {
 public:
  explicit ScopedAffinity(const CpuSet& cpus)
      : is_saved_(sched_getaffinity(0, sizeof saved_, saved_.data()) == 0) {
    if (is_saved_) bind_this_thread(cpus);
  }
  ScopedAffinity(const ScopedAffinity&) = delete;
  ScopedAffinity& operator=(const ScopedAffinity&) = delete;
  ~ScopedAffinity() {
    if (is_saved_) sched_setaffinity(0, sizeof saved_, saved_.data());
  }

 private:
  std::array<cpu_set_t, 8> saved_{};
  bool is_saved_;
};

}  // namespace

DeviceWorker::DeviceWorker(DevicePtr device, CpuSet cpus, int64_t thread_count, Counters& counters,
                           std::unique_ptr<TemperatureGuard> guard)
    : device_(std::move(device)),
      cpus_(std::move(cpus)),
      thread_count_(thread_count),
      counters_(&counters),
      guard_(std::move(guard)),
      fp64_flops_(device_->get_info().nominal_flops),
      fp32_flops_(device_->get_info().get_nominal_flops(Precision::s)),
      staging_(peak_core_copy_rate * static_cast<double>(thread_count + 1)) {}

// On the calling thread, which may hold the dynamic loader's lock: another thread could then never load the
// driver.
void DeviceWorker::start() {
  if (device_->was_reset()) resources_.reset();
  if (resources_) return;
  // The pinned rings are allocated on the NUMA node of the thread that touches them first.
  const ScopedAffinity affinity(cpus_);
  const ThreadCreationScope vendor_threads;
  resources_ = std::make_unique<DeviceResources>(device_, cpus_, thread_count_);
  is_started_ = true;
}

void DeviceWorker::execute(FunctionRef<void(Executor&)> algorithm) {
  ++caller_count_;
  const auto leave = [](DeviceWorker* worker) { --worker->caller_count_; };
  const std::unique_ptr<DeviceWorker, decltype(leave)> leave_on_exit(this);
  const std::lock_guard lock(mutex_);
  const DeviceInfo& info = device_->get_info();
  if (is_retired_) throw_error(CALDGEMM_DEVICE_FAILURE, "{} failed in an earlier call", info.id);

  std::optional<Executor> executor;
  const double cooling_before = guard_ ? guard_->get_cooling_seconds() : 0;
  const auto count_work = [&] {
    executor->cancel();
    DeviceWork work = executor->get_work();
    if (guard_)
      work.seconds =
          std::max(work.seconds - (guard_->get_cooling_seconds() - cooling_before), work.compute_seconds);
    if (executor->is_counted) counters_->add_device(info.id, work);
    return work;
  };
  try {
    // With its entries in place, counting allocates nothing.
    if (!is_started_) counters_->add_device(info.id, {});
    start();
    algorithm(executor.emplace(*resources_));
    executor->wait_all();
  } catch (...) {
    if (executor) count_work();
    handle_fault();
    throw;
  }
  const DeviceWork work = count_work();
  if (executor->sampled_precision)
    learn_rates(*executor->sampled_precision, work, executor->get_staged_bytes());
  if (resources_->count_bytes() > int8::get_max_retained_bytes(info)) resources_->release_memory();
}

void DeviceWorker::handle_fault() noexcept {
  resources_.reset();
  is_started_ = false;
  try {
    const caldgemm_status status = get_current_status();
    if (status == CALDGEMM_DEVICE_FAILURE) is_retired_ = true;
    if (status != CALDGEMM_TOO_HOT) counters_->add_device(device_->get_info().id, {.faults = 1});
  } catch (const std::bad_alloc&) {
    // The fault stays uncounted.
  }
}

void DeviceWorker::warm_up() {
  execute([](Executor& executor) {
    constexpr int64_t order = 512;
    executor.is_counted = false;
    if (!executor.get_device().get_info().has_fp64) return;
    // A budget may leave no room for it.
    if (executor.get_device().get_available_memory() < 2 * order * order * int64_t{sizeof(double)}) return;
    const auto matrices = allocate_matrix<double>(executor.get_device(), order, 2 * order, order);
    executor.retain(matrices.memory);
    executor.submit({executor.get_resources().compute.get()}, [=](Stream& stream) {
      const DeviceMatrix<double> zeros = matrices.block(0, 0, order, order);
      stream.zero(zeros);
      stream.gemm({1, {zeros}, {zeros}, 0, matrices.block(0, order, order, order)});
    });
  });
}

void DeviceWorker::release_memory() {
  const std::lock_guard lock(mutex_);
  if (resources_) resources_->release_memory();
}

DeviceRates DeviceWorker::get_nominal_rates(Precision precision) const {
  return {device_->get_info().get_nominal_flops(precision), link_.get_nominal(), staging_.get_nominal()};
}

DeviceRates DeviceWorker::get_rates(Precision precision, double time) const {
  const bool has_expired = time - sampled_at_ > sample_lifetime;
  const auto get_rate = [=](const RateEstimate& rate) {
    return std::max(rate.get_best(), has_expired ? rate.get_nominal() : 0);
  };
  return {get_rate(is_single_precision(precision) ? fp32_flops_ : fp64_flops_), get_rate(link_),
          get_rate(staging_)};
}

void DeviceWorker::learn_rates(Precision precision, const DeviceWork& work, double staged_bytes) {
  sampled_at_ = get_time();
  if (work.compute_seconds > 0 && work.emulated_flops == 0) {
    RateEstimate& flops = is_single_precision(precision) ? fp32_flops_ : fp64_flops_;
    const bool is_short = work.compute_seconds <= min_sample_seconds;
    // A short call gives a lower bound, which corrects the samples of first calls that loaded their kernels.
    const double sample = work.flops / work.compute_seconds;
    const double rate = is_short ? std::min(sample, flops.get_nominal()) : sample;
    if (!is_short || rate > flops.get_best()) flops.add_sample(rate);
  }
  if (work.seconds <= min_sample_seconds) return;
  const double link_bytes = work.bytes_uploaded + work.bytes_downloaded;
  const bool is_staging_bound = staged_bytes / staging_.get_best() > link_bytes / link_.get_best();
  RateEstimate& bottleneck = is_staging_bound ? staging_ : link_;
  // In a compute-bound call this is only a lower bound.
  const double rate = (is_staging_bound ? staged_bytes : link_bytes) / (work.seconds - offload_latency);
  if (work.compute_seconds < work.seconds / 2 || rate > bottleneck.get_best()) bottleneck.add_sample(rate);
}

const int8::Rates* DeviceWorker::get_emulation_rates(Precision precision) {
  std::atomic<const int8::Rates*>& rates = emulation_rates_.at(static_cast<size_t>(precision));
  if (rates != nullptr) return rates;
  execute([&](Executor& executor) {
    executor.is_counted = false;
    DeviceResources& resources = executor.get_resources();
    if (resources.compute->get_int8_kernels() != nullptr) rates = resources.emulator->get_rates(precision);
  });
  return rates;
}

void print_recovery_warning(const std::exception& error) noexcept {
  (void)std::fprintf(stderr, "caldgemm: %s; rescheduling on the remaining workers\n", error.what());
}

void DeviceShare::execute(FunctionRef<void(Executor&)> algorithm) const {
  worker->execute([&](Executor& executor) {
    executor.temperature_guard = worker->get_temperature_guard();
    executor.cooling_wait = cooling_wait;
    algorithm(executor);
  });
}

void DeviceShare::execute_resident(FunctionRef<void(Executor&)> commands) const {
  worker->execute([&](Executor& executor) {
    if (TemperatureGuard* guard = worker->get_temperature_guard()) guard->wait_for_cooling(cooling_wait);
    executor.get_device().synchronize_application();
    executor.work.compute_seconds = executor.work.seconds = measure_seconds([&] {
      commands(executor);
      executor.get_resources().compute->synchronize();
    });
  });
}

void run_on_workers(const WorkPartition& partition, FunctionRef<void(size_t, const DeviceShare&)> work,
                    FunctionRef<void(size_t)> on_fault, FunctionRef<void()> cpu_work) {
  std::mutex mutex;
  std::exception_ptr first_failure;
  const auto run_guarded = [&](size_t index, FunctionRef<void()> body) {
    try {
      body();
    } catch (...) {
      on_fault(index);
      const std::lock_guard lock(mutex);
      if (!first_failure) first_failure = std::current_exception();
    }
  };
  const auto run_device = [&](size_t index) {
    run_guarded(index, [&] { work(index, partition.devices[index]); });
  };
  const size_t device_count = partition.devices.size();
  std::vector<std::unique_lock<std::mutex>> locks;
  for (size_t i = 0; device_count > 1 && i < device_count; ++i)
    locks.push_back(partition.devices[i].worker->lock_for_multi_device_call());
  std::vector<std::jthread> threads(partition.cpu_flops > 0 ? device_count : device_count - 1);
  for (size_t i = 0; i < threads.size(); ++i) {
    run_guarded(i, [&] {
      threads[i] = start_thread([&, i] {
        bind_this_thread(partition.devices[i].worker->get_cpus());
        run_device(i);
      });
    });
  }
  partition.cpu_flops > 0 ? run_guarded(device_count, cpu_work) : run_device(device_count - 1);
  threads.clear();
  if (first_failure) std::rethrow_exception(first_failure);
}

}  // namespace caldgemm
