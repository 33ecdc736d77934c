// QR, least squares, eigenvalues and the SVD of host matrices, on one device's DecompositionKernels.
// The arguments are LAPACK's. An output that is not requested is empty.
#pragma once

#include <optional>
#include <variant>

#include "caldgemm/device/untyped_matrix.hpp"
#include "caldgemm/executor/device_worker.hpp"

namespace caldgemm::decomposition {

// geqrf
struct QrFactorization {
  UntypedHostMatrix a, tau;
};

// orgqr and ungqr
struct QGeneration {
  UntypedHostMatrix a, tau;
};

// ormqr and unmqr
struct QProduct {
  UntypedHostMatrix a, tau, c;
  bool is_left = true, is_adjoint = false;
};

// gels, or with `singular_values` gelsd. `b` has max(m, n) rows.
struct LeastSquares {
  UntypedHostMatrix a, b;
  bool is_adjoint = false;
  UntypedHostMatrix singular_values = {};
  double rcond = 0;
};

// The eigenvalues in (lower, upper], among those with an index in [first, first + count).
struct EigenvalueRange {
  int64_t first = 0, count = 0;
  double lower = -std::numeric_limits<double>::infinity(), upper = std::numeric_limits<double>::infinity();
};

// A real symmetric or Hermitian problem, generalised if it has `b`. `vectors` may be `a`.
struct Eigenproblem {
  UntypedHostMatrix a, b = {}, values, vectors = {};
  EigenvalueRange range;
  int itype = 1;
  bool is_lower = true;
};

// The sizes of `u` and `vt` select thin or full factors. One of them may be a part of `a`.
struct Svd {
  UntypedHostMatrix a, values, u, vt;
};

using Problem = std::variant<QrFactorization, QGeneration, QProduct, LeastSquares, Eigenproblem, Svd>;

enum class Status {
  solved,
  no_kernels,
  too_large,
  unsuitable_input,  // The input or the result is not finite or not accurate, or LAPACK's `info` would be
                     // positive.
};

struct Result {
  Status status = Status::no_kernels;
  int64_t count = 0;  // Of the eigenvalues that were found, or gelsd's rank.
};

// No input matrix may be empty. Unless the problem is solved, its inputs keep their values, also after an
// exception. `flops` is what the statistics count.
Result solve_on_device(const DeviceShare& share, const Problem& problem, double flops);

}  // namespace caldgemm::decomposition
