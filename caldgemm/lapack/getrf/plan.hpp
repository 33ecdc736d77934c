// The partition of an LU: a pure function of the problem and the limits, so all processes get the same plan.
// The matrix is split into block columns. Those that cross the diagonal are factored, as panels.
#pragma once

#include <optional>
#include <vector>

#include "caldgemm/comm/grid.hpp"
#include "caldgemm/device/precision.hpp"

namespace caldgemm::lu {

// The half-open range [first, end) of rows, columns or block columns.
struct Range {
  int64_t first = 0, end = 0;

  [[nodiscard]] int64_t size() const { return end - first; }
  [[nodiscard]] bool contains(int64_t index) const { return first <= index && index < end; }
  // The same range relative to `origin`.
  Range operator-(int64_t origin) const { return {first - origin, end - origin}; }
};

// Of an m x n LU in a real type.
double count_getrf_flops(int64_t m, int64_t n);

struct Problem {
  int64_t m = 0, n = 0;
  BlockCyclic rows = {}, cols = {};  // Of this process.
  bool is_resident = false;          // The matrix is in device memory.
  Precision precision = Precision::d;
  bool shares_matrix = false;  // The processes are threads, and each passes the whole matrix in host memory.

  [[nodiscard]] int64_t get_element_size() const { return caldgemm::get_element_size(precision); }
  [[nodiscard]] int count_processes() const { return rows.process_count * cols.process_count; }
  [[nodiscard]] bool is_distributed() const { return count_processes() > 1; }
};

struct Limits {
  int64_t memory = 0, max_allocation = 0;
  // The device's flops during the upload of one element, counted as for a real type.
  double flops_per_element = 0;
  std::optional<int64_t> max_width = std::nullopt;
  // 0 for native updates. Otherwise the optimal panel width is sqrt(width_coefficient * remaining columns).
  double width_coefficient = 0;
  bool is_time_sliced = false;  // Some processes share a GPU.
};

// Block columns that are contiguous in one device allocation.
struct Segment {
  Range blocks;
  int64_t allocation = 0;
};

// Each of `panels` in turn updates the block columns `blocks`. A panel that is among them is factored first.
struct Pass {
  Range blocks, panels;
  bool uses_buffered_panels = false;  // All of `panels` are factored, and still on the device.
};

// Block columns that are on the device together. The first passes work on those that are uploaded first.
struct Slab {
  Range blocks;
  std::vector<Pass> passes;
};

struct Plan {
  Problem problem;
  std::vector<int64_t> edges;  // Block column j has the columns [edges[j], edges[j + 1]).
  int64_t panel_count = 0;
  int64_t max_width = 0;  // Of a block column.
  std::vector<Slab> slabs;
  std::vector<Segment> segments;
  std::vector<int64_t> allocation_cols;
  int64_t panel_buffer_count = 0;   // For panels that come from the host or from other processes.
  int64_t swap_workspace_rows = 0;  // Above each local column, for the rows that process rows exchange.
  int64_t ld = 0;                   // Of the allocations, including the swap workspace.
  // The columns of U that an update can transpose at a time; 0 if its products are too small to gain by that.
  int64_t transposed_cols = 0;
  bool is_time_sliced = false;
  // One process of a column factors each panel, since time-sliced processes would need milliseconds for a
  // reduction.
  bool gathers_panels = false;
  // From this column on, a panel's reductions take about as long as the update that should hide them.
  int64_t first_exposed_column = 0;

  [[nodiscard]] int64_t count_blocks() const { return std::ssize(edges) - 1; }
  [[nodiscard]] Range get_columns(Range blocks) const { return {edges[blocks.first], edges[blocks.end]}; }
  [[nodiscard]] Range get_columns(int64_t block) const { return get_columns({block, block + 1}); }
  // The local rows that `process_row` has in the diagonal block of panel k. Its later rows are below that
  // block, which consists of these rows of each process row in turn.
  [[nodiscard]] Range get_top_rows(int64_t k, int process_row) const;
  // The index of the first of those rows within the diagonal block.
  [[nodiscard]] int64_t get_top_position(int64_t k, int process_row) const;
  // Whether this process factors and broadcasts panel k before the trailing update by panel k - 1. That
  // update's row exchange then overlaps the next panel.
  [[nodiscard]] bool precedes_update(int64_t k) const;
  // Of a panel buffer: a diagonal block and the local rows below it.
  [[nodiscard]] int64_t count_buffer_rows() const;
  // The most rows of all messages in one exchange within a process column.
  [[nodiscard]] int64_t count_message_rows() const;
  // Of the device memory in which those messages are packed.
  [[nodiscard]] int64_t count_packing_elements() const;
  [[nodiscard]] const Segment& find_segment(int64_t block) const;

  // Splits an update into parts that lie in one segment each. With several process rows on separate GPUs
  // there are at least three, so that the row exchange of one overlaps the GEMM of another.
  [[nodiscard]] std::vector<Range> split_update(Range blocks) const;
};

// A GEMM with a smaller m or k gains nothing from a transposed U.
constexpr int64_t min_transposing_m = 4096, min_transposing_k = 512;

// Keeps the columns of a device matrix aligned.
constexpr int64_t pad_rows(int64_t rows) { return round_up(std::max<int64_t>(rows, 1), 16); }

// Empty if not even block columns of width 1 fit.
std::optional<Plan> make_plan(const Problem& problem, const Limits& limits);

}  // namespace caldgemm::lu
