#include "caldgemm/lapack/square/device_call.hpp"

#include "caldgemm/blas/level3/stream_target.hpp"
#include "caldgemm/executor/operand_cache.hpp"

namespace caldgemm::lapack {

// Cholesky computes whole diagonal blocks, so narrow blocks waste fewer flops. An emulated product converts
// its operands, and a solve launches many small kernels, which only wide blocks amortise.
int64_t choose_block_width(SquareRoutine routine, int64_t order, bool emulates, const Settings& settings) {
  const bool factors = routine == SquareRoutine::potrf || routine == SquareRoutine::posv;
  const int64_t native_width = std::max(std::min<int64_t>(order / 16, 1024), order / 32);
  const int64_t width = !factors ? order / 8 : emulates ? order / 16 : native_width;
  return settings.tile_size.value_or(std::clamp<int64_t>(round_up(width, 256), 256, 4096));
}

double estimate_emulated_seconds(SquareRoutine routine, Precision precision, int64_t order, double flops,
                                 const int8::Rates& rates, const Settings& settings) {
  const int64_t width = std::min(order, choose_block_width(routine, order, true, settings));
  const Shape typical{ceil_div(order, 2), width, ceil_div(order, 2)};
  const int8::Layout layout = *int8::fit_layout(typical, std::numeric_limits<int64_t>::max(), precision);
  // The products within a block column stay native, and no lookahead hides their latency.
  const double native_share = std::min(1.0, 3.0 * static_cast<double>(width) / static_cast<double>(order));
  return flops * ((1 - native_share / 2) * int8::predicted_seconds(layout, rates) /
                      (get_flop_factor(precision) * typical.flops()) +
                  native_share / rates.native_flops);
}

template <class T>
bool DeviceCall<T>::try_reserve_workspace(const Settings& settings) {
  DeviceResources& resources = executor_.get_resources();
  const DeviceInfo& info = resources.device->get_info();
  const int64_t order = call_.a.order();
  const int64_t bytes = pad_rows(order) * order * int64_t{sizeof(T)};
  const WorkspaceSize size{.a = call_.factors() || call_.inverts() ? bytes : 0,
                           .b = call_.inverts() ? bytes : 0};
  // A reproducible call must not depend on the memory that is free.
  const int64_t max_bytes =
      std::min(settings.device_memory.value_or(info.memory), info.memory / (settings.reproducible ? 2 : 1));
  if (!is_resident_ && (size.get_total() > max_bytes || bytes > info.max_allocation)) return false;
  if (!resources.try_reserve_workspace(size, is_resident_ || settings.reproducible)) return false;
  reserve_emulation(settings);
  width_ = choose_block_width(call_.routine, order, emulates_, settings);
  executor_.poll_in_background();
  return true;
}

template <class T>
void DeviceCall<T>::reserve_emulation(const Settings& settings) {
  const int64_t order = call_.a.order();
  const Shape largest{order, std::min(order, choose_block_width(call_.routine, order, true, settings)),
                      order};
  int8::Emulator& emulator = *executor_.get_resources().emulator;
  if (!emulator.is_candidate(largest, share_.arithmetic, precision_of<T>)) return;
  const std::optional<int8::Layout> layout = emulator.find_layout(largest, precision_of<T>);
  emulates_ = layout && emulator.reserve(layout->bytes());
  if (emulates_) emulator.reserve_host_norms(2 * order);
}

template <class T>
DeviceMatrix<T> DeviceCall<T>::view_workspace(const Allocation& memory) const {
  const int64_t order = call_.a.order();
  return {{memory.get(), 0}, order, order, pad_rows(order)};
}

template <class T>
DeviceTriangle<T> DeviceCall<T>::get_matrix() const {
  return {view_workspace(executor_.get_resources().workspace.a), call_.a.lower, call_.a.unit};
}

template <class T>
DeviceMatrix<T> DeviceCall<T>::get_second_matrix() const {
  return view_workspace(executor_.get_resources().workspace.b);
}

template <class T>
Band DeviceCall<T>::get_band(const Rect& block) const {
  return call_.has_lu_factors() ? Band() : call_.a.get_band().within(block);
}

// Pinned memory is staged too: DMA would access the other triangle, and could leave a chunk half written.
template <class T>
TaskPtr DeviceCall<T>::upload(const Rect& block) {
  if (is_resident_) return nullptr;
  return executor_.upload(call_.a.stored.block(block), MemoryKind::pageable, get_matrix().stored.block(block),
                          nullptr, get_band(block));
}

template <class T>
TaskPtr DeviceCall<T>::download(const DeviceMatrix<T>& matrix, const Rect& block, const TaskPtr& writer,
                                CommitLog& log, bool reversed) {
  if (is_resident_) return nullptr;
  return executor_.download(matrix.block(block), call_.a.stored.block(block), MemoryKind::pageable, writer,
                            {.band = get_band(block),
                             .block = block,
                             .log = &log,
                             .reversed = reversed,
                             .output_bytes = as_bytes(call_.a.stored).span()});
}

template <class T>
TaskPtr DeviceCall<T>::launch(TaskSpec spec, FunctionRef<void(Stream&)> commands) {
  // A driver stalls all threads when a stream's queue overflows.
  const size_t max_pending_count = call_.factors() ? 9 : 2;
  for (; pending_tasks_.size() >= max_pending_count; pending_tasks_.pop_front())
    executor_.wait(pending_tasks_.front());
  if (TemperatureGuard* guard = share_.worker->get_temperature_guard())
    guard->wait_for_cooling(share_.cooling_wait);
  if (spec.stream == nullptr) spec.stream = executor_.get_resources().compute.get();
  stream_ = spec.stream;
  return pending_tasks_.emplace_back(executor_.launch(std::move(spec), commands));
}

// Emulated products share one workspace, and so one stream.
template <class T>
void DeviceCall<T>::gemm(const Product<T, OnDevice>& product) {
  if (product.shape().flops() == 0) return;
  DeviceResources& resources = executor_.get_resources();
  if (emulates_ && stream_ == resources.compute.get()) {
    executor_.work += resources.emulator->gemm_within_reserve(product, share_.arithmetic);
    return;
  }
  stream_->gemm(product);
}

template <class T>
bool DeviceCall<T>::is_leaf(const Level3<T, OnDevice>& call) const {
  return StreamTarget<T>(*stream_).is_leaf(call);
}

template <class T>
void DeviceCall<T>::compute_leaf(const Level3<T, OnDevice>& call) {
  StreamTarget<T>(*stream_).compute_leaf(call);
}

#define CALDGEMM_INSTANTIATE(T) template class DeviceCall<T>;
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lapack
