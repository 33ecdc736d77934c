// Copies a host matrix between memory orders, on all cores.
#pragma once

#include <cstddef>
#include <cstdint>

namespace caldgemm::python {

// Strides count elements, and may be negative or 0.
struct StridedCopy {
  const std::byte* source;
  int64_t source_row_stride, source_col_stride;
  std::byte* target;  // Column-major.
  int64_t target_ld;
  int64_t rows, cols;
  // The elements (i, j) outside min_offset <= i - j <= max_offset become 0.
  int64_t min_offset, max_offset;
};

// `element_size` is 4, 8 or 16 bytes.
void copy_strided(const StridedCopy& copy, size_t element_size);

}  // namespace caldgemm::python
