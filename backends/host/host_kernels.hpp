// The solver's kernels as plain loops, queued on a HostStream.
#pragma once

#include "caldgemm/device/solver_kernels.hpp"

namespace caldgemm {

class HostStream;

class HostKernels : public SolverKernels {
 public:
  explicit HostKernels(HostStream& stream) : stream_(&stream) {}

  int64_t get_max_leaf_width(int64_t /*rows*/, Precision /*precision*/) override { return 8; }
  void factor_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf, Buffer<Pivot> pivots) override;
  void factor_distributed_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf,
                               SelectPivot select_pivot) override;
  void swap_rows(const Tagged<DeviceMatrix>& tagged, Buffer<const Pivot> pivots, int64_t first,
                 int64_t count) override;
  int64_t get_max_cholesky_order(Precision /*precision*/) override { return 8; }
  void factor_cholesky(const Tagged<SmallCholesky>& tagged) override;
  int64_t get_max_triangle_order(Precision /*precision*/) override { return 8; }
  void apply_any(const Tagged<SmallTriangle>& tagged) override;
  void copy_triangle(const Tagged<TriangleCopy>& tagged) override;

 private:
  HostStream* stream_;
};

}  // namespace caldgemm
