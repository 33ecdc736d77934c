#include "python/native/strided_copy.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "caldgemm/platform/geometry.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm::python {
namespace {

constexpr int64_t tile_edge = 64;

// Copies the rows [first_row, end_row) of at most `tile_edge` columns. The tile's rows go through a buffer,
// since they would evict each other from the cache if the stride is a power of two.
template <int64_t size>
void copy_tile(const StridedCopy& copy, int64_t first_row, int64_t end_row, int64_t first_col,
               int64_t col_count) {
  constexpr int64_t cache_line = 64, pitch = tile_edge * size + cache_line;
  std::array<std::byte, tile_edge * pitch> buffer;  // NOLINT(*-member-init): written before it is read.
  const int64_t row_count = end_row - first_row;
  for (int64_t i = 0; i < row_count; ++i) {
    const std::byte* const row =
        copy.source + ((first_row + i) * copy.source_row_stride + first_col * copy.source_col_stride) * size;
    if (copy.source_col_stride == 1) {
      std::memcpy(buffer.data() + i * pitch, row, col_count * size);
      continue;
    }
    for (int64_t j = 0; j < col_count; ++j)
      std::memcpy(buffer.data() + i * pitch + j * size, row + j * copy.source_col_stride * size, size);
  }
  for (int64_t j = 0; j < col_count; ++j) {
    std::byte* const column = copy.target + (first_row + (first_col + j) * copy.target_ld) * size;
    for (int64_t i = 0; i < row_count; ++i)
      std::memcpy(column + i * size, buffer.data() + i * pitch + j * size, size);
  }
}

template <int64_t size>
void copy_columns(const StridedCopy& copy, int64_t first_col, int64_t col_count) {
  const auto get_first_row = [&](int64_t j) {
    return std::clamp<int64_t>(j + copy.min_offset, 0, copy.rows);
  };
  const auto get_end_row = [&](int64_t j) {
    return std::clamp<int64_t>(j + copy.max_offset + 1, 0, copy.rows);
  };
  const int64_t end_col = first_col + col_count;
  for (int64_t j = first_col; j < end_col && copy.source_row_stride != 1; j += tile_edge) {
    const int64_t width = std::min(tile_edge, end_col - j), end_row = get_end_row(j + width - 1);
    for (int64_t i = get_first_row(j); i < end_row; i += tile_edge)
      copy_tile<size>(copy, i, std::min(i + tile_edge, end_row), j, width);
  }
  for (int64_t j = first_col; j < end_col; ++j) {
    std::byte* const column = copy.target + j * copy.target_ld * size;
    const int64_t first_row = get_first_row(j), end_row = get_end_row(j);
    std::memset(column, 0, first_row * size);
    if (copy.source_row_stride == 1) {
      std::memcpy(column + first_row * size, copy.source + (first_row + j * copy.source_col_stride) * size,
                  (end_row - first_row) * size);
    }
    std::memset(column + end_row * size, 0, (copy.rows - end_row) * size);
  }
}

}  // namespace

void copy_strided(const StridedCopy& copy, size_t element_size) {
  if (copy.rows == 0) return;
  const auto body = element_size == 4   ? copy_columns<4>
                    : element_size == 8 ? copy_columns<8>
                                        : copy_columns<16>;
  // Several huge pages, so that threads rarely wait for the same page fault.
  constexpr int64_t min_task_bytes = 8 << 20;
  const int64_t grain =
      tile_edge * ceil_div(min_task_bytes, tile_edge * copy.rows * static_cast<int64_t>(element_size));
  parallel_for(copy.cols, grain, [&](int64_t first, int64_t count) { body(copy, first, count); });
}

}  // namespace caldgemm::python
