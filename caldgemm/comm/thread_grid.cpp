#include "caldgemm/comm/thread_grid.hpp"

#include <array>

#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {

// Its rank r is the grid's rank first + r * stride.
class ThreadGrid::Endpoint : public Communicator {
 public:
  Endpoint(ThreadGrid& grid, int rank, int size, int first, int stride)
      : Communicator(rank, size), grid_(grid), first_(first), stride_(stride) {}

  void broadcast(int root, std::span<std::byte> bytes) override {
    if (get_rank() != root) return exchange({}, std::array{Message{root, bytes}});
    std::vector<Message> sends;
    for (int rank = 0; rank < get_size(); ++rank) {
      if (rank != root) sends.push_back({rank, bytes});
    }
    exchange(sends, {});
  }

  void exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    std::unique_lock lock(grid_.mutex_);
    try {
      transfer_messages(sends, receives, lock);
    } catch (...) {
      // Set while the lock is held, since the other threads may still have this one's buffers in their
      // queues.
      if (!grid_.failure_) grid_.failure_ = std::current_exception();
      throw;
    }
  }

 protected:
  void all_gather_in_place(std::span<std::byte> bytes) override {
    const size_t part = bytes.size() / get_size();
    for (int root = 0; root < get_size(); ++root) broadcast(root, bytes.subspan(root * part, part));
  }

 private:
  void transfer_messages(std::span<const Message> sends, std::span<const Message> receives,
                         std::unique_lock<std::mutex>& lock) {
    const auto wait_until = [&](const auto& predicate) {
      grid_.changed_.wait(lock, [&] { return predicate() || grid_.failure_; });
      if (grid_.failure_) throw_error(CALDGEMM_SYSTEM_ERROR, "another thread of the grid has failed");
    };
    for (const auto& [peer, bytes] : sends) get_queue(get_rank(), peer).push_back(bytes);
    if (!sends.empty()) grid_.changed_.notify_all();
    for (const Message& message : receives) {
      auto& queue = get_queue(message.peer, get_rank());
      wait_until([&] { return !queue.empty(); });
      if (queue.front().size() != message.bytes.size()) {
        throw_error(CALDGEMM_SYSTEM_ERROR, "a message has {} bytes; expected {}", queue.front().size(),
                    message.bytes.size());
      }
      std::ranges::copy(queue.front(), message.bytes.begin());
      queue.pop_front();
      if (queue.empty()) grid_.changed_.notify_all();
    }
    for (const Message& message : sends)
      wait_until([&] { return get_queue(get_rank(), message.peer).empty(); });
  }

  std::deque<std::span<std::byte>>& get_queue(int sender, int receiver) {
    return grid_.in_flight_[{first_ + sender * stride_, first_ + receiver * stride_}];
  }

  ThreadGrid& grid_;
  int first_, stride_;
};

void ThreadGrid::run_process(int rank, FunctionRef<void(Grid&)> process) noexcept {
  try {
    Endpoint all(*this, rank, rows_ * cols_, 0, 1);
    Endpoint row(*this, rank % cols_, cols_, rank - rank % cols_, 1);
    Endpoint column(*this, rank / cols_, rows_, rank % cols_, cols_);
    Grid grid{all, {row}, {column}};
    process(grid);
  } catch (...) {
    abort_threads();
  }
}

void ThreadGrid::abort_threads() noexcept {
  const std::lock_guard lock(mutex_);
  if (!failure_) failure_ = std::current_exception();
  changed_.notify_all();
}

void ThreadGrid::rethrow_failure() const {
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace caldgemm
