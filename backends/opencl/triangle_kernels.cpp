#include "backends/opencl/triangle_kernels.hpp"

namespace caldgemm::opencl {
namespace {

// CPU compilers need seconds for a wider block column.
int64_t get_max_block_width(const Target& target) { return target.cpu ? 4 : 16; }

}  // namespace

// On a GPU, a larger triangle saves launches. On a CPU, GEMM is much faster.
int64_t get_small_triangle_order(const Target& target, Precision precision) {
  // The other local arrays add less than half of the block column.
  const int64_t bytes_per_row =
      get_max_block_width(target) * std::max<int64_t>(get_element_size(precision), sizeof(double)) * 3 / 2;
  int64_t order = target.cpu ? 16 : 256;
  while (order > 1 && (order > target.max_group_size || order * bytes_per_row > target.local_memory))
    order /= 2;
  return order;
}

bool is_narrow(const Target& target, int64_t count) { return count <= 8 * target.compute_units; }

template <class T>
void launch_small_triangle(Context& context, Queue& queue, const SmallTriangle<T>& call) {
  const Target& target = context.get_hardware().target;
  const int64_t order = get_small_triangle_order(target, precision_of<T>);
  const int64_t block_width = std::min(get_max_block_width(target), order);
  const int64_t rhs_count = std::min<int64_t>(target.cpu ? 8 : is_narrow(target, call.count) ? 4 : 16, order);
  const int64_t blocks = ceil_div(call.order, order);
  // An upper triangle is read in reverse order.
  const auto missing = static_cast<cl_int>(call.lower ? 0 : blocks * order - call.order);
  const SmallTriangle<T> s = call.as_lower();
  const bool along_rows = !target.cpu && call.t_col_step == 1;
  context
      .get_kernel(real_name<T>,
                  {{"COMPLEX", is_complex<T>},
                   {"SOLVES", s.solves},
                   {"ALONG_ROWS", along_rows},
                   {"ORDER", order},
                   {"BLOCK_WIDTH", block_width},
                   {"RHS_COUNT", rhs_count}},
                  {"scalar.cl", "prescale.cl", "small_triangle.cl"}, "small_triangle")
      ->launch(queue, {ceil_div(s.count, rhs_count), blocks}, order, s.order, missing, s.count,
               cl_int{s.unit}, cl_int{s.conjugated}, s.alpha, s.t, s.t_row_step, s.t_col_step, s.b,
               s.b_row_step, s.b_col_step);
}

template <class T>
void launch_copy_triangle(Context& context, Queue& queue, const TriangleCopy<T>& copy) {
  const int64_t items = std::min<int64_t>(context.get_hardware().target.max_group_size, 128);
  context
      .get_kernel(real_name<T>, {{"COMPLEX", is_complex<T>}, {"ITEMS", items}},
                  {"scalar.cl", "copy_triangle.cl"}, "copy_triangle")
      ->launch(queue, {copy.to.cols, 1}, items, static_cast<cl_int>(copy.to.rows), cl_int{copy.lower},
               cl_int{copy.hermitian}, cl_int{copy.mirrors}, copy.beta, copy.from.data, copy.from.ld,
               copy.to.data, copy.to.ld);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                   \
  template void launch_small_triangle(Context&, Queue&, const SmallTriangle<T>&); \
  template void launch_copy_triangle(Context&, Queue&, const TriangleCopy<T>&);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::opencl
