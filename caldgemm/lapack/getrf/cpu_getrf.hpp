// LU factorisation on the CPU: the whole of it, or the part that a device has not completed. Like cpu_gemm,
// these functions always finish. Pivot indices are 1-based.
#pragma once

#include <span>

#include "caldgemm/device/matrix.hpp"

namespace caldgemm::lu {

// Completes LAPACK's getrf, and returns its info. The first `factored` columns are final except for the row
// swaps of later panels, and the others are unmodified. `edges` holds the panel boundaries, and `pivots` the
// pivots of each panel that begins among the factored columns.
template <class T = double>
int64_t finish_on_host(const HostMatrix<T>& a, int64_t* pivots, int64_t factored = 0,
                       std::span<const int64_t> edges = {}) noexcept;

}  // namespace caldgemm::lu
