// How an emulated product uses a given amount of device memory, and how long it then takes. Pure functions.
#pragma once

#include <optional>

#include "caldgemm/device/int8_kernels.hpp"

namespace caldgemm::int8 {

// Larger tiles are no faster.
constexpr int64_t max_tile_edge = 4096;

// The workspace starts with the LineNorms of A and of B, one RequiredLimits and the balance. The
// certificate's PlaneSet follows, then that of the residues, then the spare bytes.
struct Layout {
  Shape shape;
  Encoding encoding;
  int64_t tile_rows = 0, tile_cols = 0;  // Of the block of C whose products are stored.
  int64_t a_lines = 0, b_lines = 0;      // How many lines are cached in converted form,
  int64_t depth = 0;                     // and how many of their terms. Under k, each tile converts again.
  int64_t spare_bytes = 0;               // For tiles that take another encoding.

  [[nodiscard]] int64_t get_limits_offset() const;
  [[nodiscard]] int64_t get_balance_offset() const;
  [[nodiscard]] int64_t get_magnitudes_offset() const;
  [[nodiscard]] int64_t get_residues_offset() const;
  [[nodiscard]] int64_t bytes() const;
  // Reduces spare_bytes until bytes() is within `max_bytes`, if that suffices.
  void trim_spare_bytes(int64_t max_bytes);
};

// The converted lines, and their products for one tile.
struct PlaneSet {
  Planes<int8_t> a, b, residues;  // No residues for magnitudes.
  Planes<int32_t> sums;           // One plane.
  int64_t bytes = 0;
};

// With the layout's sizes, starting at `start`, which is null to ask only for the bytes.
PlaneSet get_planes(const Layout& layout, Encoding encoding, int8_t* start);

// Caches that many lines of A and of B if it can, and at least a tile's. Empty if the memory is too small.
std::optional<Layout> fit_layout(const Shape& shape, int64_t a_lines, int64_t b_lines, int64_t memory,
                                 Precision precision);
// For operands that are wholly on the device: caches the shorter side, and one tile's lines of the other.
std::optional<Layout> fit_layout(const Shape& shape, int64_t memory, Precision precision = Precision::d);
// Sizes for another encoding, whose planes fit between the residues' offset and the end of `layout`'s
// workspace. Empty if there are none, or the precision does not allow that `split`.
std::optional<Layout> refit_layout(const Layout& layout, int moduli, int split);

// Of one device and precision, each per second, with get_min_moduli() and without Strassen's algorithm.
struct Rates {
  double native_flops = 0;
  double int8_operations = 0;
  double norm_elements = 0, converted_elements = 0;  // Of A or B.
  double reconstructed_elements = 0;                 // Of C.
};

// Of an H100. They choose between encodings where no rates have been measured.
constexpr Rates reference_rates{55e12, 1500e12, 300e9, 110e9, 80e9};

double predicted_seconds(const Layout& layout, const Rates& rates);
// False too where the depth allows no certificate.
bool is_faster_than_native(const Layout& layout, const Rates& rates);

}  // namespace caldgemm::int8
