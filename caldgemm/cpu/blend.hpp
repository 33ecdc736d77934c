// Copies and merges of host matrices, for any scalar type and alignment: the inner loop of staging.
#pragma once

#include "caldgemm/device/matrix.hpp"

namespace caldgemm {

// to = from + beta * to. With beta = 0 it is a copy, and `to` is not read.
struct Blend {
  HostMatrix<const std::byte> from;
  HostMatrix<std::byte> to;
  int64_t element_size = 1;
  AnyScalar beta = 0.0;       // Of the elements' type, unless it is 0.
  Band band = {};             // The rest of `to` is not accessed.
  bool non_temporal = false;  // A copy uses non-temporal stores, which do not read `to` into the caches.
};

// Processes `count` bytes from the `first`, counted down the columns. Both are multiples of the element size.
void blend_bytes(const Blend& blend, int64_t first, int64_t count);

template <class From, class T>
Blend make_blend(const HostMatrix<From>& from, const HostMatrix<T>& to, T beta = {}, const Band& band = {}) {
  return {as_bytes<const T, OnHost>(from), as_bytes(to), sizeof(T), beta, band};
}

template <class From, class T>
void blend_matrix(const HostMatrix<From>& from, const HostMatrix<T>& to, T beta = {}, const Band& band = {}) {
  blend_bytes(make_blend(from, to, beta, band), 0, to.rows * to.cols * int64_t{sizeof(T)});
}

}  // namespace caldgemm
