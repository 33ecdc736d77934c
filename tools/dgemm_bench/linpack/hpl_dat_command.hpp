// `dgemm_bench linpack --write-hpl-dat`, for nodes like this one or as its flags describe them.
#pragma once

#include "tools/dgemm_bench/command.hpp"
#include "tools/dgemm_bench/linpack/hpl_dat.hpp"

namespace caldgemm::bench {

struct HplDatOptions {
  std::string path;
  std::optional<int64_t> node_count, gpus_per_node, gpu_memory, host_memory;
  std::optional<double> gpu_gflops;

  [[nodiscard]] bool describes_hardware() const {
    return node_count || gpus_per_node || gpu_memory || host_memory || gpu_gflops;
  }
};

std::vector<Flag> make_hpl_dat_flags(HplDatOptions& options);

// `orders` and the members of `fixed` that are not 0 replace its choices.
ExitCode write_hpl_dat(const CommonOptions& common, const HplDatOptions& options,
                       const std::vector<int64_t>& orders, LinpackPlan fixed);

}  // namespace caldgemm::bench
