#include "caldgemm/lapack/getrf/emulation.hpp"

#include <algorithm>
#include <cmath>

namespace caldgemm::lu {
namespace {

constexpr int64_t min_emulated_width = 256, max_emulated_width = 8192;
// About that of a GPU whose FP64 is nearly as fast as its emulation.
constexpr double default_width_coefficient = 1600;
// The whole LU is this much slower than its typical emulated update, since a wide panel's latency is not
// hidden.
constexpr double emulated_lu_slowdown = 1.2;

}  // namespace

// An update of width d spends overhead / d of its time on reconstruction. With r remaining columns, its panel
// and TRSM keep about d / r of the flops in FP64. The loss is minimal at d^2 = coefficient * r.
double compute_width_coefficient(const int8::Rates* rates, Precision precision) {
  if (rates == nullptr) return default_width_coefficient;
  const double emulated = rates->int8_operations / int8::get_min_moduli(precision);
  const double overhead = emulated / (2 * rates->reconstructed_elements);
  return overhead * rates->native_flops / std::max(emulated - rates->native_flops, rates->native_flops / 2);
}

int64_t choose_emulated_width(double width_coefficient, int64_t remaining_cols) {
  const int64_t optimum = std::min<int64_t>(
      std::llround(std::sqrt(width_coefficient * static_cast<double>(remaining_cols))), remaining_cols / 4);
  const int64_t step = optimum >= 2048 ? 1024 : min_emulated_width;
  return std::clamp(round_down(optimum, step), min_emulated_width, max_emulated_width);
}

double estimate_emulated_flop_rate(const Problem& problem, const int8::Rates& rates) {
  // Half of the flops are done when a fifth of the columns are.
  const Shape update{ceil_div(problem.m * 4 / 5, problem.rows.process_count),
                     ceil_div(problem.n * 4 / 5, problem.cols.process_count),
                     choose_emulated_width(compute_width_coefficient(&rates, problem.precision),
                                           std::min(problem.m, problem.n) * 4 / 5)};
  if (update.flops() == 0) return rates.native_flops;
  const int8::Layout layout =
      *int8::fit_layout(update, std::numeric_limits<int64_t>::max(), problem.precision);
  return get_flop_factor(problem.precision) * update.flops() /
         (emulated_lu_slowdown * int8::predicted_seconds(layout, rates));
}

int64_t choose_emulation_bytes(const Problem& problem, const Limits& limits) {
  if (limits.width_coefficient == 0) return 0;
  const Shape largest{problem.rows.for_process(0).count_local(problem.m),
                      problem.cols.for_process(0).count_local(problem.n),
                      limits.max_width.value_or(choose_emulated_width(limits.width_coefficient, problem.n))};
  const int64_t matrix = problem.is_resident ? 0 : largest.m * largest.n * problem.get_element_size();
  // With little memory the emulator only converts more often, which costs less than a matrix that does not
  // fit.
  const int64_t max_bytes = std::max((limits.memory - matrix) / 2, limits.memory / 32);
  const auto layout =
      int8::fit_layout(largest, std::min(max_bytes, limits.max_allocation), problem.precision);
  return layout ? layout->bytes() : 0;
}

}  // namespace caldgemm::lu
