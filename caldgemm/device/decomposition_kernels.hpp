// What a backend supplies for QR, eigenvalues and the SVD. Each call runs after the earlier commands of the
// stream that the kernels belong to, and returns when it has completed. No matrix is empty.
//
// A call throws CALDGEMM_OUT_OF_MEMORY if its problem is too large for the device or for the vendor's
// library, and CALDGEMM_INVALID_ARGUMENT if LAPACK's `info` would be positive. The device remains usable
// after both.
#pragma once

#include "caldgemm/device/device.hpp"
#include "caldgemm/device/untyped_matrix.hpp"

namespace caldgemm {

// U * diag(values) * V^H, in descending order. `u` and `vt` are both empty if only the values are needed.
struct SquareSvd {
  UntypedDeviceMatrix values, u = {}, vt = {};
};

class DecompositionKernels : public Interface {
 public:
  // Multiplies the elements in `band` by `factor`; with 0 they are not read. Returns their largest real or
  // imaginary part in magnitude, or a value that is not finite if one of those is not.
  virtual double scale(const UntypedDeviceMatrix& matrix, const Band& band, double factor) = 0;
  // to = from^H, or to += from^H.
  virtual void transpose(const UntypedDeviceMatrix& from, const UntypedDeviceMatrix& to, bool adds) = 0;
  // B = inverse(R) * B, or inverse(R^H) * B, for the upper triangle R of `square`.
  virtual void solve_upper(const UntypedDeviceMatrix& square, bool is_adjoint,
                           const UntypedDeviceMatrix& b) = 0;

  // LAPACK's geqrf, orgqr and ormqr. `tau` is a column with one element for each reflector.
  virtual void factor_qr(const UntypedDeviceMatrix& a, const UntypedDeviceMatrix& tau) = 0;
  virtual void generate_q(const UntypedDeviceMatrix& a, const UntypedDeviceMatrix& tau) = 0;
  virtual void apply_q(const UntypedDeviceMatrix& reflectors, const UntypedDeviceMatrix& tau, bool is_left,
                       bool is_adjoint, const UntypedDeviceMatrix& c) = 0;

  // LAPACK's potrf on the upper triangle, and its syevd or heevd.
  virtual void factor_cholesky(const UntypedDeviceMatrix& a) = 0;
  virtual void solve_eigenproblem(const UntypedDeviceMatrix& a, bool is_lower, bool computes_vectors,
                                  const UntypedDeviceMatrix& values) = 0;
  // Destroys `square`.
  virtual void compute_svd(const UntypedDeviceMatrix& square, const SquareSvd& svd) = 0;
};

}  // namespace caldgemm
