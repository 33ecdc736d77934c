// trtri, potri and getri as steps on a matrix in host memory.
#pragma once

#include "caldgemm/executor/commit_log.hpp"
#include "caldgemm/lapack/square/host_steps.hpp"

namespace caldgemm::lapack {

// The whole columns that a device has written. The remaining ones do not depend on their former contents.
struct InverseLogs {
  CommitLog inverse;  // From the first column for a lower triangle, otherwise from the last.
  CommitLog product;  // potri's product of the inverted triangle, from the first column.
};

// trtri and lauum, for an order of at least 2.
template <class T>
void invert_halves(HostSteps<T>& steps, const HostTriangle<T>& a);
template <class T>
void multiply_halves(HostSteps<T>& steps, const HostTriangle<T>& a);

// Computes the columns that are not in `logs`. getri needs a `workspace` with A's rows, and any number of
// columns.
template <class T>
void finish_inverse(HostSteps<T>& steps, const SquareCall<T>& call, InverseLogs& logs,
                    const HostMatrix<T>& workspace);

}  // namespace caldgemm::lapack
