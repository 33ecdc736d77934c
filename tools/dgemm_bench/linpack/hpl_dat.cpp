#include "tools/dgemm_bench/linpack/hpl_dat.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/executor/rates.hpp"
#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/command.hpp"

namespace caldgemm::bench {

namespace {

// The rest is for the kernels that load later, and on the host for MPI and the operating system.
constexpr double device_memory_share = 0.95, host_memory_share = 0.8;

// One process row needs no reductions for its pivots, but each of its ranks receives all of L. HPL's own
// algorithm, and the solver on more than a node, suit a square grid.
int64_t choose_row_count(const LinpackHardware& hardware) {
  int64_t row_count = 1;
  const int64_t rank_count = hardware.count_ranks();
  const bool is_square = !hardware.device_memory || hardware.node_count > 1;
  for (int64_t p = 1; is_square && p * p <= rank_count; ++p) {
    if (rank_count % p == 0) row_count = p;
  }
  return row_count;
}

// Of a matrix that fills the memory.
int64_t compute_max_order(const LinpackHardware& hardware) {
  double bytes = std::numeric_limits<double>::infinity();
  if (hardware.device_memory) bytes = static_cast<double>(*hardware.device_memory);
  if (hardware.host_memory)
    bytes = std::min(bytes, host_memory_share * static_cast<double>(*hardware.host_memory));
  const double order = std::sqrt(bytes * static_cast<double>(hardware.count_ranks()) / sizeof(double));
  return std::llround(std::clamp<double>(order, 1, max_linpack_order));
}

}  // namespace

LinpackHardware describe_local_hardware(const std::vector<DevicePtr>& devices, int64_t host_sharer_count) {
  LinpackHardware hardware{.ranks_per_node = std::max<int64_t>(std::ssize(devices), 1)};
  // The host may hold both copies of the matrix.
  const int64_t copy_count = std::ranges::any_of(devices, allocates_host_memory, &Device::get_info) ? 2 : 1;
  hardware.host_memory =
      get_available_host_memory() / (host_sharer_count * hardware.ranks_per_node * copy_count);
  hardware.nominal_flops =
      devices.empty() ? get_nominal_cpu_flops() : devices.front()->get_info().nominal_flops;
  for (const DevicePtr& device : devices) {
    const int64_t available = device->get_available_memory();
    hardware.device_memory = std::min(hardware.device_memory.value_or(available), available);
    hardware.nominal_flops = std::min(hardware.nominal_flops, device->get_info().nominal_flops);
  }
  return hardware;
}

// Device::get_available_memory() reserves a sixteenth, and the driver takes about half as much.
int64_t estimate_available_memory(int64_t installed_bytes) { return installed_bytes / 32 * 29; }

void check_grid_size(const LinpackPlan& plan, int64_t rank_count) {
  if (plan.p > 0 && plan.p * plan.q != rank_count)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "--grid is {}x{}, but there are {} rank(s)", plan.p, plan.q,
                rank_count);
}

LinpackPlan plan_linpack(const LinpackHardware& hardware, LinpackPlan plan) {
  if (plan.p == 0) plan.p = choose_row_count(hardware);
  plan.q = hardware.count_ranks() / plan.p;
  const int64_t max_order = plan.n > 0 ? plan.n : compute_max_order(hardware);
  if (plan.nb == 0) {
    plan.nb = hardware.device_memory ? linpack_block : 256;
    while (plan.nb > 1 && plan.nb * plan.q * 8 > max_order) plan.nb /= 2;
  }
  if (plan.n > 0) return plan;
  LinpackHardware reduced = hardware;
  reduced.device_memory =
      std::llround(device_memory_share * static_cast<double>(hardware.device_memory.value_or(0)));
  // Bisects the number of blocks.
  int64_t fitting = 1;
  for (int64_t too_large = max_order / plan.nb + 1; too_large - fitting > 1;) {
    const int64_t middle = std::midpoint(fitting, too_large);
    plan.n = middle * plan.nb;
    (!hardware.device_memory || make_resident_plan(reduced, plan) ? fitting : too_large) = middle;
  }
  plan.n = fitting * plan.nb;
  return plan;
}

std::optional<lu::Plan> make_resident_plan(const LinpackHardware& hardware, const LinpackPlan& plan) {
  const int64_t bytes = hardware.device_memory.value_or(0);
  std::optional<lu::Plan> result = lu::make_plan(
      {plan.n, plan.n + 1, {plan.nb, static_cast<int>(plan.p)}, {plan.nb, static_cast<int>(plan.q)}},
      {bytes, bytes, hardware.nominal_flops / nominal_link_rate * sizeof(double)});
  return result && result->slabs.size() == 1 ? result : std::nullopt;
}

std::string format_hpl_dat(const LinpackPlan& plan) {
  std::string text = "HPLinpack benchmark input file\nWritten by dgemm_bench linpack\n";
  const auto append_line = [&](const auto& value, std::string_view meaning) {
    text += fmt::format("{:<12} {}\n", value, meaning);
  };
  const auto append_single_list = [&](int64_t value, std::string_view plural, std::string_view key = "") {
    append_line(1, fmt::format("number of {}", plural));
    append_line(value, fmt::format("{}{}", plural, key));
  };
  constexpr std::string_view variants = ": 0 left, 1 Crout, 2 right";
  append_line("HPL.out", "output file");
  append_line(6, "output: 6 stdout, 7 stderr, else the file");
  append_single_list(plan.n, "Ns");
  append_single_list(plan.nb, "NBs");
  // Neighbouring ranks, which share a node, then exchange the row swaps.
  append_line(1, "PMAP: 0 row-major, 1 column-major");
  append_line(1, "number of grids");
  append_line(plan.p, "Ps");
  append_line(plan.q, "Qs");
  append_line(linpack_threshold, "threshold of the residual");
  append_single_list(2, "PFACTs", variants);
  append_single_list(4, "NBMINs");
  append_single_list(2, "NDIVs");
  append_single_list(2, "RFACTs", variants);
  append_single_list(1, "BCASTs", ": 0 1rg, 1 1rM, 2 2rg, 3 2rM, 4 Lng, 5 LnM");
  append_single_list(1, "DEPTHs");
  append_line(1, "SWAP: 0 binary exchange, 1 long, 2 mixed");
  append_line(64, "swapping threshold");
  append_line(0, "L1: 0 transposed, 1 not");
  append_line(0, "U: 0 transposed, 1 not");
  append_line(1, "equilibration: 0 no, 1 yes");
  append_line(8, "alignment in doubles");
  return text;
}

}  // namespace caldgemm::bench
