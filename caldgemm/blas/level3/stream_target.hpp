// Runs TRMM and TRSM on matrices in device memory, as commands of one stream. Nothing blocks.
#pragma once

#include <utility>

#include "caldgemm/blas/level3/level3_call.hpp"
#include "caldgemm/device/solver_kernels.hpp"

namespace caldgemm {

// A TRMM or TRSM as the kernels take it. One on the right is the one on the left for the transposes.
template <class T>
SmallTriangle<T> make_small_triangle(const Level3<T, OnDevice>& call) {
  const bool right = call.side == Side::right;
  const auto steps = [](int64_t ld, bool transposed) {
    return transposed ? std::pair<int64_t, int64_t>(ld, 1) : std::pair<int64_t, int64_t>(1, ld);
  };
  const auto [t_row_step, t_col_step] = steps(call.a.stored.ld, call.a.transposed != right);
  const auto [b_row_step, b_col_step] = steps(call.c.ld, right);
  return {call.routine == Routine::trsm,
          call.order(),
          call.breadth(),
          call.depends_on_earlier_lines(),
          call.unit,
          call.alpha,
          call.a.stored.data,
          t_row_step,
          t_col_step,
          call.c.data,
          b_row_step,
          b_col_step,
          call.a.conjugated};
}

template <class T>
class StreamTarget {
 public:
  explicit StreamTarget(Stream& stream) : stream_(&stream), kernels_(&stream.get_solver_kernels()) {}

  void gemm(const Product<T, OnDevice>& product) { stream_->gemm(product); }
  [[nodiscard]] bool is_leaf(const Level3<T, OnDevice>& call) const {
    return call.order() <= kernels_->get_max_triangle_order(precision_of<T>);
  }
  void compute_leaf(const Level3<T, OnDevice>& call) { kernels_->apply(make_small_triangle(call)); }

 private:
  Stream* stream_;
  SolverKernels* kernels_;
};

}  // namespace caldgemm
