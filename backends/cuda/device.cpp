// CUDA devices: discovery, memory, and the classification of pointers.
#include <array>

#include "backends/cuda/compatibility.hpp"
#include "backends/cuda/memory.hpp"
#include "backends/cuda/nccl_communicator.hpp"
#include "backends/cuda/stream.hpp"
#include "backends/cuda/user_kernel.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/parse.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm::cuda {
namespace {

// 128 FP32 lanes to a multiprocessor, except on the data-centre parts of Pascal, Volta and Ampere and on
// Turing.
double get_nominal_flops(const Context& context, Precision precision) {
  const int architecture = context.get_architecture();
  const int ratio = context.get_attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO);
  const double fp32_lanes = architecture == 60 || (architecture >= 70 && architecture <= 80) ? 64 : 128;
  // From Ampere on, FP64 tensor cores double the data-centre parts' rate.
  const double fp64_lanes = fp32_lanes / ratio * (architecture >= 80 && ratio == 2 ? 2 : 1);
  return 2 * (is_single_precision(precision) ? fp32_lanes : fp64_lanes) *
         context.get_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
         context.get_attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) * 1e3;
}

DeviceInfo query_info(const Context& context, CUdevice device, const std::string& id) {
  std::array<char, 256> name{};
  std::array<char, 32> address{};
  size_t bytes = 0;
  context.check(cuDeviceGetName(name.data(), name.size(), device), "cuDeviceGetName");
  context.check(cuDeviceGetPCIBusId(address.data(), address.size(), device), "cuDeviceGetPCIBusId");
  context.check(cuDeviceTotalMem(&bytes, device), "cuDeviceTotalMem");
  const auto memory = static_cast<int64_t>(bytes);
  CUuuid uuid{};
  // The first version of this call gives all MIG slices their GPU's UUID.
  context.check(cuDeviceGetUuid_v2(&uuid, device), "cuDeviceGetUuid");
  return {.id = id,
          .name = name.data(),
          .pci_address = to_lower(address.data()),
          .memory = memory,
          .max_allocation = memory,
          .nominal_flops = get_nominal_flops(context, Precision::d),
          .uuid = format_uuid(std::as_bytes(std::span(uuid.bytes))),
          .shares_host_memory = context.get_attribute(CU_DEVICE_ATTRIBUTE_INTEGRATED) != 0,
          .nominal_fp32_flops = get_nominal_flops(context, Precision::s)};
}

// Empty if the GPU is usable.
std::string find_skip_reason(const Context& context) {
  if (context.get_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_PROHIBITED)
    return "its compute mode is Prohibited";
  int driver_version = 0;
  context.check(cuDriverGetVersion(&driver_version), "cuDriverGetVersion");
  return find_incompatibility({CUDA_VERSION, CALDGEMM_CUDA_ARCHITECTURES}, driver_version,
                              context.get_architecture());
}

// A kernel on any GPU may be writing managed memory. Failures are left for the application to see.
void synchronize_active_contexts() {
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
  cuThreadExchangeStreamCaptureMode(&mode);
  CUcontext current = nullptr;
  if (cuCtxGetCurrent(&current) == CUDA_SUCCESS && current != nullptr) synchronize_current_context();
  CUdevice device = 0;
  for (int ordinal = 0; cuDeviceGet(&device, ordinal) == CUDA_SUCCESS; ++ordinal) {
    unsigned flags = 0;
    int active = 0;
    CUcontext primary = nullptr;
    cuDevicePrimaryCtxGetState(device, &flags, &active);
    if (active == 0 || cuDevicePrimaryCtxRetain(&primary, device) != CUDA_SUCCESS) continue;
    if (primary != current && cuCtxPushCurrent(primary) == CUDA_SUCCESS) {
      synchronize_current_context();
      cuCtxPopCurrent(&primary);
    }
    cuDevicePrimaryCtxRelease(device);
  }
  cuThreadExchangeStreamCaptureMode(&mode);
}

class CudaDevice : public Device {
 public:
  CudaDevice(ContextPtr context, CUdevice device, int ordinal, DeviceInfo info)
      : Device(std::move(info)), context_(std::move(context)), device_(device), ordinal_(ordinal) {}

