// Measuring a device's native and INT8 rates for the choice that `auto` makes.
#pragma once

#include "caldgemm/emulation/layout.hpp"

namespace caldgemm::int8 {

// Measured on `stream` at the first call for a device and precision, and kept as long as the process lives.
// Null if the free memory is insufficient. Thread-safe.
const Rates* calibrate(Device& device, Stream& stream, Precision precision);
// For simulations: calibrate() returns `rates` for the device `id` and Precision::d, and measures nothing.
void set_calibration(const std::string& id, const Rates& rates);

}  // namespace caldgemm::int8
