// Cholesky factorisation as steps on a matrix in host memory. Any block of L follows from the original block
// of A and earlier blocks of L. That gives both the recursion on halves and the recovery from a fault.
#pragma once

#include "caldgemm/executor/commit_log.hpp"
#include "caldgemm/lapack/square/host_steps.hpp"

namespace caldgemm::lapack {

// For an order of at least 2.
template <class T>
void factor_halves(HostSteps<T>& steps, const HostTriangle<T>& a);

// Computes the blocks that are not in `log`.
template <class T>
void finish_potrf(HostSteps<T>& steps, const HostTriangle<T>& a, CommitLog& log);

// False if the factorisation fails within its first columns, which the CPU finds sooner than a device.
template <class T>
bool is_leading_block_positive(const HostTriangle<T>& a);

}  // namespace caldgemm::lapack
