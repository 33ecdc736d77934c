// The run-time tag of a scalar type. This header needs no C++ runtime.
#pragma once

#include <cstdint>

namespace caldgemm {

// BLAS's prefixes: float, double, complex<float> and complex<double>.
enum class Precision { s, d, c, z };

constexpr char get_prefix(Precision precision) { return "sdcz"[static_cast<int>(precision)]; }
constexpr bool is_complex_precision(Precision precision) { return precision >= Precision::c; }
constexpr bool is_single_precision(Precision precision) {
  return precision == Precision::s || precision == Precision::c;
}
// Real floating-point operations in one multiply-add, relative to a real type.
constexpr double get_flop_factor(Precision precision) { return is_complex_precision(precision) ? 4 : 1; }
constexpr int64_t get_element_size(Precision precision) {
  return int64_t{is_single_precision(precision) ? 4 : 8} * (is_complex_precision(precision) ? 2 : 1);
}

}  // namespace caldgemm
