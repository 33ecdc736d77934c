// Sizing a Linpack run from the memory, and the HPL.dat that describes it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "caldgemm/lapack/getrf/plan.hpp"

namespace caldgemm::bench {

// The LU's limit.
constexpr int64_t max_linpack_order = int64_t{1} << 30;

// Identical nodes, with a rank for each device, or one with no device.
struct LinpackHardware {
  int64_t node_count = 1, ranks_per_node = 1;
  // For each rank, the bytes that are available. A host's limit is empty if it is unknown.
  std::optional<int64_t> device_memory = {}, host_memory = {};
  double nominal_flops = 0;  // Of each rank.

  [[nodiscard]] int64_t count_ranks() const { return node_count * ranks_per_node; }
};

struct LinpackPlan {
  int64_t n = 0, nb = 0;
  int64_t p = 0, q = 0;
};

// One node like this one. `host_sharer_count` processes divide its host memory.
LinpackHardware describe_local_hardware(const std::vector<DevicePtr>& devices, int64_t host_sharer_count = 1);

// Of a GPU with `installed_bytes`, what is available once its driver has started.
int64_t estimate_available_memory(int64_t installed_bytes);

// Throws CALDGEMM_INVALID_ARGUMENT if `plan` has a grid of another size.
void check_grid_size(const LinpackPlan& plan, int64_t rank_count);

// Chooses the members of `plan` that are 0. The matrix stays within the devices' memory, where the solver is
// fastest, and within the hosts'.
LinpackPlan plan_linpack(const LinpackHardware& hardware, LinpackPlan plan = {});

// The solver's plan. Empty if the matrix does not stay on the devices.
std::optional<lu::Plan> make_resident_plan(const LinpackHardware& hardware, const LinpackPlan& plan);

std::string format_hpl_dat(const LinpackPlan& plan);

}  // namespace caldgemm::bench
