// Planning a region within the memory that a device has, with native or emulated products.
#pragma once

#include "caldgemm/blas/gemm/planner.hpp"
#include "caldgemm/executor/device_resources.hpp"

namespace caldgemm {

// The device's memory within the settings, whatever is free.
PlanLimits get_plan_limits(const DeviceInfo& device, const Settings& settings);

// A plan whose memory also covers its `emulation`. Its operand blocks hold all of k, since slices would be
// certified and rounded one by one. Empty if there is none.
std::optional<TilePlan> plan_emulated_tiles(const GemmDescriptor& gemm, const Rect& region,
                                            const PlanLimits& limits);

// The device's compute time with emulation, plus that of repeated uploads at `link_rate` bytes per second.
// Infinite if it cannot be emulated.
double estimate_emulated_gemm(const GemmDescriptor& gemm, const PlanLimits& limits, const int8::Rates& rates,
                              double link_rate);

// Plans `region` and reserves its workspace, with emulation if `emulates` and the memory allow. Throws
// CALDGEMM_OUT_OF_MEMORY if no tile fits.
TilePlan reserve_plan(DeviceResources& resources, const GemmDescriptor& gemm, const Rect& region,
                      const Settings& settings, bool emulates);

}  // namespace caldgemm
