// The interface between the executor and the backends: devices, in-order streams and events.
// A failing device throws Error with CALDGEMM_DEVICE_FAILURE, a full one with CALDGEMM_OUT_OF_MEMORY.
#pragma once

#include <atomic>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "caldgemm/device/matrix.hpp"
#include "caldgemm/platform/function_ref.hpp"

struct caldgemm_kernel_code;

namespace caldgemm {

// Owns host memory, or the handle of device memory. It keeps its device alive.
using Allocation = std::shared_ptr<void>;

// A base for polymorphic classes that are neither copied nor moved.
class Interface {
 public:
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

// A point in a stream. Both calls throw if a command before that point failed.
class Event : public Interface {
 public:
  [[nodiscard]] virtual bool is_complete() = 0;
  virtual void wait() = 0;
};

using EventPtr = std::shared_ptr<Event>;

class DecompositionKernels;
class Device;
class Int8Kernels;
class SolverKernels;
class BatchKernels;
class UserKernel;
class Communicator;
class DeviceCommunicator;

// Commands return at once and run in order. Nothing but events orders one stream against another.
// One thread at a time submits to a stream. Destroying it waits for its commands, failed or not.
class Stream : public Interface {
 public:
  // Host memory of any kind is allowed, but only pinned memory is sure to be copied without blocking.
  template <class From, class T>
  void upload(const HostMatrix<From>& from, const DeviceMatrix<T>& to) {
    if (!to.empty()) upload_bytes(as_bytes<const T, OnHost>(from), as_bytes(to));
  }
  template <class From, class T>
  void download(const DeviceMatrix<From>& from, const HostMatrix<T>& to) {
    if (!to.empty()) download_bytes(as_bytes<const T, OnDevice>(from), as_bytes(to));
  }
  template <class From, class T>
  void copy(const DeviceMatrix<From>& from, const DeviceMatrix<T>& to) {
    if (!to.empty()) copy_bytes(as_bytes<const T, OnDevice>(from), as_bytes(to));
  }
  template <class T>
  void zero(const DeviceMatrix<T>& matrix) {
    if (!matrix.empty()) zero_bytes(as_bytes(matrix));
  }

  // Any sizes, with BLAS's rules: A and B are not read if alpha or k is 0, nor C if beta is 0.
  template <class T = double>
  void gemm(const Product<T, OnDevice>& product) {
    gemm_any(product);
  }
  // The same with the scalar type as a tag.
  virtual void gemm_any(const AnyDeviceProduct& tagged) = 0;
  // They live as long as the stream. Throws CALDGEMM_INVALID_SETTING if the backend has none.
  [[nodiscard]] virtual SolverKernels& get_solver_kernels();

  // Null if it has nothing faster than a loop over gemm().
  [[nodiscard]] virtual BatchKernels* get_batch_kernels() { return nullptr; }
  // Null if the device cannot emulate products.
  [[nodiscard]] virtual Int8Kernels* get_int8_kernels() { return nullptr; }
  // Null if the vendor's library for them is missing. `device` is the stream's own.
  [[nodiscard]] virtual DecompositionKernels* get_decomposition_kernels(Device& /*device*/) {
    return nullptr;
  }

  [[nodiscard]] virtual EventPtr record() = 0;
  // Later commands run after `event`, which comes from a stream of the same device.
  virtual void wait(const EventPtr& event) = 0;
  virtual void synchronize() { record()->wait(); }
  // Calls `work` with the device current on the calling thread, as a GPU-aware MPI expects.
  virtual void run_in_context(FunctionRef<void()> work) { work(); }

 protected:
  virtual void upload_bytes(HostMatrix<const std::byte> from, DeviceMatrix<std::byte> to) = 0;
  virtual void download_bytes(DeviceMatrix<const std::byte> from, HostMatrix<std::byte> to) = 0;
  virtual void copy_bytes(DeviceMatrix<const std::byte> from, DeviceMatrix<std::byte> to) = 0;
  virtual void zero_bytes(DeviceMatrix<std::byte> matrix) = 0;
};

enum class Priority { normal, high };

// Where a range of addresses lies, from the point of view of one device.
enum class MemoryKind { pageable, pinned, device, other_device };

// What the handles of a device's memory are. Devices with the same kind of addresses can copy from each
// other.
enum class AddressSpace { opaque, host, cuda };

struct DeviceInfo {
  std::string id;           // As CALDGEMM_DEVICES names it, such as "cuda:0".
  std::string name;         // The vendor's.
  std::string pci_address;  // Such as "0000:3b:00.0", in lower case; empty if unknown.
  int64_t memory = 0;
  int64_t max_allocation = 0;
  double nominal_flops = 0;  // FP64 flop/s by its specification. Measured rates replace it.
  bool uses_host_cores = false;
  // Lower-case hex in groups of 8-4-4-4-12, unique for each MIG slice or tile; empty if unknown.
  std::string uuid{};               // NOLINT(readability-redundant-member-init): aggregates may omit it.
  bool shares_host_memory = false;  // An integrated GPU, whose `memory` is part of the host's.
  double nominal_fp32_flops = 0;    // 0 stands for twice `nominal_flops`.
  bool has_fp64 = true;

