#include "tests/lapack/thread_grid.hpp"

#include <algorithm>
#include <numeric>
#include <random>
#include <thread>

#include "caldgemm/comm/thread_grid.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm::testing {
namespace {

// Only the messages between two ranks keep their order.
class DelayingCommunicator : public Communicator {
 public:
  DelayingCommunicator(Communicator& real, uint64_t seed)
      : Communicator(real.get_rank(), real.get_size()), real_(real), random_(seed) {}

  void exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    delay_call();
    real_.exchange(shuffle_peers(sends), shuffle_peers(receives));
  }
  void broadcast(int root, std::span<std::byte> bytes) override {
    delay_call();
    real_.broadcast(root, bytes);
  }

 protected:
  void all_gather_in_place(std::span<std::byte> bytes) override {
    const size_t part = bytes.size() / get_size();
    for (int root = 0; root < get_size(); ++root) broadcast(root, bytes.subspan(root * part, part));
  }

 private:
  void delay_call() {
    if (random_() % 16 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random_() % 300));
  }
  std::vector<Message> shuffle_peers(std::span<const Message> messages) {
    std::vector<int> priorities(get_size());
    std::iota(priorities.begin(), priorities.end(), 0);
    std::ranges::shuffle(priorities, random_);
    std::vector<Message> shuffled(messages.begin(), messages.end());
    std::ranges::stable_sort(shuffled, {}, [&](const Message& message) { return priorities[message.peer]; });
    return shuffled;
  }

  Communicator& real_;
  std::mt19937_64 random_;
};

}  // namespace

void run_on_grid(int rows, int cols, TestTransport transport, std::optional<uint64_t> delay_seed,
                 const std::function<void(Grid&)>& process) {
  ThreadGrid network(rows, cols);
  const int size = rows * cols;
  const Allocation shared = allocate_host(shared_buffer_bytes * size);
  const auto connect_and_run = [&](const Grid& plain) {
    const int rank = plain.all.get_rank();
    DelayingCommunicator row(plain.row.host, delay_seed.value_or(0) + rank);
    DelayingCommunicator column(plain.column.host, delay_seed.value_or(0) + size + rank);
    Grid grid = delay_seed ? Grid{plain.all, {row}, {column}} : plain;
    for (GridAxis* axis : {&grid.row, &grid.column}) {
      if (transport == TestTransport::shared_memory)
        axis->shared_buffers =
            axis->host.all_gather(static_cast<std::byte*>(shared.get()) + rank * shared_buffer_bytes);
      if (transport == TestTransport::peer_copies) axis->device = make_peer_communicator(axis->host);
      if (transport == TestTransport::direct) axis->device = make_direct_communicator(axis->host);
    }
    process(grid);
  };
  std::vector<std::jthread> threads(size);
  for (int rank = 0; rank < size; ++rank)
    threads[rank] = std::jthread([&, rank] { network.run_process(rank, connect_and_run); });
  threads.clear();
  network.rethrow_failure();
}

}  // namespace caldgemm::testing
