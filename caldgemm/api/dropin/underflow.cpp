#include "caldgemm/api/dropin/underflow.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "caldgemm/platform/parallel.hpp"

namespace caldgemm::dropin {
namespace {

// The rounding error of a product of three numbers of at least this magnitude is not subnormal.
constexpr double min_safe_double = 0x1p-250;
constexpr float min_safe_float = 0x1p-34F;

// Whether a real or imaginary part is nonzero and below `min_safe` in magnitude. The comparison uses
// integers, since the caller's mode treats subnormal numbers as 0.
template <class Bits>
bool has_tiny_element(const HostMatrix<const std::byte>& matrix, Bits min_safe) {
  if (matrix.empty()) return false;
  const int64_t row_count = matrix.rows / int64_t{sizeof(Bits)};
  std::atomic<bool> is_found = false;
  const auto scan_columns = [&](int64_t first, int64_t count) {
    bool has_tiny = false;
    for (int64_t j = first; j < first + count; ++j) {
      const auto* const column = reinterpret_cast<const Bits*>(&matrix(0, j));
      for (int64_t i = 0; i < row_count; ++i)
        has_tiny |= (load_unaligned(column + i) << 1) - 1 < (min_safe << 1) - 1;
    }
    if (has_tiny) is_found = true;
  };
  parallel_for(matrix.cols, ceil_div(1 << 16, row_count), scan_columns, get_cpu_thread_count());
  return is_found;
}

}  // namespace

bool is_safe_from_underflow(const InputList& inputs, Precision precision) {
  return std::ranges::none_of(inputs, [precision](const HostMatrix<const std::byte>& matrix) {
    return is_single_precision(precision)
               ? has_tiny_element(matrix, std::bit_cast<uint32_t>(min_safe_float))
               : has_tiny_element(matrix, std::bit_cast<uint64_t>(min_safe_double));
  });
}

}  // namespace caldgemm::dropin
