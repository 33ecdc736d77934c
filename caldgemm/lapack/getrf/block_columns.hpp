// This process's part of the matrix on the device: where each block column is, the task that wrote it last,
// and its transfers. A block column is uploaded as soon as the previous occupants of its memory are
// downloaded.
#pragma once

#include "caldgemm/lapack/getrf/lu_context.hpp"

namespace caldgemm::lu {

template <class T>
class BlockColumns {
 public:
  // With a `log`, a download writes to `matrix` only whole chunks, in order, and records them.
  BlockColumns(const LuContext& context, const HostMatrix<T>& matrix, CommitLog* log);

  // Submits the uploads whose device memory is free. Allocate first, since an allocation may wait for them.
  void submit_uploads();

  // The local columns of block columns that lie in one segment.
  [[nodiscard]] DeviceMatrix<T> view_with_swap_workspace(Range blocks) const;
  [[nodiscard]] DeviceMatrix<T> view(Range blocks) const;
  [[nodiscard]] DeviceMatrix<T> view(int64_t block) const { return view({block, block + 1}); }

  // Later commands of `stream` follow the last writers of `blocks`. Blocks until they are uploaded.
  void wait_for_writers(Range blocks, Stream& stream);
  void set_writer(Range blocks, const TaskPtr& task);

  // Downloads the remaining block columns before `end` after `last_use`; with a log, their pivots too.
  void submit_downloads(int64_t end, const TaskPtr& last_use);
  [[nodiscard]] bool is_downloaded(int64_t block) const { return block < std::ssize(downloads_); }
  [[nodiscard]] bool is_logged() const { return log_ != nullptr; }

  // Device memory for a panel that is not in its block column. The panels use the buffers round-robin.
  struct PanelBuffer {
    DeviceMatrix<T> memory;
    TaskPtr last_use;
  };
  [[nodiscard]] PanelBuffer& get_panel_buffer(int64_t block) { return buffers_[block % buffers_.size()]; }
  // Uploads local `rows` of a downloaded block column into its panel buffer, by default at the buffer's
  // start. The task is null if they are empty.
  std::pair<DeviceMatrix<T>, TaskPtr> submit_reload(
      int64_t block, Range rows, std::optional<DeviceMatrix<T>> destination = std::nullopt);

  // With several process rows, each process of a panel's column keeps a copy of its whole diagonal block.
  [[nodiscard]] DeviceMatrix<T> view_top_copy(int64_t block) const;

 private:
  [[nodiscard]] Rect get_local_block(int64_t block) const;
  // Its position in `matrix_`.
  [[nodiscard]] Rect get_host_block(int64_t block) const;
  // Its columns within its allocation.
  [[nodiscard]] Range get_device_columns(int64_t block) const;
  // The last earlier block column whose device memory overlaps its own, or -1.
  [[nodiscard]] int64_t find_predecessor(int64_t block) const;

  const LuContext& context_;
  const Plan& plan_;
  HostMatrix<T> matrix_;
  MemoryKind memory_kind_;
  CommitLog* log_;
  std::vector<DeviceMatrix<T>> allocations_;
  std::vector<PanelBuffer> buffers_;
  DeviceMatrix<T> top_copies_;
  std::vector<TaskPtr> uploads_, downloads_, writers_;  // A transfer is null if it is empty.
};

}  // namespace caldgemm::lu
