// Sends matrix blocks between the devices of a process row or column. With a DeviceCommunicator they are
// packed in device memory. Otherwise they pass through a ring of pinned chunks, so that the download, the
// host message and the upload overlap. Processes that share memory upload from the sender's ring, and their
// host messages only synchronise them.
#pragma once

#include "caldgemm/lapack/getrf/lu_context.hpp"

namespace caldgemm::lu {

struct BlockMessage {
  int from = 0;
  std::optional<int> to;                 // May be the sender. Empty means all ranks.
  DeviceMatrix<const std::byte> source;  // Read on the sender.
  DeviceMatrix<std::byte> target;        // Written on each receiver. Has the message's size on all processes.
};

// Its calls are collective over `axis`, and ordered like commands of `stream`. They may block.
class BlockCommunicator {
 public:
  explicit BlockCommunicator(const LuContext& context);

  // All ranks pass the same messages, of one width, with at most Plan::count_message_rows() rows in all.
  void send_messages(const GridAxis& axis, std::span<const BlockMessage> messages, Stream& stream);
  // `panel` is at most as large as a panel buffer, and has no padding.
  void broadcast_panel(const GridAxis& axis, int root, const DeviceMatrix<std::byte>& panel, Stream& stream);

 private:
  // The messages that this process sends to others or receives from them.
  struct Batch {
    struct Entry {
      const BlockMessage* message;
      int64_t row_offset;  // The rows of all earlier messages, which precede it in each chunk.
      bool is_outgoing;
      std::vector<int> peers;
    };
    std::vector<Entry> entries;
    int64_t rows = 0, cols = 0;

    // Equal chunks of at most `max_bytes`.
    [[nodiscard]] std::vector<Range> split_columns(int64_t max_bytes) const;
  };

  void send_packed(DeviceCommunicator& communicator, const Batch& batch, Stream& stream);
  void send_staged(const GridAxis& axis, const Batch& batch, Stream& stream);
  [[nodiscard]] bool shares_ring(const GridAxis& axis) const;

  Executor& executor_;
  int64_t chunk_bytes_;
  std::byte* private_ring_ = nullptr;
  DeviceMatrix<std::byte> packing_buffer_;
  EventPtr packing_buffer_use_;
};

}  // namespace caldgemm::lu
