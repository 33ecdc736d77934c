#include "caldgemm/comm/device_communicator.hpp"

#include <algorithm>

namespace caldgemm {
namespace {

class DirectCommunicator : public DeviceCommunicator {
 public:
  using DeviceCommunicator::DeviceCommunicator;

  void exchange(std::span<const DeviceMessage> sends, std::span<const DeviceMessage> receives,
                Stream& stream) override {
    stream.synchronize();
    stream.run_in_context([&] { host_.exchange(convert_messages(sends), convert_messages(receives)); });
  }

 private:
  static std::vector<Message> convert_messages(std::span<const DeviceMessage> messages) {
    std::vector<Message> converted;
    for (const auto& [peer, data, bytes] : messages)
      converted.push_back({peer, std::span(data.address(), bytes)});
    return converted;
  }
};

class PeerCommunicator : public DeviceCommunicator {
 public:
  using DeviceCommunicator::DeviceCommunicator;

  // A sender announces its address once the data is there, and gets it back once the receiver has copied it.
  void exchange(std::span<const DeviceMessage> sends, std::span<const DeviceMessage> receives,
                Stream& stream) override {
    std::vector<DeviceMessage> sent(sends.begin(), sends.end());
    std::vector<DeviceMessage> sources(receives.begin(), receives.end());
    if (!sends.empty()) stream.synchronize();
    host_.exchange(view_addresses(sent), view_addresses(sources));
    for (size_t i = 0; i < receives.size(); ++i) {
      const int64_t bytes = receives[i].bytes;
      stream.copy(DeviceMatrix<std::byte>{sources[i].data, bytes, 1, bytes},
                  DeviceMatrix<std::byte>{receives[i].data, bytes, 1, bytes});
    }
    if (!receives.empty()) stream.synchronize();
    host_.exchange(view_addresses(sources), view_addresses(sent));
  }

 private:
  static std::vector<Message> view_addresses(std::vector<DeviceMessage>& messages) {
    std::vector<Message> addresses;
    addresses.reserve(messages.size());
    for (DeviceMessage& message : messages)
      addresses.push_back({message.peer, std::as_writable_bytes(std::span(&message.data, 1))});
    return addresses;
  }
};

}  // namespace

// With this many chunks for each rank, filling the pipeline adds at most an eighth to the time.
RingBroadcast::RingBroadcast(const Communicator& group, int root, int64_t size, int64_t max_chunk_bytes)
    : bytes(size) {
  constexpr int64_t chunks_per_rank = 8, min_chunk_bytes = 16 << 10;
  const int rank = group.get_rank();
  const int count = group.get_size();
  chunk_bytes =
      std::min(round_up(ceil_div(bytes, chunks_per_rank * (count - 1)), min_chunk_bytes), max_chunk_bytes);
  if (rank != root) predecessor = (rank + count - 1) % count;
  if ((rank + 1) % count != root) successor = (rank + 1) % count;
}

int64_t RingBroadcast::get_chunk_bytes(int64_t index) const {
  return index < 0 ? 0 : std::clamp<int64_t>(bytes - index * chunk_bytes, 0, chunk_bytes);
}

void DeviceCommunicator::broadcast(int root, Buffer<std::byte> data, int64_t bytes, Stream& stream) {
  const RingBroadcast ring(host_, root, bytes, 64 << 20);
  const auto list_chunk = [&](std::optional<int> peer, int64_t index) {
    std::vector<DeviceMessage> messages;
    if (const int64_t size = ring.get_chunk_bytes(index); peer && size > 0)
      messages.push_back({*peer, data + index * ring.chunk_bytes, size});
    return messages;
  };
  for (int64_t round = 0; round <= ring.count_chunks(); ++round)
    exchange(list_chunk(ring.successor, round - 1), list_chunk(ring.predecessor, round), stream);
}

std::shared_ptr<DeviceCommunicator> make_direct_communicator(Communicator& host) {
  return std::make_shared<DirectCommunicator>(host);
}

std::shared_ptr<DeviceCommunicator> make_peer_communicator(Communicator& host) {
  return std::make_shared<PeerCommunicator>(host);
}

}  // namespace caldgemm
