// Panels on a grid. A panel buffer holds the whole diagonal block and the local rows below it. The panel's
// process column factors it there, and each of its processes then broadcasts its buffer in its process row.
#include "caldgemm/lapack/getrf/distributed_pivoting.hpp"

namespace caldgemm::lu {
namespace {

template <class T>
class GridPanels : public Panels<T> {
 public:
  GridPanels(const LuContext& context, BlockColumns<T>& matrix, const DeviceMatrix<T>& diagonal)
      : context_(context),
        plan_(context.plan),
        self_(context.grid.get_coordinate()),
        matrix_(matrix),
        diagonal_(diagonal),
        communicator_(context),
        buffered_(plan_.panel_buffer_count) {
    if (context.grid.get_row_count() > 1) exchange_.emplace(context, communicator_);
    if (plan_.gathers_panels && self_.row == 0)
      gathered_ = context.allocate_on_device<T>(pad_rows(plan_.problem.m), plan_.max_width);
  }

  void start_panel(int64_t k) override {
    buffered_[k % buffered_.size()] = {};
    if (!owns_panel(k)) return;
    matrix_.wait_for_writers({k, k + 1}, context_.panel_stream);
    if (!plan_.gathers_panels) wait_for_buffer(k);
    launch_task("assemble", k, [&](Stream& stream) { assemble_panel(k, stream); });
    if (!factors_alone()) return;
    const TaskPtr task = launch_task("factor", k, [&](Stream& stream) {
      const DeviceMatrix<T> panel = view_assembled(k);
      LocalPivoting<T> pivoting(context_.device_pivots.data + plan_.edges[k]);
      factor_panel_recursively(stream, panel, {0, 0, panel.rows, panel.cols}, pivoting);
    });
    // A concurrent update would slow the panel severalfold, and all other processes wait for the panel. With
    // several process rows they would wait for the update too, and on a shared GPU for both.
    if (!exchange_ && !plan_.is_time_sliced) context_.gemm_stream.wait(task->event);
  }

  Panel<T> finish_panel(int64_t k) override {
    const Range columns = plan_.get_columns(k);
    const HostMatrix<Pivot> pivots = view_packed(&context_.host_pivots[columns.first], columns.size());
    if (owns_panel(k)) complete_factors(k, pivots);
    context_.grid.row.host.broadcast(context_.cols.get_owner(columns.first), as_byte_span(pivots));
    Panel<T> panel = broadcast_panel(k);
    panel.task = launch_task(nullptr, k, [&](Stream& stream) {
      exchange_ ? exchange_->prepare_swaps(k)
                : stream.upload(pivots, slice_rows(context_.device_pivots, columns));
      context_.executor.defer_uploads_until(stream.record());
      if (owns_panel(k)) store_panel(panel, stream);
      copy_diagonal(stream, panel, diagonal_);
    });
    matrix_.set_writer({k, k + 1}, panel.task);
    return buffered_[k % buffered_.size()] = panel;
  }

  Panel<T> load_panel(int64_t k) override {
    Panel<T>& panel = buffered_[k % buffered_.size()];
    if (panel.task && panel.index == k) return panel;
    if (owns_panel(k)) {
      // The local rows of the diagonal block end where that does. With several process rows its copy replaces
      // them.
      const DeviceMatrix<T> buffer = view_buffer(k);
      const Range rows{get_top_rows(k).first, context_.rows.count_local(plan_.problem.m)};
      const TaskPtr upload =
          matrix_.submit_reload(k, rows, slice_rows(buffer, {buffer.rows - rows.size(), buffer.rows})).second;
      if (upload) context_.executor.wait(upload);
      wait_for_buffer(k);
      if (exchange_)
        context_.panel_stream.copy(matrix_.view_top_copy(k), slice_rows(buffer, {0, buffer.cols}));
    }
    return panel = broadcast_panel(k);
  }

  DeviceMatrix<T> swap_rows(const Panel<T>& panel, Range blocks, Stream& stream) override {
    if (!exchange_) return swap_local_rows(context_, panel.columns, matrix_.view(blocks), stream);
    const DeviceMatrix<T> columns = matrix_.view_with_swap_workspace(blocks);
    exchange_->swap_rows(panel.index, columns, stream);
    return slice_rows(columns, {0, panel.columns.size()});
  }

