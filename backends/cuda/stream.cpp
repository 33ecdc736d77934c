#include "backends/cuda/stream.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "backends/cuda/batch_kernels.hpp"
#include "backends/cuda/decomposition_kernels.hpp"
#include "backends/cuda/solver_kernels.hpp"

namespace caldgemm::cuda {
namespace {

// From this size on, a product is worth the extra launches that keep its bulk on cuBLAS's aligned kernels.
constexpr double min_peeled_flops = 4e9;

class CudaEvent : public Event {
 public:
  explicit CudaEvent(ContextPtr context) : context_(std::move(context)) {
    context_->check(cuEventCreate(&event_, CU_EVENT_DISABLE_TIMING), "cuEventCreate");
  }
  ~CudaEvent() override {
    context_->release([this] { cuEventDestroy(event_); });
  }

  bool is_complete() override {
    const Context::Scope scope(*context_);
    const CUresult result = cuEventQuery(event_);
    if (result != CUDA_ERROR_NOT_READY) context_->check(result, "a queued command");
    return result == CUDA_SUCCESS;
  }

  void wait() override {
    const Context::Scope scope(*context_);
    context_->check(cuEventSynchronize(event_), "a queued command");
  }

  [[nodiscard]] CUevent get_handle() const { return event_; }

 private:
  ContextPtr context_;
  CUevent event_ = nullptr;
};

CUdeviceptr to_device_pointer(const void* address) { return reinterpret_cast<CUdeviceptr>(address); }

// cuBLAS's fastest kernels load 16 bytes at once.
template <class T>
constexpr int64_t elements_per_load = 16 / sizeof(T);

template <class T>
bool is_aligned(const DeviceMatrix<T>& matrix) {
  return to_device_pointer(matrix.data.address()) % 16 == 0 && matrix.ld % elements_per_load<T> == 0;
}

template <class T>
constexpr cudaDataType get_data_type() {
  if constexpr (is_complex<T>) return sizeof(T) == 8 ? CUDA_C_32F : CUDA_C_64F;
  return sizeof(T) == 4 ? CUDA_R_32F : CUDA_R_64F;
}

bool is_fp64_emulation_requested() {
  static const bool is_requested = std::getenv("CUBLAS_EMULATE_DOUBLE_PRECISION") != nullptr;
  return is_requested;
}

// The pedantic types rule out TF32 and cuBLAS's emulation, whatever the environment says.
template <class T>
cublasComputeType_t get_compute_type() {
  if (sizeof(T) == (is_complex<T> ? 8 : 4)) return CUBLAS_COMPUTE_32F_PEDANTIC;
  return is_fp64_emulation_requested() ? CUBLAS_COMPUTE_64F_PEDANTIC : CUBLAS_COMPUTE_64F;
}

}  // namespace

CudaStream::CudaStream(ContextPtr context, Priority priority)
    : context_(std::move(context)), max_pitch_(context_->get_attribute(CU_DEVICE_ATTRIBUTE_MAX_PITCH)) {
  const Context::Scope scope(*context_);
  int lowest = 0;
  int highest = 0;
  context_->check(cuCtxGetStreamPriorityRange(&lowest, &highest), "cuCtxGetStreamPriorityRange");
  context_->check(cuStreamCreateWithPriority(&stream_, CU_STREAM_NON_BLOCKING,
                                             priority == Priority::high ? highest : lowest),
                  "cuStreamCreate");
}

CudaStream::~CudaStream() {
  decomposition_kernels_.reset();
  context_->release([this] {
    cuStreamSynchronize(stream_);
    if (blas_ != nullptr && !is_exiting()) cublasDestroy(blas_);
    cuStreamDestroy(stream_);
  });
}

template <class T>
void CudaStream::call_cublas(const Product<T, OnDevice>& product) {
  if (product.c.empty()) return;
  const auto [alpha, a, b, beta, c] = to_pointer_view(product);
  constexpr cudaDataType type = get_data_type<T>();
  // cuBLAS reads them as cuDoubleComplex, which has a stricter alignment than std::complex.
  alignas(16) const std::array<T, 2> scalars{alpha, beta};
  context_->check(cublasGemmEx_64(get_blas(), to_cublas(a.get_operation()), to_cublas(b.get_operation()),
                                  c.rows, c.cols, alpha == T{} ? 0 : a.cols(), scalars.data(), a.stored.data,
                                  type, a.stored.ld, b.stored.data, type, b.stored.ld, &scalars[1], c.data,
                                  type, c.ld, get_compute_type<T>(), CUBLAS_GEMM_DEFAULT),
                  "cublasGemmEx");
  // cuBLAS initialises much of itself in its first product.
  static std::once_flag blas_initialized;
  std::call_once(blas_initialized, watch_for_exit);
}

// cuBLAS loses up to 40% when a size is not a whole number of loads, so the remaining rows, columns and terms
// are multiplied separately. It loses as much on misaligned operands, whatever their sizes.
template <class T>
void CudaStream::multiply_peeled(const Product<T, OnDevice>& product) {
  const auto [m, n, k] = product.shape();
  const bool aligned = is_aligned(product.a.stored) && is_aligned(product.b.stored) && is_aligned(product.c);
  if (!aligned || count_flops(product) < min_peeled_flops) return call_cublas(product);
  const auto bulk = [](int64_t size) { return size >= 256 ? round_down(size, elements_per_load<T>) : size; };
  const Product<T, OnDevice> core = product.block({0, 0, bulk(m), bulk(n)});
  call_cublas(core.slice(0, bulk(k)));
  if (bulk(k) < k) call_cublas(core.slice(bulk(k), k - bulk(k)));
  call_cublas(product.block({bulk(m), 0, m - bulk(m), bulk(n)}));
  call_cublas(product.block({0, bulk(n), m, n - bulk(n)}));
}

void CudaStream::gemm_any(const AnyDeviceProduct& tagged) {
  const Context::Scope scope(*context_);
  std::visit([this](const auto& product) { multiply_peeled(product); }, tagged);
}

SolverKernels& CudaStream::get_solver_kernels() {
  if (!solver_kernels_)
    solver_kernels_ = std::make_unique<CudaSolverKernels>(context_, stream_, [this] { return get_blas(); });
  return *solver_kernels_;
}

BatchKernels* CudaStream::get_batch_kernels() {
  if (!batch_kernels_) batch_kernels_ = make_batch_kernels(*this, context_);
  return batch_kernels_.get();
}

Int8Kernels* CudaStream::get_int8_kernels() {
  // Turing has the first INT8 tensor cores.
  if (!int8_kernels_ && context_->get_architecture() >= 75) {
    int8_kernels_ = std::make_unique<CudaInt8Kernels>(context_, stream_, [this] { return get_blas(); });
  }
  return int8_kernels_.get();
}

DecompositionKernels* CudaStream::get_decomposition_kernels(Device& device) {
  if (!decomposition_kernels_) decomposition_kernels_ = make_decomposition_kernels(*this, context_, device);
  return decomposition_kernels_.get();
}

EventPtr CudaStream::record() {
  const Context::Scope scope(*context_);
  auto event = std::make_shared<CudaEvent>(context_);
  context_->check(cuEventRecord(event->get_handle(), stream_), "cuEventRecord");
  return event;
}

void CudaStream::wait(const EventPtr& event) {
  const Context::Scope scope(*context_);
  context_->check(cuStreamWaitEvent(stream_, dynamic_cast<CudaEvent&>(*event).get_handle(), 0),
                  "cuStreamWaitEvent");
}

void CudaStream::synchronize() {
  const Context::Scope scope(*context_);
  context_->check(cuStreamSynchronize(stream_), "a queued command");
}

void CudaStream::upload_bytes(HostMatrix<const std::byte> from, DeviceMatrix<std::byte> to) {
  copy_unified(from, to_pointer_view(to));
}

void CudaStream::download_bytes(DeviceMatrix<const std::byte> from, HostMatrix<std::byte> to) {
  copy_unified(to_pointer_view(from), to);
}

void CudaStream::copy_bytes(DeviceMatrix<const std::byte> from, DeviceMatrix<std::byte> to) {
  copy_unified(to_pointer_view(from), to_pointer_view(to));
}

void CudaStream::zero_bytes(DeviceMatrix<std::byte> matrix) {
  const Context::Scope scope(*context_);
  context_->check(cuMemsetD2D8Async(to_device_pointer(matrix.data.address()), matrix.ld, 0, matrix.rows,
                                    matrix.cols, stream_),
                  "cuMemsetD2D8Async");
}

cublasHandle_t CudaStream::get_blas() {
  if (blas_ == nullptr) {
    context_->check(cublasCreate(&blas_), "cublasCreate");
    context_->check(cublasSetStream(blas_, stream_), "cublasSetStream");
    context_->check(
        cublasSetMathMode(blas_, is_fp64_emulation_requested() ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH),
        "cublasSetMathMode");
  }
  return blas_;
}

// With unified addressing, the driver infers the direction from the pointers.
void CudaStream::copy_unified(HostMatrix<const std::byte> from, HostMatrix<std::byte> to) {
  const Context::Scope scope(*context_);
  const bool contiguous = from.ld == to.rows && to.ld == to.rows;
  if (contiguous || to.cols == 1 || std::max(from.ld, to.ld) > max_pitch_) {
    const int64_t runs = contiguous ? 1 : to.cols;
    for (int64_t j = 0; j < runs; ++j) {
      context_->check(cuMemcpyAsync(to_device_pointer(&to(0, j)), to_device_pointer(&from(0, j)),
                                    to.rows * (to.cols / runs), stream_),
                      "cuMemcpyAsync");
    }
    return;
  }
  CUDA_MEMCPY2D copy{};
  copy.srcMemoryType = copy.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  copy.srcDevice = to_device_pointer(from.data);
  copy.srcPitch = from.ld;
  copy.dstDevice = to_device_pointer(to.data);
  copy.dstPitch = to.ld;
  copy.WidthInBytes = to.rows;
  copy.Height = to.cols;
  context_->check(cuMemcpy2DAsync(&copy, stream_), "cuMemcpy2DAsync");
}

}  // namespace caldgemm::cuda
