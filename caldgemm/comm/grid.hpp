// A P x Q grid of processes, and the block-cyclic distribution over it.
#pragma once

#include <algorithm>

#include "caldgemm/comm/device_communicator.hpp"

namespace caldgemm {

struct GridCoordinate {
  int row = 0, col = 0;

  bool operator==(const GridCoordinate&) const = default;
};

// The size of the buffer that a process may share with the others on its node.
constexpr int64_t shared_buffer_bytes = 64 << 20;

// The processes of one process row or process column.
struct GridAxis {
  Communicator& host;
  // Null if messages between devices pass through pinned memory and `host`.
  std::shared_ptr<DeviceCommunicator> device = nullptr;
  // Indexed by rank, and pinned if the devices allow. Empty unless all of these processes share memory.
  std::vector<std::byte*> shared_buffers = {};
  // Not 0 if those buffers are in the memory of the one GPU that the processes share: the size of each.
  int64_t device_buffer_bytes = 0;
};

struct Grid {
  Communicator& all;
  GridAxis row, column;  // A process's rank is its column in `row`, and its row in `column`.

  [[nodiscard]] int get_row_count() const { return column.host.get_size(); }
  [[nodiscard]] int get_column_count() const { return row.host.get_size(); }
  [[nodiscard]] GridCoordinate get_coordinate() const {
    return {column.host.get_rank(), row.host.get_rank()};
  }
};

// The 1 x 1 grid.
class SingleGrid : private SelfCommunicator, public Grid {
 public:
  SingleGrid() : Grid{*this, {*this}, {*this}} {}
};

// One dimension of a block-cyclic distribution, as `process` sees it. Process 0 owns the first block.
struct BlockCyclic {
  int64_t block_size = 1;
  int process_count = 1, process = 0;

  [[nodiscard]] int get_owner(int64_t global) const {
    return static_cast<int>(global / block_size % process_count);
  }
  // The number of local indices below `global`. For an index that `process` owns, that is its local index.
  [[nodiscard]] int64_t count_local(int64_t global) const {
    const int64_t cycle = block_size * process_count;
    return global / cycle * block_size +
           std::clamp<int64_t>(global % cycle - process * block_size, 0, block_size);
  }
  [[nodiscard]] int64_t to_global(int64_t local) const {
    return (local / block_size * process_count + process) * block_size + local % block_size;
  }
  [[nodiscard]] BlockCyclic for_process(int other) const { return {block_size, process_count, other}; }
};

}  // namespace caldgemm
