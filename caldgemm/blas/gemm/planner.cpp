#include "caldgemm/blas/gemm/planner.hpp"

#include <algorithm>
#include <cmath>

namespace caldgemm {
namespace {

// All in elements. At the minimum sizes a transfer or a GEMM outweighs its launch latency.
constexpr int64_t min_block_elements = 256 << 10, max_block_elements = 32 << 20;
constexpr int64_t min_tile_elements = 512 << 10, max_tile_elements = 16 << 20;
constexpr int64_t min_memory = 1024;
// The host reads runs of 8 KiB 1.5 times as fast as runs of 2 KiB.
constexpr int64_t long_run = 1024, short_run = 256;
// Slots for streamed blocks: one in use, one being uploaded, and one to absorb jitter.
constexpr int64_t streaming_slots = 3;
constexpr int64_t max_tile_slots = 8;

// The rows or the columns of the region.
struct Dimension {
  int64_t extent;
  bool uploaded;  // Its operand is not on the device already.
  Axis axis;

  [[nodiscard]] int64_t count_blocks() const { return ceil_div(extent, axis.edge); }
  [[nodiscard]] int64_t get_block_lines() const { return uploaded ? pad_rows(axis.edge) : 0; }
  [[nodiscard]] int64_t count_lines() const { return uploaded ? extent : 0; }
};

struct PlanDraft {
  Dimension rows, cols;
  Axis depth;
  int64_t tile_area = 0, tile_slots = 0;
  int64_t lines_uploaded = 0;  // Rows of A plus columns of B, with repeats.

