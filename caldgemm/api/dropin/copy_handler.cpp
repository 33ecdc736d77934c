// The handler of long copies with a wide stride. NumPy transposes a matrix with one such call for each
// column, and on one core each element is a cache miss.
#include <cstring>

#include "caldgemm/api/dropin/decoded_call.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm::dropin {
namespace {

struct StridedVector {
  std::byte* first;  // Element 0, which is last in memory if the stride is negative.
  int64_t stride;    // In bytes.
  uintptr_t begin, end;
};

StridedVector decode_vector(const DecodedCall& call, const char* name, const char* increment, int64_t count) {
  const int64_t element_size = get_element_size(call.get_info().precision);
  const int64_t stride = call.get_integer(increment) * element_size;
  const int64_t extent = (count - 1) * std::abs(stride);
  auto* const data = call.get_pointer<std::byte>(name);
  const auto begin = reinterpret_cast<uintptr_t>(data);
  return {stride < 0 ? data + extent : data, stride, begin, begin + extent + element_size};
}

}  // namespace

void handle_copy(const DecodedCall& call) {
  const int64_t count = call.get_integer("n");
  if (count <= 0) return;
  const StridedVector x = decode_vector(call, "x", "incx", count);
  const StridedVector y = decode_vector(call, "y", "incy", count);
  const auto copy_range = [&](int64_t first, int64_t size) {
    visit_precision(call.get_info().precision, [&]<class T>(T) {
      for (int64_t i = first; i < first + size; ++i)
        std::memmove(y.first + i * y.stride, x.first + i * x.stride, sizeof(T));
    });
  };
  const auto run = [&](Caldgemm& /*engine*/, const CallOptions& options) {
    const bool is_order_free = y.stride != 0 && (x.end <= y.begin || y.end <= x.begin);
    const int thread_count = is_order_free ? get_cpu_thread_count() : 1;
    if (thread_count == 1 && options.forward != nullptr) {
      (*options.forward)();
    } else {
      parallel_for(count, 256, copy_range, thread_count);
    }
    return Reason::cpu_faster;
  };
  call.run({0, {}, run});
}

}  // namespace caldgemm::dropin
