#include "caldgemm/lapack/getrf/block_communicator.hpp"

#include <array>
#include <set>
#include <utility>

namespace caldgemm::lu {
namespace {

constexpr int64_t ring_chunk_count = 4;

// At least one column. The same on all processes.
int64_t choose_chunk_bytes(const Plan& plan) {
  const int64_t column_bytes =
      std::max(plan.count_buffer_rows(), plan.count_message_rows()) * plan.problem.get_element_size();
  const int64_t panel_fraction = column_bytes * plan.max_width / 8;
  return round_up(std::max(column_bytes, std::min(panel_fraction, shared_buffer_bytes / ring_chunk_count)),
                  64);
}

// Returns once each of `partners` has made the same call.
void exchange_tokens(Communicator& communicator, const std::set<int>& partners) {
  std::vector<std::byte> tokens(2 * partners.size());
  std::vector<Message> sends;
  std::vector<Message> receives;
  for (const int partner : partners) {
    sends.push_back({partner, {&tokens[2 * sends.size()], 1}});
    receives.push_back({partner, {&tokens[2 * receives.size() + 1], 1}});
  }
  communicator.exchange(sends, receives);
}

// The ranks other than `sender` that receive a message.
std::vector<int> list_receivers(int sender, std::optional<int> to, int rank_count) {
  if (to) return to == sender ? std::vector<int>() : std::vector{*to};
  std::vector<int> receivers;
  // Each sender starts with another receiver.
  for (int distance = 1; distance < rank_count; ++distance)
    receivers.push_back((sender + distance) % rank_count);
  return receivers;
}

}  // namespace

BlockCommunicator::BlockCommunicator(const LuContext& context)
    : executor_(context.executor), chunk_bytes_(choose_chunk_bytes(context.plan)) {
  const auto needs_ring = [&](const GridAxis& axis) {
    return axis.host.get_size() > 1 && !axis.device && !shares_ring(axis);
  };
  if (needs_ring(context.grid.row) || needs_ring(context.grid.column))
    private_ring_ = allocate_pinned<std::byte>(executor_, ring_chunk_count * chunk_bytes_).data();
  if (context.grid.get_row_count() > 1 && context.grid.column.device) {
    packing_buffer_ = context.allocate_on_device<std::byte>(
        context.plan.count_packing_elements() * context.plan.problem.get_element_size(), 1);
  }
}

bool BlockCommunicator::shares_ring(const GridAxis& axis) const {
  return !axis.shared_buffers.empty() && ring_chunk_count * chunk_bytes_ <= shared_buffer_bytes;
}

std::vector<Range> BlockCommunicator::Batch::split_columns(int64_t max_bytes) const {
  const int64_t step = ceil_div(cols, ceil_div(cols, max_bytes / rows));
  std::vector<Range> chunks;
  for (int64_t first = 0; first < cols; first += step)
    chunks.push_back({first, std::min(first + step, cols)});
  return chunks;
}

void BlockCommunicator::send_messages(const GridAxis& axis, std::span<const BlockMessage> messages,
                                      Stream& stream) {
  const int rank = axis.host.get_rank();
  Batch batch;
  for (const BlockMessage& message : messages) {
    const auto& [from, to, source, target] = message;
    if (target.empty()) continue;
    const int64_t row_offset = std::exchange(batch.rows, batch.rows + target.rows);
    batch.cols = target.cols;
    const bool receives = to.value_or(rank) == rank;
    const bool is_in_place =
        source.data.handle == target.data.handle && source.data.offset == target.data.offset;
    if (from == rank && receives && !is_in_place) stream.copy(source, target);
    if (from != rank && !receives) continue;
    std::vector<int> peers =
        from == rank ? list_receivers(rank, to, axis.host.get_size()) : std::vector{from};
    if (!peers.empty()) batch.entries.push_back({&message, row_offset, from == rank, std::move(peers)});
  }
  if (batch.entries.empty()) return;
  axis.device ? send_packed(*axis.device, batch, stream) : send_staged(axis, batch, stream);
}

void BlockCommunicator::send_packed(DeviceCommunicator& communicator, const Batch& batch, Stream& stream) {
  if (packing_buffer_use_) stream.wait(packing_buffer_use_);
  for (const Range columns : batch.split_columns(packing_buffer_.rows)) {
    const auto view_chunk = [&](const Batch::Entry& entry) {
      const int64_t rows = entry.message->target.rows;
      return DeviceMatrix<std::byte>{packing_buffer_.data + entry.row_offset * columns.size(), rows,
                                     columns.size(), rows};
    };
    std::vector<DeviceMessage> sends;
    std::vector<DeviceMessage> receives;
    for (const Batch::Entry& entry : batch.entries) {
      const DeviceMatrix<std::byte> chunk = view_chunk(entry);
      if (entry.is_outgoing) stream.copy(slice_columns(entry.message->source, columns), chunk);
      for (const int peer : entry.peers)
        (entry.is_outgoing ? sends : receives).push_back({peer, chunk.data, chunk.span()});
    }
    communicator.exchange(sends, receives, stream);
    for (const Batch::Entry& entry : batch.entries) {
      if (!entry.is_outgoing) stream.copy(view_chunk(entry), slice_columns(entry.message->target, columns));
    }
  }
  packing_buffer_use_ = stream.record();
}

// A stream downloads chunk c after it has uploaded chunk c - 2. So the host message for c tells a partner
// that c is in host memory and that c - 2 has been read, and the download of c + 2 can then overwrite it.
void BlockCommunicator::send_staged(const GridAxis& axis, const Batch& batch, Stream& stream) {
  const bool is_shared = shares_ring(axis);
  // Within a GPU the copies are fast, and each chunk costs context switches.
  const int64_t chunk_bytes =
      std::max(chunk_bytes_, is_shared ? axis.device_buffer_bytes / ring_chunk_count : 0);
  const std::vector<Range> chunks = batch.split_columns(chunk_bytes);
  const auto view_chunk = [&](const Batch::Entry& entry, size_t c) {
    std::byte* const ring = is_shared ? axis.shared_buffers[entry.message->from] : private_ring_;
    return view_packed(ring + c % ring_chunk_count * chunk_bytes + entry.row_offset * chunks[c].size(),
                       entry.message->target.rows, chunks[c].size());
  };
  const auto download_chunk = [&](size_t c) {
    for (const Batch::Entry& entry : batch.entries) {
      if (c < chunks.size() && entry.is_outgoing)
        stream.download(slice_columns(entry.message->source, chunks[c]), view_chunk(entry, c));
    }
    return stream.record();
  };
  const auto exchange_chunk = [&](size_t c) {
    std::array<std::vector<Message>, 2> messages;
    for (const Batch::Entry& entry : batch.entries) {
      for (const int peer : entry.peers)
        messages[entry.is_outgoing].push_back({peer, as_byte_span(view_chunk(entry, c))});
    }
    axis.host.exchange(messages[1], messages[0]);
  };
  std::set<int> partners;
  for (const Batch::Entry& entry : batch.entries) partners.insert(entry.peers.begin(), entry.peers.end());

  EventPtr downloaded = download_chunk(0);
  for (size_t c = 0; c < chunks.size(); ++c) {
    std::exchange(downloaded, download_chunk(c + 1))->wait();
    is_shared ? exchange_tokens(axis.host, partners) : exchange_chunk(c);
    for (const Batch::Entry& entry : batch.entries) {
      if (!entry.is_outgoing)
        stream.upload(view_chunk(entry, c), slice_columns(entry.message->target, chunks[c]));
    }
    executor_.defer_uploads_until(stream.record());
  }
  stream.synchronize();
  if (is_shared) exchange_tokens(axis.host, partners);
}

void BlockCommunicator::broadcast_panel(const GridAxis& axis, int root, const DeviceMatrix<std::byte>& panel,
                                        Stream& stream) {
  if (axis.host.get_size() == 1) return;
  if (axis.device) return axis.device->broadcast(root, panel.data, panel.span(), stream);
  if (shares_ring(axis))
    return send_messages(axis, std::array{BlockMessage{root, std::nullopt, panel, panel}}, stream);

  const RingBroadcast ring(axis.host, root, panel.span(), chunk_bytes_);
  const auto view_host = [&](int64_t c) {
    return view_packed(private_ring_ + c % ring_chunk_count * chunk_bytes_, ring.get_chunk_bytes(c));
  };
  const auto view_device = [&](int64_t c) {
    const int64_t bytes = ring.get_chunk_bytes(c);
    return DeviceMatrix<std::byte>{panel.data + c * ring.chunk_bytes, bytes, 1, bytes};
  };
  std::array<EventPtr, ring_chunk_count> copies;  // The last download into each chunk, or upload from it.
  for (int64_t c = 0; c <= ring.count_chunks(); ++c) {
    EventPtr& copy = copies[c % ring_chunk_count];
    std::vector<Message> sends;
    std::vector<Message> receives;
    if (ring.successor && c > 0) sends.push_back({*ring.successor, as_byte_span(view_host(c - 1))});
    if (ring.predecessor) {
      if (copy) copy->wait();
      if (c < ring.count_chunks()) receives.push_back({*ring.predecessor, as_byte_span(view_host(c))});
      axis.host.exchange(sends, receives);
      stream.upload(view_host(c), view_device(c));
      executor_.defer_uploads_until(copy = stream.record());
    } else {
      stream.download(view_device(c), view_host(c));
      copy = stream.record();
      if (c > 0) copies[(c - 1) % ring_chunk_count]->wait();
      axis.host.exchange(sends, {});
    }
  }
  stream.synchronize();
}

}  // namespace caldgemm::lu
