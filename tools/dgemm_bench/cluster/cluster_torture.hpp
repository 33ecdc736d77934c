// `dgemm_bench torture` on all hosts of an MPI job: the links, then the devices, and one comparison.
#pragma once

#include "caldgemm/comm/mpi_module.hpp"
#include "tools/dgemm_bench/health/torture_report.hpp"

namespace caldgemm::bench {

// Collective.
ExitCode run_cluster_torture(MpiCommunicator& world, const CommonOptions& common,
                             const TortureOptions& options);

}  // namespace caldgemm::bench
