// From typed products to the untyped views that emulation works on.
#pragma once

#include <tuple>
#include <utility>

#include "caldgemm/device/int8_lines.hpp"
#include "caldgemm/device/matrix.hpp"

namespace caldgemm::int8 {

// The rows of op(A) and the columns of op(B), without norms or balancing.
template <class T>
std::pair<Lines, Lines> get_lines(const Product<T, OnHost>& product) {
  const auto get_rows = [](const Operand<T, OnHost>& operand, bool is_b) {
    return Lines{.data = operand.stored.data,
                 .precision = precision_of<T>,
                 .line_stride = operand.transposed ? operand.stored.ld : 1,
                 .term_stride = operand.transposed ? 1 : operand.stored.ld,
                 .count = operand.rows(),
                 .terms = operand.cols(),
                 .is_b = is_b,
                 .is_conjugated = operand.conjugated};
  };
  return {get_rows(product.a, false), get_rows(product.b.transpose(), true)};
}

// A product in device memory, in any precision.
struct TaggedProduct {
  template <class T>
  TaggedProduct(const Product<T, OnDevice>& typed)
      : native(typed), shape(typed.shape()), flops(count_flops(typed)) {
    const Product<T, OnHost> view = to_pointer_view(typed);
    std::tie(a, b) = get_lines(view);
    const auto get_parts = [](T scalar) { return Element<>{std::real(scalar), std::imag(scalar)}; };
    c = {view.c.data, precision_of<T>,       view.c.rows,         view.c.cols,
         view.c.ld,   get_parts(view.alpha), get_parts(view.beta)};
  }

  [[nodiscard]] TaggedProduct block(const Rect& rect) const {
    return std::visit([&](const auto& typed) { return TaggedProduct(typed.block(rect)); }, native);
  }

  AnyDeviceProduct native;
  Shape shape;
  double flops;
  // Valid only for backends whose handles are addresses.
  Lines a, b;
  Output c;
};

}  // namespace caldgemm::int8
