// What planning needs to know about a GEMM: its shape, its precision and the memory of its operands.
#pragma once

#include "caldgemm/device/device.hpp"

namespace caldgemm {

struct GemmDescriptor {
  Shape shape;
  MemoryKind a = MemoryKind::pageable, b = MemoryKind::pageable, c = MemoryKind::pageable;
  bool b_transposed = false;
  Precision precision = Precision::d;

  [[nodiscard]] bool is_resident() const {
    return a == MemoryKind::device && b == MemoryKind::device && c == MemoryKind::device;
  }
};

// As `device` sees the operands. Those that are not read may be any pointers.
template <class T>
GemmDescriptor describe_gemm(const Product<T, OnHost>& product, Device& device) {
  const auto get_kind = [&](const HostMatrix<const T>& matrix) {
    return device.get_memory_kind(matrix.data, as_bytes(matrix).span());
  };
  const MemoryKind c = get_kind(product.c);
  const bool multiplies = count_flops(product) > 0;
  return {product.shape(),
          multiplies ? get_kind(product.a.stored) : c,
          multiplies ? get_kind(product.b.stored) : c,
          c,
          product.b.transposed,

          precision_of<T>};
}

}  // namespace caldgemm
