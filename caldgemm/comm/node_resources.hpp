// How the ranks of one node divide its devices and its cores.
#pragma once

#include <optional>

#include "caldgemm/comm/communicator.hpp"

namespace caldgemm {

struct RankResources {
  DevicePtr device;                      // Null if the rank has none.
  int ranks_on_device = 1;               // This one included.
  std::optional<int64_t> memory_budget;  // This rank's part of device memory that several ranks use.
  bool owns_cores = true;                // No other rank runs on them.
  std::string warning;                   // About a launch that leaves cores or devices idle.
};

// Collective. `visible` may differ from rank to rank. Each takes the device with the fewest ranks so far, on
// its NUMA node if possible. Ranks that have devices and the same CPU set are then bound to a part each.
RankResources assign_node_resources(Communicator& node, const std::vector<DevicePtr>& visible);

}  // namespace caldgemm
