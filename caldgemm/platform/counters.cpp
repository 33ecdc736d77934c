#include "caldgemm/platform/counters.hpp"

#include <algorithm>
#include <memory>
#include <optional>

#include "caldgemm/platform/process_local.hpp"

namespace caldgemm {

DeviceWork& DeviceWork::operator+=(const DeviceWork& other) {
  flops += other.flops;
  bytes_uploaded += other.bytes_uploaded;
  bytes_downloaded += other.bytes_downloaded;
  compute_seconds += other.compute_seconds;
  seconds += other.seconds;
  tiles += other.tiles;
  faults += other.faults;
  emulated_flops += other.emulated_flops;
  fallback_flops += other.fallback_flops;
  overheats += other.overheats;
  cooling_seconds += other.cooling_seconds;
  untimed_flops += other.untimed_flops;
  return *this;
}

size_t Counters::get_thread_shard() {
  static std::atomic<size_t> threads = 0;
  // With a guard for its initialisation, it would be looked up twice.
  thread_local constinit std::optional<size_t> shard;
  if (shard) return *shard;
  const size_t number = threads++;
  return shard.emplace(
      number < exclusive_shard_count ? number : exclusive_shard_count + number % exclusive_shard_count);
}

void Counters::add_to_shard(uint64_t calls, double cpu_flops) {
  const size_t shard = get_thread_shard();
  const auto add = [shard]<class T>(std::atomic<T>& sum, T amount) {
    if (shard < exclusive_shard_count) {
      sum.store(sum.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
    } else {
      sum += amount;
    }
  };
  for (Counters* level = this; level != nullptr; level = level->parent_) {
    add(level->shards_[shard].calls, calls);
    add(level->shards_[shard].cpu_flops, cpu_flops);
  }
}

void Counters::add_call(double cpu_flops) { add_to_shard(1, cpu_flops); }

void Counters::add_cpu(double flops) { add_to_shard(0, flops); }

void Counters::add_device(const std::string& id, const DeviceWork& work) {
  for (Counters* level = this; level != nullptr; level = level->parent_) {
    const std::lock_guard lock(level->mutex_);
    const auto known = std::ranges::find(level->devices_, id, &DeviceTotal::id);
    if (known == level->devices_.end()) {
      level->devices_.push_back({id, work});
    } else {
      known->work += work;
    }
  }
}

caldgemm_statistics Counters::get_statistics() const {
  DeviceWork sum;
  for (const DeviceTotal& device : get_device_totals()) sum += device.work;
  uint64_t calls = 0;
  double cpu_flops = 0;
  for (const Shard& shard : shards_) calls += shard.calls, cpu_flops += shard.cpu_flops;
  return {.calls = calls,
          .device_faults = sum.faults,
          .device_flops = sum.flops,
          .cpu_flops = cpu_flops,
          .bytes_uploaded = sum.bytes_uploaded,
          .bytes_downloaded = sum.bytes_downloaded,
          .emulated_flops = sum.emulated_flops,
          .fallback_flops = sum.fallback_flops,
          .overheats = sum.overheats};
}

std::vector<DeviceTotal> Counters::get_device_totals() const {
  const std::lock_guard lock(mutex_);
  return devices_;
}

Counters& get_process_counters() { return ProcessSingleton<Counters>::get(); }

}  // namespace caldgemm