  [[nodiscard]] bool supports(Precision precision) const {
    return has_fp64 || is_single_precision(precision);
  }
  // In real operations, whose rate is the same for a complex type.
  [[nodiscard]] double get_nominal_flops(Precision precision) const {
    if (!is_single_precision(precision)) return nominal_flops;
    return nominal_fp32_flops > 0 ? nominal_fp32_flops : 2 * nominal_flops;
  }
};

// DeviceInfo::uuid for the 16 bytes that CUDA or cl_khr_device_uuid reports.
std::string format_uuid(std::span<const std::byte, 16> bytes);

// Creating a Device is cheap: the first stream or allocation starts it. All calls are thread-safe.
class Device : public Interface, public std::enable_shared_from_this<Device> {
 public:
  explicit Device(DeviceInfo info) : info_(std::move(info)) {}

  [[nodiscard]] const DeviceInfo& get_info() const { return info_; }

  // Device memory, uninitialised and counted against the budget. Free it only once no command uses it.
  [[nodiscard]] Allocation allocate(int64_t bytes);
  // What may still be allocated: within the budget, and without one, less a reserve for other processes.
  // The free memory is split between `process_count` processes, while each has its own budget.
  [[nodiscard]] int64_t get_available_memory(int64_t process_count = 1);
  void set_budget(int64_t bytes) { budget_ = bytes; }

  // Host memory that this device copies by DMA, or pageable memory if pinning is refused.
  [[nodiscard]] Allocation allocate_pinned(int64_t bytes);
  // Pins whole pages that exist already, for as long as the result lives. Null if the device cannot.
  [[nodiscard]] virtual Allocation try_pin(const Allocation& /*pages*/, int64_t /*bytes*/) { return nullptr; }

  // Pinned only if the whole range is. The handle of device memory is its address. Does not start the device.
  [[nodiscard]] virtual MemoryKind get_memory_kind(const void* address, int64_t bytes) = 0;
  // Waits for the work that the application queued through the vendor's API, which may write our operands.
  virtual void synchronize_application() {}
  // True once after each reset of the device by the application (cudaDeviceReset). Earlier streams, events
  // and allocations are then stale: destroying them is safe, and their commands throw. New ones work.
  [[nodiscard]] virtual bool was_reset() { return false; }
  // True once the vendor's driver has shut down, as it does while the process exits.
  [[nodiscard]] virtual bool is_shut_down() { return false; }

  [[nodiscard]] virtual AddressSpace get_address_space() const { return AddressSpace::opaque; }
  // While the result lives, copies from `peer` bypass host memory if the hardware allows. It may be null.
  [[nodiscard]] virtual Allocation enable_peer_access(Device& /*peer*/) { return nullptr; }
  // Collective over `ranks`, which all use this device, and so is freeing the result. Device memory that all
  // of them map, and that upload() and download() accept as host memory. Null on all ranks if it is not
  // available.
  [[nodiscard]] virtual Allocation allocate_shared(Communicator& /*ranks*/, int64_t /*bytes*/) {
    return nullptr;
  }
  // Collective over `host`, whose ranks all have CUDA devices: NCCL between them. All ranks throw if it fails
  // on any.
  [[nodiscard]] virtual std::shared_ptr<DeviceCommunicator> create_vendor_communicator(
      Communicator& /*host*/) {
    return nullptr;
  }

  [[nodiscard]] virtual std::unique_ptr<Stream> create_stream(Priority priority) = 0;
  // Throws CALDGEMM_INVALID_ARGUMENT if `code` lacks the form that this device runs.
  [[nodiscard]] virtual std::shared_ptr<UserKernel> load_kernel(const caldgemm_kernel_code& code);

 protected:
  [[nodiscard]] int64_t allocated() const { return allocated_; }
  [[nodiscard]] virtual int64_t get_free_memory() = 0;
  [[nodiscard]] virtual Allocation allocate_on_device(int64_t bytes) = 0;
  // Null if pinning is refused.
  [[nodiscard]] virtual Allocation try_allocate_pinned(int64_t bytes) = 0;

 private:
  static constexpr int64_t no_budget = std::numeric_limits<int64_t>::max();

  DeviceInfo info_;
  std::atomic<int64_t> budget_ = no_budget;
  std::atomic<int64_t> allocated_ = 0;
};

using DevicePtr = std::shared_ptr<Device>;

// A matrix that owns its device memory.
template <class T>
struct OwnedMatrix : DeviceMatrix<T> {
  Allocation memory;
};

template <class T>
OwnedMatrix<T> allocate_matrix(Device& device, int64_t rows, int64_t cols, int64_t ld) {
  Allocation memory = device.allocate(ld * cols * int64_t{sizeof(T)});
  return {{{memory.get(), 0}, rows, cols, ld}, memory};
}

struct SkippedDevice {
  std::string id;
  std::string reason;
};

struct Discovery {
  std::vector<DevicePtr> devices;
  std::vector<SkippedDevice> skipped;
};

}  // namespace caldgemm

// A backend module's one entry point: appends what it finds. The number changes with this interface.
extern "C" __attribute__((visibility("default"))) void caldgemm_discover_v1(caldgemm::Discovery& found);
