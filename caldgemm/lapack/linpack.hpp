// The Linpack benchmark's problem: HPL's random system, bit for bit, its residual and its flop count.
#pragma once

#include "caldgemm/comm/grid.hpp"
#include "caldgemm/platform/settings.hpp"

namespace caldgemm {

constexpr uint64_t linpack_seed = 100;
// A solution passes if its scaled residual is below this.
constexpr double linpack_threshold = 16;

// The NB that suits a device.
constexpr int64_t linpack_block = 1024;

// HPL's flop count for a solve of order n.
constexpr double count_linpack_flops(int64_t n) {
  const auto order = static_cast<double>(n);
  return order * order * (2 * order / 3 + 1.5);
}

// The order of a solve with about `flops` flops.
int64_t get_linpack_order(double flops);

// Such as "40% done, 41200 Gflops, 6 s left", once `fraction` of a solve's flops has taken `seconds`.
std::string describe_progress(int64_t n, double fraction, double seconds);

// The name of the arithmetic in a Linpack run's report.
std::string get_linpack_arithmetic(const Settings& settings);
// The notice for any arithmetic other than "native".
constexpr std::string_view emulation_notice = "emulated FP64, not for TOP500 submission";

// Fills one process's part of HPL's matrix of `height` rows, on all cores. [A|b] has height + 1 columns.
void generate_linpack(const HostMatrix<double>& local, int64_t height, const BlockCyclic& rows = {},
                      const BlockCyclic& cols = {}, uint64_t seed = linpack_seed);

// HPL's |Ax - b| / (eps * (|A| |x| + |b|) * n) in the maximum norm, for the system of x's order. It generates
// A again as it goes, on all cores. Infinite if x is not finite.
double compute_linpack_residual(std::span<const double> x);
// The same, collectively: all ranks pass all of x, and each generates a share of the rows.
double compute_linpack_residual(std::span<const double> x, Communicator& ranks);

}  // namespace caldgemm
