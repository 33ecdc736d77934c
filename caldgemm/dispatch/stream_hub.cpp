#include "caldgemm/dispatch/stream_hub.hpp"

#include <algorithm>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm {
namespace {

// Below this, waking the threads takes as long as the vendor's copy.
constexpr int64_t min_staged_copy = 2 * mebibyte;

}  // namespace

void StreamHub::detach() {
  const std::lock_guard lock(attached_);
  engine_ = nullptr;
}

const std::vector<DevicePtr>& StreamHub::get_devices() {
  const std::lock_guard lock(mutex_);
  if (devices_.empty()) {
    std::vector<DevicePtr> all = engine_->get_selection().devices;
    std::erase_if(all, [](const DevicePtr& d) { return !d->get_info().has_fp64; });
    if (std::ranges::none_of(all, [](const DevicePtr& d) { return d->get_info().id.starts_with("host:"); })) {
      all.push_back(select_devices({{"host", 0}}).devices.front());
    }
    devices_ = all;
  }
  return devices_;
}

const DevicePtr& StreamHub::device(int index) {
  const std::vector<DevicePtr>& all = get_devices();
  if (index < 0 || index >= std::ssize(all)) {
    throw_error(CALDGEMM_INVALID_ARGUMENT, "device is {}; expected 0 to {}", index, all.size() - 1);
  }
  return all[index];
}

std::shared_ptr<UserStream> StreamHub::create_stream(int device_index, std::string name, Priority priority) {
  auto stream = std::make_shared<UserStream>(device(device_index), std::move(name), priority);
  const std::lock_guard lock(mutex_);
  std::erase_if(streams_, [](const auto& known) { return known.expired(); });
  streams_.push_back(stream);
  return stream;
}

void StreamHub::wait_all() {
  std::unique_lock lock(mutex_);
  const std::vector<std::weak_ptr<UserStream>> streams = streams_;
  lock.unlock();
  std::exception_ptr first_failure;
  for (const auto& known : streams) {
    try {
      if (const auto stream = known.lock()) stream->wait();
    } catch (const Error&) {
      if (!first_failure) first_failure = std::current_exception();
    }
  }
  if (first_failure) std::rethrow_exception(first_failure);
}

void StreamHub::upload(Device& device, Stream& stream, const std::byte* from,
                       const DeviceMatrix<std::byte>& to) {
  const HostMatrix<const std::byte> source{from, to.rows, 1, to.rows};
  if (try_staged_copy(device, stream, source,
                      [&](Executor& executor) { executor.upload(source, MemoryKind::pageable, to); }))
    return;
  stream.upload(source, to);
  count_work(device, {.bytes_uploaded = static_cast<double>(to.rows)}, false);
}

void StreamHub::download(Device& device, Stream& stream, const DeviceMatrix<std::byte>& from, std::byte* to) {
  const HostMatrix<std::byte> target{to, from.rows, 1, from.rows};
  if (try_staged_copy(device, stream, target, [&](Executor& executor) {
        executor.download(from, target, MemoryKind::pageable, nullptr);
      }))
    return;
  stream.download(from, target);
  count_work(device, {.bytes_downloaded = static_cast<double>(from.rows)}, false);
}

void StreamHub::enqueue_gemm(UserStream& queue, const DeviceProduct& product, std::vector<Allocation> uses) {
  auto command = [hub = shared_from_this(), &queue, product](Stream& /*commands*/) {
    DeviceWork work = queue.emulator().gemm(product, hub->emulates_ ? Arithmetic::int8 : Arithmetic::native);
    work.untimed_flops = work.flops;
    hub->count_work(queue.device(), work, true);
  };
  // Emulation waits for its certificate.
  if (emulates_) return queue.enqueue(std::move(command), std::move(uses));
  size_t shape_hash = 1;
  for (const int64_t size :
       {product.a.stored.rows, product.a.stored.cols, product.b.stored.rows, product.b.stored.cols,
        int64_t{product.a.transposed}, int64_t{product.b.transposed}})
    shape_hash = 1000003 * shape_hash + size;
  queue.launch(shape_hash, std::move(command), std::move(uses));
}

void StreamHub::count_work(const Device& device, const DeviceWork& work, bool is_call) {
  const std::shared_lock lock(attached_);
  Counters& counters = engine_ != nullptr ? engine_->get_counters() : get_process_counters();
  if (is_call) counters.add_call();
  counters.add_device(device.get_info().id, work);
}

bool StreamHub::try_staged_copy(Device& device, Stream& stream, const HostMatrix<const std::byte>& host,
                                FunctionRef<void(Executor&)> submit) {
  if (host.rows < min_staged_copy || device.get_info().uses_host_cores ||
      device.get_memory_kind(host.data, host.rows) != MemoryKind::pageable)
    return false;
  // Before locking the device, which other streams and calls need too.
  stream.synchronize();
  const std::shared_lock lock(attached_);
  if (engine_ == nullptr) return false;
  engine_->find_worker(device)->execute([&](Executor& executor) {
    executor.is_timed = false;
    submit(executor);
  });
  return true;
}

}  // namespace caldgemm
