// LU factorisation with partial pivoting, and the solvers built on it. They run on the engine's fastest
// devices, or on the one that holds the matrix. By default a device fault throws, and leaves the matrix
// undefined.
#pragma once

#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/lapack/getrf/getrf.hpp"

namespace caldgemm {

struct LuOutcome : lu::Result {
  Reason reason = Reason::offloaded;
  bool was_forwarded = false;  // CallOptions::forward did the whole call, and the other members are unset.
};

// HPL's system: the n x (n + 1) matrix [A|b], distributed block-cyclically in nb x nb blocks from process (0,
// 0).
struct DistributedSystem {
  int64_t n = 0, nb = 1;
  HostMatrix<double> local;  // This process's part, in pageable or pinned memory. It is left undefined.
  double* x = nullptr;       // Receives an element for each local column of A, in every process row.
};

// Collective, and all processes get the same `info`; unless that is 0, x is not written. If one process
// throws, the caller must end the others. A process with no device uses the CPU on a 1 x 1 grid, and `host`
// on others.
LuOutcome solve_distributed(Caldgemm& engine, const Grid& grid, const DistributedSystem& system,
                            const LuOptions& options = {});

// Of an m x n factorisation and the solves for `rhs_count` columns.
double count_lu_flops(int64_t m, int64_t n, int64_t rhs_count, Precision precision);

// LAPACK's getrf and gesv: `pivots` is in host memory and counts from 1. A and B may be in any memory, but
// both on the host or both on one device.
template <class T = double>
LuOutcome gesv(Caldgemm& engine, const HostMatrix<T>& a, int64_t* pivots, const HostMatrix<T>& b,
               const LuOptions& options = {}, const CallOptions& call_options = {});
template <class T = double>
LuOutcome getrf(Caldgemm& engine, const HostMatrix<T>& a, int64_t* pivots, const LuOptions& options = {},
                const CallOptions& call_options = {}) {
  return gesv(engine, a, pivots, {}, options, call_options);
}

// Starts the devices and loads the kernels, so that a timed solve does not. Not collective.
void warm_up_lu(Caldgemm& engine);

// Loads the kernels that a process with this part of [A|b] needs during its upload, since a kernel that is
// loaded then waits for the upload. `local` may hold anything, and is not modified. Not collective.
void preload_lu_kernels(Caldgemm& engine, const HostMatrix<double>& local, const LuOptions& options = {});

}  // namespace caldgemm
