#include "backends/cuda/solver_kernels.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "backends/cuda/memory.hpp"

namespace caldgemm::cuda {
namespace {

struct KernelMatrix {
  Precision precision;
  void* address;
  int64_t rows, cols, ld;
};

KernelMatrix describe_matrix(const Tagged<DeviceMatrix>& tagged) {
  const auto describe = []<class T>(const DeviceMatrix<T>& matrix) -> KernelMatrix {
    return {precision_of<T>, matrix.data.address(), matrix.rows, matrix.cols, matrix.ld};
  };
  return std::visit(describe, tagged);
}

}  // namespace

CudaSolverKernels::CudaSolverKernels(ContextPtr context, CUstream stream,
                                     std::function<cublasHandle_t()> get_blas)
    : context_(std::move(context)),
      stream_(stream),
      get_blas_(std::move(get_blas)),
      multiprocessors_(context_->get_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      leaf_limits_{context_->get_attribute(CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH) != 0 ? multiprocessors_
                                                                                        : 0} {
  const Context::Scope scope(*context_);
  context_->check(load_leaf_kernels(leaf_limits_.cluster_size), "loading the panel kernels");
  scratch_ = allocate_device_memory(context_, mailbox_bytes + plan_bytes);
}

int64_t CudaSolverKernels::get_max_leaf_width(int64_t rows, Precision precision) {
  return get_leaf_width(rows, precision, leaf_limits_);
}

void CudaSolverKernels::factor_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf,
                                    Buffer<Pivot> pivots) {
  const KernelMatrix panel = describe_matrix(tagged);
  const Context::Scope scope(*context_);
  if (next_tag_ == 0 || next_tag_ > 1U << 31) {
    context_->check(cuMemsetD8Async(std::bit_cast<CUdeviceptr>(scratch_.get()), 0, mailbox_bytes, stream_),
                    "cuMemsetD8Async");
    next_tag_ = 1;
  }
  context_->check(
      launch_factor_leaf({panel.precision, panel.address, panel.ld, panel.cols, static_cast<int>(leaf.row),
                          static_cast<int>(leaf.col), static_cast<int>(leaf.rows),
                          static_cast<int>(leaf.cols), pivots.address(), scratch_.get(), next_tag_},
                         leaf_limits_, stream_),
      "the panel kernel");
  next_tag_ += leaf.cols;
}

void CudaSolverKernels::factor_distributed_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf,
                                                SelectPivot select_pivot) {
  static_assert(max_distributed_leaf_width <= max_column_leaf_width);
  const auto& panel = require_double(tagged, "factor_distributed_leaf");
  const Context::Scope scope(*context_);
  if (!column_scratch_) {
    column_scratch_ = allocate_device_memory(context_, column_scratch_bytes);
    context_->check(
        cuMemsetD8Async(std::bit_cast<CUdeviceptr>(column_scratch_.get()), 0, column_scratch_bytes, stream_),
        "cuMemsetD8Async");
  }
  // Freeing it waits for all streams, so it is rarely replaced.
  const int64_t bytes =
      round_up(int64_t{sizeof(ColumnMailbox)} + panel.cols * int64_t{sizeof(double)}, 128 << 10);
  if (bytes > mapped_bytes_) {
    mapped_memory_ = allocate_mapped_memory(context_, bytes);
    mapped_bytes_ = bytes;
  }
  auto* const mailbox = new (mapped_memory_.get()) ColumnMailbox{};
  const std::span elements(reinterpret_cast<double*>(mailbox + 1), panel.cols);
  int row = column_timeout;  // Of the last reply.
  for (int column = -1; column < leaf.cols; ++column) {
    const auto target = static_cast<int>(
        column < 0 ? 0 : select_pivot(leaf.row + column, row, std::as_writable_bytes(elements)));
    do {
      std::atomic_ref(mailbox->request).store(make_column_message(++column_tag_, target));
      if (row == column_timeout) {
        context_->check(
            launch_distributed_leaf(
                {panel.data.address(), panel.ld, static_cast<int>(panel.rows), static_cast<int>(panel.cols),
                 static_cast<int>(leaf.row), static_cast<int>(leaf.col), static_cast<int>(leaf.cols), mailbox,
                 elements.data(), column_scratch_.get(), column, column_tag_},
                leaf_limits_, stream_),
            "the panel kernel");
      }
      row = wait_for_reply(*mailbox);
    } while (row == column_timeout);
  }
}

