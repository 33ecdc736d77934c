// A panel's row swaps across several process rows. Each process moves its affected rows into the swap
// workspace. Those that form U are sent to the whole process column, and each row that they displace only to
// its new owner.
#pragma once

#include "caldgemm/lapack/getrf/block_communicator.hpp"

namespace caldgemm::lu {

// With several process rows, a pivot is a position: the index of a row within the panel's diagonal block, or
// for a row below that block, the panel's width plus its global index.
inline Pivot get_position_below(const BlockCyclic& rows, int64_t width, int64_t local_row) {
  return static_cast<Pivot>(width + rows.to_global(local_row));
}

class RowExchange {
 public:
  RowExchange(const LuContext& context, BlockCommunicator& communicator);

  // Computes the swap lists of the next panel, k, from the host's pivots, and uploads them on the panel
  // stream.
  void prepare_swaps(int64_t k);

  // Collective in the process column. `columns` starts with the swap workspace, whose first rows receive U.
  template <class T>
  void swap_rows(int64_t k, const DeviceMatrix<T>& columns, Stream& stream) {
    const int64_t count = routes_[k].back().rows.end;
    const Buffer<const Pivot> lists = device_swaps_.data + swaps_per_column * context_.plan.edges[k];
    stream.get_solver_kernels().swap_rows(columns, lists, 0, count);
    send_rows(k, as_bytes(columns), stream);
    stream.get_solver_kernels().swap_rows(columns, lists + count, 0, count);
  }

 private:
  // Two lists, and up to two affected rows for each column of a panel.
  static constexpr int64_t swaps_per_column = 4;

  // Rows of the swap workspace that one process row sends to another, or without `to` to all others.
  struct Route {
    int from;
    std::optional<int> to;
    Range rows;
  };

  void send_rows(int64_t k, const DeviceMatrix<std::byte>& columns, Stream& stream);

  const LuContext& context_;
  BlockCommunicator& communicator_;
  // For each panel, a list of swaps that fills the swap workspace, and one that sorts U and stores the rest.
  std::span<Pivot> host_swaps_;
  DeviceMatrix<Pivot> device_swaps_;
  std::vector<std::vector<Route>> routes_;
};

}  // namespace caldgemm::lu
