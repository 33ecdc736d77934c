#include "caldgemm/comm/node_resources.hpp"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>

#include "caldgemm/comm/device_identity.hpp"
#include "caldgemm/platform/placement.hpp"

namespace caldgemm {
namespace {

DevicePtr select_least_used(const std::vector<DevicePtr>& visible, const std::vector<std::string>& assigned) {
  if (visible.empty()) return nullptr;
  return std::ranges::min(visible, {}, [&](const DevicePtr& device) {
    return std::pair(std::ranges::count(assigned, identify_device(device->get_info())),
                     !has_local_cpus(device->get_info().pci_address));
  });
}

// The ranks that passed the same key as the caller, and the caller's index among them.
struct RankGroup {
  int size = 0, index = 0;
};

RankGroup group_ranks(Communicator& node, const std::string& key) {
  RankGroup group;
  for (int rank = 0; rank < node.get_size(); ++rank) {
    if (rank == node.get_rank()) group.index = group.size;
    if (broadcast_text(node, rank, key) == key) ++group.size;
  }
  return group;
}

std::string describe_narrow_binding(int rank_count) {
  const int core_count = count_cores(get_process_cpus());
  const int cores_per_rank = count_cores(get_allowed_cpus()) / rank_count;
  if (2 * core_count > cores_per_rank) return "";
  return fmt::format(
      "a rank is bound to {} core(s) although {} are available for each; use mpirun --bind-to none, or srun "
      "--cpus-per-task={}",
      core_count, cores_per_rank, cores_per_rank);
}

// An OpenBLAS that the program links has sized its thread pool before the rank was bound.
void limit_program_blas_threads(int max_count) {
  auto* const get = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "openblas_get_num_threads"));
  auto* const set = reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "openblas_set_num_threads"));
  if (get != nullptr && set != nullptr) set(std::clamp(max_count, 1, get()));
}

}  // namespace

RankResources assign_node_resources(Communicator& node, const std::vector<DevicePtr>& visible) {
  RankResources resources;
  DevicePtr& device = resources.device;
  std::vector<std::string> assigned;
  for (int rank = 0; rank < node.get_size(); ++rank) {
    if (rank == node.get_rank()) device = select_least_used(visible, assigned);
    assigned.push_back(broadcast_text(node, rank, device ? identify_device(device->get_info()) : ""));
  }
  resources.ranks_on_device = static_cast<int>(std::ranges::count(assigned, assigned[node.get_rank()]));

  resources.warning = describe_narrow_binding(node.get_size());
  if (std::ssize(visible) > node.get_size()) {
    resources.warning +=
        fmt::format("{}a node has {} devices and {} rank(s); start one rank for each device",
                    resources.warning.empty() ? "" : "; and ", visible.size(), node.get_size());
  }

  // A launcher gives ranks either the same CPU set or disjoint ones.
  const CpuSet cpus = device ? get_local_cpus(device->get_info().pci_address) : get_process_cpus();
  const RankGroup group = group_ranks(node, to_string(cpus));
  resources.owns_cores = group.size == 1;
  // Without a device, a rank keeps its launcher's binding.
  if (device && node.get_size() > 1) {
    const CpuSet part = partition_cores(cpus, group.index, group.size);
    resources.owns_cores = !part.empty();
    if (resources.owns_cores) bind_process(part);
    limit_program_blas_threads(count_cores(part));
  }

  // Starting a device takes some of its memory. So all ranks start theirs in the first round and query the
  // free memory in the second, before any of them allocates.
  const int ranks_on_memory = group_ranks(node, device ? identify_memory(device->get_info()) : "").size;
  for (int round = 0; round < 2; ++round) {
    if (device && ranks_on_memory > 1)
      resources.memory_budget = device->get_available_memory() / ranks_on_memory;
    wait_for_all_ranks(node);
  }
  return resources;
}

}  // namespace caldgemm
