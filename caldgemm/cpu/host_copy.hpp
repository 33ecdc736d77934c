// Copying a large matrix within host memory.
#pragma once

#include "caldgemm/cpu/blend.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm {

template <class T = double>
void copy_in_parallel(const HostMatrix<const std::type_identity_t<T>>& from, const HostMatrix<T>& to) {
  parallel_for(as_bytes(to).rows * to.cols, 8 << 20,
               [&](int64_t first, int64_t count) { blend_bytes(make_blend(from, to), first, count); });
}

}  // namespace caldgemm
