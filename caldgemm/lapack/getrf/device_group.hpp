// An LU on several devices of one process: a single process row, with a thread for each device.
#pragma once

#include "caldgemm/lapack/getrf/getrf.hpp"

namespace caldgemm::lu {

// Those of `shares` that an LU of this order should use. They keep their order, and get equal parts of the
// matrix.
std::vector<DeviceShare> select_shares(std::vector<DeviceShare> shares, int64_t order, bool ignores_order);

// Calls `process` for `call.share` on the calling thread, and for each of `call.other_shares` on its own.
// Each gets the call for its part of the matrix. Returns their combined result, or throws the first
// exception.
std::optional<Result> run_device_group(const Call& call,
                                       FunctionRef<std::optional<Result>(const Call&, const Grid&)> process);

}  // namespace caldgemm::lu
