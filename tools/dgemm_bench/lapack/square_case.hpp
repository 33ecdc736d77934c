// The cases of getrf, potrf, and the solves and inverses on their factors.
#pragma once

#include "caldgemm/dispatch/routine_table.hpp"
#include "tools/dgemm_bench/gemm/routine_case.hpp"

namespace caldgemm::bench {

// Empty for another routine.
std::optional<BenchRoutine> find_square_routine(const RoutineInfo& info);

}  // namespace caldgemm::bench