  // The shorter side stays on the device, one band at a time, while the longer one is streamed.
  [[nodiscard]] bool bands_are_rows() const { return rows.extent <= cols.extent; }
};

PlanDraft make_empty_draft(const GemmDescriptor& gemm, const Rect& region) {
  return {.rows = {region.rows, gemm.a != MemoryKind::device, {.origin = region.row}},
          .cols = {region.cols, gemm.b != MemoryKind::device, {.origin = region.col}},
          .depth = {}};
}

// Thin enough that computing starts early, and thick enough to transfer at full speed.
int64_t choose_block_edge(int64_t extent, int64_t k, int64_t run, const PlanLimits& limits) {
  // Each emulated tile reads all residues of its longer side from device memory.
  const int64_t max_edge = limits.is_emulated && extent >= 24 * long_run ? 2 * long_run : long_run;
  const int64_t preferred = std::max(std::clamp(extent / 8, run, max_edge), min_block_elements / k);
  return get_balanced_edge(extent, std::min(preferred, limits.tile_edge));
}

// Operand blocks hold all of k and stay cached for later tiles.
std::optional<PlanDraft> draft_whole_depth(const GemmDescriptor& gemm, const Rect& region, int64_t memory,
                                           const PlanLimits& limits) {
  const int64_t k = gemm.shape.k;
  PlanDraft draft = make_empty_draft(gemm, region);
  draft.rows.axis.edge = choose_block_edge(region.rows, k, long_run, limits);
  draft.cols.axis.edge = choose_block_edge(region.cols, k, gemm.b_transposed ? long_run : short_run, limits);
  draft.depth.edge = k;
  draft.tile_area =
      std::min(std::clamp(region.area() / 32, min_tile_elements, max_tile_elements), memory / 32);
  draft.tile_slots = std::clamp<int64_t>(memory / 16 / draft.tile_area, 2, max_tile_slots);

  Dimension& band = draft.bands_are_rows() ? draft.rows : draft.cols;
  Dimension& stream = draft.bands_are_rows() ? draft.cols : draft.rows;
  const int64_t room = (memory - draft.tile_slots * draft.tile_area) / pad_rows(k);
  const auto count_fitting_blocks = [](const Dimension& side, int64_t lines) {
    return lines < 0       ? 0
           : side.uploaded ? std::min(side.count_blocks(), lines / side.get_block_lines())
                           : side.count_blocks();
  };
  const int64_t max_blocks = count_fitting_blocks(
      band, room - std::min(stream.count_blocks(), streaming_slots) * stream.get_block_lines());
  if (max_blocks == 0) return std::nullopt;
  const int64_t bands = ceil_div(band.count_blocks(), max_blocks);
  band.axis.slots = ceil_div(band.count_blocks(), bands);
  // Beyond the square, a streamed block is multiplied with the whole band at once, so caching it gains
  // nothing.
  const int64_t square = ceil_div(band.axis.get_capacity(), stream.axis.edge);
  stream.axis.slots = std::min(count_fitting_blocks(stream, room - band.axis.slots * band.get_block_lines()),
                               square + max_tile_slots);
  draft.lines_uploaded =
      band.count_lines() + stream.count_lines() * (stream.axis.slots == stream.count_blocks() ? 1 : bands);
  return draft;
}

// Large tiles stay on the device while slices of k are streamed.
PlanDraft draft_sliced_depth(const GemmDescriptor& gemm, const Rect& region, int64_t memory,
                             int64_t tile_edge) {
  PlanDraft draft = make_empty_draft(gemm, region);
  draft.tile_slots = 2;
  const auto edge = std::min(tile_edge, static_cast<int64_t>(std::sqrt(static_cast<double>(memory) * 3 / 8)));
  draft.rows.axis.edge = get_balanced_edge(region.rows, edge);
  draft.cols.axis.edge = get_balanced_edge(region.cols, edge);
  draft.tile_area = draft.rows.axis.edge * draft.cols.axis.edge;
  const int64_t lines = pad_rows(draft.rows.axis.edge) + pad_rows(draft.cols.axis.edge);
  const int64_t preferred =
      std::clamp(gemm.shape.k / 16, 2 * min_block_elements / lines, 2 * max_block_elements / lines);
  draft.depth = {
      .edge = get_balanced_edge(gemm.shape.k, std::min(preferred, memory / 4 / streaming_slots / lines)),
      .slots = streaming_slots};
  draft.lines_uploaded = draft.rows.count_lines() * draft.cols.count_blocks() +
                         draft.cols.count_lines() * draft.rows.count_blocks();
  return draft;
}

// Each band grows from a corner as a square, so that each uploaded block enables as many flops as possible.
std::deque<Rect> order_in_growing_squares(const PlanDraft& draft) {
  const Dimension& band = draft.bands_are_rows() ? draft.rows : draft.cols;
  const Dimension& stream = draft.bands_are_rows() ? draft.cols : draft.rows;
  std::deque<Rect> strips;
  const auto add = [&](int64_t band_first, int64_t band_count, int64_t stream_first, int64_t stream_count) {
    if (band_count == 0 || stream_count == 0) return;
    band_first += band.axis.origin;
    stream_first += stream.axis.origin;
    strips.push_back(draft.bands_are_rows() ? Rect{band_first, stream_first, band_count, stream_count}
                                            : Rect{stream_first, band_first, stream_count, band_count});
  };
  for (int64_t first = 0; first < band.extent; first += band.axis.get_capacity()) {
    const int64_t width = std::min(band.axis.get_capacity(), band.extent - first);
    const int64_t cached = std::min(stream.axis.get_capacity(), stream.extent);
    for (int64_t i = 0, j = 0; i < width || j < stream.extent;) {
      if (i < width && (i <= j || j >= cached)) {
        const int64_t count = std::min(band.axis.edge, width - i);
        add(first + i, count, 0, j);
        i += count;
      } else {
        const int64_t count = std::min(stream.axis.edge, stream.extent - j);
        add(first, i, j, count);
        j += count;
      }
    }
  }
  return strips;
}

TilePlan finalize_plan(const PlanDraft& draft, const GemmDescriptor& gemm, int64_t tile_edge) {
  TilePlan plan{draft.rows.axis, draft.cols.axis, draft.depth, 0, 0, {}, {}, draft.lines_uploaded};
  int64_t remaining_area = draft.rows.extent * draft.cols.extent;
  for (std::deque<Rect> strips = order_in_growing_squares(draft); !strips.empty();) {
    const Rect strip = strips.front();
    strips.pop_front();
    // Nothing overlaps the last tile's download, so tiles shrink towards the end.
    const int64_t taper =
        plan.keeps_operands() ? std::max(remaining_area / 3, min_tile_elements) : TileLimits::none;
    const Rect tile = cut_corner(strip, {tile_edge, tile_edge, std::min(draft.tile_area, taper)});
    push_remainder(strip, tile, strips);
    plan.tiles.push_back(tile);
    plan.tile_capacity = std::max(plan.tile_capacity, round_up(pad_rows(tile.rows) * tile.cols, 16));
    remaining_area -= tile.area();
  }
  plan.tile_slots = gemm.c == MemoryKind::device ? 0 : std::min(draft.tile_slots, std::ssize(plan.tiles) + 1);
  const auto bytes_for = [&](const Dimension& side) {
    return side.uploaded ? pad_rows(side.axis.get_capacity()) * pad_rows(plan.depth.get_capacity()) *
                               get_element_size(gemm.precision)
                         : 0;
  };
  plan.workspace = {bytes_for(draft.rows), bytes_for(draft.cols),
                    plan.tile_slots * plan.tile_capacity * get_element_size(gemm.precision)};
  return plan;
}

}  // namespace

Rect TilePlan::fit_tile(const Rect& whole) const {
  Rect tile = cut_corner(whole, {rows.get_capacity() - rows.get_offset(whole.row),
                                 cols.get_capacity() - cols.get_offset(whole.col), tile_capacity});
  tile.rows = std::min(tile.rows, tile_capacity);
  tile.cols = std::min(tile.cols, tile_capacity / pad_rows(tile.rows));
  return tile;
}

std::optional<TilePlan> plan_tiles(const GemmDescriptor& gemm, const Rect& region, const PlanLimits& limits) {
  // A draft ignores some padding and the limit on one buffer: if it exceeds either, it is retried with less
  // memory.
  for (int64_t memory = limits.memory / get_element_size(gemm.precision); memory >= min_memory;
       memory -= memory / 8) {
    const std::optional<PlanDraft> whole = draft_whole_depth(gemm, region, memory, limits);
    const PlanDraft sliced = draft_sliced_depth(gemm, region, memory, limits.tile_edge);
    // For the same traffic, slices of a deep product overlaps better and need less memory.
    const bool deep = !limits.is_emulated && gemm.shape.k / 8 >= std::max(region.rows, region.cols);
    const bool slice = !whole || sliced.lines_uploaded < whole->lines_uploaded ||
                       (deep && sliced.lines_uploaded == whole->lines_uploaded);
    TilePlan plan = finalize_plan(slice ? sliced : *whole, gemm, limits.tile_edge);
    const auto [a, b, tiles] = plan.workspace;
    if (a + b + tiles <= limits.memory && std::max({a, b, tiles}) <= limits.max_allocation) return plan;
  }
  return std::nullopt;
}

}  // namespace caldgemm
