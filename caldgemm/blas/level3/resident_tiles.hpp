// The tiles of a Level-3 call on one device, and their time with emulated products. Pure functions.
#pragma once

#include <algorithm>
#include <deque>
#include <vector>

#include "caldgemm/blas/level3/level3.hpp"
#include "caldgemm/emulation/layout.hpp"
#include "caldgemm/platform/function_ref.hpp"
#include "caldgemm/platform/settings.hpp"

namespace caldgemm {

// A tile's extent along the order, and across it.
struct Tiling {
  int64_t thickness = 0, length = 0;
};

constexpr int64_t min_tile_thickness = 256, max_tile_thickness = 1024, max_tile_length = 16384;

// The largest diagonal block that SYMM and the rank updates compute as a general product.
constexpr int64_t get_max_general_order(Routine routine) {
  return routine == Routine::trmm || routine == Routine::trsm ? level3_grid : max_tile_thickness;
}

template <class T>
int64_t get_extent_across(const Level3<T, OnHost>& call) {
  return call.is_rank_update() ? call.order() : call.breadth();
}

// Native tiles are thin, so that work starts early. An emulated product converts its operands, which only a
// thick tile amortises.
template <class T>
Tiling choose_tiling(const Level3<T, OnHost>& call, bool emulated, const Settings& settings) {
  // Splitting a narrower call into bands costs more in launches and short copies than an early start gains.
  constexpr int64_t max_unsplit_length = 4096;
  const int64_t across = get_extent_across(call);
  const int64_t longer = std::max(call.order(), across);
  const auto clamp_edge = [&](int64_t preferred, int64_t min_edge, int64_t max_edge) {
    return round_up(
        std::min(std::clamp(preferred, min_edge, max_edge), settings.tile_size.value_or(max_edge)),
        level3_grid);
  };
  // A solve launches many small kernels for each tile of any length, so its tiles are thinner and longer.
  const bool solves = call.routine == Routine::trsm;
  const int64_t thin =
      clamp_edge(longer / 8, min_tile_thickness, solves ? max_tile_thickness / 2 : max_tile_thickness);
  const bool has_whole_lines =
      (solves || (!emulated && across <= max_unsplit_length)) && call.order() >= 4 * thin;
  return {
      emulated ? clamp_edge(longer / 4, min_tile_thickness, int8::max_tile_edge) : thin,
      clamp_edge(has_whole_lines ? across : ceil_div(across, 4), 4 * min_tile_thickness, max_tile_length)};
}

// In an order for compute_level3_block().
template <class T>
std::deque<Rect> list_tiles(const Level3<T, OnHost>& call, const Tiling& tiling) {
  const auto split = [](int64_t extent, int64_t step) {
    std::vector<Lines> parts;
    for (int64_t first = 0; first < extent; first += step)
      parts.push_back({first, std::min(step, extent - first)});
    return parts;
  };
  std::vector<Lines> bands = split(call.order(), tiling.thickness);
  if (runs_backwards(call)) std::ranges::reverse(bands);
  std::deque<Rect> tiles;
  if (!call.is_rank_update()) {
    for (const Lines& across : split(call.breadth(), tiling.length)) {
      for (const Lines& along : bands) tiles.push_back(call.rect(along, across));
    }
    return tiles;
  }
  for (const auto [first, count] : bands) {
    tiles.push_back({first, first, count, count});
    for (const Lines& part : split(first, tiling.length))
      tiles.push_back(call.lower ? Rect{first, part.first, count, part.count}
                                 : Rect{part.first, first, part.count, count});
  }
  return tiles;
}

// No product of a tile is larger in any dimension.
template <class T>
Shape get_largest_product(const Level3<T, OnHost>& call, const Tiling& tiling) {
  const int64_t along = std::min(tiling.thickness, call.order());
  const int64_t across = std::min(tiling.length, get_extent_across(call));
  if (call.is_rank_update())
    return call.lower ? Shape{along, across, call.breadth()} : Shape{across, along, call.breadth()};
  return call.side == Side::left ? Shape{along, across, call.order()} : Shape{across, along, call.order()};
}

// A target of the recursion that only visits the products. Triangular leaves go to `visit_triangle`.
template <class T>
struct ProductVisitor {
  FunctionRef<void(const Product<T, OnHost>&)> gemm;
  FunctionRef<void(const Shape&)> visit_triangle;

  static bool is_leaf(const Level3<T, OnHost>& call) {
    return call.order() <= get_max_general_order(call.routine);
  }
  void compute_leaf(const Level3<T, OnHost>& call) const {
    if (!call.is_rank_update()) return visit_triangle(call.shape());
    for (int term = 0; term < call.count_terms(); ++term) gemm(call.get_term(term));
  }
  void visit_tiles(const Level3<T, OnHost>& call, const Tiling& tiling) {
    for (const Rect& tile : list_tiles(call, tiling)) compute_level3_block(*this, call, tile);
  }
};

template <class T>
Product<T, OnHost> find_costliest_product(const Level3<T, OnHost>& call, const Tiling& tiling) {
  Product<T, OnHost> largest_product;
  const auto keep_costlier = [&](const Product<T, OnHost>& product) {
    if (product.shape().flops() > largest_product.shape().flops()) largest_product = product;
  };
  ProductVisitor<T>{keep_costlier, [](const Shape& /*shape*/) {}}.visit_tiles(call, tiling);
  return largest_product;
}

// The device's compute time with each product in the faster arithmetic, given `memory` bytes for emulation.
// It includes the first tile's upload and the last one's download at `link_rate` bytes per second, which
// nothing overlaps.
template <class T>
double estimate_emulated_level3(const Level3<T, OnHost>& call, const Tiling& tiling, int64_t memory,
                                const int8::Rates& rates, double link_rate) {
  const Shape tile = get_largest_product(call, tiling);
  double seconds = 2.0 * static_cast<double>(tile.m * tile.n) * sizeof(T) / link_rate;
  const auto add_seconds = [&](const Shape& shape) {
    const std::optional<int8::Layout> layout = int8::fit_layout(shape, memory, precision_of<T>);
    seconds += layout && int8::is_faster_than_native(*layout, rates)
                   ? int8::predicted_seconds(*layout, rates)
                   : flop_factor<T> * shape.flops() / rates.native_flops;
  };
  ProductVisitor<T>{[&](const Product<T, OnHost>& product) { add_seconds(product.shape()); }, add_seconds}
      .visit_tiles(call, tiling);
  return seconds;
}

}  // namespace caldgemm
