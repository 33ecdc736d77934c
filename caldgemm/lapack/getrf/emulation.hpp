// Pure estimates for an LU with emulated updates: its gain, its panel widths and its workspace.
#pragma once

#include "caldgemm/emulation/layout.hpp"
#include "caldgemm/lapack/getrf/plan.hpp"

namespace caldgemm::lu {

// For Limits::width_coefficient. `rates` may be null.
double compute_width_coefficient(const int8::Rates* rates, Precision precision);

// The width of a panel that begins `remaining_cols` columns before the end of the matrix.
int64_t choose_emulated_width(double width_coefficient, int64_t remaining_cols);

// The effective flop/s of the whole LU, in which panels and triangular solves stay in FP64.
double estimate_emulated_flop_rate(const Problem& problem, const int8::Rates& rates);

// The bytes of `limits.memory` for the emulator's workspace.
int64_t choose_emulation_bytes(const Problem& problem, const Limits& limits);

}  // namespace caldgemm::lu
