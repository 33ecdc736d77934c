// The routines: each checks all of its arguments, and only then enqueues.
// Row-major storage holds the transpose, so a row-major call becomes the column-major one for the transposes.
#pragma once

#include "caldgemm/api/clblas/arguments.hpp"
#include "caldgemm/api/clblas/triangular.hpp"
#include "caldgemm/platform/call_guard.hpp"
#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm::opencl::clblas {

template <class T>
class Routines {
 public:
  explicit Routines(Call& call) : call_(call), kernels_(call) {}

  void axpy(size_t n, T alpha, const VectorArgument& x, const VectorArgument& y) {
    const Strided<T> from = make_vector(x, n, statuses_x);
    const Strided<T> to = make_vector(y, n, statuses_y);
    if (alpha != 0) kernels_.update(Update::axpy, alpha, from, to);
    add_flops(2, n);
  }

  void scal(size_t n, T alpha, const VectorArgument& x) {
    const Strided<T> values = make_vector(x, n, statuses_x);
    if (x.inc > 0) kernels_.update(Update::scale, alpha, values, values);
    add_flops(1, n);
  }

  void copy(size_t n, const VectorArgument& x, const VectorArgument& y) {
    const Strided<T> from = make_vector(x, n, statuses_x);
    kernels_.update(Update::copy, 1, from, make_vector(y, n, statuses_y));
  }

  void dot(size_t n, const VectorArgument& result, const VectorArgument& x, const VectorArgument& y,
           cl_mem scratch) {
    const Strided<T> left = make_vector(x, n, statuses_x);
    const Strided<T> right = make_vector(y, n, statuses_y);
    const Strided<T> partial = make_vector({scratch, 0}, n, statuses_x);
    kernels_.reduce(Reduction::dot, left, right, partial.first, make_vector(result, 1, statuses_y).first);
    add_flops(2, n);
  }

  void asum(size_t n, const VectorArgument& result, const VectorArgument& x, cl_mem scratch) {
    Strided<T> values = make_vector(x, n, statuses_x);
    if (x.inc < 0) values.count = 0;
    const Strided<T> partial = make_vector({scratch, 0}, n, statuses_x);
    kernels_.reduce(Reduction::magnitudes, values, values, partial.first,
                    make_vector(result, 1, statuses_x).first);
    add_flops(1, n);
  }

  void rotmg(const VectorArgument& d1, const VectorArgument& d2, const VectorArgument& x1,
             const VectorArgument& y1, const VectorArgument& param) {
    kernels_.rotmg({make_vector(d1, 1, statuses_x).first, make_vector(d2, 1, statuses_y).first,
                    make_vector(x1, 1, statuses_x).first, make_vector(y1, 1, statuses_y).first,
                    make_vector(param, 5, statuses_y).first});
  }

  void gemv(clblasOrder order, clblasTranspose trans, size_t m, size_t n, T alpha, const MatrixArgument& a,
            const VectorArgument& x, T beta, const VectorArgument& y) {
    const bool transposed = is_transposed(trans);
    const bool row_major = is_row_major(order);
    const Operand<T, OnDevice> op{make_matrix(a, m, n, row_major, statuses_a), transposed != row_major};
    const Strided<T> from = make_vector(x, op.cols(), statuses_x);
    kernels_.gemv(alpha, op, from, beta, make_vector(y, op.rows(), statuses_y));
    add_flops(2, m * n);
  }

  void ger(clblasOrder order, size_t m, size_t n, T alpha, const VectorArgument& x, const VectorArgument& y,
           const MatrixArgument& a) {
    const bool row_major = is_row_major(order);
    const DeviceMatrix<T> target = make_matrix(a, m, n, row_major, statuses_a);
    Strided<T> down = make_vector(x, m, statuses_x);
    Strided<T> across = make_vector(y, n, statuses_y);
    if (row_major) std::swap(down, across);
    if (alpha != 0) kernels_.ger(alpha, down, across, target);
    add_flops(2, m * n);
  }