  void store_u(const Panel<T>& panel, Range blocks, Stream& stream) override {
    if (exchange_)
      store_top_rows(panel.index, matrix_.view_with_swap_workspace(blocks), matrix_.view(blocks), stream);
  }

 private:
  [[nodiscard]] bool owns_panel(int64_t k) const {
    return context_.cols.get_owner(plan_.edges[k]) == self_.col;
  }
  // Whether this process searches all rows of its panels.
  [[nodiscard]] bool factors_alone() const { return !exchange_ || (plan_.gathers_panels && self_.row == 0); }
  [[nodiscard]] Range get_top_rows(int64_t k) const { return plan_.get_top_rows(k, self_.row); }
  [[nodiscard]] Range get_rows_below(int64_t k, int row) const {
    return {plan_.get_top_rows(k, row).end, context_.rows.for_process(row).count_local(plan_.problem.m)};
  }

  // Its leading dimension fits the rows, so that it is one contiguous message.
  [[nodiscard]] DeviceMatrix<T> view_buffer(int64_t k) const {
    const int64_t width = plan_.get_columns(k).size();
    const int64_t rows = width + get_rows_below(k, self_.row).size();
    return {matrix_.get_panel_buffer(k).memory.data, rows, width, pad_rows(rows)};
  }
  // Where the panel is factored. A gathered one has the rows below its diagonal block in the process rows'
  // order.
  [[nodiscard]] DeviceMatrix<T> view_assembled(int64_t k) const {
    if (!plan_.gathers_panels) return view_buffer(k);
    const Rect block = get_panel_block(plan_, k);
    return gathered_.block(0, 0, block.rows, block.cols);
  }

  TaskPtr launch_task(const char* name, int64_t k, FunctionRef<void(Stream&)> command) {
    return context_.executor.launch({&context_.panel_stream, "panel", name, get_panel_block(plan_, k)},
                                    command);
  }
  void wait_for_buffer(int64_t k) {
    if (const TaskPtr& last_use = matrix_.get_panel_buffer(k).last_use)
      context_.panel_stream.wait(last_use->event);
  }

  // Calls visit(process_row, rows) for the rows that a gathered panel has below its diagonal block.
  void for_each_gathered_part(int64_t k, FunctionRef<void(int, Range)> visit) const {
    Range rows{0, plan_.get_columns(k).size()};
    for (int row = 0; row < context_.grid.get_row_count(); ++row) {
      rows = {rows.end, rows.end + get_rows_below(k, row).size()};
      visit(row, rows);
    }
  }

  void assemble_panel(int64_t k, Stream& stream) {
    const DeviceMatrix<T> panel = view_assembled(k);
    const DeviceMatrix<T> below = slice_rows(matrix_.view(k), get_rows_below(k, self_.row));
    const auto top = as_bytes(slice_rows(matrix_.view(k), get_top_rows(k)));
    const std::optional<int> receiver = plan_.gathers_panels ? std::optional(0) : std::nullopt;
    std::vector<BlockMessage> messages;
    Range rows;
    for (int row = 0; row < context_.grid.get_row_count(); ++row) {
      rows = {rows.end, rows.end + plan_.get_top_rows(k, row).size()};
      messages.push_back({row, receiver, top, as_bytes(slice_rows(panel, rows))});
    }
    if (plan_.gathers_panels) {
      for_each_gathered_part(k, [&](int row, Range part) {
        messages.push_back({row, receiver, as_bytes(below), as_bytes(slice_rows(panel, part))});
      });
    } else {
      stream.copy(below, slice_rows(panel, {panel.cols, panel.rows}));
    }
    communicator_.send_messages(context_.grid.column, messages, stream);
  }

  // Afterwards each process of the column has `pivots`, and its buffer gets the factors.
  void complete_factors(int64_t k, const HostMatrix<Pivot>& pivots) {
    const DeviceMatrix<T> buffer = view_buffer(k);
    if (factors_alone()) download_pivots(k, pivots);
    if (plan_.gathers_panels) {
      context_.grid.column.host.broadcast(0, as_byte_span(pivots));
      wait_for_buffer(k);
      launch_task("scatter", k, [&](Stream& stream) { scatter_panel(k, stream); });
    } else if (exchange_) {
      launch_task("factor", k, [&](Stream& stream) {
        DistributedPivoting<T> pivoting(context_, k);
        factor_panel_recursively(stream, buffer, {0, 0, buffer.rows, buffer.cols}, pivoting);
      });
    }
  }

