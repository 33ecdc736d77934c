// Device memory and pinned host memory. Each allocation keeps its context alive.
#pragma once

#include "backends/cuda/context.hpp"

namespace caldgemm::cuda {

Allocation allocate_device_memory(const ContextPtr& context, int64_t bytes);
// As Device::allocate_shared().
Allocation allocate_shared_memory(const ContextPtr& context, Communicator& ranks, int64_t bytes);
// Host memory that kernels access at the same address.
Allocation allocate_mapped_memory(const ContextPtr& context, int64_t bytes);
// Null if pinning is refused.
Allocation try_allocate_pinned(const ContextPtr& context, int64_t bytes);
Allocation try_pin_pages(const ContextPtr& context, const Allocation& pages, int64_t bytes);

// Waits for the work in all streams of the context. The thread must be in relaxed capture mode.
CUresult synchronize_current_context();

}  // namespace caldgemm::cuda
