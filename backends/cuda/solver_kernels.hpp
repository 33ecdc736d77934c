// The solver's kernels on one CUDA stream, with the scratch memory that they need.
#pragma once

#include <functional>

#include "backends/cuda/context.hpp"
#include "caldgemm/device/solver_kernels.hpp"
#include "kernels/cuda/solver.hpp"

namespace caldgemm::cuda {

// Destroy it only once the stream has drained.
class CudaSolverKernels : public SolverKernels {
 public:
  CudaSolverKernels(ContextPtr context, CUstream stream, std::function<cublasHandle_t()> get_blas);

  int64_t get_max_leaf_width(int64_t rows, Precision precision) override;
  void factor_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf, Buffer<Pivot> pivots) override;
  void factor_distributed_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf,
                               SelectPivot select_pivot) override;
  void swap_rows(const Tagged<DeviceMatrix>& tagged, Buffer<const Pivot> pivots, int64_t first,
                 int64_t count) override;
  int64_t get_max_cholesky_order(Precision precision) override { return get_max_triangle_order(precision); }
  void factor_cholesky(const Tagged<SmallCholesky>& tagged) override;
  int64_t get_max_triangle_order(Precision precision) override;
  void apply_any(const Tagged<SmallTriangle>& tagged) override;
  void copy_triangle(const Tagged<TriangleCopy>& tagged) override;
  bool try_transpose(const Tagged<ConstDeviceMatrix>& tagged_b,
                     const Tagged<DeviceMatrix>& tagged_to) override;
  bool try_solve_upper(const ConstDeviceMatrix<double>& u, Buffer<double> x) override;

 private:
  // Returns its row.
  int wait_for_reply(ColumnMailbox& mailbox);

  ContextPtr context_;
  CUstream stream_;
  std::function<cublasHandle_t()> get_blas_;
  int multiprocessors_;
  LeafLimits leaf_limits_;
  Allocation scratch_;                         // The mailbox, and then the plan of the swaps.
  uint32_t next_tag_ = 0;                      // 0 while the mailbox has to be cleared.
  Allocation column_scratch_, mapped_memory_;  // For distributed leaves.
  int64_t mapped_bytes_ = 0;
  uint32_t column_tag_ = 0;
};

}  // namespace caldgemm::cuda
