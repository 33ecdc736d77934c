// One Level-3 call on one device that holds all of its operands, so that each is transferred once.
// Any of them may be in its memory already.
#pragma once

#include "caldgemm/blas/level3/level3_call.hpp"
#include "caldgemm/executor/device_worker.hpp"

namespace caldgemm {

// The largest breadth at which the call fits the device; 0 if its square operand alone is too large.
template <class T>
int64_t get_max_resident_breadth(const Level3<T, OnHost>& call, Device& device, const Settings& settings);

// Records in `log` the blocks of C that it has written, in an order that compute_level3_block() can continue
// from. Returns false, with nothing written, if the memory is taken or the backend lacks the triangular
// kernel.
template <class T>
bool try_resident_level3(const Level3<T, OnHost>& call, const DeviceShare& share, const Settings& settings,
                         CommitLog& log);

}  // namespace caldgemm
