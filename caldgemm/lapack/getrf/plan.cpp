#include "caldgemm/lapack/getrf/plan.hpp"

#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "caldgemm/lapack/getrf/emulation.hpp"

namespace caldgemm::lu {
namespace {

// GEMM gains little from a larger k than the maximum. Below the minimum, a step's launches cost more than its
// GEMM.
constexpr int64_t min_native_width = 256, max_native_width = 4096;
// The remaining columns are about this many panel widths, so that their update hides the panel step.
constexpr int64_t columns_per_width = 12;
constexpr int64_t max_panel_buffers = 9;

int64_t floor_power_of_two(int64_t value) {
  return static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::max<int64_t>(value, 1))));
}

// The optimal width of the block column that begins at column `first`.
int64_t choose_width(const Problem& problem, const Limits& limits, int64_t first, int64_t max_width) {
  const int64_t remaining_cols = problem.n - std::min({first, problem.m, problem.n});
  if (limits.max_width) return max_width;
  if (limits.width_coefficient > 0)
    return std::min(max_width, choose_emulated_width(limits.width_coefficient, remaining_cols));
  // All processes share an update, but one process column factors a panel and one process row's TRSM is
  // repeated in each.
  const int64_t grid_edge = std::max(problem.rows.process_count, problem.cols.process_count);
  const int64_t ideal_width = remaining_cols / columns_per_width / std::max<int64_t>(grid_edge / 2, 1);
  // Each message between time-sliced processes costs context switches.
  const int64_t min_width = limits.is_time_sliced ? 4 * min_native_width : min_native_width;
  const int64_t width = std::min(
      max_width, std::max(round_down(ideal_width + min_native_width / 2, min_native_width), min_width));
  // Nothing hides the first panels, nor their upload. Narrower ones would slow their updates, the largest.
  return problem.is_resident
             ? width
             : std::min(width, std::max(first, round_up(ceil_div(width, 2), min_native_width)));
}

// A block column lies within one process column. The block also bounds the row that each reduction carries.
int64_t limit_width_to_block(const Plan& plan, int64_t first, int64_t width) {
  const Problem& problem = plan.problem;
  if (problem.cols.process_count == 1 && (problem.rows.process_count == 1 || plan.gathers_panels))
    return width;
  const int64_t block = problem.cols.block_size;
  const int64_t block_remainder = block - first % block;
  return std::min(
      {width, block_remainder, pad_rows(ceil_div(block_remainder, ceil_div(block_remainder, width)))});
}

void partition_columns(Plan& plan, int64_t max_width, const Limits& limits) {
  const Problem& problem = plan.problem;
  const int64_t diagonal = std::min(problem.m, problem.n);
  plan.edges = {0};
  for (int64_t first = 0; first < problem.n; first = plan.edges.back()) {
    const int64_t width = limit_width_to_block(plan, first, choose_width(problem, limits, first, max_width));
    plan.edges.push_back(std::min(first + width, first < diagonal ? diagonal : problem.n));
    plan.max_width = std::max(plan.max_width, plan.edges.back() - first);
    if (first < diagonal) ++plan.panel_count;
  }
}

// Of any `count` consecutive indices, no process owns more than this.
int64_t count_max_local(const BlockCyclic& distribution, int64_t count) {
  return distribution.for_process(0).count_local(count);
}

// Fills allocations with block columns, and starts a new slab in the same allocations after `columns`
// columns.
bool assign_segments(Plan& plan, int64_t columns, int64_t columns_per_allocation) {
  const auto width = [&](Range blocks) {
    return count_max_local(plan.problem.cols, plan.get_columns(blocks).size());
  };
  int64_t allocation = 0;
  plan.slabs = {{}};
  for (int64_t first = 0; first < plan.count_blocks();) {
    const bool is_first_slab = plan.slabs.size() == 1;
    const int64_t capacity = is_first_slab ? std::min(columns, columns_per_allocation)
                             : allocation < std::ssize(plan.allocation_cols)
                                 ? plan.allocation_cols[allocation]
                                 : 0;
    Range blocks{first, first};
    while (blocks.end < plan.count_blocks() && width({first, blocks.end + 1}) <= capacity) ++blocks.end;
    if (blocks.size() == 0) {
      if (allocation == 0) return false;
      plan.slabs.push_back({{first, first}, {}});
      allocation = 0;
      continue;
    }
    if (is_first_slab) {
      plan.allocation_cols.push_back(blocks.end == plan.count_blocks() ? width(blocks) : capacity);
      columns -= plan.allocation_cols.back();
    }
    plan.segments.push_back({blocks, allocation++});
    first = plan.slabs.back().blocks.end = blocks.end;
  }
  return true;
}

