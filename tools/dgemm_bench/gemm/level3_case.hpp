// The cases of the Level-3 routines and of gesv.
#pragma once

#include "caldgemm/dispatch/routine_table.hpp"
#include "tools/dgemm_bench/gemm/routine_case.hpp"

namespace caldgemm::bench {

// Empty for another routine.
std::optional<BenchRoutine> find_level3_routine(const RoutineInfo& info);

}  // namespace caldgemm::bench
