#include "caldgemm/lapack/getrf/row_exchange.hpp"

#include <map>
#include <numeric>
#include <tuple>

namespace caldgemm::lu {
namespace {

// Positions.
struct RowMove {
  int64_t from, to;
};

std::vector<RowMove> compute_row_moves(std::span<const Pivot> pivots) {
  std::map<int64_t, int64_t> sources;
  const auto source = [&](int64_t row) -> int64_t& { return sources.try_emplace(row, row).first->second; };
  for (int64_t i = 0; i < std::ssize(pivots); ++i) std::swap(source(i), source(pivots[i]));
  std::vector<RowMove> moves;
  moves.reserve(sources.size());
  for (const auto& [to, from] : sources) moves.push_back({from, to});
  return moves;
}

// The swaps that move the row at index order[i] to index i.
void compute_sorting_swaps(const std::vector<Pivot>& order, Pivot* swaps) {
  std::vector<Pivot> content(order.size());
  std::iota(content.begin(), content.end(), 0);
  std::vector<Pivot> positions = content;
  for (size_t i = 0; i < order.size(); ++i) {
    swaps[i] = positions[order[i]];
    positions[content[i]] = swaps[i];
    content[swaps[i]] = content[i];
  }
}

}  // namespace

RowExchange::RowExchange(const LuContext& context, BlockCommunicator& communicator)
    : context_(context),
      communicator_(communicator),
      host_swaps_(context.allocate_pageable<Pivot>(swaps_per_column * context.plan.problem.m)),
      device_swaps_(context.allocate_on_device<Pivot>(std::ssize(host_swaps_), 1)) {}

void RowExchange::prepare_swaps(int64_t k) {
  const BlockCyclic& rows = context_.rows;
  const Range panel = context_.plan.get_columns(k);
  // A process row and its local row.
  using Location = std::pair<int, int64_t>;
  std::vector<Location> top;
  for (int row = 0; row < rows.process_count; ++row) {
    const Range local = context_.plan.get_top_rows(k, row);
    for (int64_t i = local.first; i < local.end; ++i) top.emplace_back(row, i);
  }
  const auto locate_row = [&](int64_t position) {
    if (position < panel.size()) return top[position];
    const int owner = rows.get_owner(position - panel.size());
    return Location(owner, rows.for_process(owner).count_local(position - panel.size()));
  };
  const auto get_route = [&](const RowMove& move) {
    const bool displaced = move.to >= panel.size();
    return std::tuple(displaced, locate_row(move.from).first,
                      displaced ? std::optional(locate_row(move.to).first) : std::nullopt);
  };
  // This is their order in the swap workspace.
  std::vector<RowMove> moves = compute_row_moves(context_.host_pivots.subspan(panel.first, panel.size()));
  std::ranges::stable_sort(moves, {}, get_route);

  const int64_t count = std::ssize(moves);
  const Range lists{swaps_per_column * panel.first, swaps_per_column * panel.first + 2 * count};
  const HostMatrix<Pivot> swaps = view_packed(&host_swaps_[lists.first], count, 2);
  std::vector<Route>& routes = routes_.emplace_back();
  std::vector<Pivot> indices_of_u(panel.size());
  for (int64_t index = 0; index < count; ++index) {
    const RowMove& move = moves[index];
    const auto get_swap_partner = [&](int64_t position) {
      const auto [owner, local_row] = locate_row(position);
      return static_cast<Pivot>(owner == rows.process ? context_.plan.swap_workspace_rows + local_row
                                                      : index);
    };
    const auto [displaced, from, to] = get_route(move);
    if (index == 0 || get_route(moves[index - 1]) != get_route(move))
      routes.push_back({from, to, {index, index}});
    ++routes.back().rows.end;
    swaps(index, 0) = get_swap_partner(move.from);
    swaps(index, 1) = get_swap_partner(move.to);
    if (!displaced) indices_of_u[move.to] = static_cast<Pivot>(index);
  }
  compute_sorting_swaps(indices_of_u, &swaps(0, 1));
  context_.panel_stream.upload(view_packed(swaps.data, lists.size()), slice_rows(device_swaps_, lists));
}

void RowExchange::send_rows(int64_t k, const DeviceMatrix<std::byte>& columns, Stream& stream) {
  const int64_t element_size = context_.plan.problem.get_element_size();
  std::vector<BlockMessage> messages;
  for (const auto& [from, to, rows] : routes_[k]) {
    const DeviceMatrix<std::byte> block =
        slice_rows(columns, {rows.first * element_size, rows.end * element_size});
    if (from != to) messages.push_back({from, to, block, block});
  }
  communicator_.send_messages(context_.grid.column, messages, stream);
}

}  // namespace caldgemm::lu