int64_t count_scratch_elements(const Plan& plan) {
  return plan.transposed_cols > 0 ? (plan.transposed_cols + pad_rows(plan.max_width)) * plan.max_width : 0;
}

// Omits the scratch memory for transposing U where it would exceed an eighth of the memory.
void plan_transposition(Plan& plan, const Limits& limits) {
  const Problem& problem = plan.problem;
  if (count_max_local(problem.rows, problem.m) < min_transposing_m || plan.max_width < min_transposing_k)
    return;
  plan.transposed_cols = pad_rows(std::min(count_max_local(problem.cols, problem.n), 8 * plan.max_width));
  if (count_scratch_elements(plan) * problem.get_element_size() >
      std::min(limits.memory / 8, limits.max_allocation))
    plan.transposed_cols = 0;
}

// On a grid, enough for panels whose updates outlast the upload, and two more.
int64_t count_useful_buffers(const Plan& plan, const Limits& limits) {
  if (!plan.problem.is_distributed()) return 0;
  const auto min_buffered_cols = static_cast<int64_t>(limits.flops_per_element / 2);
  const int64_t panels = std::ranges::lower_bound(plan.edges, min_buffered_cols) - plan.edges.begin();
  return std::min({panels + 2, plan.panel_count + 1, max_panel_buffers});
}

bool fit_memory(Plan& plan, const Limits& limits) {
  const Problem& problem = plan.problem;
  const int64_t rows = count_max_local(problem.rows, problem.m);
  plan.swap_workspace_rows = problem.rows.process_count > 1 ? pad_rows(2 * plan.max_width) : 0;
  plan.ld = plan.swap_workspace_rows + pad_rows(rows);
  // The pivots, the diagonal, the transpose of U, the back substitution's vectors and the swap lists.
  const int64_t vector_bytes =
      (5 * problem.m + 16 * plan.max_width + 64 + count_scratch_elements(plan)) * problem.get_element_size();
  const int64_t buffer_bytes = plan.count_buffer_rows() * plan.max_width * problem.get_element_size();
  // With several process rows: the diagonal blocks, the packed messages, and a gathered panel.
  const std::array<int64_t, 3> workspaces{count_max_local(problem.cols, problem.n) * plan.max_width,
                                          plan.count_packing_elements(),
                                          plan.gathers_panels ? pad_rows(problem.m) * plan.max_width : 0};
  const int64_t workspace_element_size = problem.rows.process_count > 1 ? problem.get_element_size() : 0;
  const int64_t workspace_bytes = std::reduce(workspaces.begin(), workspaces.end()) * workspace_element_size;
  const int64_t max_bytes = std::max(buffer_bytes, std::ranges::max(workspaces) * workspace_element_size);
  // A process column assembles panel k + 1 while the updates by panels k - 1 and k are still queued.
  const int64_t min_panel_buffers = problem.rows.process_count > 1 ? 3 : 2;
  const auto try_assign = [&](int64_t reserved) {
    plan.segments.clear();
    plan.allocation_cols.clear();
    const int64_t column = plan.ld * problem.get_element_size();
    return assign_segments(plan, (limits.memory - vector_bytes - reserved) / column,
                           limits.max_allocation / column);
  };
  if (!problem.is_distributed() && try_assign(0) && plan.slabs.size() == 1) return true;
  const auto try_assign_with_buffers = [&](int64_t buffer_count) {
    plan.panel_buffer_count = buffer_count;
    const int64_t reserved = buffer_count * buffer_bytes + workspace_bytes;
    // Wide panels must leave memory for the matrix.
    if (plan.max_width > 1 && reserved > limits.memory / 3) return false;
    return max_bytes <= limits.max_allocation && try_assign(reserved);
  };
  for (int64_t buffer_count = count_useful_buffers(plan, limits); buffer_count > min_panel_buffers;
       --buffer_count) {
    if (try_assign_with_buffers(buffer_count) && plan.slabs.size() == 1) return true;
  }
  return try_assign_with_buffers(min_panel_buffers);
}

