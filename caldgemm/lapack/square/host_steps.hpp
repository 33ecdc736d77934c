// The steps that the algorithms on matrices in host memory consist of. This class runs them on the CPU, and
// always finishes. The dispatcher overrides them, so that each runs where it is fastest.
#pragma once

#include "caldgemm/device/device.hpp"
#include "caldgemm/lapack/square/square_call.hpp"

namespace caldgemm::lapack {

template <class T>
class HostSteps : public Interface {
 public:
  virtual void gemm(const Product<T, OnHost>& product);
  virtual void level3(const Level3<T, OnHost>& call);
  // A pivot that is not positive stays on the diagonal, where find_nonpositive_pivot() finds it.
  virtual void potrf(const HostTriangle<T>& a);
  // No diagonal element is zero.
  virtual void trtri(const HostTriangle<T>& a);
  // A = L' L, or U U', with the conjugate transpose.
  virtual void lauum(const HostTriangle<T>& a);
};

// LAPACK's info for a `diagonal`, which is a row: the index of the first such element from 1, or else 0.
template <class T>
int64_t find_nonpositive_pivot(const HostMatrix<T>& diagonal);
template <class T>
int64_t find_zero_pivot(const HostMatrix<T>& diagonal);

// The size of the first half in a recursion. `order` is at least 2.
inline int64_t split_order(int64_t order) { return round_up(order / 2, order > 512 ? 256 : 1); }

// One triangle of C += alpha X X', with the conjugate transpose.
template <class T>
Level3<T, OnHost> make_rank_update(T alpha, const Operand<T, OnHost>& x, const HostTriangle<T>& c) {
  return {Routine::syrk, Side::left, c.lower, false, alpha, x, x, T{1}, c.stored, is_complex<T>};
}

}  // namespace caldgemm::lapack
