// Messages between the memories of devices.
#pragma once

#include <optional>

#include "caldgemm/comm/communicator.hpp"

namespace caldgemm {

// Contiguous device memory to send to rank `peer`, or to receive from it. It is not empty.
struct DeviceMessage {
  int peer = 0;
  Buffer<std::byte> data;
  int64_t bytes = 0;
};

// A group of processes with one device each. A call is ordered like a command of `stream`: it follows the
// earlier commands and precedes the later ones. It may block the calling thread until it is complete.
// All processes make their calls, on this and any other communicator, in one global order.
class DeviceCommunicator : public Interface {
 public:
  explicit DeviceCommunicator(Communicator& host) : host_(host) {}

  // As Communicator::exchange().
  virtual void exchange(std::span<const DeviceMessage> sends, std::span<const DeviceMessage> receives,
                        Stream& stream) = 0;
  // Collective. By default, a ring that starts at `root` forwards one chunk while it receives the next.
  virtual void broadcast(int root, Buffer<std::byte> data, int64_t bytes, Stream& stream);

 protected:
  Communicator& host_;  // The same processes.
};

// One process's part in a pipelined ring broadcast. In round r, for r from 0 to count_chunks(), it receives
// chunk r and sends chunk r - 1.
struct RingBroadcast {
  RingBroadcast(const Communicator& group, int root, int64_t size, int64_t max_chunk_bytes);

  [[nodiscard]] int64_t count_chunks() const { return ceil_div(bytes, chunk_bytes); }
  // 0 for an index outside the message.
  [[nodiscard]] int64_t get_chunk_bytes(int64_t index) const;

  int64_t bytes, chunk_bytes;
  std::optional<int> predecessor, successor;  // The root has no predecessor, and the last rank no successor.
};

// Passes device addresses to `host`, which must accept them, as a GPU-aware MPI does.
std::shared_ptr<DeviceCommunicator> make_direct_communicator(Communicator& host);

// For threads of one process, whose devices can copy from each other: the receiver's stream copies a message.
std::shared_ptr<DeviceCommunicator> make_peer_communicator(Communicator& host);

}  // namespace caldgemm
