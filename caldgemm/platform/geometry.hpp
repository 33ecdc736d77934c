// Integer rounding and rectangular blocks of a matrix.
#pragma once

#include <cstdint>

namespace caldgemm {

constexpr int64_t ceil_div(int64_t value, int64_t divisor) { return (value + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t value, int64_t step) { return ceil_div(value, step) * step; }
constexpr int64_t round_down(int64_t value, int64_t step) { return value / step * step; }

struct Rect {
  int64_t row = 0, col = 0, rows = 0, cols = 0;

  [[nodiscard]] int64_t area() const { return rows * cols; }
  bool operator==(const Rect&) const = default;
};

// The elements (i, j) with min_offset <= i - j <= max_offset: a whole matrix, or a triangle.
struct Band {
  static constexpr int64_t unbounded = int64_t{1} << 56;
  int64_t min_offset = -unbounded, max_offset = unbounded;

  // The same elements, relative to the corner of a block.
  [[nodiscard]] Band within(const Rect& r) const {
    return {min_offset - r.row + r.col, max_offset - r.row + r.col};
  }
};

}  // namespace caldgemm
