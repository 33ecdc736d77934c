// The communicator on MPI. The module links no MPI library: its symbols bind to the one that the program
// loaded.
#include <mpi.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "caldgemm/comm/mpi_module.hpp"
#include "caldgemm/platform/clock.hpp"

namespace caldgemm {
namespace {

// HPL's own tags start at 1001.
constexpr int data_tag = 1;

// MPI's counts are ints.
template <class Visit>
void for_each_chunk(std::span<std::byte> bytes, const Visit& visit) {
  constexpr size_t max_chunk_bytes = size_t{1} << 30;
  for (size_t offset = 0; offset < bytes.size(); offset += max_chunk_bytes)
    visit(&bytes[offset], static_cast<int>(std::min(max_chunk_bytes, bytes.size() - offset)));
}

int query_communicator(int (*query)(MPI_Comm, int*), MPI_Comm handle) {
  int value = 0;
  query(handle, &value);
  return value;
}

template <class Handle>
Handle convert_handle(MpiHandle handle) {
  if constexpr (std::is_pointer_v<Handle>) {
    return static_cast<Handle>(handle);
  } else {
    return static_cast<Handle>(reinterpret_cast<uintptr_t>(handle));
  }
}

// A shared window is a file in /dev/shm. If that cannot grow, MPI hangs or the process gets SIGXFSZ or
// SIGBUS.
bool fits_shared_memory_file(int64_t bytes) {
  constexpr int64_t mpi_overhead_bytes = 16 << 20;
  rlimit file_size{};
  struct statvfs file_system {};
  return getrlimit(RLIMIT_FSIZE, &file_size) == 0 && statvfs("/dev/shm", &file_system) == 0 &&
         std::cmp_less_equal(
             bytes + mpi_overhead_bytes,
             std::min<uint64_t>(file_size.rlim_cur, file_system.f_bavail * file_system.f_frsize));
}

class NativeCommunicator : public MpiCommunicator {
 public:
  NativeCommunicator(MPI_Comm handle, bool owns_handle)
      : MpiCommunicator(query_communicator(MPI_Comm_rank, handle), query_communicator(MPI_Comm_size, handle)),
        handle_(handle),
        owns_handle_(owns_handle) {}
  ~NativeCommunicator() override {
    if (owns_handle_) MPI_Comm_free(&handle_);
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    std::vector<MPI_Request> requests;
    const auto start = [&](auto* call, const Message& message) {
      for_each_chunk(message.bytes, [&](std::byte* data, int size) {
        call(data, size, MPI_BYTE, message.peer, data_tag, handle_, &requests.emplace_back());
      });
    };
    for (const Message& message : receives) start(MPI_Irecv, message);
    for (const Message& message : sends) start(MPI_Isend, message);
    wait_for_requests(requests);
  }

  void broadcast(int root, std::span<std::byte> bytes) override {
    std::vector<MPI_Request> requests;
    for_each_chunk(bytes, [&](std::byte* data, int size) {
      MPI_Ibcast(data, size, MPI_BYTE, root, handle_, &requests.emplace_back());
    });
    wait_for_requests(requests);
  }

  std::unique_ptr<MpiCommunicator> wrap_handle(MpiHandle handle) override {
    return std::make_unique<NativeCommunicator>(convert_handle<MPI_Comm>(handle), false);
  }

  std::unique_ptr<MpiCommunicator> split(int color, int key) override {
    MPI_Comm part = MPI_COMM_NULL;
    MPI_Comm_split(handle_, color, key, &part);
    return std::make_unique<NativeCommunicator>(part, true);
  }

  std::unique_ptr<MpiCommunicator> split_by_node() override {
    MPI_Comm node = MPI_COMM_NULL;
    MPI_Comm_split_type(handle_, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    return std::make_unique<NativeCommunicator>(node, true);
  }

  Allocation allocate_shared(int64_t bytes) override {
    if (!is_true_on_all_ranks(fits_shared_memory_file(bytes))) return nullptr;
    // MPI aligns a window to less than a page. The offset within a page is the same in all mappings.
    const int64_t page_bytes = sysconf(_SC_PAGESIZE);
    MPI_Win window = MPI_WIN_NULL;
    void* base = nullptr;
    // A site may have disabled the component that provides shared windows.
    MPI_Comm_set_errhandler(handle_, MPI_ERRORS_RETURN);
    const int status = MPI_Win_allocate_shared(get_rank() == 0 ? bytes + page_bytes : 0, 1, MPI_INFO_NULL,
                                               handle_, static_cast<void*>(&base), &window);
    MPI_Comm_set_errhandler(handle_, MPI_ERRORS_ARE_FATAL);
    if (!is_true_on_all_ranks(status == MPI_SUCCESS)) return nullptr;
    MPI_Aint size = 0;
    int displacement_unit = 0;
    MPI_Win_shared_query(window, 0, &size, &displacement_unit, static_cast<void*>(&base));
    auto space = static_cast<size_t>(size);
    return {std::align(page_bytes, bytes, base, space),
            [window](void* /*memory*/) mutable { MPI_Win_free(&window); }};
  }

  void abort_job() override { MPI_Abort(handle_, 1); }

 protected:
  void all_gather_in_place(std::span<std::byte> bytes) override {
    const int part = static_cast<int>(bytes.size()) / get_size();
    MPI_Allgather(MPI_IN_PLACE, part, MPI_BYTE, bytes.data(), part, MPI_BYTE, handle_);
  }

 private:
  void wait_for_requests(std::vector<MPI_Request>& requests) const {
    constexpr double spin_timeout = 100e-6;
    const auto count = static_cast<int>(requests.size());
    std::vector<MPI_Status> statuses(count);
    int is_complete = 0;
    for (Backoff idle(spin_timeout); sleeps_while_waiting; idle.pause()) {
      MPI_Testall(count, requests.data(), &is_complete, statuses.data());
      if (is_complete != 0) return;
    }
    MPI_Waitall(count, requests.data(), statuses.data());
  }

  bool is_true_on_all_ranks(bool condition) {
    return std::ranges::min(all_gather(static_cast<int>(condition))) != 0;
  }

  MPI_Comm handle_;
  bool owns_handle_;
};

}  // namespace
}  // namespace caldgemm

caldgemm::MpiCommunicator* caldgemm_get_mpi_world_v2() {
  static auto* const world = new caldgemm::NativeCommunicator(MPI_COMM_WORLD, false);
  return world;
}
