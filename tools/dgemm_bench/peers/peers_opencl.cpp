// CLBlast as it is shipped, with the operands on the device.
#include <clblast_c.h>

#include "backends/opencl/stream.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/blas/blas_dispatch.hpp"
#include "tools/dgemm_bench/peers/peers.hpp"

namespace caldgemm::bench {
namespace {

class ResidentClblast : public Interface {
 public:
  explicit ResidentClblast(opencl::ContextPtr context)
      : context_(std::move(context)), stream_(context_, nullptr, context_->create_queue()) {}

  double multiply(const HostProduct& p) {
    if (memory_.empty()) {
      a_ = upload_matrix(p.a.stored);
      b_ = upload_matrix(p.b.stored);
      c_ = upload_matrix(p.c);
    } else {
      stream_.upload(p.c, c_);
    }
    stream_.synchronize();
    const BlasCase spec{.shape = p.shape(),
                        .transa = p.a.transposed,
                        .transb = p.b.transposed,
                        .alpha = p.alpha,
                        .beta = p.beta,
                        .a = {0, a_.ld},
                        .b = {0, b_.ld},
                        .c = {0, c_.ld}};
    const auto handle = [](const DeviceMatrix<double>& matrix) {
      return static_cast<cl_mem>(matrix.data.handle);
    };
    cl_command_queue queue = stream_.get_queue().get_handle()();
    const double seconds = measure_seconds([&] {
      context_->check(caldgemm_clblast_enqueue(spec, {handle(a_), handle(b_), handle(c_)}, queue),
                      "CLBlastDgemm");
      context_->check(clFinish(queue), "clFinish");
    });
    stream_.download(c_, p.c);
    stream_.synchronize();
    return seconds;
  }

 private:
  DeviceMatrix<double> upload_matrix(const HostMatrix<const double>& matrix) {
    const Allocation& memory = memory_.emplace_back(context_->allocate(as_bytes(matrix).span()));
    const DeviceMatrix<double> copy{{memory.get(), 0}, matrix.rows, matrix.cols, matrix.ld};
    stream_.upload(matrix, copy);
    return copy;
  }

  opencl::ContextPtr context_;
  std::vector<Allocation> memory_;
  DeviceMatrix<double> a_, b_, c_;
  opencl::OpenclStream stream_;
};

}  // namespace
}  // namespace caldgemm::bench

void caldgemm_opencl_peers(const caldgemm::Shape& shape, const std::string& id,
                           std::vector<caldgemm::bench::Peer>& peers) {
  using namespace caldgemm;
  // CLBlast keeps its compiled kernels, and with them their context, for the life of the process.
  static auto* const contexts = new std::map<std::string, opencl::ContextPtr>();
  for (const opencl::Hardware& hardware : opencl::list_hardware(true).devices) {
    if (hardware.info.id != id) continue;
    const auto known = contexts->try_emplace(id, opencl::Context::get_shared(hardware)).first;
    const auto gemm = std::make_shared<bench::ResidentClblast>(known->second);
    peers.push_back(
        {"CLBlast",
         {{"operands already on the device",
           [gemm](const AnyHostProduct& product) { return gemm->multiply(std::get<HostProduct>(product)); }}},
         shape,
         true});
  }
}

int caldgemm_clblast_enqueue(const caldgemm::bench::BlasCase& spec,
                             const caldgemm::bench::BlasBuffers& buffers, cl_command_queue queue) {
  using caldgemm::bench::dispatch_blas;
  const auto operation = [](bool transposed) {
    return transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
  };
  const std::tuple choices(spec.row_major ? CLBlastLayoutRowMajor : CLBlastLayoutColMajor,
                           operation(spec.transa), operation(spec.transb),
                           spec.right ? CLBlastSideRight : CLBlastSideLeft,
                           spec.lower ? CLBlastTriangleLower : CLBlastTriangleUpper,
                           spec.unit ? CLBlastDiagonalUnit : CLBlastDiagonalNonUnit);
  // It takes increments as unsigned numbers.
  if (spec.level() < 3 && (spec.x.step < 0 || spec.y.step < 0)) return CLBlastNotImplemented;
  return spec.single ? dispatch_blas<float>(spec, buffers, CALDGEMM_BLAS_ROUTINES(CLBlastS), choices,
                                            std::tuple(), &queue, nullptr)
                     : dispatch_blas<double>(spec, buffers, CALDGEMM_BLAS_ROUTINES(CLBlastD), choices,
                                             std::tuple(), &queue, nullptr);
}