Pass make_full_pass(const Plan& plan, Range blocks) {
  return {blocks, {0, std::min(blocks.end, plan.panel_count)}};
}

// While the matrix is uploaded, one panel at a time is factored, and updates the block columns that are
// there. Those that arrive later first get the updates of all earlier panels, which hides the next panel. A
// grid factors only as many as its buffers hold beside that one, since it would otherwise broadcast them
// again.
std::vector<Pass> plan_upload_passes(const Plan& plan, Range blocks) {
  const Problem& problem = plan.problem;
  // Time is counted in uploaded columns, at the ratios of a data-centre GPU. A slower device only factors
  // more panels early than it has to.
  constexpr double flops_per_element = 10'000, elements_per_pivot = 30'000, grid_columns_per_pivot = 3;
  const auto height = static_cast<double>(problem.m);
  const double flops_per_column = flops_per_element * height;
  const double columns_per_pivot = problem.is_distributed()
                                       ? grid_columns_per_pivot * problem.cols.process_count
                                       : elements_per_pivot / height;
  const int64_t panels = std::min(blocks.end, plan.panel_count);
  const int64_t max_factored =
      (problem.is_distributed() ? std::min(plan.panel_buffer_count, panels) : panels) - 1;
  std::vector<Pass> passes;
  int64_t factored = 0;
  double time = 0;
  for (int64_t first = 0, end = 0;; first = end) {
    end = std::min(std::max(factored + 2, first + 1), blocks.end);
    while (end < blocks.end && static_cast<double>(plan.edges[end + 1]) <= time) ++end;
    // A narrow last pass would only repeat the latency of all updates.
    if (2 * plan.get_columns({end, blocks.end}).size() < plan.get_columns({first, end}).size())
      end = blocks.end;
    if (factored > 0) passes.push_back({{first, end}, {0, factored}, true});
    if (end == blocks.end) break;
    const int64_t panel_width = plan.get_columns(factored).size();
    int64_t updates = plan.edges[factored] * plan.get_columns({first, end}).size();
    if (factored < max_factored) {
      passes.push_back({{factored, end}, {factored, factored + 1}});
      updates += panel_width * plan.get_columns({++factored, end}).size();
    }
    const double flops =
        static_cast<double>(updates) * static_cast<double>(2 * problem.m - plan.edges[factored]);
    time = std::max(time, static_cast<double>(plan.edges[end])) +
           std::max(flops / flops_per_column, columns_per_pivot * static_cast<double>(panel_width));
  }
  passes.push_back({{factored, blocks.end}, {factored, panels}});
  return passes;
}

}  // namespace

double count_getrf_flops(int64_t m, int64_t n) {
  const auto order = static_cast<double>(std::min(m, n));
  return order * order * (static_cast<double>(std::max(m, n)) - order / 3);
}

const Segment& Plan::find_segment(int64_t block) const {
  return *std::ranges::partition_point(segments, [&](const Segment& s) { return s.blocks.end <= block; });
}

// The order of the rows changes neither x nor, ties apart, the pivot rows. So the rows count as distributed
// in smaller blocks. Each process row then gives up an equal share of the rows that the pivots displace, and
// keeps an equal share of the update. The last, incomplete cycle keeps its blocks, so that the local sizes
// agree.
Range Plan::get_top_rows(int64_t k, int process_row) const {
  const BlockCyclic coarse = problem.rows.for_process(process_row);
  // Even offsets keep GEMM's operands aligned.
  const int64_t ideal_block =
      std::clamp<int64_t>(floor_power_of_two(coarse.block_size / coarse.process_count), 2, 16);
  const BlockCyclic fine{std::gcd(coarse.block_size, ideal_block), coarse.process_count, process_row};
  const int64_t cycles_end = round_down(problem.m, coarse.block_size * coarse.process_count);
  const auto count_rows = [&](int64_t edge) { return (edge < cycles_end ? fine : coarse).count_local(edge); };
  return {count_rows(edges[k]), count_rows(edges[k + 1])};
}

