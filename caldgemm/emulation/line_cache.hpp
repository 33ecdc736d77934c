// The converted lines of one operand, so that each line is converted once if the memory allows.
#pragma once

#include <vector>

#include "caldgemm/device/int8_kernels.hpp"

namespace caldgemm::int8 {

struct Range {
  int64_t first = 0, count = 0;
};

// The maximal ranges of [0, count) in which `predicate` holds. It is called once for each index.
template <class Predicate>
std::vector<Range> find_ranges(int64_t count, const Predicate& predicate) {
  std::vector<Range> ranges;
  for (int64_t i = 0; i < count; ++i) {
    if (!predicate(i)) continue;
    if (ranges.empty() || ranges.back().first + ranges.back().count != i) ranges.push_back({i, 0});
    ++ranges.back().count;
  }
  return ranges;
}

// Direct-mapped: a line's slot is its index modulo the capacity.
class LineCache {
 public:
  LineCache() = default;
  LineCache(const Planes<int8_t>& planes, Encoding encoding)
      : planes_(planes), encoding_(encoding), contents_(planes.cols) {}

  [[nodiscard]] int64_t get_capacity() const { return planes_.cols * encoding_.split; }

  // Queues the conversion of the missing lines. `lines` are whole, and start at the operand's line `first`,
  // which is a multiple of the encoding's split. Their slots must not wrap around.
  Planes<int8_t> convert(Int8Kernels& kernels, const Lines& lines, int64_t first, const Range& terms);

 private:
  Planes<int8_t> planes_;
  Encoding encoding_;
  // For each column of the planes, 1 plus the index of the last line in it, or 0.
  std::vector<int64_t> contents_;
  int64_t first_term_ = 0;
};

}  // namespace caldgemm::int8
