// The QR, least-squares, eigenvalue and SVD routines in `dgemm_bench routines`.
#pragma once

#include "caldgemm/dispatch/routine_table.hpp"
#include "tools/dgemm_bench/gemm/routine_case.hpp"

namespace caldgemm::bench {

std::optional<BenchRoutine> find_decomposition_routine(const RoutineInfo& info);

}  // namespace caldgemm::bench
