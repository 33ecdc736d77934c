// Random data, generated on all cores and the same for a seed whatever their number.
#pragma once

#include "caldgemm/device/device.hpp"

namespace caldgemm::bench {

// Allocates with operator new, without requesting huge pages.
inline Allocation allocate_pageable(int64_t bytes) {
  return {::operator new(bytes), [](void* memory) { ::operator delete(memory); }};
}

// Uniform in [-0.5, 0.5), with a full mantissa. Each real or imaginary part is then halved up to `spread`
// times, at random.
template <class T = double>
void fill_random(const HostMatrix<T>& matrix, uint64_t seed, int spread = 0);

}  // namespace caldgemm::bench
