// Turns the tiles that the scheduler gives one device into upload, GEMM and download tasks.
#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "caldgemm/blas/gemm/scheduler.hpp"
#include "caldgemm/executor/operand_cache.hpp"

namespace caldgemm {

template <class T>
class GemmPipeline {
 public:
  // The workspace must hold `plan`.
  GemmPipeline(Executor& executor, const Product<T, OnHost>& product, const GemmDescriptor& descriptor,
               const TilePlan& plan, CommitLog& log, Arithmetic arithmetic)
      : executor_(executor),
        resources_(executor.get_resources()),
        product_(product),
        output_kind_(descriptor.c),
        plan_(plan),
        log_(log),
        a_(executor, product.a, descriptor.a, plan.rows, plan.depth, resources_.workspace.a.get()),
        b_(executor, product.b.transpose(), descriptor.b, plan.cols, plan.depth,
           resources_.workspace.b.get()),
        tile_readers_(plan.tile_slots) {
    if (!plan.emulation) return;
    emulation_ = resources_.emulator->begin_product(*plan.emulation, arithmetic);
    // An emulated product is dozens of kernels, and a stream whose queue is full would block the polling
    // thread.
    executor.max_compute_tasks = 8;
  }

  // Runs until all workers of the call have finished.
  void run(Scheduler& scheduler, size_t worker) {
    // Uploads run this far ahead of the merges, so that the link serves them first.
    constexpr uint64_t max_tiles_in_flight = 48;
    executor_.run([&] {
      if (scheduler.is_complete()) return Submission::finished;
      if (tile_count_ - executor_.work.tiles >= max_tiles_in_flight) return Submission::blocked;
      const std::optional<Rect> tile = scheduler.take_tile(worker, get_time());
      if (!tile) return Submission::blocked;
      submit_tile(*tile)->on_finish = [this, &scheduler, worker, area = tile->area()] {
        ++executor_.work.tiles;
        if (is_in_place()) executor_.work.flops += get_flops_per_element() * static_cast<double>(area);
        scheduler.finish_tile(worker, get_time());
      };
      return Submission::submitted;
    });
  }

 private:
  [[nodiscard]] bool is_in_place() const { return output_kind_ == MemoryKind::device; }
  [[nodiscard]] double get_flops_per_element() const {
    return flop_factor<T> * Shape{1, 1, product_.a.cols()}.flops();
  }

  // Returns the tile's last task. Unless C is in device memory, the staging threads add beta * C, so C is
  // never uploaded.
  TaskPtr submit_tile(const Rect& tile) {
    const auto slot = static_cast<int64_t>(is_in_place() ? 0 : tile_count_ % tile_readers_.size());
    ++tile_count_;
    const DeviceMatrix<T> output =
        is_in_place() ? as_device_memory(product_.c.block(tile))
                      : DeviceMatrix<T>{{resources_.workspace.tiles.get(), slot * plan_.tile_capacity},
                                        tile.rows,
                                        tile.cols,
                                        pad_rows(tile.rows)};
    TaskPtr gemm;
    const int64_t k = product_.a.cols();
    for (int64_t first = 0; first < k; first += plan_.depth.edge) {
      const int64_t depth = std::min(plan_.depth.edge, k - first);
      const auto a = a_.fetch({tile.row, first, tile.rows, depth});
      const auto b = b_.fetch({tile.col, first, tile.cols, depth}).transpose();
      const T beta = first > 0 ? T{1} : is_in_place() ? product_.beta : T{};
      gemm = submit_gemm({product_.alpha, a, b, beta, output}, tile,
                         first == 0 && !is_in_place() ? tile_readers_[slot] : nullptr);
      a_.set_reader(gemm);
      b_.set_reader(gemm);
    }
    if (is_in_place()) return gemm;
    const DownloadOptions options{.beta = product_.beta,
                                  .block = tile,
                                  .log = &log_,
                                  .flops_per_element = get_flops_per_element(),
                                  .output_bytes = product_.c.rows * product_.c.cols * int64_t{sizeof(T)}};
    // DMA may write C only where a fault can be repaired without C's old value.
    const MemoryKind kind = product_.beta == T{} ? output_kind_ : MemoryKind::pageable;
    return tile_readers_[slot] = executor_.download(output, product_.c.block(tile), kind, gemm, options);
  }

  TaskPtr submit_gemm(const Product<T, OnDevice>& product, const Rect& tile, TaskPtr output_reader) {
    TaskSpec spec{.stream = resources_.compute.get(),
                  .block = tile,
                  .dependencies = {executor_.get_last_upload(), std::move(output_reader)}};
    if (!emulation_) return executor_.submit(spec, [product](Stream& stream) { stream.gemm(product); });
    // The host reads the norms to choose the tile's arithmetic.
    spec.host_dependency = executor_.submit(
        {&resources_.get_priority_stream(0), "norms", "norms", tile, {executor_.get_last_upload()}},
        [=, this](Stream& stream) { emulation_->compute_norms(stream, product, tile); });
    return executor_.submit(spec, [=, this](Stream& stream) {
      executor_.work.emulated_flops += emulation_->multiply(stream, product, tile);
    });
  }

  Executor& executor_;
  DeviceResources& resources_;
  const Product<T, OnHost>& product_;
  MemoryKind output_kind_;
  const TilePlan& plan_;
  CommitLog& log_;
  std::optional<int8::EmulatedProduct> emulation_;
  OperandCache<T> a_, b_;
  std::vector<TaskPtr> tile_readers_;  // The last download from each tile buffer.
  uint64_t tile_count_ = 0;
};

}  // namespace caldgemm
