// Element access at any byte address. Reference BLAS accepts operands that are not aligned to their type.
#pragma once

#include <cstring>

#include "caldgemm/device/matrix.hpp"

namespace caldgemm {

template <class T>
[[gnu::always_inline]] inline T load_unaligned(const T* address) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const void*>(address), sizeof value);
  return value;
}

template <class T>
[[gnu::always_inline]] inline void store_unaligned(T* address, const T& value) {
  std::memcpy(static_cast<void*>(address), static_cast<const void*>(&value), sizeof value);
}

template <class T>
void clear_imaginary_part(T* address) {
  store_unaligned(address, T{std::real(load_unaligned(address))});
}

// op(X)(row, col).
template <class T>
[[gnu::always_inline]] inline T load_element(const Operand<T, OnHost>& operand, int64_t row, int64_t col) {
  const int64_t ld = operand.stored.ld;
  const T value =
      load_unaligned(operand.stored.data + (operand.transposed ? col + row * ld : row + col * ld));
  if constexpr (is_complex<T>) {
    if (operand.conjugated) return std::conj(value);
  }
  return value;
}

// *address = value + beta * *address. With beta = 0, *address is not read.
template <class T>
[[gnu::always_inline]] inline void update_element(T* address, const T& value, const T& beta) {
  if (beta == T{}) return store_unaligned(address, value);
  const T old = load_unaligned(address);
  store_unaligned(address, value + (beta == T{1} ? old : beta * old));
}

}  // namespace caldgemm
