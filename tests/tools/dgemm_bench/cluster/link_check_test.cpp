// The link check, between threads.
#include "tools/dgemm_bench/cluster/link_check.hpp"

#include <gtest/gtest.h>

#include <thread>

#include "caldgemm/comm/thread_grid.hpp"

namespace caldgemm::testing {
namespace {

// Flips one bit of the first large message from `faulty_sender`. Its delay keeps the transfers small.
class CorruptingCommunicator : public Communicator {
 public:
  CorruptingCommunicator(Communicator& inner, int faulty_sender)
      : Communicator(inner.get_rank(), inner.get_size()), inner_(inner), faulty_sender_(faulty_sender) {}

  void exchange(std::span<const Message> sends, std::span<const Message> receives) override {
    inner_.exchange(sends, receives);
    for (const auto& [peer, bytes] : receives) {
      if (bytes.size() <= sizeof(uint64_t)) continue;
      std::this_thread::sleep_for(std::chrono::milliseconds(30));
      if (peer != faulty_sender_) continue;
      bytes.back() ^= std::byte{1};
      faulty_sender_ = -1;
    }
  }
  void broadcast(int root, std::span<std::byte> bytes) override { inner_.broadcast(root, bytes); }

 protected:
  void all_gather_in_place(std::span<std::byte> /*bytes*/) override { FAIL(); }

 private:
  Communicator& inner_;
  int faulty_sender_;
};

TEST(LinkCheck, CoversEachPairAndFindsOneFlippedBit) {
  constexpr int host_count = 3;
  ThreadGrid grid(1, host_count);
  std::vector<std::string> summaries(host_count);
  const auto run_host = [&](int rank) {
    grid.run_process(rank, [&](Grid& process) {
      CorruptingCommunicator hosts(process.all, rank == 2 ? 0 : -1);
      for (const bench::LinkResult& link : bench::check_links(hosts, std::string(1, "abc"[rank]))) {
        EXPECT_GT(link.bytes_per_second, 0);
        summaries[rank] += link.sender + std::to_string(link.wrong_word_count);
      }
    });
  };
  {
    const std::jthread first(run_host, 0);
    const std::jthread second(run_host, 1);
    run_host(2);
  }
  grid.rethrow_failure();
  EXPECT_EQ(summaries, (std::vector<std::string>{"b0c0", "a0c0", "a1b0"}));
}

}  // namespace
}  // namespace caldgemm::testing
