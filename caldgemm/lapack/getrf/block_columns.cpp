#include "caldgemm/lapack/getrf/block_columns.hpp"

#include "caldgemm/platform/trace.hpp"

namespace caldgemm::lu {

template <class T>
BlockColumns<T>::BlockColumns(const LuContext& context, const HostMatrix<T>& matrix, CommitLog* log)
    : context_(context),
      plan_(context.plan),
      matrix_(matrix),
      memory_kind_(context.executor.get_device().get_memory_kind(matrix.data, as_bytes(matrix).span())),
      log_(log),
      buffers_(plan_.panel_buffer_count),
      writers_(plan_.count_blocks()) {
  if (plan_.problem.is_resident) allocations_ = {as_device_memory(matrix)};
  for (const int64_t cols : plan_.allocation_cols)
    allocations_.push_back(context.allocate_on_device<T>(plan_.ld, cols));
  for (PanelBuffer& buffer : buffers_)
    buffer.memory = context.allocate_on_device<T>(plan_.count_buffer_rows(), plan_.max_width);
  if (context.rows.process_count > 1)
    top_copies_ = context.allocate_on_device<T>(plan_.max_width, matrix.cols);
  // Loading a kernel and a grid's messages both wait for the queued uploads, which this limits to about 1 ms.
  context.executor.max_copy_bytes = 16 << 20;
  // Only staging and tracing need a polling thread that spins.
  if (memory_kind_ != MemoryKind::pageable && !is_tracing())
    context.executor.spin_timeout = shared_spin_timeout;
}

template <class T>
DeviceMatrix<T> BlockColumns<T>::view_with_swap_workspace(Range blocks) const {
  const Range cols{get_device_columns(blocks.first).first, get_device_columns(blocks.end - 1).end};
  return allocations_[plan_.find_segment(blocks.first).allocation].block(
      0, cols.first, plan_.swap_workspace_rows + matrix_.rows, cols.size());
}

template <class T>
DeviceMatrix<T> BlockColumns<T>::view(Range blocks) const {
  const DeviceMatrix<T> columns = view_with_swap_workspace(blocks);
  return slice_rows(columns, {plan_.swap_workspace_rows, columns.rows});
}

template <class T>
void BlockColumns<T>::wait_for_writers(Range blocks, Stream& stream) {
  for (int64_t j = blocks.first; j < blocks.end; ++j) {
    if (!writers_[j]) {
      if (!plan_.problem.is_resident && uploads_.at(j)) context_.executor.wait(uploads_[j]);
    } else if (j == blocks.first || writers_[j] != writers_[j - 1]) {
      stream.wait(writers_[j]->event);
    }
  }
}

template <class T>
void BlockColumns<T>::set_writer(Range blocks, const TaskPtr& task) {
  std::fill(writers_.begin() + blocks.first, writers_.begin() + blocks.end, task);
}

template <class T>
void BlockColumns<T>::submit_uploads() {
  if (plan_.problem.is_resident) return;
  for (auto block = std::ssize(uploads_); block < plan_.count_blocks(); ++block) {
    const int64_t predecessor = find_predecessor(block);
    if (!is_downloaded(predecessor)) return;
    const HostMatrix<T> source = matrix_.block(get_host_block(block));
    const TaskPtr dependency = predecessor < 0 ? nullptr : downloads_[predecessor];
    uploads_.push_back(
        source.empty() ? nullptr : context_.executor.upload(source, memory_kind_, view(block), dependency));
  }
}

template <class T>
void BlockColumns<T>::submit_downloads(int64_t end, const TaskPtr& last_use) {
  Executor& executor = context_.executor;
  for (auto block = std::ssize(downloads_); block < end; ++block) {
    // Downloads are committed in order, so the CPU has the pivots of each column in the log.
    if (log_ != nullptr && block < plan_.panel_count) {
      const Range rows = plan_.get_columns(block);
      executor.download(slice_rows(context_.device_pivots, rows),
                        view_packed(&context_.host_pivots[rows.first], rows.size()), MemoryKind::pageable,
                        last_use);
    }
    const DownloadOptions options{
        .block = get_host_block(block), .log = log_, .output_bytes = as_bytes(matrix_).span()};
    const HostMatrix<T> target = matrix_.block(options.block);
    const MemoryKind kind = log_ != nullptr ? MemoryKind::pageable : memory_kind_;
    downloads_.push_back(target.empty() ? nullptr
                                        : executor.download(view(block), target, kind, last_use, options));
    submit_uploads();
  }
}

template <class T>
std::pair<DeviceMatrix<T>, TaskPtr> BlockColumns<T>::submit_reload(
    int64_t block, Range rows, std::optional<DeviceMatrix<T>> destination) {
  const HostMatrix<T> source = slice_rows(matrix_.block(get_host_block(block)), rows);
  const PanelBuffer& buffer = get_panel_buffer(block);
  const DeviceMatrix<T> target = destination.value_or(buffer.memory.block(0, 0, source.rows, source.cols));
  if (target.empty()) return {target, nullptr};
  context_.executor.wait(downloads_.at(block));
  return {target, context_.executor.upload(source, memory_kind_, target, buffer.last_use)};
}

template <class T>
Rect BlockColumns<T>::get_local_block(int64_t block) const {
  const Range cols = to_local(context_.cols, plan_.get_columns(block));
  return {0, cols.first, matrix_.rows, cols.size()};
}

template <class T>
Rect BlockColumns<T>::get_host_block(int64_t block) const {
  Rect position = get_local_block(block);
  if (plan_.problem.shares_matrix) position.col = plan_.edges[block];
  return position;
}

template <class T>
DeviceMatrix<T> BlockColumns<T>::view_top_copy(int64_t block) const {
  const Rect local = get_local_block(block);
  return top_copies_.block(0, local.col, local.cols, local.cols);
}

template <class T>
Range BlockColumns<T>::get_device_columns(int64_t block) const {
  const int64_t origin = get_local_block(plan_.find_segment(block).blocks.first).col;
  return to_local(context_.cols, plan_.get_columns(block)) - origin;
}

template <class T>
int64_t BlockColumns<T>::find_predecessor(int64_t block) const {
  const Segment& segment = plan_.find_segment(block);
  const Range columns = get_device_columns(block);
  for (int64_t other = segment.blocks.first - 1; other >= 0; --other) {
    const Range occupied = get_device_columns(other);
    const bool overlaps = std::max(occupied.first, columns.first) < std::min(occupied.end, columns.end);
    if (overlaps && plan_.find_segment(other).allocation == segment.allocation) return other;
  }
  return -1;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T) template class BlockColumns<T>;
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lu
