// Complex GEMM on the real kernels. With its parts interleaved, a complex C is a real matrix of twice the
// rows, and likewise B. That C is the real product of that B with an A in which each column x is followed by
// i * x. The product has the flops and the roundings of the complex one.
#pragma once

#include "backends/opencl/gemm_library.hpp"

namespace caldgemm::opencl {

// For one in-order queue, whose products share the buffers of the packed operands.
class ComplexGemm {
 public:
  ComplexGemm(ContextPtr context, Queue& queue) : context_(std::move(context)), queue_(queue) {}

  // With the rules of Stream::gemm.
  template <class Real>
  void multiply(GemmLibrary& library, const Product<Complex<Real>, OnDevice>& product);

 private:
  struct PackBuffer {
    Allocation memory;
    int64_t bytes = 0;
  };

  template <class T>
  DeviceMatrix<T> reserve_matrix(PackBuffer& buffer, int64_t rows, int64_t cols);
  // to = factor * from. If `to` has twice the columns, it gets the form of A.
  template <class T>
  void pack(T factor, const Operand<T, OnDevice>& from, const DeviceMatrix<T>& to);

  ContextPtr context_;
  Queue& queue_;
  PackBuffer a_buffer_, b_buffer_;
};

}  // namespace caldgemm::opencl
