// The planner: from a GEMM and a memory budget to one device's tiles, their order and its buffers.
// It is a pure function.
#pragma once

#include <deque>
#include <optional>

#include "caldgemm/blas/gemm/descriptor.hpp"
#include "caldgemm/blas/gemm/partition.hpp"
#include "caldgemm/emulation/layout.hpp"
#include "caldgemm/executor/operand_cache.hpp"

namespace caldgemm {

struct TilePlan {
  Axis rows, cols, depth;
  int64_t tile_capacity = 0;  // Elements in each of the `tile_slots` buffers for tiles of C.
  int64_t tile_slots = 0;
  WorkspaceSize workspace;
  std::deque<Rect> tiles;
  int64_t lines_uploaded = 0;  // Rows of A plus columns of B, with repeats.
  std::optional<int8::Layout> emulation = std::nullopt;

  // Whether operand blocks hold all of k, so that later tiles find them on the device.
  [[nodiscard]] bool keeps_operands() const { return depth.slots == 1; }
  // The largest corner of any rectangle of C, planned or not, that these buffers can take as one tile.
  [[nodiscard]] Rect fit_tile(const Rect& whole) const;
};

struct PlanLimits {
  int64_t memory = 0;
  int64_t max_allocation = 0;
  int64_t tile_edge = TileLimits::none;
  bool is_emulated = false;  // Slices k only where that saves traffic, and prefers thicker blocks.
};

// Plans `region` of C. Empty if the memory is too small for any tile.
std::optional<TilePlan> plan_tiles(const GemmDescriptor& gemm, const Rect& region, const PlanLimits& limits);

}  // namespace caldgemm
