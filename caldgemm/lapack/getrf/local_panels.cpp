// Panels of a single process.
#include "caldgemm/blas/level3/stream_target.hpp"
#include "caldgemm/blas/level3/trsm.hpp"
#include "caldgemm/lapack/getrf/panels.hpp"

namespace caldgemm::lu {
namespace {

template <class T>
class LocalPanels : public Panels<T> {
 public:
  LocalPanels(const LuContext& context, BlockColumns<T>& matrix, const DeviceMatrix<T>& diagonal)
      : context_(context), matrix_(matrix), diagonal_(diagonal), tasks_(context.plan.panel_count) {}

  // Its many launches would delay the trailing update, so they follow that.
  void start_panel(int64_t k) override { started_ = k; }
  Panel<T> finish_panel(int64_t k) override { return load_panel(k); }
  Panel<T> load_panel(int64_t k) override {
    if (!tasks_[started_]) launch_panel(started_);
    return view_panel(k);
  }

  DeviceMatrix<T> swap_rows(const Panel<T>& panel, Range blocks, Stream& stream) override {
    return swap_local_rows(context_, panel.columns, matrix_.view(blocks), stream);
  }

 private:
  void launch_panel(int64_t k) {
    const Rect block = get_panel_block(context_.plan, k);
    matrix_.wait_for_writers({k, k + 1}, context_.panel_stream);
    tasks_[k] =
        context_.executor.launch({&context_.panel_stream, "panel", "factor", block}, [&](Stream& stream) {
          LocalPivoting<T> pivoting(context_.device_pivots.data);
          factor_panel_recursively(stream, matrix_.view(k), {block.row, 0, block.rows, block.cols}, pivoting);
          copy_diagonal(stream, view_panel(k), diagonal_);
        });
    matrix_.set_writer({k, k + 1}, tasks_[k]);
  }

  Panel<T> view_panel(int64_t k) {
    const Range columns = context_.plan.get_columns(k);
    const Range rows{columns.first, context_.plan.problem.m};
    const auto [lower, upload] = matrix_.is_downloaded(k)
                                     ? matrix_.submit_reload(k, rows)
                                     : std::pair(slice_rows(matrix_.view(k), rows), TaskPtr());
    if (upload) context_.executor.wait(upload);
    return {k,
            columns,
            slice_rows(lower, {0, lower.cols}),
            slice_rows(lower, {lower.cols, lower.rows}),
            tasks_[k],
            upload != nullptr};
  }

  const LuContext& context_;
  BlockColumns<T>& matrix_;
  DeviceMatrix<T> diagonal_;
  std::vector<TaskPtr> tasks_;
  int64_t started_ = 0;
};

}  // namespace

template <class T>
void factor_panel_recursively(Stream& stream, const DeviceMatrix<T>& columns, const Rect& part,
                              Pivoting<T>& pivoting) {
  const int64_t leaf_width = pivoting.get_max_leaf_width(stream, part.rows);
  if (part.cols <= leaf_width) return pivoting.factor_leaf(stream, columns, part);

  const int64_t half = round_up(part.cols / 2, leaf_width);
  const Rect trailing{part.row + half, part.col + half, part.rows - half, part.cols - half};
  const DeviceMatrix<T> u = columns.block(part.row, trailing.col, half, trailing.cols);
  StreamTarget<T> executor(stream);
  factor_panel_recursively(stream, columns, {part.row, part.col, part.rows, half}, pivoting);
  trsm(executor, Side::left, {{columns.block(part.row, part.col, half, half)}, true, true}, T{1}, u);
  stream.gemm<T>(
      {-1, {columns.block(trailing.row, part.col, trailing.rows, half)}, {u}, 1, columns.block(trailing)});
  factor_panel_recursively(stream, columns, trailing, pivoting);
}

template <class T>
std::unique_ptr<Panels<T>> make_local_panels(const LuContext& context, BlockColumns<T>& matrix,
                                             const DeviceMatrix<T>& diagonal) {
  return std::make_unique<LocalPanels<T>>(context, matrix, diagonal);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                                       \
  template void factor_panel_recursively(Stream&, const DeviceMatrix<T>&, const Rect&, Pivoting<T>&); \
  template std::unique_ptr<Panels<T>> make_local_panels(const LuContext&, BlockColumns<T>&,           \
                                                        const DeviceMatrix<T>&);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lu
