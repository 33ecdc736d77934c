// The kernels of the LU and of Level 3. Each is built on first use.
#pragma once

#include "backends/opencl/triangle_kernels.hpp"

namespace caldgemm::opencl {

class OpenclSolver : public SolverKernels {
 public:
  OpenclSolver(ContextPtr context, Queue& queue);

  int64_t get_max_leaf_width(int64_t rows, Precision precision) override;
  void factor_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf, Buffer<Pivot> pivots) override;
  void factor_distributed_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf,
                               SelectPivot select_pivot) override;
  void swap_rows(const Tagged<DeviceMatrix>& tagged, Buffer<const Pivot> pivots, int64_t first,
                 int64_t count) override;
  int64_t get_max_cholesky_order(Precision precision) override;
  void factor_cholesky(const Tagged<SmallCholesky>& tagged) override;
  int64_t get_max_triangle_order(Precision precision) override {
    return get_small_triangle_order(context_->get_hardware().target, precision);
  }
  void apply_any(const Tagged<SmallTriangle>& tagged) override {
    std::visit([this](const auto& call) { launch_small_triangle(*context_, queue_, call); }, tagged);
  }
  void copy_triangle(const Tagged<TriangleCopy>& tagged) override {
    std::visit([this](const auto& copy) { launch_copy_triangle(*context_, queue_, copy); }, tagged);
  }

 private:
  [[nodiscard]] int64_t get_max_register_leaf_width(int64_t rows, Precision precision) const;
  template <class T>
  void launch_leaf(const DeviceMatrix<T>& panel, const Rect& leaf, Buffer<Pivot> pivots);

  ContextPtr context_;
  Queue& queue_;
  int64_t fan_in_, items_;  // The work-group size is the square of the reductions' fan-in.
  Allocation pivot_buffers_;
};

}  // namespace caldgemm::opencl
