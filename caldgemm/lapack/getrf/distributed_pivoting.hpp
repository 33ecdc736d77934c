// Partial pivoting across a process column, with one reduction for each pivot. Each process has a copy of the
// panel's diagonal block above its own rows. So the reduction carries only the pivot row, since the displaced
// row is at hand everywhere, and the TRSM and GEMM between the leaves need no messages.
#pragma once

#include <bit>
#include <cstring>

#include "caldgemm/lapack/getrf/panels.hpp"
#include "caldgemm/lapack/getrf/row_exchange.hpp"

namespace caldgemm::lu {

template <class T>
class DistributedPivoting : public Pivoting<T> {
 public:
  // Writes the positions of panel k's pivots to the host's pivots.
  DistributedPivoting(const LuContext& context, int64_t k)
      : context_(context),
        panel_(context.plan.get_columns(k)),
        first_row_below_(context.plan.get_top_rows(k, context.rows.process).end),
        record_(sizeof(RecordKey) + panel_.size() * sizeof(T)) {}

  // A pivot row is partly updated, so all processes must use the same recursion.
  int64_t get_max_leaf_width(Stream& /*stream*/, int64_t /*rows*/) override {
    return max_distributed_leaf_width;
  }
  void factor_leaf(Stream& stream, const DeviceMatrix<T>& columns, const Rect& leaf) override {
    stream.get_solver_kernels().factor_distributed_leaf(
        columns, leaf, [this](int64_t row, int64_t candidate, std::span<std::byte> elements) {
          return select_pivot(row, candidate, elements);
        });
  }

 private:
  int64_t select_pivot(int64_t row, int64_t candidate, std::span<std::byte> elements) {
    const int64_t width = panel_.size();
    T value;
    std::memcpy(static_cast<void*>(&value), &elements[row * sizeof(T)], sizeof value);
    const double magnitude = get_pivot_magnitude(value);
    const auto position = static_cast<uint64_t>(
        candidate < width ? candidate
                          : get_position_below(context_.rows, width, first_row_below_ + candidate - width));
    // Magnitudes compare as integers, which gives NaN a rank too. Of equal ones the first position wins.
    const RecordKey own_key{std::bit_cast<uint64_t>(magnitude), ~(position << 32 | context_.rows.process)};
    std::memcpy(record_.data(), &own_key, sizeof own_key);
    std::ranges::copy(elements, &record_[sizeof own_key]);

    context_.grid.column.host.reduce_maximum(record_);

    RecordKey key;
    std::memcpy(static_cast<void*>(&key), record_.data(), sizeof key);
    std::copy_n(&record_[sizeof key], elements.size(), elements.data());
    const Pivot pivot = context_.host_pivots[panel_.first + row] = static_cast<Pivot>(~key.minor >> 32);
    if (pivot < width) return pivot;
    return key == own_key ? candidate : row;
  }

  const LuContext& context_;
  Range panel_;
  int64_t first_row_below_;  // The local row that follows the diagonal block.
  std::vector<std::byte> record_;
};

}  // namespace caldgemm::lu
