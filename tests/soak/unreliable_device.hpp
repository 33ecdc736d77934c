// Any real device, with faults put in at random.
#pragma once

#include <atomic>

#include "caldgemm/device/device.hpp"

namespace caldgemm::testing {

struct FaultRates {
  // One in so many allocations is refused, and one in so many commands or looks at an event fails. 0 is
  // never.
  uint64_t allocations = 0, commands = 0;
};

// `faults` counts them, and must outlive the device.
DevicePtr make_unreliable(DevicePtr device, FaultRates rates, uint64_t seed, std::atomic<int64_t>& faults);

}  // namespace caldgemm::testing