  MemoryKind get_memory_kind(const void* address, int64_t bytes) override {
    unsigned type = 0;
    unsigned managed = 0;
    int ordinal = -1;
    CUdeviceptr start = 0;
    size_t size = 0;
    std::array attributes{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                          CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                          CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, attributes.size()> values{&type, &managed, &ordinal, &start, &size};
    const auto first = reinterpret_cast<CUdeviceptr>(address);
    if (cuPointerGetAttributes(attributes.size(), attributes.data(), values.data(), first) != CUDA_SUCCESS) {
      return MemoryKind::pageable;
    }
    // Managed memory may exceed the device's, so the host accesses it, once no kernel does.
    if (managed != 0) {
      synchronize_active_contexts();
      return MemoryKind::pageable;
    }
    if (type == CU_MEMORYTYPE_DEVICE)
      return ordinal == ordinal_ ? MemoryKind::device : MemoryKind::other_device;
    const bool whole = type == CU_MEMORYTYPE_HOST && first >= start && first + bytes <= start + size;
    return whole ? MemoryKind::pinned : MemoryKind::pageable;
  }

  Allocation try_pin(const Allocation& pages, int64_t bytes) override {
    return try_pin_pages(get_context(), pages, bytes);
  }

  void synchronize_application() override {
    const ContextPtr context = get_context();
    const Context::Scope scope(*context);
    context->check(synchronize_current_context(), "waiting for the application's work");
  }

  bool was_reset() override {
    get_context();
    return has_unreported_reset_.exchange(false);
  }

  bool is_shut_down() override { return is_exiting(); }

  [[nodiscard]] AddressSpace get_address_space() const override { return AddressSpace::cuda; }

  // It fails without a link to `peer`, and if the application has enabled the access, which then stays
  // enabled.
  Allocation enable_peer_access(Device& peer) override {
    const ContextPtr peer_context = dynamic_cast<CudaDevice&>(peer).get_context();
    CUcontext handle = nullptr;
    {
      const Context::Scope peer_scope(*peer_context);
      peer_context->check(cuCtxGetCurrent(&handle), "cuCtxGetCurrent");
    }
    const ContextPtr context = get_context();
    const Context::Scope scope(*context);
    if (cuCtxEnablePeerAccess(handle, 0) != CUDA_SUCCESS) return nullptr;
    return {handle, [context, peer_context](CUcontext enabled) {
              context->release([&] { cuCtxDisablePeerAccess(enabled); });
            }};
  }

  Allocation allocate_shared(Communicator& ranks, int64_t bytes) override {
    return allocate_shared_memory(get_context(), ranks, bytes);
  }

  std::shared_ptr<DeviceCommunicator> create_vendor_communicator(Communicator& host) override {
    return make_nccl_communicator(get_context(), host);
  }

  std::unique_ptr<Stream> create_stream(Priority priority) override {
    return std::make_unique<CudaStream>(get_context(), priority);
  }

  std::shared_ptr<UserKernel> load_kernel(const caldgemm_kernel_code& code) override {
    require_code(code.cuda != nullptr, *this, "cuda");
    return make_user_kernel(get_context(), code.cuda);
  }

 protected:
  int64_t get_free_memory() override {
    const ContextPtr context = get_context();
    const Context::Scope scope(*context);
    size_t free = 0;
    size_t total = 0;
    context->check(cuMemGetInfo(&free, &total), "cuMemGetInfo");
    return static_cast<int64_t>(free);
  }

  Allocation allocate_on_device(int64_t bytes) override {
    return allocate_device_memory(get_context(), bytes);
  }
  Allocation try_allocate_pinned(int64_t bytes) override {
    return cuda::try_allocate_pinned(get_context(), bytes);
  }

 private:
  // Replaces a context that the application has reset.
  ContextPtr get_context() {
    const std::lock_guard lock(context_mutex_);
    if (context_->is_stale() && !is_exiting()) {
      context_ = std::make_shared<Context>(device_, get_info().id);
      has_unreported_reset_ = true;
    }
    return context_;
  }

  std::mutex context_mutex_;
  ContextPtr context_;
  CUdevice device_;
  int ordinal_;
  std::atomic<bool> has_unreported_reset_ = false;
};

}  // namespace
}  // namespace caldgemm::cuda

void caldgemm_discover_v1(caldgemm::Discovery& found) {
  using namespace caldgemm::cuda;
  const caldgemm::ThreadCreationScope driver_threads;
  int count = 0;
  CUresult result = cuInit(0);
  if (result == CUDA_SUCCESS) result = cuDeviceGetCount(&count);
  if (result != CUDA_SUCCESS) return found.skipped.push_back({"cuda", get_error_string(result)});
  static std::once_flag driver_initialized;
  std::call_once(driver_initialized, watch_for_exit);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    const std::string id = fmt::format("cuda:{}", ordinal);
    try {
      CUdevice device = 0;
      result = cuDeviceGet(&device, ordinal);
      const auto context = std::make_shared<Context>(device, id);
      context->check(result, "cuDeviceGet");
      if (const std::string reason = find_skip_reason(*context); !reason.empty()) {
        found.skipped.push_back({id, reason});
        continue;
      }
      found.devices.push_back(
          std::make_shared<CudaDevice>(context, device, ordinal, query_info(*context, device, id)));
    } catch (const caldgemm::Error& error) {
      found.skipped.push_back({id, error.what()});
    }
  }
}
