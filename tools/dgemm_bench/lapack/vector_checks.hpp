// Verifies a LAPACK routine of any precision in O(n^2), by multiplying both sides of an equation by a vector.
#pragma once

#include <vector>

#include "caldgemm/device/untyped_matrix.hpp"
#include "caldgemm/platform/function_ref.hpp"

namespace caldgemm::bench {

using ComplexVector = std::vector<Complex<double>>;

ComplexVector read_column(const UntypedHostMatrix& matrix, int64_t j);

// A real matrix receives the real parts.
void write_column(const ComplexVector& column, const UntypedHostMatrix& matrix, int64_t j);
void visit_columns(int64_t count, FunctionRef<void(int64_t)> visit);
ComplexVector make_random_vector(int64_t size, uint64_t seed);
double compute_norm(const ComplexVector& x);

// A x or A^H x, for `band` of the square matrix A.
ComplexVector multiply_vector(const UntypedHostMatrix& a, const ComplexVector& x, bool is_adjoint = false,
                              const Band& band = {});

// For the Hermitian matrix with the lower triangle of `a`.
ComplexVector multiply_hermitian(const UntypedHostMatrix& a, const ComplexVector& x);

// As Verifier::compute_error(). `magnitude` bounds the norm of the terms that were summed.
double get_vector_error(const ComplexVector& actual, const ComplexVector& expected, double magnitude,
                        Precision precision);

}  // namespace caldgemm::bench
