// The dispatch of QR, least squares, eigenvalues and the SVD, whose CPU path is the program's own LAPACK.
#pragma once

#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/lapack/decomposition/decomposition.hpp"

namespace caldgemm {

// The usual count for LAPACK's algorithm. 0 if an input is empty.
double count_decomposition_flops(const decomposition::Problem& problem);

struct DecompositionOutcome {
  Reason reason;      // Unless it is `offloaded`, the call was forwarded.
  int64_t count = 0;  // See decomposition::Result.
};

// `options.forward` must be set.
DecompositionOutcome decompose(Caldgemm& engine, const decomposition::Problem& problem,
                               const CallOptions& options);

}  // namespace caldgemm
