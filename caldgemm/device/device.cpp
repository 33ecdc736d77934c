// The memory accounting that all backends share.
#include "caldgemm/device/device.hpp"

#include <algorithm>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm {

std::string format_uuid(std::span<const std::byte, 16> bytes) {
  std::string text;
  for (size_t i = 0; i < bytes.size(); ++i) {
    const bool starts_group = i >= 4 && i <= 10 && i % 2 == 0;
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", std::to_integer<int>(bytes[i]));
  }
  return text;
}

SolverKernels& Stream::get_solver_kernels() {
  throw_error(CALDGEMM_INVALID_SETTING,
              "this device's backend has no kernels for the LU or for triangular solves");
}

Allocation Device::allocate(int64_t bytes) {
  if (bytes > info_.max_allocation) {
    throw_error(CALDGEMM_OUT_OF_MEMORY, "{}: {} bytes are more than its largest allocation, {}", info_.id,
                bytes, info_.max_allocation);
  }
  struct Claim : Interface {
    Claim(DevicePtr owner, int64_t size) : device(std::move(owner)), bytes(size) {}
    ~Claim() override {
      memory.reset();
      device->allocated_ -= bytes;
    }
    DevicePtr device;
    int64_t bytes;
    Allocation memory;
  };
  const auto claim = std::make_shared<Claim>(shared_from_this(), bytes);
  const int64_t total = allocated_ += bytes;
  if (total > budget_) {
    throw_error(CALDGEMM_OUT_OF_MEMORY, "{}: {} more bytes exceed CALDGEMM_DEVICE_MEMORY, {} bytes", info_.id,
                bytes, budget_.load());
  }
  claim->memory = allocate_on_device(std::max<int64_t>(bytes, 1));
  return {claim, claim->memory.get()};
}

int64_t Device::get_available_memory(int64_t process_count) {
  // An integrated GPU's allocations come out of host memory, and count against the cgroup's limit.
  const int64_t host_limit = info_.shares_host_memory ? get_available_host_memory() : no_budget;
  const int64_t free = std::min(get_free_memory(), host_limit) / process_count;
  // The vendor's libraries need free memory even where the user has set a budget.
  const int64_t reserve = std::max(budget_ == no_budget ? free / 16 : 0, std::min(free / 2, 512 * mebibyte));
  return std::max<int64_t>(0, std::min(budget_ - allocated_, free - reserve));
}

Allocation Device::allocate_pinned(int64_t bytes) {
  Allocation memory = try_allocate_pinned(std::max<int64_t>(bytes, 1));
  if (!memory) return allocate_host(bytes);
  // A pair destroys its second member first, so the device outlives the memory.
  const auto owner = std::make_shared<std::pair<DevicePtr, Allocation>>(shared_from_this(), memory);
  return {owner, memory.get()};
}

std::shared_ptr<UserKernel> Device::load_kernel(const caldgemm_kernel_code& /*code*/) {
  throw_error(CALDGEMM_INVALID_ARGUMENT, "{} runs no kernels of the user's", info_.id);
}

}  // namespace caldgemm
