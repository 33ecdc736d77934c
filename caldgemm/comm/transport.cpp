#include "caldgemm/comm/transport.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <cstdlib>

#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {
namespace {

// An MPI that cannot access device memory would crash on it, so it is asked first. Empty if it has no such
// query.
std::optional<bool> query_mpi_cuda_support() {
  if (void* const query = dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"))
    return reinterpret_cast<int (*)()>(query)() != 0;
  // Cray MPICH's switch.
  if (const char* value = std::getenv("MPICH_GPU_SUPPORT_ENABLED")) return std::string_view(value) == "1";
  return std::nullopt;
}

void require_transport_support(Transport transport, const Device& device, bool is_requested) {
  const AddressSpace space = device.get_address_space();
  const std::string& id = device.get_info().id;
  if (transport == Transport::nccl && space != AddressSpace::cuda)
    throw_error(CALDGEMM_INVALID_SETTING, "{} is not a CUDA device", id);
  if (transport != Transport::mpi_device || space == AddressSpace::host) return;
  if (space == AddressSpace::opaque)
    throw_error(CALDGEMM_INVALID_SETTING, "MPI cannot address the memory of {}", id);
  if (!query_mpi_cuda_support().value_or(is_requested))
    throw_error(CALDGEMM_INVALID_SETTING, "this MPI does not support CUDA memory");
}

// Each rank sends its number to the others that are at most `max_distance` ahead, and then the first
// broadcasts.
void check_messages(DeviceCommunicator& communicator, Communicator& host, Device& device, int max_distance) {
  const int rank = host.get_rank();
  const int size = host.get_size();
  const int peer_count = std::min(size - 1, max_distance);
  std::vector<int> values(peer_count + 1, rank);
  const HostMatrix<int> on_host{values.data(), peer_count + 1, 1, peer_count + 1};
  OwnedMatrix<int> on_device;
  std::unique_ptr<Stream> stream;
  run_on_all_ranks(host, [&] {
    on_device = allocate_matrix<int>(device, on_host.rows, 1, on_host.rows);
    stream = device.create_stream(Priority::normal);
    stream->upload(on_host, on_device);
    stream->synchronize();
  });
  const Buffer<std::byte> data{on_device.data.handle, 0};
  constexpr int64_t bytes = sizeof(int);
  std::vector<DeviceMessage> sends;
  std::vector<DeviceMessage> receives;
  std::vector<int> expected{0};
  for (int distance = 1; distance <= peer_count; ++distance) {
    expected.push_back((rank + size - distance) % size);
    sends.push_back({(rank + distance) % size, data, bytes});
    receives.push_back({expected.back(), data + distance * bytes, bytes});
  }
  run_on_all_ranks(host, [&] {
    communicator.exchange(sends, receives, *stream);
    communicator.broadcast(0, data, bytes, *stream);
    stream->download(on_device, on_host);
    stream->synchronize();
    if (values != expected) throw_error(CALDGEMM_SYSTEM_ERROR, "a test message arrived corrupted");
  });
}

std::shared_ptr<DeviceCommunicator> connect_and_check(Transport transport, Communicator& host, Device& device,
                                                      int max_distance) {
  if (transport == Transport::mpi_host || host.get_size() == 1) return nullptr;
  std::shared_ptr<DeviceCommunicator> communicator =
      transport == Transport::nccl ? device.create_vendor_communicator(host) : make_direct_communicator(host);
  check_messages(*communicator, host, device, max_distance);
  return communicator;
}

// Empty if `transport` works on all ranks.
std::string find_transport_failure(Transport transport, Communicator& world, Device& device,
                                   bool is_requested) {
  try {
    run_on_all_ranks(world, [&] { require_transport_support(transport, device, is_requested); });
    connect_and_check(transport, world, device, 1);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

Transport select_transport(Communicator& world, Device& device, std::optional<Transport> requested,
                           bool shares_device) {
  for (const std::optional<Transport> request : world.all_gather(requested)) {
    if (!request) continue;
    const std::string failure = find_transport_failure(*request, world, device, true);
    if (failure.empty()) return *request;
    throw_error(CALDGEMM_INVALID_SETTING, "transport (CALDGEMM_TRANSPORT) is {}, which fails {}",
                get_transport_name(*request), failure);
  }
  // NCCL refuses ranks that share a GPU.
  const bool any_shares_device = sum_over_ranks(world, shares_device ? 1 : 0) > 0;
  for (const Transport transport : {Transport::nccl, Transport::mpi_device}) {
    if (transport == Transport::nccl && any_shares_device) continue;
    if (find_transport_failure(transport, world, device, false).empty()) return transport;
  }
  return Transport::mpi_host;
}

std::shared_ptr<DeviceCommunicator> connect_devices(Transport transport, Communicator& host, Device& device) {
  return connect_and_check(transport, host, device, host.get_size());
}

}  // namespace caldgemm
