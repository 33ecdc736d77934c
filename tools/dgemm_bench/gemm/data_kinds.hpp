// Operands with the uneven magnitudes of real programs, for timing emulation.
#pragma once

#include "caldgemm/device/matrix.hpp"
#include "tools/dgemm_bench/command.hpp"

namespace caldgemm::bench {

enum class DataKind {
  uniform,
  normal,
  laplace,
  student,
  log_normal,
  heavy,
  units,
  inverse_units,
  kernel,
  dominant,
  counts
};

Flag make_data_flag(DataKind& kind);
std::string_view get_data_name(DataKind kind);

// Overwrites A and B, which the caller owns. With DataKind::uniform it does nothing, since they start as
// that.
template <class T>
void fill_operands(const Product<T, OnHost>& product, DataKind kind, uint64_t seed);

}  // namespace caldgemm::bench
