// Cholesky factorisation, and the solves and inverses on LU, Cholesky and triangular factors.
#pragma once

#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/lapack/square/square_call.hpp"

namespace caldgemm {

struct LapackOutcome {
  std::optional<int64_t> info;  // Empty if CallOptions::forward did the whole call.
  Reason reason = Reason::offloaded;
};

// Real operations.
template <class T>
double count_lapack_flops(const lapack::SquareCall<T>& call);

// The matrices may be in any memory, but both on the host or both on one device. With matrices in host
// memory and CallOptions::must_succeed, it throws only before it has written one.
template <class T>
LapackOutcome run_lapack(Caldgemm& engine, const lapack::SquareCall<T>& call,
                         const CallOptions& options = {});

}  // namespace caldgemm
