#include "caldgemm/blas/gemm/workspace_plan.hpp"

#include <algorithm>

#include "caldgemm/emulation/certificate.hpp"
#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {
namespace {

bool try_reserve_workspace(DeviceResources& resources, const WorkspaceSize& size, int64_t max_bytes) {
  try {
    resources.reserve_workspace(size, max_bytes);
    return true;
  } catch (const Error& error) {
    if (error.status() != CALDGEMM_OUT_OF_MEMORY) throw;
    return false;
  }
}

std::optional<TilePlan> reserve_emulated_plan(DeviceResources& resources, const GemmDescriptor& gemm,
                                              const Rect& region, PlanLimits limits) {
  if (resources.compute->get_int8_kernels() == nullptr) return std::nullopt;
  limits.memory = std::min(limits.memory, resources.count_bytes() + resources.device->get_available_memory());
  std::optional<TilePlan> plan = plan_emulated_tiles(gemm, region, limits);
  if (!plan) return std::nullopt;
  plan->emulation->trim_spare_bytes(int8::get_max_retained_bytes(resources.device->get_info()) -
                                    plan->workspace.get_total());
  const int64_t emulator_bytes = plan->emulation->bytes();
  if (!resources.has_workspace(plan->workspace) || emulator_bytes > resources.emulator->get_reserved_bytes())
    resources.release_memory();
  if (try_reserve_workspace(resources, plan->workspace, 0) && resources.emulator->reserve(emulator_bytes))
    return plan;
  resources.release_memory();
  return std::nullopt;
}

}  // namespace

PlanLimits get_plan_limits(const DeviceInfo& device, const Settings& settings) {
  return {std::min(settings.device_memory.value_or(device.memory), device.memory), device.max_allocation,
          settings.tile_size.value_or(TileLimits::none)};
}

std::optional<TilePlan> plan_emulated_tiles(const GemmDescriptor& gemm, const Rect& region,
                                            const PlanLimits& limits) {
  // An uncertified tile needs the operands themselves, whose residues take about twice their bytes.
  constexpr int64_t memory_per_operand_byte = 3;
  // The planner needs memory for four operand blocks, and for its tiles of C.
  constexpr int64_t min_block_count = 6;
  const int64_t k = gemm.shape.k;
  if (!int8::is_certifiable_depth(k)) return std::nullopt;
  PlanLimits operand_limits{limits.memory / memory_per_operand_byte, limits.max_allocation, limits.tile_edge,
                            true};
  std::optional<TilePlan> plan = plan_tiles(gemm, region, operand_limits);
  if (plan && !plan->keeps_operands()) {
    // Slices of k save no traffic with tiles so small that the memory holds their whole lines.
    const int64_t line_count =
        std::min(operand_limits.memory, limits.max_allocation) / get_element_size(gemm.precision) / k;
    if (line_count < min_block_count * int8::line_step) return std::nullopt;
    operand_limits.tile_edge =
        std::min(limits.tile_edge, round_down(line_count / min_block_count, int8::line_step));
    plan = plan_tiles(gemm, region, operand_limits);
  }
  if (!plan || !plan->keeps_operands()) return std::nullopt;
  plan->emulation = int8::fit_layout(
      gemm.shape, plan->rows.get_capacity(), plan->cols.get_capacity(),
      std::min(limits.memory - plan->workspace.get_total(), limits.max_allocation), gemm.precision);
  return plan->emulation ? plan : std::nullopt;
}

double estimate_emulated_gemm(const GemmDescriptor& gemm, const PlanLimits& limits, const int8::Rates& rates,
                              double link_rate) {
  constexpr double impossible = std::numeric_limits<double>::infinity();
  if (gemm.is_resident()) {
    const std::optional<int8::Layout> layout = int8::fit_layout(gemm.shape, limits.memory, gemm.precision);
    return layout ? int8::predicted_seconds(*layout, rates) : impossible;
  }
  const Rect whole{0, 0, gemm.shape.m, gemm.shape.n};
  const std::optional<TilePlan> plan = plan_emulated_tiles(gemm, whole, limits);
  if (!plan) return impossible;
  int8::Layout layout = *plan->emulation;
  layout.tile_rows = std::min(layout.tile_rows, limits.tile_edge);
  layout.tile_cols = std::min(layout.tile_cols, plan->cols.edge);
  // With less memory for operand blocks, some are uploaded more often.
  const int64_t repeated_lines =
      plan->lines_uploaded - plan_tiles(gemm, whole, limits).value_or(*plan).lines_uploaded;
  const int64_t repeated_bytes =
      std::max<int64_t>(repeated_lines, 0) * gemm.shape.k * get_element_size(gemm.precision);
  return int8::predicted_seconds(layout, rates) + static_cast<double>(repeated_bytes) / link_rate;
}

TilePlan reserve_plan(DeviceResources& resources, const GemmDescriptor& gemm, const Rect& region,
                      const Settings& settings, bool emulates) {
  const DeviceInfo& info = resources.device->get_info();
  PlanLimits limits = get_plan_limits(info, settings);
  std::optional<TilePlan> plan =
      emulates ? reserve_emulated_plan(resources, gemm, region, limits) : std::nullopt;
  if (plan) return *std::move(plan);
  // A reproducible plan must not depend on the free memory.
  if (settings.reproducible) limits.memory = std::min(limits.memory, info.memory / 2);
  plan = plan_tiles(gemm, region, limits);
  if (plan && settings.reproducible) resources.reserve_workspace(plan->workspace, 0);
  // Most calls fit the previous workspace, which saves querying the free memory.
  if (plan && resources.has_workspace(plan->workspace)) return *std::move(plan);
  // Another process may take the memory between the query and the allocation.
  limits.memory = settings.reproducible ? 0 : resources.get_workspace_limit();
  for (; (plan = plan_tiles(gemm, region, limits)); limits.memory = plan->workspace.get_total() / 2) {
    if (try_reserve_workspace(resources, plan->workspace, limits.memory)) return *std::move(plan);
  }
  throw_error(CALDGEMM_OUT_OF_MEMORY, "{}: {} bytes are available, too few for any tile of a GEMM", info.id,
              resources.device->get_available_memory());
}

}  // namespace caldgemm
