// The kernels of emulated products on one CUDA stream. cuBLAS multiplies, except on Hopper.
#pragma once

#include <functional>

#include "backends/cuda/context.hpp"
#include "caldgemm/device/int8_kernels.hpp"

namespace caldgemm::cuda {

class CudaInt8Kernels : public Int8Kernels {
 public:
  // `get_blas` returns the stream's handle, and is called in the context.
  CudaInt8Kernels(ContextPtr context, CUstream stream, std::function<cublasHandle_t()> get_blas);

  [[nodiscard]] bool supports_strassen() const override { return uses_hopper_kernels_; }
  void compute_balance(const int8::Lines& a, const int8::Lines& b) override;
  void compute_norms(const int8::Lines& lines) override;
  void convert(const int8::Lines& lines, int8::Encoding encoding, const Bytes& to) override;
  void multiply_magnitudes(const Bytes& a, const Bytes& b, bool adds, const Sums& products) override;
  void compute_required_limits(const Sums& products, const int8::Lines& a, const int8::Lines& b,
                               int8::RequiredLimits* limits) override;
  void multiply(const Bytes& a, const Bytes& b, int8::Encoding encoding, bool adds, const Bytes& products,
                int32_t* scratch) override;
  void reconstruct(const Bytes& products, int8::Encoding encoding, const int8::LineNorms* a,
                   const int8::LineNorms* b, const int8::Output& c) override;

 private:
  void multiply_with_cublas(const Bytes& a, const Bytes& b, int plane, bool adds, const Sums& products);
  template <class Sum>
  void multiply_on_hopper(const Bytes& a, const Bytes& b, int8::Encoding encoding, bool adds,
                          const int8::Planes<Sum>& products);

  ContextPtr context_;
  CUstream stream_;
  std::function<cublasHandle_t()> get_blas_;
  int multiprocessors_;
  bool uses_hopper_kernels_;
};

}  // namespace caldgemm::cuda
