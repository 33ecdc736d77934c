#include "backends/cuda/memory.hpp"

#include "caldgemm/comm/communicator.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm::cuda {

Allocation allocate_device_memory(const ContextPtr& context, int64_t bytes) {
  const Context::Scope scope(*context);
  CUdeviceptr address = 0;
  context->check(cuMemAlloc(&address, bytes), "cuMemAlloc");
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers.
  return {reinterpret_cast<void*>(address),
          [context, address](void*) { context->release([&] { cuMemFree(address); }); }};
}

Allocation allocate_shared_memory(const ContextPtr& context, Communicator& ranks, int64_t bytes) {
  const Context::Scope scope(*context);
  const bool is_owner = ranks.get_rank() == 0;
  CUdeviceptr address = 0;
  CUipcMemHandle handle{};
  bool is_mapped = is_owner && cuMemAlloc(&address, bytes) == CUDA_SUCCESS &&
                   cuIpcGetMemHandle(&handle, address) == CUDA_SUCCESS;
  ranks.broadcast(0, std::as_writable_bytes(std::span(handle.reserved)));
  if (!is_owner)
    is_mapped = cuIpcOpenMemHandle(&address, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) == CUDA_SUCCESS;
  // The owner frees it after all others have unmapped it.
  const auto free_memory = [context, &ranks, address, is_owner](void* /*start*/) {
    if (!is_owner && address != 0) context->release([&] { cuIpcCloseMemHandle(address); });
    wait_for_all_ranks(ranks);
    if (is_owner && address != 0) context->release([&] { cuMemFree(address); });
  };
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the driver gives addresses as integers.
  const Allocation memory(reinterpret_cast<void*>(address), free_memory);
  return sum_over_ranks(ranks, is_mapped ? 0 : 1) == 0 ? memory : nullptr;
}

Allocation allocate_mapped_memory(const ContextPtr& context, int64_t bytes) {
  const Context::Scope scope(*context);
  void* address = nullptr;
  context->check(cuMemAllocHost(&address, bytes), "cuMemAllocHost");
  return {address, [context](void* start) { context->release([&] { cuMemFreeHost(start); }); }};
}

// Registering huge pages is five times as fast as cuMemHostAlloc.
Allocation try_allocate_pinned(const ContextPtr& context, int64_t bytes) {
  const Allocation pages = allocate_host(bytes);
  prefault(pages.get(), bytes);
  return try_pin_pages(context, pages, bytes);
}

Allocation try_pin_pages(const ContextPtr& context, const Allocation& pages, int64_t bytes) {
  const Context::Scope scope(*context);
  if (cuMemHostRegister(pages.get(), bytes, CU_MEMHOSTREGISTER_PORTABLE) != CUDA_SUCCESS) return nullptr;
  return {pages.get(),
          [context, pages](void* start) { context->release([&] { cuMemHostUnregister(start); }); }};
}

// cuCtxSynchronize would invalidate a stream capture in any thread, even in relaxed mode. cuMemFree also
// synchronizes all streams (CUDA Programming Guide, "Stream Ordered Memory Allocator"), and does not.
CUresult synchronize_current_context() {
  CUdeviceptr address = 0;
  return cuMemAlloc(&address, 1) == CUDA_SUCCESS ? cuMemFree(address) : cuCtxSynchronize();
}

}  // namespace caldgemm::cuda
