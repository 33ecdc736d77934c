#include "caldgemm/blas/gemm/hybrid_gemm.hpp"

#include <algorithm>
#include <numeric>

#include "caldgemm/blas/gemm/gemm_pipeline.hpp"
#include "caldgemm/blas/gemm/workspace_plan.hpp"

namespace caldgemm {
namespace {

// The devices' rates, and then the CPU's if it takes part.
std::vector<double> list_worker_rates(const WorkPartition& partition) {
  std::vector<double> rates;
  for (const DeviceShare& share : partition.devices) rates.push_back(share.flops);
  if (partition.cpu_flops > 0) rates.push_back(partition.cpu_flops);
  return rates;
}

template <class T>
std::optional<Precision> get_sampled_precision(const Product<T, OnHost>& product) {
  const auto [m, n, k] = product.shape();
  if (product.alpha == T{} || std::min({m, n, k}) < min_thick_edge) return std::nullopt;
  return precision_of<T>;
}

// Takes tiles until all workers have finished, since a retired worker leaves its queued tiles to the others.
void run_cpu_tiles(Scheduler& scheduler, size_t worker, FunctionRef<void(const Rect&)> multiply) {
  for (Backoff idle(shared_spin_timeout); !scheduler.is_complete();) {
    if (const std::optional<Rect> tile = scheduler.take_tile(worker, get_time())) {
      multiply(*tile);
      scheduler.finish_tile(worker, get_time());
      idle.reset();
    } else {
      idle.pause();
    }
  }
}

// Each worker starts on its own region of C, and the scheduler balances the tiles.
template <class T>
void share_tiles(const Product<T, OnHost>& product, const WorkPartition& partition, const Settings& settings,
                 Counters& counters, CommitLog& log) {
  std::vector<double> rates = list_worker_rates(partition);
  std::vector<Rect> regions = partition_by_weight({0, 0, product.c.rows, product.c.cols}, rates);
  const Rect cpu_region = regions.back();
  const bool is_cpu_share_fixed = partition.cpu_flops > 0 && (settings.gpu_ratio || settings.reproducible);
  if (is_cpu_share_fixed) regions.pop_back();
  for (double& rate : rates) rate /= flop_factor<T> * Shape{1, 1, product.a.cols()}.flops();
  Scheduler scheduler(regions, rates, !settings.reproducible);

  const auto run_device = [&](size_t index, const DeviceShare& share) {
    if (regions[index].area() == 0) return scheduler.retire_worker(index);
    const GemmDescriptor gemm = describe_gemm(product, share.worker->get_device());
    const bool emulates = share.arithmetic != Arithmetic::native;
    share.execute([&](Executor& executor) {
      if (std::ranges::count(std::array{gemm.a, gemm.b, gemm.c}, MemoryKind::device) > 0)
        executor.get_device().synchronize_application();
      if (partition.cpu_flops > 0) executor.spin_timeout = shared_spin_timeout;
      const TilePlan plan = reserve_plan(executor.get_resources(), gemm, regions[index], settings, emulates);
      executor.restart_clock();
      executor.sampled_precision = get_sampled_precision(product);
      executor.is_emulation_expected = plan.emulation || share.arithmetic == Arithmetic::int8;
      scheduler.set_plan(index, plan,
                         static_cast<double>(gemm.shape.k * get_element_size(gemm.precision)) /
                             share.worker->get_rates().link);
      GemmPipeline<T>(executor, product, gemm, plan, log, share.arithmetic).run(scheduler, index);
    });
  };
  const auto multiply_on_cpu = [&](const Rect& block) {
    log.add(block);
    if (block.area() > 0) run_gemm_on_cpu(product.block(block), counters);
  };
  const auto run_cpu = [&] {
    if (is_cpu_share_fixed) return multiply_on_cpu(cpu_region);
    run_cpu_tiles(scheduler, partition.devices.size(), multiply_on_cpu);
  };
  run_on_workers(
      partition, run_device,
      [&](size_t index) {
        if (index < regions.size()) scheduler.retire_worker(index);
      },
      run_cpu);
}

// Split-k, for a small C whose tiles would each need most of A and B. Each worker adds slices of k into its
// own copy of C, and C is written only at the end.
template <class T>
void share_depth(const Product<T, OnHost>& product, const WorkPartition& partition, const Settings& settings,
                 Counters& counters, CommitLog& log) {
  // A slice is a third of a worker's share of the rest, since its expected rate may be far off.
  constexpr double slice_share = 1.0 / 3;
  // Filling and draining the pipeline would take much of a shorter slice.
  constexpr double min_slice_seconds = 4e-3;
  const Shape shape = product.shape();
  const std::vector<double> rates = list_worker_rates(partition);
  const double total_rate = std::reduce(rates.begin(), rates.end());
  std::vector<T> sums(rates.size() * shape.m * shape.n);
  const auto get_sum = [&](size_t worker) {
    return HostMatrix<T>{&sums[worker * shape.m * shape.n], shape.m, shape.n, shape.m};
  };
  std::atomic<int64_t> next_term = 0;
  const auto for_each_slice = [&](size_t worker, FunctionRef<void(const Product<T, OnHost>&)> multiply) {
    while (next_term < shape.k) {
      const double min_terms =
          min_slice_seconds * rates[worker] / (flop_factor<T> * Shape{shape.m, shape.n, 1}.flops());
      const double share =
          static_cast<double>(std::max<int64_t>(shape.k - next_term, 0)) * rates[worker] / total_rate;
      const int64_t count = round_up(
          static_cast<int64_t>(std::max(share * slice_share, std::min(min_terms, 2 * share))) + 1, 256);
      const int64_t first = next_term.fetch_add(count);
      if (first >= shape.k) return;
      const Product<T, OnHost> slice = product.slice(first, std::min(count, shape.k - first));
      multiply({slice.alpha, slice.a, slice.b, T{1}, get_sum(worker)});
    }
  };
  const auto run_device = [&](size_t index, DeviceShare share) {
    // Emulation's error bound has no room for the roundings between slices.
    share.arithmetic = Arithmetic::native;
    for_each_slice(index, [&](const Product<T, OnHost>& slice) {
      CommitLog slice_log;
      share_tiles(slice, {{share}}, settings, counters, slice_log);
    });
  };
  run_on_workers(
      partition, run_device, [&](size_t /*index*/) { next_term = shape.k; },
      [&] {
        for_each_slice(rates.size() - 1,
                       [&](const Product<T, OnHost>& slice) { run_gemm_on_cpu(slice, counters); });
      });
  log.add({0, 0, shape.m, shape.n});
  for (size_t i = 0; i < rates.size(); ++i) blend_matrix(get_sum(i), product.c, i == 0 ? product.beta : T{1});
}

// All operands are in the device's memory.
template <class T>
void multiply_resident(const Product<T, OnHost>& product, const DeviceShare& share,
                       const Settings& settings) {
  share.execute_resident([&](Executor& executor) {
    DeviceResources& resources = executor.get_resources();
    // Within a budget, the workspace of earlier calls would leave emulation no memory.
    if (settings.device_memory && share.arithmetic != Arithmetic::native) resources.workspace = {};
    executor.work = resources.emulator->gemm(as_device_memory(product), share.arithmetic);
    executor.work.tiles = 1;
    executor.sampled_precision = get_sampled_precision(product);
  });
}

}  // namespace

template <class T>
void hybrid_gemm(const Product<T, OnHost>& product, const WorkPartition& partition, const Settings& settings,
                 Counters& counters, CommitLog& log) {
  if (partition.is_resident) {
    const DeviceShare& share = partition.devices.front();
    const GemmDescriptor gemm = describe_gemm(product, share.worker->get_device());
    // A temperature limit can act only between tiles.
    const bool needs_tiles = share.worker->get_temperature_guard() != nullptr && count_flops(product) > 0;
    if (gemm.is_resident() && !needs_tiles) return multiply_resident(product, share, settings);
  }
  (partition.splits_k ? share_depth<T> : share_tiles<T>)(product, partition, settings, counters, log);
}

#define CALDGEMM_INSTANTIATE(T)                                                                          \
  template void hybrid_gemm(const Product<T, OnHost>&, const WorkPartition&, const Settings&, Counters&, \
                            CommitLog&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
