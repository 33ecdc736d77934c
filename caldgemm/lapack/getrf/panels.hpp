// The panel step of the LU. A single process factors a panel in place; on a grid, its process column does.
#pragma once

#include "caldgemm/lapack/getrf/block_columns.hpp"

namespace caldgemm::lu {

// The factored panel k, as an update needs it.
template <class T>
struct Panel {
  int64_t index = 0;
  Range columns;
  DeviceMatrix<const T> top;    // A(k, k), whole on every process.
  DeviceMatrix<const T> below;  // The local rows of A(k+1:m, k).
  TaskPtr task;                 // Its last writer.
  bool is_buffered = false;     // In a panel buffer, rather than in its block column.
};

// Its tasks run on the panel stream. On a grid all calls are collective.
template <class T>
class Panels : public Interface {
 public:
  // These three are those of Steps.
  virtual void start_panel(int64_t k) = 0;
  virtual Panel<T> finish_panel(int64_t k) = 0;
  virtual Panel<T> load_panel(int64_t k) = 0;

  // Applies the panel's row swaps to `blocks`. Returns all of their rows that belong to U.
  virtual DeviceMatrix<T> swap_rows(const Panel<T>& panel, Range blocks, Stream& stream) = 0;
  // Copies those rows, after the TRSM, into the matrix unless they are there already.
  virtual void store_u(const Panel<T>& /*panel*/, Range /*blocks*/, Stream& /*stream*/) {}
};

// Both copy each panel's part of U's diagonal into the row vector `diagonal`.
template <class T>
std::unique_ptr<Panels<T>> make_local_panels(const LuContext& context, BlockColumns<T>& matrix,
                                             const DeviceMatrix<T>& diagonal);
template <class T>
std::unique_ptr<Panels<T>> make_grid_panels(const LuContext& context, BlockColumns<T>& matrix,
                                            const DeviceMatrix<T>& diagonal);

// A pivoting policy: how the leaves of a panel are factored. A leaf swaps whole rows of the panel.
template <class T>
class Pivoting : public Interface {
 public:
  [[nodiscard]] virtual int64_t get_max_leaf_width(Stream& stream, int64_t rows) = 0;
  virtual void factor_leaf(Stream& stream, const DeviceMatrix<T>& columns, const Rect& leaf) = 0;
};

// Partial pivoting among the rows of one device. `pivots` receives rows of `columns`.
template <class T>
class LocalPivoting : public Pivoting<T> {
 public:
  explicit LocalPivoting(Buffer<Pivot> pivots) : pivots_(pivots) {}

  int64_t get_max_leaf_width(Stream& stream, int64_t rows) override {
    return stream.get_solver_kernels().get_max_leaf_width(rows, precision_of<T>);
  }
  void factor_leaf(Stream& stream, const DeviceMatrix<T>& columns, const Rect& leaf) override {
    stream.get_solver_kernels().factor_leaf(columns, leaf, pivots_);
  }

 private:
  Buffer<Pivot> pivots_;
};

// LAPACK's dgetrf2 on columns.block(part). Nearly all of its flops are GEMM.
template <class T>
void factor_panel_recursively(Stream& stream, const DeviceMatrix<T>& columns, const Rect& part,
                              Pivoting<T>& pivoting);

template <class T>
void copy_diagonal(Stream& stream, const Panel<T>& panel, const DeviceMatrix<T>& diagonal) {
  stream.copy(DeviceMatrix<const T>{panel.top.data, 1, panel.top.cols, panel.top.ld + 1},
              slice_columns(diagonal, panel.columns));
}

// Panels::swap_rows for `columns` that have all rows of the matrix.
template <class T>
DeviceMatrix<T> swap_local_rows(const LuContext& context, Range panel, const DeviceMatrix<T>& columns,
                                Stream& stream) {
  stream.get_solver_kernels().swap_rows(columns, context.device_pivots.data, panel.first, panel.size());
  return slice_rows(columns, panel);
}

// The rows from the diagonal down, for the trace.
inline Rect get_panel_block(const Plan& plan, int64_t k) {
  return {plan.edges[k], plan.edges[k], plan.problem.m - plan.edges[k], plan.get_columns(k).size()};
}

}  // namespace caldgemm::lu
