#include "tools/dgemm_bench/cluster/link_check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <future>

#include "caldgemm/comm/mpi_module.hpp"
#include "caldgemm/platform/clock.hpp"

namespace caldgemm::bench {
namespace {

constexpr int64_t min_transfer_words = 8 << 10, max_transfer_words = 2 << 20;
constexpr double target_transfer_seconds = 0.05;
// The first transfers only find the size. The fastest of the others gives the rate.
constexpr int transfer_count = 6, sizing_transfer_count = 2;
constexpr std::chrono::seconds link_timeout{120};

// Differs for each sender and index. Transfer t starts at index t, so a stale or misplaced word is wrong too.
uint64_t compute_pattern_word(int sender, int64_t index) {
  const uint64_t product = ((static_cast<uint64_t>(sender) << 32) + index + 1) * 0x9e3779b97f4a7c15;
  return product ^ (product >> 32);
}

// Ends the job unless it is destroyed within link_timeout.
class LinkWatchdog {
 public:
  explicit LinkWatchdog(const std::string& peer)
      : thread_([peer, finished = finished_.get_future()] {
          if (finished.wait_for(link_timeout) == std::future_status::timeout)
            abort_with_cause(nullptr,
                             fmt::format("timeout: no reply from {} for {} s", peer, link_timeout.count()));
        }) {}
  LinkWatchdog(const LinkWatchdog&) = delete;
  LinkWatchdog& operator=(const LinkWatchdog&) = delete;
  ~LinkWatchdog() { finished_.set_value(); }

 private:
  std::promise<void> finished_;
  std::jthread thread_;
};

class LinkCheck {
 public:
  explicit LinkCheck(Communicator& hosts)
      : hosts_(hosts), pattern_(max_transfer_words + transfer_count), received_(max_transfer_words) {
    for (int64_t i = 0; i < std::ssize(pattern_); ++i)
      pattern_[i] = compute_pattern_word(hosts.get_rank(), i);
  }

  void check_pair(int peer, LinkResult& result) {
    const LinkWatchdog watchdog(result.sender);
    // Waits until the peer has finished its previous pair, and opens the connection.
    std::array<uint64_t, 2> tokens{};
    hosts_.exchange(make_message(peer, tokens.data(), 1), make_message(peer, &tokens[1], 1));
    if (hosts_.get_rank() < peer) send_transfers(peer);
    receive_transfers(peer, result);
    if (hosts_.get_rank() > peer) send_transfers(peer);
  }

 private:
  template <class Word>
  static std::array<Message, 1> make_message(int peer, Word* words, int64_t count) {
    return {{{peer, std::as_writable_bytes(std::span(words, count))}}};
  }

  void send_transfers(int peer) {
    for (int transfer = 0; transfer < transfer_count; ++transfer) {
      int64_t count = 0;
      hosts_.exchange({}, make_message(peer, &count, 1));
      // A damaged request must not read beyond the pattern.
      hosts_.exchange(
          make_message(peer, &pattern_[transfer], std::clamp<int64_t>(count, 1, max_transfer_words)), {});
    }
  }

  // The receiver requests each transfer, so one clock times it.
  void receive_transfers(int peer, LinkResult& result) {
    double max_words_per_second = 0;
    for (int transfer = 0; transfer < transfer_count; ++transfer) {
      int64_t count = std::clamp(static_cast<int64_t>(max_words_per_second * target_transfer_seconds),
                                 min_transfer_words, max_transfer_words);
      const double seconds = measure_seconds([&] {
        hosts_.exchange(make_message(peer, &count, 1), make_message(peer, received_.data(), count));
      });
      if (transfer == sizing_transfer_count) max_words_per_second = 0;
      max_words_per_second = std::max(max_words_per_second, static_cast<double>(count) / seconds);
      result.word_count += count;
      for (int64_t i = 0; i < count; ++i)
        result.wrong_word_count += received_[i] != compute_pattern_word(peer, transfer + i) ? 1 : 0;
    }
    result.bytes_per_second = max_words_per_second * sizeof(uint64_t);
  }

  Communicator& hosts_;
  std::vector<uint64_t> pattern_, received_;
};

}  // namespace

std::vector<LinkResult> check_links(Communicator& hosts, const std::string& host_name) {
  const int size = hosts.get_size();
  std::vector<LinkResult> results;
  results.reserve(size);
  for (int rank = 0; rank < size; ++rank) results.push_back({broadcast_text(hosts, rank, host_name)});
  LinkCheck check(hosts);
  // Ranks i and j meet in round (i + j) mod size.
  for (int round = 0; round < size; ++round) {
    const int peer = (round + size - hosts.get_rank()) % size;
    if (peer != hosts.get_rank()) check.check_pair(peer, results[peer]);
  }
  results.erase(results.begin() + hosts.get_rank());
  return results;
}

}  // namespace caldgemm::bench
