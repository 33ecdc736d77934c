// A host matrix's copy on a device. It is uploaded in square cells, each when a command first needs it.
// A source in the device's memory is used in place.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "caldgemm/blas/level3/level3.hpp"
#include "caldgemm/executor/operand_cache.hpp"

namespace caldgemm {

template <class T>
class DeviceMatrixCache {
 public:
  [[nodiscard]] static int64_t count_bytes(const HostMatrix<const T>& source, MemoryKind kind) {
    return kind == MemoryKind::device ? 0 : pad_rows(source.rows) * source.cols * int64_t{sizeof(T)};
  }

  DeviceMatrixCache(Executor& executor, const HostMatrix<const T>& source, MemoryKind kind, void* storage)
      : executor_(executor),
        source_(source),
        kind_(kind),
        copy_(kind == MemoryKind::device
                  ? DeviceMatrix<T>{{const_cast<T*>(source.data), 0}, source.rows, source.cols, source.ld}
                  : DeviceMatrix<T>{{storage, 0}, source.rows, source.cols, pad_rows(source.rows)}),
        cell_rows_(ceil_div(source.rows, level3_grid)),
        is_uploaded_(cell_rows_ * ceil_div(source.cols, level3_grid)) {}

  // The source is the triangle A of `call`, and cells beyond it are never uploaded.
  void restrict_to_triangle(const Level3<T, OnHost>& call) {
    const bool lower = call.triangle().is_stored_lower();
    const int64_t skipped = call.unit ? 1 : 0;
    triangle_ = lower ? Band{.min_offset = skipped} : Band{.max_offset = -skipped};
    for (int64_t j = 0; j < cell_rows_; ++j) {
      for (int64_t i = 0; i < cell_rows_; ++i) is_uploaded_[i + j * cell_rows_] = i != j && (i > j) != lower;
    }
  }

  [[nodiscard]] const DeviceMatrix<T>& get_matrix() const { return copy_; }

  // Submits the uploads that this block of get_matrix() lacks. Ignores blocks of other matrices.
  void fetch(const DeviceMatrix<const T>& block) {
    if (kind_ == MemoryKind::device || block.data.handle != copy_.data.handle || block.empty()) return;
    const int64_t row = block.data.offset % copy_.ld;
    const int64_t col = block.data.offset / copy_.ld;
    const int64_t row_end = ceil_div(row + block.rows, level3_grid);
    // Adjacent columns of cells that lack the same rows are uploaded as one block.
    Rect cells;
    for (int64_t j = col / level3_grid; j < ceil_div(col + block.cols, level3_grid); ++j) {
      for (Lines run{row / level3_grid, 0}; (run = take_missing_run(run.end(), row_end, j)).count > 0;) {
        if (cells.row == run.first && cells.rows == run.count && cells.col + cells.cols == j) {
          ++cells.cols;
        } else {
          upload_cells(cells);
          cells = {run.first, j, run.count, 1};
        }
      }
    }
    upload_cells(cells);
  }

 private:
  // In cells. Marks the run as uploaded.
  [[nodiscard]] Lines take_missing_run(int64_t first, int64_t end, int64_t column) {
    const auto cells = is_uploaded_.begin() + column * cell_rows_;
    const auto begin = std::find(cells + first, cells + end, false);
    const auto stop = std::find(begin, cells + end, true);
    std::fill(begin, stop, true);
    return {begin - cells, stop - begin};
  }

  [[nodiscard]] Rect to_elements(const Rect& cells) const {
    const int64_t row = cells.row * level3_grid;
    const int64_t col = cells.col * level3_grid;
    return {row, col, std::min(cells.rows * level3_grid, source_.rows - row),
            std::min(cells.cols * level3_grid, source_.cols - col)};
  }

  void upload_cells(const Rect& cells) {
    if (cells.area() == 0) return;
    const Rect part = to_elements(cells);
    // DMA would read the other half of a diagonal cell.
    const bool is_diagonal =
        triangle_ && cells.row < cells.col + cells.cols && cells.col < cells.row + cells.rows;
    executor_.upload(source_.block(part), is_diagonal ? MemoryKind::pageable : kind_, copy_.block(part),
                     nullptr, is_diagonal ? triangle_->within(part) : Band());
  }

  Executor& executor_;
  HostMatrix<const T> source_;
  MemoryKind kind_;
  DeviceMatrix<T> copy_;
  int64_t cell_rows_;
  std::vector<bool> is_uploaded_;
  std::optional<Band> triangle_;  // What may be read of the source, if not all.
};

}  // namespace caldgemm
