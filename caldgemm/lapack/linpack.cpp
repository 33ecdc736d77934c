#include "caldgemm/lapack/linpack.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <vector>

#include "caldgemm/emulation/emulator.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm {
namespace {

// A jump ahead in HPL's linear congruential generator, x -> 6364136223846793005 x + 1 modulo 2^64. The matrix
// holds the states after the seed, column by column.
struct LcgJump {
  uint64_t multiplier = 6364136223846793005, increment = 1;

  uint64_t operator()(uint64_t state) const { return multiplier * state + increment; }

  static LcgJump from_steps(uint64_t steps) {
    LcgJump total{1, 0};
    for (LcgJump power; steps != 0; steps /= 2) {
      if (steps % 2 != 0) total = {power.multiplier * total.multiplier, power(total.increment)};
      power = {power.multiplier * power.multiplier, power(power.increment)};
    }
    return total;
  }
};

uint64_t compute_state(int64_t row, int64_t col, int64_t height, uint64_t seed) {
  return LcgJump::from_steps(1 + row + col * static_cast<uint64_t>(height))(seed);
}

// 1/2 - state / 2^64. Converting the halves rounds as converting the whole does, but takes no branch.
double convert_to_element(uint64_t state) {
  const double high = static_cast<uint32_t>(state >> 32);
  const double low = static_cast<uint32_t>(state);
  return 0.5 - (high * 0x1p-32 + low * 0x1p-64);
}

// Returns the state after the run.
uint64_t generate_run(uint64_t state, std::span<double> run) {
  for (double& element : run) {
    element = convert_to_element(state);
    state = LcgJump{}(state);
  }
  return state;
}

double find_max_magnitude(std::span<const double> values) {
  double maximum = 0;
  for (const double value : values) {
    if (std::isnan(value)) return std::numeric_limits<double>::infinity();
    maximum = std::max(maximum, std::abs(value));
  }
  return maximum;
}

}  // namespace

int64_t get_linpack_order(double flops) { return std::llround(std::cbrt(1.5 * flops)); }

std::string describe_progress(int64_t n, double fraction, double seconds) {
  if (fraction <= 0 || seconds <= 0) return "0% done";
  return fmt::format("{:.0f}% done, {:.0f} Gflops, {:.0f} s left", 100 * fraction,
                     fraction * count_linpack_flops(n) / seconds / 1e9, seconds * (1 - fraction) / fraction);
}

std::string get_linpack_arithmetic(const Settings& settings) {
  return int8::get_arithmetic(settings) == Arithmetic::native ? "native" : "int8";
}

void generate_linpack(const HostMatrix<double>& local, int64_t height, const BlockCyclic& rows,
                      const BlockCyclic& cols, uint64_t seed) {
  if (local.empty()) return;
  const int64_t run = rows.process_count == 1 ? local.rows : rows.block_size;
  const LcgJump skip_remote_rows = LcgJump::from_steps(rows.block_size * (rows.process_count - 1));
  // Each thread takes several huge pages at a time, so that few are faulted in by two.
  parallel_for(local.cols, ceil_div(1 << 20, local.rows), [&](int64_t first, int64_t count) {
    for (int64_t j = first; j < first + count; ++j) {
      uint64_t state = compute_state(rows.to_global(0), cols.to_global(j), height, seed);
      for (int64_t i = 0; i < local.rows; i += run) {
        state = skip_remote_rows(generate_run(state, std::span(&local(i, j), std::min(run, local.rows - i))));
      }
    }
  });
}

double compute_linpack_residual(std::span<const double> x) {
  SelfCommunicator self;
  return compute_linpack_residual(x, self);
}

double compute_linpack_residual(std::span<const double> x, Communicator& ranks) {
  const int64_t n = std::ssize(x);
  if (n == 0) return 0;
  std::vector<double> b(n);
  generate_run(compute_state(0, n, n, linpack_seed), b);
  const int64_t first_row = n * ranks.get_rank() / ranks.get_size();
  std::vector<double> residual(b.begin() + first_row,
                               b.begin() + n * (ranks.get_rank() + 1) / ranks.get_size());
  std::vector<double> row_sums(residual.size());
  const LcgJump next_column = LcgJump::from_steps(n);
  parallel_for(std::ssize(residual), 512, [&](int64_t first, int64_t count) {
    uint64_t top = compute_state(first_row + first, 0, n, linpack_seed);
    for (const double weight : x) {
      uint64_t state = top;
      for (int64_t i = first; i < first + count; ++i, state = LcgJump{}(state)) {
        const double element = convert_to_element(state);
        residual[i] -= element * weight;
        row_sums[i] += std::abs(element);
      }
      top = next_column(top);
    }
  });
  const double a_norm = std::ranges::max(ranks.all_gather(find_max_magnitude(row_sums)));
  const double residual_norm = std::ranges::max(ranks.all_gather(find_max_magnitude(residual)));
  const double scale = a_norm * find_max_magnitude(x) + find_max_magnitude(b);
  if (std::isinf(scale)) return scale;
  return residual_norm / (0x1p-53 * scale * static_cast<double>(n));
}

}  // namespace caldgemm
