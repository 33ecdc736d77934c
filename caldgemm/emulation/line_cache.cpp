#include "caldgemm/emulation/line_cache.hpp"

#include <algorithm>
#include <utility>

namespace caldgemm::int8 {

Planes<int8_t> LineCache::convert(Int8Kernels& kernels, const Lines& lines, int64_t first,
                                  const Range& terms) {
  if (std::exchange(first_term_, terms.first) != terms.first) std::ranges::fill(contents_, 0);
  const int split = encoding_.split;
  const int64_t first_col = first / split % planes_.cols;
  const Planes<int8_t> to = planes_.block(0, first_col, round_up(ceil_div(terms.count, split), term_step),
                                          ceil_div(lines.count, split));
  const auto get_end = [&](int64_t col_count) { return std::min(col_count * split, lines.count); };
  const auto replace = [&](int64_t col) {
    const int64_t end = first + get_end(col + 1);
    return std::exchange(contents_[first_col + col], end) != end;
  };
  for (const auto [col, count] : find_ranges(to.cols, replace)) {
    kernels.convert(lines.select_lines(col * split, get_end(col + count) - col * split)
                        .select_terms(terms.first, terms.count),
                    encoding_, to.block(0, col, to.rows, count));
  }
  return to;
}

}  // namespace caldgemm::int8
