#include "caldgemm/dispatch/grid_session.hpp"

#include <algorithm>

#include "caldgemm/comm/transport.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm {
namespace {

// RankTimes in a form that a message can carry.
struct PackedRankTimes {
  std::array<char, 128> host{}, device{};
  decltype(lu::RankTimes::seconds) seconds{};
  double flops = 0;
};

std::vector<lu::RankTimes> gather_rank_times(Communicator& members, const lu::RankTimes& own) {
  PackedRankTimes packed{.seconds = own.seconds, .flops = own.flops};
  own.host.copy(packed.host.data(), packed.host.size() - 1);
  own.device.copy(packed.device.data(), packed.device.size() - 1);
  std::vector<lu::RankTimes> ranks;
  for (const PackedRankTimes& rank : members.all_gather(packed))
    ranks.push_back({rank.host.data(), rank.device.data(), rank.seconds, rank.flops});
  return ranks;
}

}  // namespace

void require_device_on_all_ranks(Communicator& world, const Selection& selection, std::string_view advice) {
  const std::vector<size_t> device_counts = world.all_gather(selection.devices.size());
  const int64_t ranks_without_device = std::ranges::count(device_counts, 0U);
  if (ranks_without_device == world.get_size() ||
      std::ranges::find(device_counts, 0U) - device_counts.begin() != world.get_rank())
    return;
  std::string reasons;
  for (const SkippedDevice& skipped : selection.skipped)
    reasons += fmt::format(" ({}: {})", skipped.id, skipped.reason);
  throw_error(CALDGEMM_DEVICE_FAILURE,
              "no usable device{}; {} of {} ranks have none, and would slow down the whole job. {}", reasons,
              ranks_without_device, world.get_size(), advice);
}

GridSession::GridSession(MpiCommunicator& world, Settings settings, Selection selection)
    : world_(world), resources_(assign_node_resources(*world.split_by_node(), selection.devices)) {
  if (resources_.device) selection.devices = {resources_.device};
  if (!settings.device_memory) settings.device_memory = resources_.memory_budget;
  engine_.emplace(std::move(settings), selection);
}

void GridSession::start_solver() {
  warm_up_lu(*engine_);
  if (world_.get_size() == 1) return;
  transport_ = resources_.device
                   ? select_transport(world_, *resources_.device, engine_->get_settings().transport,
                                      resources_.ranks_on_device > 1)
                   : Transport::mpi_host;
  if (transport_ != Transport::mpi_host) return;
  // Ranks of different backends may share one GPU.
  const bool is_cuda = resources_.device && resources_.device->get_address_space() == AddressSpace::cuda;
  const bool is_common = world_.split_by_node()->get_size() == resources_.ranks_on_device && is_cuda;
  shared_buffers_.emplace(world_, is_common ? resources_.device.get() : nullptr)
      .pin_for_device(world_, resources_.device.get());
}

std::string GridSession::describe_ranks() const {
  const DeviceInfo info = resources_.device ? resources_.device->get_info() : DeviceInfo();
  const std::string kind = fmt::format("{} ({})", info.name, info.id.substr(0, info.id.find(':')));
  std::string devices;
  // Each round counts the devices of one kind.
  for (std::string own_kind = resources_.device ? kind : "", next;
       !(next = select_first_text(world_, own_kind)).empty();) {
    const double count = sum_over_ranks(world_, own_kind == next ? 1.0 / resources_.ranks_on_device : 0);
    devices += fmt::format("{}{:.0f} x {}", devices.empty() ? "" : " and ", count, next);
    if (own_kind == next) own_kind.clear();
  }
  const double ranks_without_device = sum_over_ranks(world_, resources_.device ? 0 : 1);
  if (ranks_without_device > 0)
    devices += devices.empty() ? "no device" : fmt::format(" ({} with none)", ranks_without_device);
  if (transport_) devices += fmt::format(", transport {}", get_transport_name(*transport_));
  return fmt::format("{} rank(s) on {}", world_.get_size(), devices);
}

void* GridSession::allocate_matrix(MpiCommunicator& members, int64_t bytes) {
  // Pinning is slow, so a run reuses the memory of an earlier one that was no smaller.
  if (bytes > capacity_) {
    matrix_.reset();
    capacity_ = 0;
  }
  const auto node = members.split_by_node();
  const double required_bytes = sum_over_ranks(*node, matrix_ ? 0 : static_cast<double>(bytes));
  // One rank checks the limit for the node, before any of them allocates.
  std::string failure;
  try {
    if (node->get_rank() == 0) require_host_memory(required_bytes, "this node's part of the matrix");
  } catch (const Error& error) {
    print_warning(failure = error.what());
  }
  if (!select_first_text(members, failure).empty()) return nullptr;
  if (!matrix_) {
    matrix_ = resources_.device ? resources_.device->allocate_pinned(bytes) : allocate_host(bytes);
    capacity_ = bytes;
  }
  return matrix_.get();
}

void GridSession::create_grid(MpiCommunicator& members, GridCoordinate coordinate) {
  grid_.reset();
  communicators_ = {members.split(0, members.get_rank()), members.split(coordinate.row, coordinate.col),
                    members.split(coordinate.col, coordinate.row)};
  for (const auto& communicator : communicators_)
    communicator->sleeps_while_waiting =
        !resources_.owns_cores || !resources_.device || resources_.device->get_info().uses_host_cores;
  Grid& grid = grid_.emplace(Grid{*communicators_[0], {*communicators_[1]}, {*communicators_[2]}});
  for (GridAxis* axis : {&grid.row, &grid.column}) {
    if (shared_buffers_) shared_buffers_->assign_buffers(*axis);
    if (transport_ && resources_.device)
      axis->device = connect_devices(*transport_, axis->host, *resources_.device);
  }
}

LuOutcome GridSession::solve_system(const DistributedSystem& system, LuOptions options) {
  options.measures_phases = true;
  LuOutcome outcome = solve_distributed(*engine_, grid_.value(), system, options);
  if (!outcome.ranks.empty()) outcome.ranks = gather_rank_times(grid_.value().all, outcome.ranks.front());
  return outcome;
}

}  // namespace caldgemm
