#include "caldgemm/comm/shared_buffers.hpp"

#include <algorithm>

#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm {

SharedBuffers::SharedBuffers(MpiCommunicator& world, Device* common_device)
    : world_rank_(world.get_rank()), node_(world.split_by_node()) {
  if (node_->get_size() == 1) return;
  const int64_t spare_bytes = common_device != nullptr ? common_device->get_available_memory() / 32 : 0;
  int64_t bytes = std::min(round_down(std::ranges::min(node_->all_gather(spare_bytes)), shared_buffer_bytes),
                           16 * shared_buffer_bytes);
  if (common_device != nullptr && bytes > 0)
    window_ = common_device->allocate_shared(*node_, node_->get_size() * bytes);
  if (window_) {
    device_buffer_bytes_ = bytes;
  } else {
    bytes = shared_buffer_bytes;
    window_ = node_->allocate_shared(node_->get_size() * bytes);
  }
  if (!window_) return;
  const std::vector<int> world_ranks = node_->all_gather(world_rank_);
  for (int i = 0; i < node_->get_size(); ++i)
    buffers_[world_ranks[i]] = static_cast<std::byte*>(window_.get()) + i * bytes;
}

void SharedBuffers::pin_for_device(Communicator& world, Device* device) {
  const bool pins = window_ && device != nullptr && device_buffer_bytes_ == 0;
  // A page is on the NUMA node of the rank that touches it first.
  if (pins && !device->get_info().uses_host_cores) prefault(buffers_[world_rank_], shared_buffer_bytes);
  wait_for_all_ranks(world);
  if (pins) pinned_ = device->try_pin(window_, std::ssize(buffers_) * shared_buffer_bytes);
}

void SharedBuffers::assign_buffers(GridAxis& axis) const {
  const std::vector<int> ranks = axis.host.all_gather(world_rank_);
  if (!std::ranges::all_of(ranks, [&](int rank) { return buffers_.contains(rank); })) return;
  for (const int rank : ranks) axis.shared_buffers.push_back(buffers_.at(rank));
  axis.device_buffer_bytes = device_buffer_bytes_;
}

}  // namespace caldgemm
