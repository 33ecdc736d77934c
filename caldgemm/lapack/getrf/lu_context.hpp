// What the parts of one LU share: the plan, the grid, the executor and its streams, and the pivots.
#pragma once

#include "caldgemm/device/solver_kernels.hpp"
#include "caldgemm/executor/executor.hpp"
#include "caldgemm/lapack/getrf/plan.hpp"
#include "caldgemm/platform/settings.hpp"

namespace caldgemm::lu {

struct LuContext {
  const Plan& plan;
  const Grid& grid;
  Executor& executor;
  Arithmetic arithmetic;  // Of the updates. Unless it is native, the emulator has reserved its workspace.
  // Rows counted from 0, or with several process rows their positions (row_exchange.hpp). On a grid, each
  // panel's reach the host when it is factored.
  std::span<Pivot> host_pivots;
  DeviceMatrix<Pivot> device_pivots = allocate_on_device<Pivot>(std::ssize(host_pivots), 1);

  Stream& gemm_stream = *executor.get_resources().compute;
  Stream& panel_stream = executor.get_resources().get_priority_stream(0);  // Also for the lookahead.
  // For the update's row swaps and TRSM. Small kernels slow a concurrent GEMM by more than they take alone,
  // so they get their own stream only where a row exchange has to be hidden.
  Stream& swap_stream = grid.get_row_count() > 1 ? executor.get_resources().get_priority_stream(1)
                                                 : gemm_stream;
  const BlockCyclic &rows = plan.problem.rows, &cols = plan.problem.cols;

  // The executor keeps the memory until the streams have drained.
  template <class T>
  [[nodiscard]] DeviceMatrix<T> allocate_on_device(int64_t m, int64_t n) const {
    return {{executor.retain(executor.get_device().allocate(m * n * int64_t{sizeof(T)})).get(), 0}, m, n, m};
  }
  template <class T>
  [[nodiscard]] std::span<T> allocate_pageable(int64_t count) const {
    const auto memory = std::make_shared<std::vector<T>>(count);
    executor.retain(memory);
    return *memory;
  }

  // A task that completes with the commands that `stream` has so far.
  [[nodiscard]] TaskPtr mark_stream(Stream& stream) const {
    return executor.launch({.stream = &stream, .name = nullptr}, [](Stream& /*stream*/) {});
  }
};

template <class T>
std::span<T> allocate_pinned(Executor& executor, int64_t count) {
  const Allocation& memory =
      executor.retain(executor.get_device().allocate_pinned(count * int64_t{sizeof(T)}));
  return {static_cast<T*>(memory.get()), static_cast<size_t>(count)};
}

// The local indices of the global ones in `range`.
inline Range to_local(const BlockCyclic& distribution, Range range) {
  return {distribution.count_local(range.first), distribution.count_local(range.end)};
}

template <class T, class Where>
Matrix<T, Where> slice_rows(const Matrix<T, Where>& matrix, Range rows) {
  return matrix.block(rows.first, 0, rows.size(), matrix.cols);
}

template <class T, class Where>
Matrix<T, Where> slice_columns(const Matrix<T, Where>& matrix, Range cols) {
  return matrix.block(0, cols.first, matrix.rows, cols.size());
}

template <class T>
HostMatrix<T> view_packed(T* data, int64_t rows, int64_t cols = 1) {
  return {data, rows, cols, rows};
}

// `matrix` has no padding.
template <class T>
std::span<std::byte> as_byte_span(const HostMatrix<T>& matrix) {
  return std::as_writable_bytes(std::span(matrix.data, matrix.rows * matrix.cols));
}

}  // namespace caldgemm::lu
