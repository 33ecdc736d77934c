// Matrix views whose scalar type is a run-time tag, for algorithms that do no arithmetic of their own.
#pragma once

#include <algorithm>

#include "caldgemm/device/device.hpp"

namespace caldgemm {

constexpr Precision get_real_precision(Precision precision) {
  return is_single_precision(precision) ? Precision::s : Precision::d;
}

constexpr double get_epsilon(Precision precision) {
  return is_single_precision(precision) ? 0x1p-23 : 0x1p-52;
}

// Sizes count elements.
template <class Where>
struct UntypedMatrix {
  Precision precision = Precision::d;
  typename Where::template Pointer<std::byte> data{};
  int64_t rows = 0, cols = 0, ld = 0;

  [[nodiscard]] bool empty() const { return rows == 0 || cols == 0; }
  [[nodiscard]] UntypedMatrix block(int64_t i, int64_t j, int64_t m, int64_t n) const {
    return {precision, data + (i + j * ld) * get_element_size(precision), m, n, ld};
  }
  // The diagonal as a row.
  [[nodiscard]] UntypedMatrix get_diagonal() const {
    return {precision, data, 1, std::min(rows, cols), ld + 1};
  }
  // A complex element becomes two real ones in the same column.
  [[nodiscard]] UntypedMatrix get_components() const {
    const int64_t count = is_complex_precision(precision) ? 2 : 1;
    return {get_real_precision(precision), data, rows * count, cols, ld * count};
  }
  [[nodiscard]] Matrix<std::byte, Where> get_bytes() const {
    const int64_t size = get_element_size(precision);
    return {data, rows * size, cols, ld * size};
  }
  // `T` must be the type that `precision` names.
  template <class T>
  [[nodiscard]] Matrix<T, Where> get_typed() const {
    if constexpr (std::is_same_v<Where, OnHost>) {
      return {reinterpret_cast<T*>(data), rows, cols, ld};
    } else {
      return {{data.handle, data.offset / int64_t{sizeof(T)}}, rows, cols, ld};
    }
  }
};

using UntypedHostMatrix = UntypedMatrix<OnHost>;
using UntypedDeviceMatrix = UntypedMatrix<OnDevice>;

// The memory lives as long as `memory`. cuBLAS's fastest kernels need columns that are aligned to 16 bytes.
inline UntypedDeviceMatrix allocate_untyped(Device& device, Allocation& memory, Precision precision,
                                            int64_t rows, int64_t cols) {
  const int64_t ld = round_up(rows, 16 / get_element_size(precision));
  memory = device.allocate(ld * cols * get_element_size(precision));
  return {precision, {memory.get(), 0}, rows, cols, ld};
}

}  // namespace caldgemm
