#include "caldgemm/comm/communicator.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"

namespace caldgemm {
namespace {

RecordKey get_record_key(std::span<const std::byte> record) {
  RecordKey key;
  std::memcpy(static_cast<void*>(&key), record.data(), sizeof key);
  return key;
}

}  // namespace

// Dissemination: after each round, a rank has the maximum of `radix` times as many predecessors. A record may
// be counted twice, so the size need not be a power of the radix.
void Communicator::reduce_maximum(std::span<std::byte> record) {
  constexpr int radix = 4;
  received_records_.resize((radix - 1) * record.size());
  for (int stride = 1; stride < size_; stride *= radix) {
    std::array<Message, radix - 1> sends;
    std::array<Message, radix - 1> receives;
    size_t count = 0;
    for (int distance = stride; count < sends.size() && distance < size_; distance += stride, ++count) {
      sends[count] = {(rank_ + distance) % size_, record};
      receives[count] = {(rank_ + size_ - distance) % size_,
                         std::span(received_records_).subspan(count * record.size(), record.size())};
    }
    exchange(std::span(sends).first(count), std::span(receives).first(count));
    for (const Message& message : std::span(receives).first(count)) {
      if (get_record_key(message.bytes) > get_record_key(record))
        std::ranges::copy(message.bytes, record.begin());
    }
  }
}

std::string broadcast_text(Communicator& communicator, int root, std::string text) {
  size_t length = text.size();
  communicator.broadcast(root, std::as_writable_bytes(std::span(&length, 1)));
  text.resize(length);
  communicator.broadcast(root, std::as_writable_bytes(std::span(text)));
  return text;
}

std::string select_first_text(Communicator& communicator, const std::string& text) {
  const int size = communicator.get_size();
  const int root = std::ranges::min(communicator.all_gather(text.empty() ? size : communicator.get_rank()));
  return root == size ? "" : broadcast_text(communicator, root, text);
}

double sum_over_ranks(Communicator& communicator, double value) {
  const std::vector<double> values = communicator.all_gather(value);
  return std::accumulate(values.begin(), values.end(), 0.0);
}

void wait_for_all_ranks(Communicator& communicator) { communicator.all_gather(0); }

void run_on_all_ranks(Communicator& communicator, FunctionRef<void()> work) {
  std::string failure;
  try {
    work();
  } catch (const std::exception& error) {
    failure = fmt::format("on {}: {}", get_host_name(), error.what());
  }
  failure = select_first_text(communicator, failure);
  if (!failure.empty()) throw_error(CALDGEMM_SYSTEM_ERROR, "{}", failure);
}

}  // namespace caldgemm
