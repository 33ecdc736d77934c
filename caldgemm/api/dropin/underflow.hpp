// Devices keep subnormal numbers, while the caller may flush them to zero.
#pragma once

#include "caldgemm/api/dropin/decoded_call.hpp"

namespace caldgemm::dropin {

// Whether flushing would change the result by less than its rounding error.
bool is_safe_from_underflow(const InputList& inputs, Precision precision);

}  // namespace caldgemm::dropin
