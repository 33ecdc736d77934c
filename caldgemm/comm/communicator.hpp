// Messages between processes, in host memory.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "caldgemm/device/device.hpp"

namespace caldgemm {

// A host buffer to send to rank `peer`, or to receive from it. It may be empty or exceed 2 GiB.
struct Message {
  int peer = 0;
  std::span<std::byte> bytes;
};

// The first bytes of a record in Communicator::reduce_maximum(), compared in order.
struct RecordKey {
  uint64_t major = 0, minor = 0;

  auto operator<=>(const RecordKey&) const = default;
};

// A group of processes with ranks from 0. All calls block, and come from the thread that called the solver.
class Communicator : public Interface {
 public:
  Communicator(int rank, int size) : rank_(rank), size_(size) {}

  [[nodiscard]] int get_rank() const { return rank_; }
  [[nodiscard]] int get_size() const { return size_; }

  // Starts all messages and returns once they are complete. No peer is the caller itself. The messages
  // between two ranks match in order and in size.
  virtual void exchange(std::span<const Message> sends, std::span<const Message> receives) = 0;
  // Collective. All ranks pass the same size.
  virtual void broadcast(int root, std::span<std::byte> bytes) = 0;
  // Collective. Replaces `record`, which starts with a RecordKey, by the one with the greatest key. No two
  // ranks pass the same key. It takes log4(size) rounds of exchange().
  virtual void reduce_maximum(std::span<std::byte> record);

  // Collective. Returns the `value` of each rank. T is trivially copyable.
  template <class T>
  std::vector<T> all_gather(const T& value) {
    std::vector<T> values(size_, value);
    all_gather_in_place(std::as_writable_bytes(std::span(values)));
    return values;
  }

 protected:
  // `bytes` has an equal part for each rank, and the caller has filled its own.
  virtual void all_gather_in_place(std::span<std::byte> bytes) = 0;

 private:
  int rank_, size_;
  std::vector<std::byte> received_records_;
};

// A group of one process.
class SelfCommunicator : public Communicator {
 public:
  SelfCommunicator() : Communicator(0, 1) {}

  void exchange(std::span<const Message> /*sends*/, std::span<const Message> /*receives*/) override {}
  void broadcast(int /*root*/, std::span<std::byte> /*bytes*/) override {}

 protected:
  void all_gather_in_place(std::span<std::byte> /*bytes*/) override {}
};

// All of these are collective.
// Returns the `text` of rank `root`.
std::string broadcast_text(Communicator& communicator, int root, std::string text);
// Returns the non-empty `text` of the lowest rank that has one.
std::string select_first_text(Communicator& communicator, const std::string& text);
double sum_over_ranks(Communicator& communicator, double value);
void wait_for_all_ranks(Communicator& communicator);
// If `work` throws on any rank, all ranks throw an Error such as "on HOST: CAUSE".
void run_on_all_ranks(Communicator& communicator, FunctionRef<void()> work);

}  // namespace caldgemm
