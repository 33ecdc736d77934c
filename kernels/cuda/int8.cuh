// What the kernels of emulated products share.
#pragma once

#include "kernels/cuda/int8.hpp"
#include "kernels/cuda/warp.cuh"

namespace caldgemm::cuda {

constexpr int divide_up(int64_t dividend, int64_t divisor) {
  return static_cast<int>((dividend + divisor - 1) / divisor);
}

// The index at which the residue of a product's row is stored. In this order, the 16 rows of a group that one
// thread gets from wgmma are contiguous.
constexpr unsigned get_stored_row(unsigned row) {
  static_assert(int8::row_group == 64);
  return row / 64 * 64 + row % 8 / 2 * 16 + row % 64 / 8 * 2 + row % 2;
}

// Lines::get_stored() and Lines::get_factor() for `count` elements, with the bounds checked once. One of the
// steps is 0.
template <int line_step, int term_step, int count, size_t parts>
__device__ void load_elements(const int8::Lines& lines, int64_t line, int64_t term,
                              int8::Element<parts> (&stored)[count], double (&factors)[count]) {
  constexpr int step = line_step + term_step;
  const int64_t remaining = line_step > 0 ? lines.count - line : lines.terms - term;
  const int extent = line < lines.count && term < lines.terms ? min(remaining, int64_t{count * step}) : 0;
  const int balanced_extent = lines.balance != nullptr ? extent : 0;
  const int sign = lines.is_b ? -1 : 1;
#pragma unroll
  for (int i = 0; i < count; ++i) {
    factors[i] = int8::power_of_two(
        sign * (i * term_step < balanced_extent ? lines.balance[term + i * term_step] : 0));
  }
  const auto load = [&](const auto* element) {
    element += parts * (lines.offset + line * lines.line_stride + term * lines.term_stride);
    const int64_t stride = parts * (line_step * lines.line_stride + term_step * lines.term_stride);
#pragma unroll
    for (int i = 0; i < count; ++i, element += stride) {
      stored[i][0] = i * step < extent ? __ldg(element) : 0;
      if constexpr (parts == 2)
        stored[i][1] = (i * step < extent ? __ldg(element + 1) : 0) * (lines.is_conjugated ? -1.0 : 1.0);
    }
  };
  is_single_precision(lines.precision) ? load(static_cast<const float*>(lines.data))
                                       : load(static_cast<const double*>(lines.data));
}

// The lowest byte of each argument.
__device__ inline unsigned pack_bytes(int32_t first, int32_t second, int32_t third, int32_t fourth) {
  return __byte_perm(__byte_perm(first, second, 0x40), __byte_perm(third, fourth, 0x40), 0x5410);
}

}  // namespace caldgemm::cuda