int64_t Plan::get_top_position(int64_t k, int process_row) const {
  int64_t position = 0;
  for (int row = 0; row < process_row; ++row) position += get_top_rows(k, row).size();
  return position;
}

// With two process columns, the broadcast of the next panel would wait for the deferred exchange.
bool Plan::precedes_update(int64_t k) const {
  return problem.rows.process_count > 1 && problem.cols.process_count > 2 && !is_time_sliced &&
         edges[k] >= first_exposed_column && problem.cols.get_owner(edges[k]) == problem.cols.process;
}

int64_t Plan::count_buffer_rows() const {
  return pad_rows(max_width) + pad_rows(count_max_local(problem.rows, problem.m));
}

int64_t Plan::count_message_rows() const {
  return std::max(swap_workspace_rows, gathers_panels ? problem.m : 0);
}

int64_t Plan::count_packing_elements() const {
  return std::max(count_message_rows(), count_buffer_rows() * max_width / 2);
}

// The boundaries are multiples of a width that only ever halves, so a part waits for one part of the previous
// step.
std::vector<Range> Plan::split_update(Range blocks) const {
  constexpr int64_t min_part_count = 3;
  const int64_t min_width = 2 * max_width * problem.cols.process_count;
  const int64_t width =
      problem.rows.process_count > 1 && !is_time_sliced
          ? min_width * floor_power_of_two(get_columns(blocks).size() / min_part_count / min_width)
          : problem.n;
  // A narrow last part would only repeat the latency of an exchange.
  const auto cell = [&](int64_t block) { return std::min(edges[block], problem.n - width / 4) / width; };
  std::vector<Range> parts;
  for (int64_t s = blocks.first; s < blocks.end; ++s) {
    if (parts.empty() || cell(s) != cell(s - 1) || find_segment(s).blocks.first == s) parts.push_back({s, s});
    ++parts.back().end;
  }
  return parts;
}

std::optional<Plan> make_plan(const Problem& problem, const Limits& limits) {
  const int64_t default_width = limits.width_coefficient > 0
                                    ? choose_emulated_width(limits.width_coefficient, problem.n)
                                    : max_native_width;
  for (int64_t max_width = std::min(limits.max_width.value_or(default_width), problem.n); max_width > 0;) {
    Plan plan;
    plan.problem = problem;
    plan.is_time_sliced = limits.is_time_sliced;
    plan.gathers_panels = limits.is_time_sliced && problem.rows.process_count > 1;
    // A reduction takes as long as the upload of this many elements, about 25 microseconds.
    constexpr double elements_per_reduction = 125'000;
    plan.first_exposed_column =
        problem.n - std::llround(std::sqrt(elements_per_reduction * limits.flops_per_element *
                                           problem.count_processes()));
    partition_columns(plan, max_width, limits);
    if (limits.width_coefficient == 0) plan_transposition(plan, limits);
    if (problem.is_resident) {
      plan.segments = {{{0, plan.count_blocks()}, 0}};
      plan.slabs = {{{0, plan.count_blocks()}, {}}};
    } else if (!fit_memory(plan, limits)) {
      max_width = plan.max_width > 1 ? floor_power_of_two(plan.max_width - 1) : 0;
      continue;
    }
    for (Slab& slab : plan.slabs) slab.passes = {make_full_pass(plan, slab.blocks)};
    // The uploads of later slabs overlap the previous slab's updates.
    if (Slab& slab = plan.slabs.front(); !problem.is_resident)
      slab.passes = plan_upload_passes(plan, slab.blocks);
    return plan;
  }
  return std::nullopt;
}

}  // namespace caldgemm::lu
