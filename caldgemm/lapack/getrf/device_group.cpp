#include "caldgemm/lapack/getrf/device_group.hpp"

#include <algorithm>
#include <bit>

#include "caldgemm/comm/thread_grid.hpp"

namespace caldgemm::lu {
namespace {

// Devices that can copy from each other do. For others, each thread uploads from another's pinned memory.
void connect_threads(GridAxis& row, std::span<const DeviceShare> shares, std::vector<Allocation>& resources) {
  Device& device = shares[row.host.get_rank()].worker->get_device();
  const auto is_addressable = [&](const DeviceShare& share) {
    const AddressSpace space = share.worker->get_device().get_address_space();
    return space != AddressSpace::opaque && space == device.get_address_space();
  };
  if (std::ranges::all_of(shares, is_addressable)) {
    // A ring broadcast copies only from the predecessor.
    const size_t predecessor = (row.host.get_rank() + shares.size() - 1) % shares.size();
    resources.push_back(device.enable_peer_access(shares[predecessor].worker->get_device()));
    row.device = make_peer_communicator(row.host);
  } else {
    const Allocation& buffer = resources.emplace_back(device.allocate_pinned(shared_buffer_bytes));
    row.shared_buffers = row.host.all_gather(static_cast<std::byte*>(buffer.get()));
  }
}

// Each device gets enough blocks to stay busy until near the end.
int64_t choose_block_size(const Call& call, int64_t device_count) {
  const auto ideal_size = static_cast<uint64_t>(call.problem.n / (16 * device_count));
  return call.options.depth.value_or(
      static_cast<int64_t>(std::clamp<uint64_t>(std::bit_floor(ideal_size), 16, 4096)));
}

}  // namespace

std::vector<DeviceShare> select_shares(std::vector<DeviceShare> shares, int64_t order, bool ignores_order) {
  // With fewer columns for each device, the chain of panels takes longer than the updates.
  constexpr int64_t min_columns_per_device = 8192;
  std::vector<DeviceShare> fastest = shares;
  std::ranges::stable_sort(fastest, std::greater(), &DeviceShare::flops);
  const int64_t max_count =
      std::min(std::ssize(shares), ignores_order ? order : order / min_columns_per_device);
  const auto get_total_rate = [&](int64_t count) {
    return static_cast<double>(count) * fastest[count - 1].flops;
  };
  int64_t best_count = 1;
  for (int64_t count = 2; count <= max_count; ++count) {
    if (get_total_rate(count) > get_total_rate(best_count)) best_count = count;
  }
  fastest.resize(best_count);
  std::erase_if(shares, [&](const DeviceShare& share) {
    return std::ranges::count(fastest, share.worker, &DeviceShare::worker) == 0;
  });
  return shares;
}

std::optional<Result> run_device_group(const Call& call,
                                       FunctionRef<std::optional<Result>(const Call&, const Grid&)> process) {
  WorkPartition partition{call.other_shares};
  partition.devices.push_back(call.share);
  const auto count = static_cast<int>(partition.devices.size());
  ThreadGrid threads(1, count);
  std::vector<std::optional<Result>> results(count);
  // A thread that fails must not free memory that another is still copying.
  std::vector<std::vector<Allocation>> resources(count);
  const auto run_thread = [&](size_t index, const DeviceShare& share) {
    const auto rank = static_cast<int>(index);
    threads.run_process(rank, [&](Grid& grid) {
      connect_threads(grid.row, partition.devices, resources[rank]);
      Call part{share, call.problem, call.options, call.fixed_memory, call.is_counted};
      part.problem.cols = {choose_block_size(call, count), count, rank};
      part.problem.shares_matrix = true;
      part.retained_memory = &resources[rank];
      if (rank + 1 < count) part.options.progress = nullptr;
      results[rank] = process(part, grid);
    });
  };
  run_on_workers(
      partition, run_thread, [&](size_t /*index*/) { threads.abort_threads(); }, [] {});
  threads.rethrow_failure();

  std::optional<Result> total = results.front();
  for (int rank = 1; total && rank < count; ++rank) {
    const Result& result = results[rank].value();
    total->device += "," + result.device;
    total->emulated_flops += result.emulated_flops;
    total->fallback_flops += result.fallback_flops;
    total->ranks.insert(total->ranks.end(), result.ranks.begin(), result.ranks.end());
  }
  return total;
}

}  // namespace caldgemm::lu