int CudaSolverKernels::wait_for_reply(ColumnMailbox& mailbox) {
  constexpr int64_t polls_per_query = 1 << 20;
  for (int64_t poll = 1;; ++poll) {
    for (unsigned long long* word : {&mailbox.reply, &mailbox.timeout}) {
      const unsigned long long message = std::atomic_ref(*word).load();
      if (message >> 32 == column_tag_) return static_cast<int>(message);
    }
    if (poll % polls_per_query != 0) continue;
    if (const CUresult result = cuStreamQuery(stream_); result != CUDA_ERROR_NOT_READY)
      context_->check(result, "the panel kernel");
  }
}

// Several times as fast as the small triangles, which suit many columns.
bool CudaSolverKernels::try_solve_upper(const ConstDeviceMatrix<double>& u, Buffer<double> x) {
  const Context::Scope scope(*context_);
  context_->check(cublasDtrsv_64(get_blas_(), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, CUBLAS_DIAG_NON_UNIT,
                                 u.rows, u.data.address(), u.ld, x.address(), 1),
                  "cublasDtrsv");
  return true;
}

void CudaSolverKernels::swap_rows(const Tagged<DeviceMatrix>& tagged, Buffer<const Pivot> pivots,
                                  int64_t first, int64_t count) {
  const KernelMatrix matrix = describe_matrix(tagged);
  const Context::Scope scope(*context_);
  for (int64_t done = 0; done < count; done += max_swaps) {
    context_->check(
        launch_swap_rows({matrix.precision, matrix.address, matrix.ld, matrix.cols, pivots.address(),
                          static_cast<int>(first + done), static_cast<int>(std::min(max_swaps, count - done)),
                          static_cast<std::byte*>(scratch_.get()) + mailbox_bytes},
                         multiprocessors_, stream_),
        "the swap kernel");
  }
}

void CudaSolverKernels::factor_cholesky(const Tagged<SmallCholesky>& tagged) {
  const auto describe = []<class T>(const SmallCholesky<T>& call) -> CholeskyArguments {
    return {precision_of<T>, static_cast<int>(call.order), call.a.address(), call.row_step, call.col_step};
  };
  const Context::Scope scope(*context_);
  context_->check(launch_small_cholesky(std::visit(describe, tagged), stream_), "the Cholesky kernel");
}

int64_t CudaSolverKernels::get_max_triangle_order(Precision precision) {
  return get_triangle_order(get_element_size(precision));
}

void CudaSolverKernels::apply_any(const Tagged<SmallTriangle>& tagged) {
  const auto describe = []<class T>(const SmallTriangle<T>& call) -> TriangleArguments {
    const SmallTriangle<T> s = call.as_lower();
    return {precision_of<T>,
            s.solves,
            static_cast<int>(s.order),
            s.count,
            s.unit,
            s.conjugated,
            {std::real(s.alpha), std::imag(s.alpha)},
            s.t.address(),
            s.t_row_step,
            s.t_col_step,
            s.b.address(),
            s.b_row_step,
            s.b_col_step};
  };
  const Context::Scope scope(*context_);
  context_->check(launch_small_triangle(std::visit(describe, tagged), stream_), "the triangular kernel");
}

void CudaSolverKernels::copy_triangle(const Tagged<TriangleCopy>& tagged) {
  const auto describe = []<class T>(const TriangleCopy<T>& c) -> TriangleCopyArguments {
    return {precision_of<T>,
            static_cast<int>(c.to.rows),
            c.lower,
            c.hermitian,
            c.mirrors,
            {std::real(c.beta), std::imag(c.beta)},
            c.from.data.address(),
            c.to.data.address(),
            c.from.ld,
            c.to.ld};
  };
  const Context::Scope scope(*context_);
  context_->check(launch_copy_triangle(std::visit(describe, tagged), stream_), "the triangle copy kernel");
}

// DGEMM is 10% faster on an H100 with B transposed, once k is in the hundreds.
bool CudaSolverKernels::try_transpose(const Tagged<ConstDeviceMatrix>& tagged_b,
                                      const Tagged<DeviceMatrix>& tagged_to) {
  if (!std::holds_alternative<DeviceMatrix<double>>(tagged_to)) return false;
  const auto& b = std::get<ConstDeviceMatrix<double>>(tagged_b);
  const auto& to = std::get<DeviceMatrix<double>>(tagged_to);
  const Context::Scope scope(*context_);
  context_->check(
      launch_transpose({b.data.address(), to.data.address(), b.rows, b.cols, b.ld, to.ld}, stream_),
      "the transpose kernel");
  return true;
}

}  // namespace caldgemm::cuda
