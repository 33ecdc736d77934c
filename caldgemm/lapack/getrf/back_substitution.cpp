// U x = y, from the last column to the first. Each process keeps its part of y - U x for the columns solved
// so far. For a diagonal block, the process rows sum those parts in its process column. There the first
// process gathers them, solves, and broadcasts the result.
#include "caldgemm/blas/level3/stream_target.hpp"
#include "caldgemm/blas/level3/trsm.hpp"
#include "caldgemm/lapack/getrf/factorization.hpp"
#include "caldgemm/platform/trace.hpp"

namespace caldgemm::lu {
namespace {

template <class T>
class BackSubstitution {
 public:
  // `y` has a column in the process column that owns it, and none in the others.
  BackSubstitution(const LuContext& context, const DeviceMatrix<T>& y, T* x)
      : context_(context),
        stream_(context.gemm_stream),
        remainder_(context.allocate_on_device<T>(std::max<int64_t>(y.rows, 1), 1)),
        solution_(context.allocate_on_device<T>(context.plan.max_width, 1)),
        parts_(context.allocate_pageable<T>(context.plan.max_width * context.grid.get_column_count())),
        x_(x) {
    y.empty() ? stream_.zero(remainder_) : stream_.copy(y, remainder_);
  }

  // In the process column of panel k, `above` has its local rows above the diagonal block `top`.
  void solve_block_column(int64_t k, const DeviceMatrix<T>& above, const DeviceMatrix<T>& top) {
    const bool is_distributed = context_.plan.problem.is_distributed();
    const DeviceMatrix<T> solution =
        is_distributed ? solve_across_grid(k, top) : slice_rows(remainder_, context_.plan.get_columns(k));
    if (!is_distributed) solve_upper(top, solution);
    if (!above.empty())
      stream_.gemm<T>({-1, {above}, {solution}, 1, slice_rows(remainder_, {0, above.rows})});
    if (!is_distributed && k == 0) stream_.download(remainder_, view_packed(x_, remainder_.rows));
  }

 private:
  void solve_upper(const DeviceMatrix<T>& u, const DeviceMatrix<T>& vector) {
    if constexpr (std::is_same_v<T, double>) {
      if (stream_.get_solver_kernels().try_solve_upper(u, vector.data)) return;
    }
    StreamTarget<T> solver(stream_);
    trsm(solver, Side::left, {{u}, false, false}, T{1}, vector);
  }

  // The process column of panel k gets its part of x, on the device and in `x_`.
  DeviceMatrix<T> solve_across_grid(int64_t k, const DeviceMatrix<T>& top) {
    const Plan& plan = context_.plan;
    const Range columns = plan.get_columns(k);
    const Range rows = plan.get_top_rows(k, context_.rows.process);
    const int owner = context_.cols.get_owner(columns.first);
    stream_.download(slice_rows(remainder_, rows), view_packed(parts_.data(), rows.size()));
    stream_.synchronize();
    reduce_in_row(owner, rows.size());
    if (context_.cols.process != owner) return {};

    gather_in_column(k);
    const DeviceMatrix<T> solution = slice_rows(solution_, {0, columns.size()});
    const HostMatrix<T> values = view_packed(parts_.data(), columns.size());
    if (context_.rows.process == 0) {
      stream_.upload(values, solution);
      solve_upper(top, solution);
      stream_.download(solution, values);
      stream_.synchronize();
    }
    context_.grid.column.host.broadcast(0, as_byte_span(values));
    std::copy_n(values.data, values.rows,
                x_ + (plan.problem.shares_matrix ? columns.first : context_.cols.count_local(columns.first)));
    if (context_.rows.process != 0) stream_.upload(values, solution);
    return solution;
  }

  // Adds the first `count` elements of `parts_` over the process row, in a fixed order, on rank `root`.
  void reduce_in_row(int root, int64_t count) {
    Communicator& row = context_.grid.row.host;
    const HostMatrix<T> parts = view_packed(parts_.data(), count, row.get_size());
    const auto make_message = [&](int j) {
      return Message{(root + j) % row.get_size(), as_byte_span(slice_columns(parts, {j, j + 1}))};
    };
    if (row.get_rank() != root) return row.exchange(std::array{make_message(0)}, {});
    std::vector<Message> receives;
    for (int j = 1; j < parts.cols; ++j) receives.push_back(make_message(j));
    row.exchange({}, receives);
    for (int64_t j = 1; j < parts.cols; ++j) {
      for (int64_t i = 0; i < count; ++i) parts(i, 0) += parts(i, j);
    }
  }

  // Concatenates the process rows' sums for panel k in `parts_` of the first.
  void gather_in_column(int64_t k) {
    Communicator& column = context_.grid.column.host;
    const auto view_part = [&](int row, int64_t offset) {
      return std::as_writable_bytes(parts_.subspan(offset, context_.plan.get_top_rows(k, row).size()));
    };
    if (column.get_rank() != 0)
      return column.exchange(std::array{Message{0, view_part(column.get_rank(), 0)}}, {});
    std::vector<Message> receives;
    for (int row = 1; row < column.get_size(); ++row)
      receives.push_back({row, view_part(row, context_.plan.get_top_position(k, row))});
    column.exchange({}, receives);
  }

  const LuContext& context_;
  Stream& stream_;
  DeviceMatrix<T> remainder_, solution_;
  std::span<T> parts_;
  T* x_;
};

}  // namespace

template <class T>
void substitute_back(const LuContext& context, BlockColumns<T>& matrix, T* x) {
  const Plan& plan = context.plan;
  const double start = get_time();
  BackSubstitution<T> substitution(context, matrix.view(plan.panel_count), x);
  const auto load_u = [&](int64_t k) {
    return matrix.is_downloaded(k)
               ? matrix.submit_reload(k, {0, plan.get_top_rows(k, context.rows.process).end})
               : std::pair(matrix.view(k), TaskPtr());
  };
  auto next = load_u(plan.panel_count - 1);
  for (int64_t k = plan.panel_count - 1; k >= 0; --k) {
    const auto [u, upload] = next;
    if (k > 0) next = load_u(k - 1);
    if (upload) context.executor.wait(upload);
    const Range rows = plan.get_top_rows(k, context.rows.process);
    substitution.solve_block_column(
        k, slice_rows(u, {0, rows.first}),
        context.rows.process_count > 1 ? matrix.view_top_copy(k) : slice_rows(u, rows));
    if (upload) matrix.get_panel_buffer(k).last_use = context.mark_stream(context.gemm_stream);
  }
  context.gemm_stream.synchronize();
  trace_span("lu", "solve", "back substitution", start, get_time(), {0, 0, plan.problem.m, plan.problem.m});
}

template void substitute_back(const LuContext&, BlockColumns<double>&, double*);

}  // namespace caldgemm::lu
