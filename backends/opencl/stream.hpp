// An in-order command queue as a Stream. The handle of its device memory is a cl_mem.
#pragma once

#include "backends/opencl/complex_gemm.hpp"
#include "backends/opencl/solver.hpp"

namespace caldgemm::opencl {

class OpenclStream : public Stream {
 public:
  // The queue may be a caller's. A stream that never multiplies needs no library.
  OpenclStream(ContextPtr context, std::shared_ptr<GemmLibrary> library, cl::CommandQueue queue);
  ~OpenclStream() override;

  [[nodiscard]] Queue& get_queue() { return queue_; }

  void gemm_any(const AnyDeviceProduct& tagged) override;
  SolverKernels& get_solver_kernels() override { return solver_; }
  EventPtr record() override;
  void wait(const EventPtr& event) override;

 protected:
  void upload_bytes(HostMatrix<const std::byte> from, DeviceMatrix<std::byte> to) override;
  void download_bytes(DeviceMatrix<const std::byte> from, HostMatrix<std::byte> to) override;
  void copy_bytes(DeviceMatrix<const std::byte> from, DeviceMatrix<std::byte> to) override;
  void zero_bytes(DeviceMatrix<std::byte> matrix) override;

 private:
  template <class Byte, class Linear, class Rectangular>
  void transfer(const DeviceMatrix<const std::byte>& device, const HostMatrix<Byte>& host, Linear linear,
                Rectangular rectangular);
  void copy_or_zero(DeviceMatrix<const std::byte> from, DeviceMatrix<std::byte> to, bool zero);

  ContextPtr context_;
  std::shared_ptr<GemmLibrary> library_;
  Queue queue_;
  OpenclSolver solver_;
  ComplexGemm complex_gemm_;
};

}  // namespace caldgemm::opencl