  void gemm(clblasOrder order, clblasTranspose transa, clblasTranspose transb, size_t m, size_t n, size_t k,
            T alpha, const MatrixArgument& a, const MatrixArgument& b, T beta, const MatrixArgument& c) {
    const bool row_major = is_row_major(order);
    Product<T, OnDevice> product{alpha, {{}, is_transposed(transa)}, {{}, is_transposed(transb)}, beta, {}};
    if (k > 0) {
      product.a.stored = make_matrix(a, m, k, row_major != product.a.transposed, statuses_a);
      product.b.stored = make_matrix(b, k, n, row_major != product.b.transposed, statuses_b);
    }
    product.c = make_matrix(c, m, n, row_major, statuses_c);
    if (row_major) std::swap(product.a, product.b);
    call_.gemm(product);
    call_.add_flops(product.shape().flops());
  }

  void syrk(clblasOrder order, clblasUplo uplo, clblasTranspose trans, size_t n, size_t k, T alpha,
            const MatrixArgument& a, T beta, const MatrixArgument& c) {
    const bool row_major = is_row_major(order);
    const bool transposed = is_transposed(trans) != row_major;
    const Operand<T, OnDevice> op{make_matrix(a, n, k, transposed, statuses_a), transposed};
    enqueue({Routine::syrk, Side::left, decode_flag(uplo) != row_major, false, alpha, op, op, beta,
             make_matrix(c, n, n, false, statuses_c)});
  }

  void run_triangular(Routine routine, clblasOrder order, clblasSide side, clblasUplo uplo,
                      clblasTranspose trans, clblasDiag diag, size_t m, size_t n, T alpha,
                      const MatrixArgument& a, const MatrixArgument& b) {
    const bool row_major = is_row_major(order);
    const bool right = decode_flag(side);
    const bool transposed = is_transposed(trans);
    const bool is_stored_lower = decode_flag(uplo) != row_major;
    const size_t edge = right ? n : m;
    const Triangle<T, OnDevice> triangle{{make_matrix(a, edge, edge, false, statuses_a), transposed},
                                         is_stored_lower != transposed,
                                         !decode_flag(diag)};
    enqueue(make_triangular_call(routine, right != row_major ? Side::right : Side::left, triangle, alpha,
                                 make_matrix(b, m, n, row_major, statuses_b)));
  }

 private:
  static bool is_row_major(clblasOrder order) { return !decode_flag(order); }
  static bool is_transposed(clblasTranspose trans) { return decode_flag(trans, clblasConjTrans); }

  Strided<T> make_vector(const VectorArgument& x, size_t n, const OperandStatuses& statuses) const {
    return make_checked_vector<T>(call_, x, n, statuses);
  }

  // The stored form of an m x n matrix: its transpose if `transposed`.
  DeviceMatrix<T> make_matrix(const MatrixArgument& a, size_t m, size_t n, bool transposed,
                              const OperandStatuses& statuses) const {
    return make_checked_matrix<T>(call_, a, transposed ? n : m, transposed ? m : n, statuses);
  }

  void enqueue(const Level3<T, OnDevice>& job) {
    enqueue_level3(call_, job);
    call_.add_flops(job.shape().flops());
  }

  void add_flops(double flops_each, size_t elements) {
    call_.add_flops(flops_each * static_cast<double>(elements));
  }

  Call& call_;
  VectorKernels<T> kernels_;
};

// Guards a call, and converts exceptions to clBLAS statuses.
template <class Work>
clblasStatus call_with_status(const Work& work) noexcept {
  const CallGuard guard;
  try {
    work();
    return clblasSuccess;
  } catch (const OpenclError& error) {
    return static_cast<clblasStatus>(error.code());
  } catch (const Error& error) {
    // Any other Error is a kernel that failed to build or its self-test. No status can carry the cause.
    print_warning(error.what());
    return clblasBuildProgramFailure;
  } catch (const std::exception&) {
    return clblasOutOfHostMemory;
  }
}

template <class T, class Work>
clblasStatus run_routine(const QueueArguments& queues, const Work& work) noexcept {
  return call_with_status([&] {
    cl_command_queue queue = get_first_queue(queues);
    Call call(get_resources(queue), queue);
    if (std::is_same_v<T, double> && !call.get_context()->get_hardware().info.has_fp64)
      throw_status(clblasInvalidDevice);
    call.get_queue().wait_for_events(make_checked_wait_list(queues));
    if (queues.events == nullptr) call.get_queue().omit_events();
    Routines<T> routines(call);
    work(routines);
    call.submit({queues.events, queues.events != nullptr ? queues.count : 0});
  });
}

}  // namespace caldgemm::opencl::clblas
