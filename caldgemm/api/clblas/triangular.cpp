#include "caldgemm/api/clblas/triangular.hpp"

#include "backends/opencl/triangle_kernels.hpp"
#include "caldgemm/blas/level3/level3.hpp"
#include "caldgemm/blas/level3/stream_target.hpp"

namespace caldgemm::opencl::clblas {
namespace {

// The GEMM kernels can be restricted to a triangle of C, so a rank update of any size is one launch.
template <class T>
struct CallExecutor {
  Call* call;
  bool leaves_done = false;

  void gemm(const Product<T, OnDevice>& product) { call->gemm(product); }
  [[nodiscard]] bool is_leaf(const Level3<T, OnDevice>& job) const {
    return job.is_rank_update() ||
           job.order() <=
               get_small_triangle_order(call->get_context()->get_hardware().target, precision_of<T>);
  }
  void compute_leaf(const Level3<T, OnDevice>& job) {
    if (leaves_done) return;
    if (job.is_in_place())
      return launch_small_triangle(*call->get_context(), call->get_queue(), make_small_triangle(job));
    call->gemm<T>({job.alpha, job.a, job.a.transpose(), job.beta, job.c},
                  job.lower ? PartOfC::lower : PartOfC::upper);
  }
};

template <class T>
DeviceMatrix<T> copy_to_scratch(Call& call, const DeviceMatrix<T>& from) {
  const int64_t items = std::min<int64_t>(call.get_context()->get_hardware().target.max_group_size, 64);
  const int64_t ld = round_up(from.rows, 4);
  const DeviceMatrix<T> to{call.allocate_scratch<T>(ld * from.cols), from.rows, from.cols, ld};
  call.get_context()
      ->get_kernel(real_name<T>, {{"ITEMS", items}}, {"copy.cl"}, "copy_block")
      ->launch(call.get_queue(), {ceil_div(to.rows, items), std::min<int64_t>(to.cols, 4096)}, items, to.rows,
               to.cols, from.data, from.ld, to.data, to.ld, cl_int{0});
  return to;
}

// Where the products read a copy of B, the diagonal blocks are independent, and one launch computes them all.
template <class T>
void multiply_from_copy(Call& call, Level3<T, OnDevice> job) {
  job.b = {copy_to_scratch(call, job.c)};
  launch_small_triangle(*call.get_context(), call.get_queue(), make_small_triangle(job));
  CallExecutor<T> executor{&call, true};
  level3(executor, job);
}

}  // namespace

template <class T>
void enqueue_level3(Call& call, const Level3<T, OnDevice>& job) {
  // Neither A nor B is read then.
  if (job.alpha == 0 && job.is_in_place()) return call.gemm<T>({0, job.a, job.b, 0, job.c});
  const Target& target = call.get_context()->get_hardware().target;
  const bool many_leaves = job.order() > 2 * get_small_triangle_order(target, precision_of<T>);
  if (job.routine == Routine::trmm && many_leaves && is_narrow(target, job.breadth()))
    return multiply_from_copy(call, job);
  CallExecutor<T> executor{&call};
  level3(executor, job);
}

template void enqueue_level3(Call&, const Level3<float, OnDevice>&);
template void enqueue_level3(Call&, const Level3<double, OnDevice>&);

}  // namespace caldgemm::opencl::clblas
