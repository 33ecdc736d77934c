#include "caldgemm/emulation/layout.hpp"

#include <algorithm>

#include "caldgemm/emulation/certificate.hpp"

namespace caldgemm::int8 {
namespace {

constexpr int64_t region_alignment = 1024;
// A smaller C does not fill a GPU, so cuBLAS uses split-k, which is more accurate. One more modulus keeps
// emulation ahead.
constexpr int64_t min_area_for_min_moduli = int64_t{2048} * 2048;
// Nearly all certifiable data needs no more additional moduli.
constexpr int spare_moduli = 2;
// Seconds that the host takes to read the norms, and that a tile's kernels take to start and to drain.
constexpr double norms_latency = 100e-6, tile_latency = 10e-6;

int64_t get_residue_bytes(const Layout& layout) { return get_planes(layout, layout.encoding, nullptr).bytes; }

// The largest sizes for which `get_bytes` is within `memory`, with no more than those of `largest`.
std::optional<Layout> shrink_layout(const Layout& largest, int64_t (*get_bytes)(const Layout&),
                                    int64_t memory) {
  Layout layout = largest;
  // Lowers one member in whole steps, no further than `step`, until the layout fits. Returns whether it does.
  const auto shrink = [&](int64_t& member, int64_t step) {
    while (get_bytes(layout) > memory && member > step)
      member = std::max(step, round_down(member - member / 16 - 1, step));
    return get_bytes(layout) <= memory;
  };
  for (int64_t edge = max_tile_edge; edge >= line_step; edge /= 2) {
    layout = largest;
    layout.tile_rows = std::min(edge, largest.tile_rows);
    layout.tile_cols = std::min(edge, largest.tile_cols);
    layout.a_lines = std::clamp(largest.a_lines, layout.tile_rows, largest.shape.m);
    layout.b_lines = std::clamp(largest.b_lines, layout.tile_cols, largest.shape.n);
    if (get_bytes(layout) <= memory) return layout;
    const int64_t product_bytes = layout.tile_rows * layout.tile_cols * layout.encoding.get_plane_count() /
                                  layout.encoding.split / layout.encoding.split;
    if (edge > line_step && product_bytes > memory / 8) continue;
    if (shrink(layout.b_lines, layout.tile_cols) || shrink(layout.a_lines, layout.tile_rows) ||
        shrink(layout.depth, term_step * layout.encoding.split)) {
      return layout;
    }
  }
  return std::nullopt;
}

}  // namespace

int64_t Layout::get_limits_offset() const { return (shape.m + shape.n) * int64_t{sizeof(LineNorms)}; }

int64_t Layout::get_balance_offset() const { return get_limits_offset() + int64_t{sizeof(RequiredLimits)}; }

int64_t Layout::get_magnitudes_offset() const {
  return round_up(get_balance_offset() + (shape.k <= max_balanced_terms ? shape.k : 0), region_alignment);
}

int64_t Layout::get_residues_offset() const {
  return get_magnitudes_offset() + get_planes(*this, {}, nullptr).bytes;
}

int64_t Layout::bytes() const { return get_residues_offset() + get_residue_bytes(*this) + spare_bytes; }

void Layout::trim_spare_bytes(int64_t max_bytes) {
  const int64_t excess = bytes() - max_bytes;
  if (excess > 0 && excess <= spare_bytes) spare_bytes -= excess;
}

PlaneSet get_planes(const Layout& layout, Encoding encoding, int8_t* start) {
  PlaneSet set;
  const auto append = [&]<class T>(Planes<T>& planes, int64_t rows, int64_t cols, int64_t padded_cols,
                                   int count) {
    planes = {start != nullptr ? reinterpret_cast<T*>(start + set.bytes) : nullptr,
              rows,
              cols,
              rows,
              rows * padded_cols,
              count};
    set.bytes += round_up(planes.stride * count * int64_t{sizeof(T)}, region_alignment);
  };
  const auto divide = [&](int64_t size) { return ceil_div(size, encoding.split); };
  const int count = encoding.get_plane_count();
  const int64_t depth = round_up(divide(layout.depth), term_step);
  append(set.a, depth, divide(layout.a_lines), divide(layout.a_lines) + line_step, count);
  append(set.b, depth, divide(layout.b_lines), divide(layout.b_lines) + line_step, count);
  const int64_t rows = round_up(divide(layout.tile_rows), row_group);
  const int64_t cols = round_up(divide(layout.tile_cols), line_step);
  append(set.sums, rows, cols, cols, 1);
  append(set.residues, rows, cols, cols, encoding.moduli > 0 ? count : 0);
  return set;
}

std::optional<Layout> fit_layout(const Shape& shape, int64_t a_lines, int64_t b_lines, int64_t memory,
                                 Precision precision) {
  const Encoding encoding{get_min_moduli(precision) + (shape.m * shape.n < min_area_for_min_moduli ? 1 : 0),
                          1, precision};
  std::optional<Layout> layout = shrink_layout(
      {shape, encoding, shape.m, shape.n, a_lines, b_lines, round_up(shape.k, term_step)},
      [](const Layout& candidate) { return candidate.bytes(); }, memory);
  if (!layout) return layout;
  Layout strassen = *layout;
  strassen.encoding.split = is_complex_precision(precision) ? 1 : 2;
  Layout largest = predicted_seconds(strassen, reference_rates) < predicted_seconds(*layout, reference_rates)
                       ? strassen
                       : *layout;
  largest.encoding.moduli += spare_moduli;
  layout->spare_bytes =
      std::min(memory - layout->bytes(), get_residue_bytes(largest) - get_residue_bytes(*layout));
  return layout;
}

std::optional<Layout> fit_layout(const Shape& shape, int64_t memory, Precision precision) {
  if (shape.n < shape.m) {
    const std::optional<Layout> keeps_b = fit_layout(shape, 0, shape.n, memory, precision);
    if (keeps_b && keeps_b->b_lines == shape.n) return keeps_b;
  }
  return fit_layout(shape, shape.m, 0, memory, precision);
}

std::optional<Layout> refit_layout(const Layout& layout, int moduli, int split) {
  if (split == 2 && is_complex_precision(layout.encoding.precision)) return std::nullopt;
  Layout largest = layout;
  largest.encoding = {moduli, split, layout.encoding.precision};
  return shrink_layout(largest, get_residue_bytes, get_residue_bytes(layout) + layout.spare_bytes);
}

double predicted_seconds(const Layout& layout, const Rates& rates) {
  const auto real = [](int64_t size) { return static_cast<double>(size); };
  const auto [m, n, k] = layout.shape;
  const int64_t bands = ceil_div(m, layout.a_lines);
  const int64_t columns = ceil_div(n, layout.tile_cols);
  const bool sliced = layout.depth < k;
  const double lines =
      real(m) * real(sliced ? columns : 1) + real(n) * real(sliced || layout.b_lines < n ? bands : 1);
  const double slices = real(ceil_div(k, layout.depth));
  const double launches = real(ceil_div(m, layout.tile_rows)) * real(columns) * slices;
  // Conversion and reconstruction take time in proportion to the bytes that they move for an element.
  const int split = layout.encoding.split;
  const double residue_bytes = real(layout.encoding.get_plane_count()) / (split * split);
  const Precision precision = layout.encoding.precision;
  const double element_bytes = real(get_element_size(precision));
  const double traffic =
      (residue_bytes + element_bytes) /
      (Encoding{get_min_moduli(precision), 1, precision}.get_plane_count() + element_bytes);
  const double seconds = residue_bytes / split * layout.shape.flops() / rates.int8_operations +
                         real(m + n) * real(k) / rates.norm_elements +
                         traffic * (lines * real(k) / rates.converted_elements +
                                    real(m) * real(n) * slices / rates.reconstructed_elements);
  return norms_latency + seconds + launches * tile_latency;
}

bool is_faster_than_native(const Layout& layout, const Rates& rates) {
  return is_certifiable_depth(layout.shape.k) &&
         predicted_seconds(layout, rates) <
             count_flops(layout.shape, layout.encoding.precision) / rates.native_flops;
}

}  // namespace caldgemm::int8
