#include "backends/cuda/nccl_communicator.hpp"

#include <array>
#include <condition_variable>
#include <cstdlib>

#include "backends/cuda/stream.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"
#include "caldgemm/platform/shared_library.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm::cuda {
namespace {

// The part of NCCL's ABI that is used, which has not changed since version 2.7. A result of 0 is success, and
// the data type 0 is a byte.
struct Nccl {
  using Handle = void*;
  using UniqueId = std::array<char, 128>;
  using Transfer = int(void* data, size_t count, int type, int peer, Handle, CUstream);
  static constexpr int in_progress = 7;

  template <class Function>
  Function* find(const char* name) const {
    return library.function<Function>(name);
  }

  SharedLibrary library{"libnccl.so.2"};
  const char* (*get_error_string)(int) = find<const char*(int)>("ncclGetErrorString");
  int (*get_unique_id)(UniqueId*) = find<int(UniqueId*)>("ncclGetUniqueId");
  int (*initialize)(Handle*, int, UniqueId, int) = find<int(Handle*, int, UniqueId, int)>("ncclCommInitRank");
  int (*abort)(Handle) = find<int(Handle)>("ncclCommAbort");
  int (*get_async_error)(Handle, int*) = find<int(Handle, int*)>("ncclCommGetAsyncError");
  int (*start_group)() = find<int()>("ncclGroupStart");
  int (*end_group)() = find<int()>("ncclGroupEnd");
  Transfer* send = find<Transfer>("ncclSend");
  Transfer* receive = find<Transfer>("ncclRecv");
  int (*broadcast)(const void*, void*, size_t, int, int, Handle, CUstream) =
      find<int(const void*, void*, size_t, int, int, Handle, CUstream)>("ncclBroadcast");
};

class NcclCommunicator : public DeviceCommunicator {
 public:
  NcclCommunicator(ContextPtr context, Communicator& host)
      : DeviceCommunicator(host), context_(std::move(context)) {
    const Context::Scope scope(*context_);
    const ThreadCreationScope nccl_threads;
    // A rank that entered ncclCommInitRank without the others would wait for them indefinitely.
    Nccl::UniqueId id{};
    run_on_all_ranks(host, [&] {
      nccl_.emplace();
      if (host.get_rank() == 0) check(nccl_->get_unique_id(&id), "ncclGetUniqueId");
    });
    host.broadcast(0, std::as_writable_bytes(std::span(id)));
    run_on_all_ranks(host, [&] {
      check(nccl_->initialize(&handle_, host.get_size(), id, host.get_rank()), "ncclCommInitRank");
    });
    watchdog_ = start_thread([this](const std::stop_token& stop) { watch_for_errors(stop); });
  }
  // The streams have drained, or the job is failing. ncclCommDestroy could wait for the other ranks.
  ~NcclCommunicator() override {
    watchdog_ = {};
    context_->release([this] { nccl_->abort(handle_); });
  }

  void exchange(std::span<const DeviceMessage> sends, std::span<const DeviceMessage> receives,
                Stream& stream) override {
    const Context::Scope scope(*context_);
    check(nccl_->start_group(), "ncclGroupStart");
    for (const auto& [peer, data, bytes] : sends)
      check(nccl_->send(data.address(), bytes, 0, peer, handle_, get_handle(stream)), "ncclSend");
    for (const auto& [peer, data, bytes] : receives)
      check(nccl_->receive(data.address(), bytes, 0, peer, handle_, get_handle(stream)), "ncclRecv");
    check(nccl_->end_group(), "ncclGroupEnd");
  }

  // NCCL pipelines it around a ring.
  void broadcast(int root, Buffer<std::byte> data, int64_t bytes, Stream& stream) override {
    const Context::Scope scope(*context_);
    check(nccl_->broadcast(data.address(), data.address(), bytes, 0, root, handle_, get_handle(stream)),
          "ncclBroadcast");
  }

 private:
  static CUstream get_handle(Stream& stream) { return dynamic_cast<CudaStream&>(stream).get_handle(); }

  void check(int result, const char* call) const {
    if (result != 0)
      throw_error(CALDGEMM_SYSTEM_ERROR, "{} failed: {}", call, nccl_->get_error_string(result));
  }

  // After a network error NCCL's kernels never finish, and the solver's thread may be blocked on them or in
  // MPI. The launcher ends the other ranks when this one exits.
  void watch_for_errors(const std::stop_token& stop) const {
    std::mutex mutex;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex);
    while (!stopped.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) {
      int error = 0;
      if (nccl_->get_async_error(handle_, &error) != 0 || error == 0 || error == Nccl::in_progress) continue;
      print_warning(
          fmt::format("a rank on {}: NCCL failed: {}", get_host_name(), nccl_->get_error_string(error)));
      std::_Exit(1);
    }
  }

  ContextPtr context_;
  std::optional<Nccl> nccl_;
  Nccl::Handle handle_ = nullptr;
  std::jthread watchdog_;
};

}  // namespace

std::shared_ptr<DeviceCommunicator> make_nccl_communicator(ContextPtr context, Communicator& host) {
  return std::make_shared<NcclCommunicator>(std::move(context), host);
}

}  // namespace caldgemm::cuda