  // Converts rows of the assembled panel to global rows, or with several process rows to positions.
  void download_pivots(int64_t k, const HostMatrix<Pivot>& pivots) {
    const Range columns = plan_.get_columns(k);
    context_.panel_stream.download(slice_rows(context_.device_pivots, columns), pivots);
    context_.panel_stream.synchronize();
    for (Pivot& pivot : std::span(pivots.data, pivots.rows)) {
      if (!exchange_) {
        pivot += static_cast<Pivot>(columns.first);
        continue;
      }
      for_each_gathered_part(k, [&, index = pivot](int row, Range part) {
        if (!part.contains(index)) return;
        pivot = get_position_below(context_.rows.for_process(row), columns.size(),
                                   get_rows_below(k, row).first + index - part.first);
      });
    }
  }

  void scatter_panel(int64_t k, Stream& stream) {
    const DeviceMatrix<T> panel = view_assembled(k);
    const DeviceMatrix<T> buffer = view_buffer(k);
    const Range top{0, panel.cols};
    std::vector<BlockMessage> messages{
        {0, std::nullopt, as_bytes(slice_rows(panel, top)), as_bytes(slice_rows(buffer, top))}};
    for_each_gathered_part(k, [&](int row, Range part) {
      messages.push_back({0, row, as_bytes(slice_rows(panel, part)),
                          as_bytes(buffer.block(top.end, 0, part.size(), panel.cols))});
    });
    communicator_.send_messages(context_.grid.column, messages, stream);
  }

  Panel<T> broadcast_panel(int64_t k) {
    const Range columns = plan_.get_columns(k);
    const DeviceMatrix<T> buffer = view_buffer(k);
    wait_for_buffer(k);
    const TaskPtr task = launch_task("broadcast", k, [&](Stream& stream) {
      communicator_.broadcast_panel(context_.grid.row, context_.cols.get_owner(columns.first),
                                    as_bytes(slice_rows(buffer, {0, buffer.ld})), stream);
    });
    return {
        k,    columns, slice_rows(buffer, {0, buffer.cols}), slice_rows(buffer, {buffer.cols, buffer.rows}),
        task, true};
  }

  // Copies this process's share of `top`, which starts with all rows of diagonal block k, into `columns`.
  void store_top_rows(int64_t k, const DeviceMatrix<const T>& top, const DeviceMatrix<T>& columns,
                      Stream& stream) {
    const Range rows = get_top_rows(k);
    stream.copy(top.block(plan_.get_top_position(k, self_.row), 0, rows.size(), top.cols),
                slice_rows(columns, rows));
  }

  // For the back substitution, for load_panel() and for the caller of getrf.
  void store_panel(const Panel<T>& panel, Stream& stream) {
    const int64_t k = panel.index;
    store_top_rows(k, panel.top, matrix_.view(k), stream);
    stream.copy(panel.below, slice_rows(matrix_.view(k), get_rows_below(k, self_.row)));
    if (exchange_) stream.copy(panel.top, matrix_.view_top_copy(k));
  }

  const LuContext& context_;
  const Plan& plan_;
  GridCoordinate self_;
  BlockColumns<T>& matrix_;
  DeviceMatrix<T> diagonal_, gathered_;
  BlockCommunicator communicator_;
  std::optional<RowExchange> exchange_;  // Empty in a single process row.
  std::vector<Panel<T>> buffered_;       // The content of each panel buffer.
};

}  // namespace

template <class T>
std::unique_ptr<Panels<T>> make_grid_panels(const LuContext& context, BlockColumns<T>& matrix,
                                            const DeviceMatrix<T>& diagonal) {
  return std::make_unique<GridPanels<T>>(context, matrix, diagonal);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                            \
  template std::unique_ptr<Panels<T>> make_grid_panels(const LuContext&, BlockColumns<T>&, \
                                                       const DeviceMatrix<T>&);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lu
