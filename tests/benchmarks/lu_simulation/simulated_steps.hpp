// Runs the solver's own plan and schedule on a simulated cluster.
#pragma once

#include "caldgemm/lapack/getrf/plan.hpp"
#include "tests/benchmarks/lu_simulation/cluster.hpp"

namespace caldgemm::simulation {

// The seconds from the first upload to the solution. `plan` has one slab. Call it once in a process.
double simulate_solve(const lu::Plan& plan, const KernelTable& kernels, const ClusterOptions& options);

}  // namespace caldgemm::simulation
