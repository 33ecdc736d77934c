// Column-major views of host and device memory, and the product that GEMM computes on them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <variant>

#include "caldgemm/device/scalar.hpp"
#include "caldgemm/platform/geometry.hpp"

namespace caldgemm {

// A device address: an allocation's handle plus an offset in elements, since a cl_mem is not a pointer.
template <class T>
struct Buffer {
  void* handle = nullptr;
  int64_t offset = 0;

  Buffer operator+(int64_t elements) const { return {handle, offset + elements}; }
  operator Buffer<const T>() const { return {handle, offset}; }
  // Only for backends whose handles are addresses.
  [[nodiscard]] T* address() const { return static_cast<T*>(handle) + offset; }
};

struct OnHost {
  template <class T>
  using Pointer = T*;
};

struct OnDevice {
  template <class T>
  using Pointer = Buffer<T>;
};

template <class T, class Where>
struct Matrix {
  typename Where::template Pointer<T> data{};
  int64_t rows = 0, cols = 0, ld = 0;

  [[nodiscard]] Matrix block(int64_t i, int64_t j, int64_t m, int64_t n) const {
    return {data + (i + j * ld), m, n, ld};
  }
  [[nodiscard]] Matrix block(const Rect& r) const { return block(r.row, r.col, r.rows, r.cols); }
  [[nodiscard]] bool empty() const { return rows == 0 || cols == 0; }
  // Elements from the first to the last, padding included.
  [[nodiscard]] int64_t span() const { return empty() ? 0 : (cols - 1) * ld + rows; }
  T& operator()(int64_t i, int64_t j) const { return data[i + j * ld]; }
  operator Matrix<const T, Where>() const { return {data, rows, cols, ld}; }
};

template <class T>
using HostMatrix = Matrix<T, OnHost>;
template <class T>
using DeviceMatrix = Matrix<T, OnDevice>;

enum class Operation { none, transpose, conjugate_transpose };

// op(X): a stored matrix, its transpose or its conjugate transpose. Sizes and blocks are those of op(X).
template <class T, class Where>
struct Operand {
  Matrix<const T, Where> stored;
  bool transposed = false;
  bool conjugated = false;  // A GEMM takes it only together with `transposed`.

  [[nodiscard]] int64_t rows() const { return transposed ? stored.cols : stored.rows; }
  [[nodiscard]] int64_t cols() const { return transposed ? stored.rows : stored.cols; }
  [[nodiscard]] Operand block(int64_t i, int64_t j, int64_t m, int64_t n) const {
    return {transposed ? stored.block(j, i, n, m) : stored.block(i, j, m, n), transposed, conjugated};
  }
  [[nodiscard]] Operand transpose() const { return {stored, !transposed, conjugated}; }
  // The conjugate transpose.
  [[nodiscard]] Operand adjoint() const { return {stored, !transposed, is_complex<T> && !conjugated}; }
  [[nodiscard]] Operation get_operation() const {
    return !transposed ? Operation::none : conjugated ? Operation::conjugate_transpose : Operation::transpose;
  }
};

struct Shape {
  int64_t m = 0, n = 0, k = 0;

  [[nodiscard]] double flops() const {
    return 2.0 * static_cast<double>(m) * static_cast<double>(n) * static_cast<double>(k);
  }
};

// Real operations.
inline double count_flops(const Shape& shape, Precision precision) {
  return (is_complex_precision(precision) ? flop_factor<Complex<double>> : 1) * shape.flops();
}

// C = alpha * op(A) * op(B) + beta * C. With beta = 0, C is not read.
template <class T, class Where>
struct Product {
  T alpha{};
  Operand<T, Where> a, b;
  T beta{};
  Matrix<T, Where> c;

  [[nodiscard]] Shape shape() const { return {c.rows, c.cols, a.cols()}; }
  // The product that computes one block of C.
  [[nodiscard]] Product block(const Rect& r) const {
    const int64_t k = a.cols();
    return {alpha, a.block(r.row, 0, r.rows, k), b.block(0, r.col, k, r.cols), beta, c.block(r)};
  }
  // The terms [first, first + count) of the sum over k. Run in order, the slices make up the product.
  [[nodiscard]] Product slice(int64_t first, int64_t count) const {
    return {alpha, a.block(0, first, c.rows, count), b.block(first, 0, count, c.cols),
            first == 0 ? beta : T{1}, c};
  }
};

// With alpha = 0 nothing is multiplied.
template <class T, class Where>
double count_flops(const Product<T, Where>& product) {
  return product.alpha == T{} ? 0 : flop_factor<T> * product.shape().flops();
}

using HostProduct = Product<double, OnHost>;
using DeviceProduct = Product<double, OnDevice>;
// A product tagged with its scalar type.
template <class Where>
using AnyProduct = std::variant<Product<float, Where>, Product<double, Where>, Product<Complex<float>, Where>,
                                Product<Complex<double>, Where>>;
using AnyHostProduct = AnyProduct<OnHost>;
using AnyDeviceProduct = AnyProduct<OnDevice>;

// The same memory as bytes: a column of n elements becomes one of n * sizeof(T).
template <class T, class Where>
auto as_bytes(const Matrix<T, Where>& matrix) {
  using Byte = std::conditional_t<std::is_const_v<T>, const std::byte, std::byte>;
  constexpr int64_t size = sizeof(T);
  Matrix<Byte, Where> bytes{{}, matrix.rows * size, matrix.cols, matrix.ld * size};
  if constexpr (std::is_same_v<Where, OnHost>) {
    bytes.data = reinterpret_cast<Byte*>(matrix.data);
  } else {
    bytes.data = {matrix.data.handle, matrix.data.offset * size};
  }
  return bytes;
}

// The same memory as real numbers: a complex matrix has twice the rows.
template <class Real, class T, class Where>
Matrix<Real, Where> view_as_real(const Matrix<T, Where>& matrix) {
  constexpr int64_t factor = component_count<std::remove_const_t<T>>;
  if constexpr (std::is_same_v<Where, OnHost>) {
    return {reinterpret_cast<Real*>(matrix.data), matrix.rows * factor, matrix.cols, matrix.ld * factor};
  } else {
    return {{matrix.data.handle, matrix.data.offset * factor},
            matrix.rows * factor,
            matrix.cols,
            matrix.ld * factor};
  }
}

// Addresses that Device::get_memory_kind() found on a device, as that device's own memory.
template <class T>
DeviceMatrix<T> as_device_memory(const HostMatrix<T>& matrix) {
  return {{const_cast<std::remove_const_t<T>*>(matrix.data), 0}, matrix.rows, matrix.cols, matrix.ld};
}

template <class T>
Product<T, OnDevice> as_device_memory(const Product<T, OnHost>& p) {
  return {p.alpha,
          {as_device_memory(p.a.stored), p.a.transposed, p.a.conjugated},
          {as_device_memory(p.b.stored), p.b.transposed, p.b.conjugated},
          p.beta,
          as_device_memory(p.c)};
}

// Only for backends whose handles are addresses.
template <class T>
HostMatrix<T> to_pointer_view(const DeviceMatrix<T>& matrix) {
  return {matrix.data.address(), matrix.rows, matrix.cols, matrix.ld};
}

template <class T>
Product<T, OnHost> to_pointer_view(const Product<T, OnDevice>& p) {
  return {p.alpha,
          {to_pointer_view(p.a.stored), p.a.transposed, p.a.conjugated},
          {to_pointer_view(p.b.stored), p.b.transposed, p.b.conjugated},
          p.beta,
          to_pointer_view(p.c)};
}

}  // namespace caldgemm
