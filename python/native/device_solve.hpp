// Solves a host system on one GPU without a copy in host memory. LAPACK's gesv overwrites A, so it needs such
// a copy and downloads the factors, which together take longer than the factorisation.
#pragma once

#include <optional>

#include "caldgemm/dispatch/caldgemm.hpp"

namespace caldgemm::python {

struct HostSystem {
  Operand<double, OnHost> a;
  std::optional<Operand<double, OnHost>> b;  // By default the identity.
  HostMatrix<double> x;
  bool is_x_transposed = false;
};

// Returns LAPACK's info. Returns nothing, with X undefined, if no started device suits the system or if one
// fails.
std::optional<int64_t> try_solve_on_device(Caldgemm& engine, const HostSystem& system);

}  // namespace caldgemm::python
