#include "caldgemm/lapack/getrf/factorization.hpp"

#include "caldgemm/blas/level3/stream_target.hpp"
#include "caldgemm/blas/level3/trsm.hpp"

namespace caldgemm::lu {
namespace {

// Of panel k's step on the block columns `blocks`, over all processes.
double count_step_flops(const Plan& plan, int64_t k, Range blocks) {
  const Rect panel = get_panel_block(plan, k);
  const int64_t updated_cols = plan.get_columns({std::max(blocks.first, k + 1), blocks.end}).size();
  return (blocks.contains(k) ? count_getrf_flops(panel.rows, panel.cols) : 0) +
         static_cast<double>(2 * panel.rows - panel.cols) * static_cast<double>(panel.cols * updated_cols);
}

}  // namespace

template <class T>
Factorization<T>::Factorization(const LuContext& context, const HostMatrix<T>& matrix, CommitLog* log)
    : context_(context),
      plan_(context.plan),
      matrix_(context, matrix, log),
      diagonal_(context.allocate_on_device<T>(1, context.device_pivots.rows)),
      panels_(plan_.problem.is_distributed() ? make_grid_panels(context, matrix_, diagonal_)
                                             : make_local_panels(context, matrix_, diagonal_)),
      lookahead_uses_(plan_.panel_count) {
  if (plan_.transposed_cols == 0) return;
  const auto scratch =
      context.allocate_on_device<T>(plan_.transposed_cols + pad_rows(plan_.max_width), plan_.max_width);
  update_scratch_ = slice_rows(scratch, {0, plan_.transposed_cols});
  lookahead_scratch_ = slice_rows(scratch, {plan_.transposed_cols, scratch.rows});
}

template <class T>
int64_t Factorization<T>::factor_matrix(bool downloads_last_slab, std::function<void(double)> on_step) {
  on_step_ = std::move(on_step);
  matrix_.submit_uploads();
  Schedule schedule(plan_, *this);
  for (const Slab& slab : plan_.slabs) {
    const bool downloads = downloads_last_slab || slab.blocks.end < plan_.count_blocks();
    downloading_pass_ = downloads ? &slab.passes.back() : nullptr;
    for (const Pass& pass : slab.passes) schedule.run_pass(pass);
    // The block columns right of the last panel.
    if (downloads) matrix_.submit_downloads(slab.blocks.end, context_.mark_stream(context_.gemm_stream));
  }
  wait_for_steps(0);
  context_.executor.wait_all();

  Stream& stream = context_.panel_stream;
  const int64_t count = diagonal_.cols;
  const std::span<T> diagonal = context_.allocate_pageable<T>(count);
  stream.download(DeviceMatrix<T>{diagonal_.data, count, 1, count}, view_packed(diagonal.data(), count));
  if (!plan_.problem.is_distributed() && !matrix_.is_logged())
    stream.download(context_.device_pivots, view_packed(context_.host_pivots.data(), count));
  stream.synchronize();
  const auto zero = std::ranges::find(diagonal, T{});
  return zero == diagonal.end() ? 0 : zero - diagonal.begin() + 1;
}

template <class T>
void Factorization<T>::run_first_steps(double max_flops) {
  max_flops_ = max_flops;
  matrix_.submit_uploads();
  Schedule schedule(plan_, *this);
  for (const Pass& pass : plan_.slabs.front().passes) {
    if (flops_ < max_flops_) schedule.run_pass(pass);
  }
  wait_for_steps(0);
  context_.panel_stream.synchronize();
}

template <class T>
void Factorization<T>::select_panel(Panel<T> panel) {
  TaskPtr& lookahead_use = lookahead_uses_[panel.index];
  if (!lookahead_use || panel.is_buffered) lookahead_use = panel.task;
  Panel<T>& slot = selected_[panel.index % 2];
  slot = std::move(panel);
}

template <class T>
bool Factorization<T>::finish_step(int64_t k, const Pass& pass) {
  const Panel<T>& panel = selected_[k % 2];
  // The panel's memory is reused after both updates. Otherwise the next pass need not wait for the lookahead.
  const bool downloads = &pass == downloading_pass_;
  if (downloads || panel.is_buffered) context_.gemm_stream.wait(lookahead_uses_[k]->event);
  const TaskPtr step = context_.mark_stream(context_.gemm_stream);
  if (panel.is_buffered) matrix_.get_panel_buffer(k).last_use = step;
  if (downloads) matrix_.submit_downloads(k + 1, step);

  flops_ += count_step_flops(plan_, k, pass.blocks);
  pending_steps_.emplace_back(step, flops_);
  // A wide panel's commands would overflow the queue of a blocked stream, and a driver then stalls all
  // threads. With buffered panels this thread must not block, since the device or other processes wait for
  // the next panel.
  if (!pass.uses_buffered_panels) wait_for_steps(panel.columns.size() > 1024 ? 1 : 3);
  return flops_ < max_flops_;
}

template <class T>
void Factorization<T>::update_blocks(int64_t k, Range blocks, bool is_lookahead) {
  const Panel<T>& panel = selected_[k % 2];
  Executor& executor = context_.executor;
  // Emulated products share one workspace, and so one stream.
  const bool gemm_has_priority = is_lookahead && context_.arithmetic == Arithmetic::native;
  Stream& swap_stream = is_lookahead ? context_.panel_stream : context_.swap_stream;
  Stream& gemm_stream = gemm_has_priority ? context_.panel_stream : context_.gemm_stream;
  const char* const track = is_lookahead ? "panel" : "swap";
  const Range global = plan_.get_columns(blocks);
  const Rect u_block{panel.columns.first, global.first, panel.columns.size(), global.size()};
  const Rect c_block{panel.columns.end, global.first, plan_.problem.m - panel.columns.end, global.size()};
  const DeviceMatrix<T> columns = matrix_.view(blocks);
  const DeviceMatrix<T> c = slice_rows(columns, {columns.rows - panel.below.rows, columns.rows});
  DeviceMatrix<T> u;

  // A(k:m, j) = P(k) A(k:m, j)
  matrix_.wait_for_writers(blocks, swap_stream);
  executor.launch({&swap_stream, track, "swap", u_block, {panel.task}}, [&](Stream& stream) {
    if (columns.cols > 0) u = panels_->swap_rows(panel, blocks, stream);
  });
  // U(k, j) = L(k, k)^-1 A(k, j)
  const TaskPtr solve = executor.launch({&swap_stream, track, "trsm", u_block}, [&](Stream& stream) {
    if (columns.cols == 0) return;
    StreamTarget<T> solver(stream);
    trsm(solver, Side::left, {{panel.top}, true, true}, T{1}, u);
    panels_->store_u(panel, blocks, stream);
  });
  // A(k+1:m, j) -= L(k+1:m, k) U(k, j)
  const TaskPtr update = executor.launch(
      {&gemm_stream, gemm_has_priority ? "panel" : "gemm", "gemm", c_block, {solve}}, [&](Stream& stream) {
        if (!c.empty())
          subtract_product(stream, {-1, {panel.below}, {u}, 1, c},
                           is_lookahead ? lookahead_scratch_ : update_scratch_);
      });
  matrix_.set_writer(blocks, update);
  if (is_lookahead) lookahead_uses_[k] = update;
}

// A backend may transpose U into `scratch`, as many columns at a time as that has rows.
template <class T>
void Factorization<T>::subtract_product(Stream& stream, const Product<T, OnDevice>& product,
                                        const DeviceMatrix<T>& scratch) {
  if (context_.arithmetic != Arithmetic::native) {
    Executor& executor = context_.executor;
    executor.work += executor.get_resources().emulator->gemm_within_reserve(product, context_.arithmetic);
    return;
  }
  const auto [m, n, k] = product.shape();
  if (scratch.empty() || m < min_transposing_m || k < min_transposing_k) return stream.gemm(product);
  const int64_t step = std::min(scratch.rows, round_up(ceil_div(n, ceil_div(n, scratch.rows)), 256));
  for (int64_t first = 0; first < n; first += step) {
    Product<T, OnDevice> part = product.block({0, first, m, std::min(step, n - first)});
    const DeviceMatrix<T> transpose = scratch.block(0, 0, part.c.cols, k);
    if (stream.get_solver_kernels().try_transpose(part.b.stored, transpose)) part.b = {transpose, true};
    stream.gemm(part);
  }
}

template <class T>
void Factorization<T>::wait_for_steps(size_t max_pending) {
  for (; pending_steps_.size() > max_pending; pending_steps_.pop_front()) {
    const auto& [step, flops] = pending_steps_.front();
    context_.executor.wait(step);
    if (on_step_) on_step_(std::min(1.0, flops / count_getrf_flops(plan_.problem.m, plan_.problem.n)));
  }
}

template <class T>
void Factorization<T>::swap_rows_of_l() {
  const int64_t end = plan_.edges[plan_.panel_count];
  context_.executor.launch({&context_.gemm_stream, "gemm", "swap", {0, 0, plan_.problem.m, end}},
                           [&](Stream& stream) {
                             for (int64_t k = 0; k + 1 < plan_.panel_count; ++k) {
                               const int64_t first = plan_.edges[k + 1];
                               stream.get_solver_kernels().swap_rows(
                                   matrix_.view(k), context_.device_pivots.data, first, end - first);
                             }
                           });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T) template class Factorization<T>;
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lu
