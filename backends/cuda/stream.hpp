// A CUDA stream, with cuBLAS for the products.
#pragma once

#include "backends/cuda/context.hpp"
#include "backends/cuda/int8_kernels.hpp"
#include "caldgemm/device/batch_kernels.hpp"
#include "caldgemm/device/decomposition_kernels.hpp"
#include "caldgemm/device/solver_kernels.hpp"

namespace caldgemm::cuda {

inline cublasOperation_t to_cublas(Operation operation) {
  if (operation == Operation::none) return CUBLAS_OP_N;
  return operation == Operation::transpose ? CUBLAS_OP_T : CUBLAS_OP_C;
}

class CudaStream : public Stream {
 public:
  CudaStream(ContextPtr context, Priority priority);
  ~CudaStream() override;

  void gemm_any(const AnyDeviceProduct& tagged) override;
  SolverKernels& get_solver_kernels() override;
  BatchKernels* get_batch_kernels() override;
  Int8Kernels* get_int8_kernels() override;
  DecompositionKernels* get_decomposition_kernels(Device& device) override;
  EventPtr record() override;
  void wait(const EventPtr& event) override;
  void synchronize() override;
  void run_in_context(FunctionRef<void()> work) override {
    const Context::Scope scope(*context_);
    work();
  }

  [[nodiscard]] CUstream get_handle() const { return stream_; }
  // Created on first use, so a stream that only copies has none. The context must be current.
  cublasHandle_t get_blas();

 protected:
  void upload_bytes(HostMatrix<const std::byte> from, DeviceMatrix<std::byte> to) override;
  void download_bytes(DeviceMatrix<const std::byte> from, HostMatrix<std::byte> to) override;
  void copy_bytes(DeviceMatrix<const std::byte> from, DeviceMatrix<std::byte> to) override;
  void zero_bytes(DeviceMatrix<std::byte> matrix) override;

 private:
  template <class T>
  void multiply_peeled(const Product<T, OnDevice>& product);
  template <class T>
  void call_cublas(const Product<T, OnDevice>& product);
  void copy_unified(HostMatrix<const std::byte> from, HostMatrix<std::byte> to);

  ContextPtr context_;
  int64_t max_pitch_;
  CUstream stream_ = nullptr;
  cublasHandle_t blas_ = nullptr;
  std::unique_ptr<BatchKernels> batch_kernels_;
  std::unique_ptr<SolverKernels> solver_kernels_;
  std::unique_ptr<Int8Kernels> int8_kernels_;
  std::unique_ptr<DecompositionKernels> decomposition_kernels_;
};

}  // namespace caldgemm::cuda
