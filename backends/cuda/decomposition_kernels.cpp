#include "backends/cuda/decomposition_kernels.hpp"

#include <cusolverDn.h>

#include <algorithm>
#include <array>
#include <limits>
#include <optional>

#include "backends/cuda/memory.hpp"
#include "backends/cuda/stream.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/function_ref.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/shared_library.hpp"
#include "caldgemm/platform/thread.hpp"
#include "kernels/cuda/scale.hpp"

// A function of cuSOLVER that takes its scalar type as an argument, with the type that the header declares.
#define CALDGEMM_CUSOLVER(name) library_.function<decltype(cusolverDn##name)>("cusolverDn" #name)

namespace caldgemm::cuda {
namespace {

std::optional<SharedLibrary> try_load_cusolver() {
  try {
    return SharedLibrary(get_module_path("cusolver"));
  } catch (const Error&) {
    return std::nullopt;
  }
}

void* get_address(const UntypedDeviceMatrix& matrix) { return matrix.data.address(); }

cudaDataType get_type(const UntypedDeviceMatrix& matrix) {
  return std::array{CUDA_R_32F, CUDA_R_64F, CUDA_C_32F, CUDA_C_64F}.at(static_cast<size_t>(matrix.precision));
}

cublasOperation_t get_operation(Precision precision, bool is_adjoint) {
  return !is_adjoint ? CUBLAS_OP_N : is_complex_precision(precision) ? CUBLAS_OP_C : CUBLAS_OP_T;
}

// The first part of a complex number is also the real one.
const void* get_constant(Precision precision, bool is_one) {
  alignas(16) static constexpr std::array<float, 4> floats{1, 0, 0, 0};
  alignas(16) static constexpr std::array<double, 4> doubles{1, 0, 0, 0};
  return is_single_precision(precision) ? static_cast<const void*>(&floats.at(is_one ? 0 : 2))
                                        : &doubles.at(is_one ? 0 : 2);
}

cusolverEigMode_t get_mode(bool computes_vectors) {
  return computes_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

// For cuSOLVER's older functions, whose sizes have 32 bits. That includes lwork, which is about
// (k + 770) * max(m, n) for k reflectors, and could wrap to a small positive value.
void check_span(const UntypedDeviceMatrix& matrix, int64_t reflector_count) {
  const int64_t workspace_count = (reflector_count + 1024) * std::max(matrix.rows, matrix.cols);
  if (std::max(matrix.ld * matrix.cols, workspace_count) > std::numeric_limits<int>::max())
    throw_error(CALDGEMM_OUT_OF_MEMORY, "{} x {} elements are too many for cuSOLVER's 32-bit integers",
                matrix.ld, matrix.cols);
}

class CusolverKernels : public DecompositionKernels {
 public:
  CusolverKernels(CudaStream& stream, ContextPtr context, Device& device, const SharedLibrary& library)
      : stream_(stream),
        context_(std::move(context)),
        device_(device),
        library_(library),
        scalar_(allocate_device_memory(context_, sizeof(double))) {
    const Context::Scope scope(*context_);
    const ThreadCreationScope vendor_threads;
    check(library_.function<decltype(cusolverDnCreate)>("caldgemm_create_cusolver")(&handle_), "Create");
    check(CALDGEMM_CUSOLVER(SetStream)(handle_, stream_.get_handle()), "SetStream");
    watch_for_exit();
  }
  ~CusolverKernels() override {
    context_->release([this] {
      if (!is_exiting()) destroy_(handle_);
    });
  }

  double scale(const UntypedDeviceMatrix& matrix, const Band& band, double factor) override {
    const Context::Scope scope(*context_);
    stream_.zero(get_scalar<double>());
    context_->check(
        launch_scale({matrix.precision, get_address(matrix), matrix.rows, matrix.cols, matrix.ld,
                      band.min_offset, band.max_offset, factor, static_cast<double*>(scalar_.get())},
                     stream_.get_handle()),
        "the scaling kernel");
    return read_scalar<double>();
  }

  void transpose(const UntypedDeviceMatrix& from, const UntypedDeviceMatrix& to, bool adds) override {
    const Context::Scope scope(*context_);
    const Precision precision = to.precision;
    call_cublas(precision, "geam_64", get_operation(precision, true), CUBLAS_OP_N, to.rows, to.cols,
                get_constant(precision, true), get_address(from), from.ld, get_constant(precision, adds),
                get_address(to), to.ld, get_address(to), to.ld);
  }

  void solve_upper(const UntypedDeviceMatrix& square, bool is_adjoint,
                   const UntypedDeviceMatrix& b) override {
    const Context::Scope scope(*context_);
    call_cublas(b.precision, "trsm_v2_64", CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_UPPER,
                get_operation(b.precision, is_adjoint), CUBLAS_DIAG_NON_UNIT, b.rows, b.cols,
                get_constant(b.precision, true), get_address(square), square.ld, get_address(b), b.ld);
  }

  void factor_qr(const UntypedDeviceMatrix& a, const UntypedDeviceMatrix& tau) override {
    const Context::Scope scope(*context_);
    call_generic("Xgeqrf", CALDGEMM_CUSOLVER(Xgeqrf_bufferSize), CALDGEMM_CUSOLVER(Xgeqrf), a.rows, a.cols,
                 get_type(a), get_address(a), a.ld, get_type(a), get_address(tau), get_type(a));
  }

  void generate_q(const UntypedDeviceMatrix& a, const UntypedDeviceMatrix& tau) override {
    const Context::Scope scope(*context_);
    check_span(a, 0);
    call_typed(a.precision, is_complex_precision(a.precision) ? "ungqr" : "orgqr", static_cast<int>(a.rows),
               static_cast<int>(a.cols), static_cast<int>(tau.rows), get_address(a), static_cast<int>(a.ld),
               get_address(tau));
  }

  // ormqr treats its reflectors as one block, whose workspace and arithmetic grow with the square of their
  // count.
  void apply_q(const UntypedDeviceMatrix& reflectors, const UntypedDeviceMatrix& tau, bool is_left,
               bool is_adjoint, const UntypedDeviceMatrix& c) override {
    constexpr int64_t block_size = 1024;
    const Context::Scope scope(*context_);
    check_span(reflectors, 0);
    check_span(c, std::min(block_size, tau.rows));
    const int64_t block_count = ceil_div(tau.rows, block_size);
    for (int64_t step = 0; step < block_count; ++step) {
      const int64_t first = (is_left == is_adjoint ? step : block_count - 1 - step) * block_size;
      const int64_t count = std::min(block_size, tau.rows - first);
      const UntypedDeviceMatrix part =
          is_left ? c.block(first, 0, c.rows - first, c.cols) : c.block(0, first, c.rows, c.cols - first);
      call_typed(c.precision, is_complex_precision(c.precision) ? "unmqr" : "ormqr",
                 is_left ? CUBLAS_SIDE_LEFT : CUBLAS_SIDE_RIGHT, get_operation(c.precision, is_adjoint),
                 static_cast<int>(part.rows), static_cast<int>(part.cols), static_cast<int>(count),
                 get_address(reflectors.block(first, first, 1, 1)), static_cast<int>(reflectors.ld),
                 get_address(tau.block(first, 0, 1, 1)), get_address(part), static_cast<int>(c.ld));
    }
  }

  void factor_cholesky(const UntypedDeviceMatrix& a) override {
    const Context::Scope scope(*context_);
    call_generic("Xpotrf", CALDGEMM_CUSOLVER(Xpotrf_bufferSize), CALDGEMM_CUSOLVER(Xpotrf),
                 CUBLAS_FILL_MODE_UPPER, a.rows, get_type(a), get_address(a), a.ld, get_type(a));
  }

  void solve_eigenproblem(const UntypedDeviceMatrix& a, bool is_lower, bool computes_vectors,
                          const UntypedDeviceMatrix& values) override {
    const Context::Scope scope(*context_);
    call_generic("Xsyevd", CALDGEMM_CUSOLVER(Xsyevd_bufferSize), CALDGEMM_CUSOLVER(Xsyevd),
                 get_mode(computes_vectors), is_lower ? CUBLAS_FILL_MODE_LOWER : CUBLAS_FILL_MODE_UPPER,
                 a.rows, get_type(a), get_address(a), a.ld, get_type(values), get_address(values),
                 get_type(a));
  }

  void compute_svd(const UntypedDeviceMatrix& square, const SquareSvd& svd) override {
    const Context::Scope scope(*context_);
    if (context_->get_attribute(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO) <= 4 &&
        try_polar_svd(square, svd))
      return;
    const cudaDataType type = get_type(square);
    const auto job = static_cast<signed char>(svd.u.empty() ? 'N' : 'S');
    call_generic("Xgesvd", CALDGEMM_CUSOLVER(Xgesvd_bufferSize), CALDGEMM_CUSOLVER(Xgesvd), job, job,
                 square.rows, square.cols, type, get_address(square), square.ld, get_type(svd.values),
                 get_address(svd.values), type, get_address(svd.u), std::max(svd.u.ld, square.rows), type,
                 get_address(svd.vt), std::max(svd.vt.ld, square.rows), type);
  }

 private:
  void convert(const UntypedDeviceMatrix& from, const UntypedDeviceMatrix& to) {
    const UntypedDeviceMatrix real_from = from.get_components(), real_to = to.get_components();
    context_->check(launch_convert({real_from.precision, real_to.precision, get_address(from),
                                    get_address(to), real_to.rows, real_to.cols, real_from.ld, real_to.ld},
                                   stream_.get_handle()),
                    "the conversion kernel");
  }

  // With fast FP64 units, gesvdp is several times as fast as gesvd. But it perturbs an ill-conditioned matrix
  // by far more than rounding errors would, and in single precision any large matrix. So it runs on a copy in
  // double precision. Returns false, with `square` intact, if the result is not accurate enough.
  bool try_polar_svd(const UntypedDeviceMatrix& square, const SquareSvd& svd) {
    const int64_t n = square.rows;
    const Precision precision = is_complex_precision(square.precision) ? Precision::z : Precision::d;
    Allocation matrix_memory, value_memory;
    try {
      const UntypedDeviceMatrix matrices = allocate_untyped(device_, matrix_memory, precision, n, 3 * n);
      const UntypedDeviceMatrix a = matrices.block(0, 0, n, n), u = matrices.block(0, n, n, n),
                                v = matrices.block(0, 2 * n, n, n);
      const UntypedDeviceMatrix values = allocate_untyped(device_, value_memory, Precision::d, n, 1);
      const cudaDataType type = get_type(a);
      double perturbation = 0;
      const auto run = [&](auto... arguments) {
        return CALDGEMM_CUSOLVER(Xgesvdp)(arguments..., &perturbation);
      };
      convert(square, a);
      call_generic("Xgesvdp", CALDGEMM_CUSOLVER(Xgesvdp_bufferSize), run, get_mode(!svd.u.empty()), 1, n, n,
                   type, get_address(a), a.ld, CUDA_R_64F, get_address(values), type, get_address(u), u.ld,
                   type, get_address(v), v.ld, type);
      // This is false for a zero matrix too, whose values would be -0.
      const bool is_accurate = perturbation < get_epsilon(square.precision) * scale(values, {}, 1);
      if (!is_accurate) return false;
      convert(values, svd.values);
      if (!svd.u.empty()) {
        convert(u, svd.u);
        transpose(v, a, false);
        convert(a, svd.vt);
      }
      stream_.synchronize();
      return true;
    } catch (const Error& error) {
      if (error.status() == CALDGEMM_DEVICE_FAILURE) throw;
      return false;
    }
  }

  template <class T>
  DeviceMatrix<T> get_scalar() const {
    return {{scalar_.get(), 0}, 1, 1, 1};
  }

  template <class T>
  T read_scalar() {
    T value{};
    stream_.download(get_scalar<T>(), HostMatrix<T>{&value, 1, 1, 1});
    stream_.synchronize();
    return value;
  }

  // The arguments are valid, so a device that still works has met a limit of the library.
  void check(cusolverStatus_t status, const std::string& name) {
    if (status == CUSOLVER_STATUS_SUCCESS) return;
    stream_.synchronize();
    throw_error(CALDGEMM_OUT_OF_MEMORY, "cusolverDn{} failed with status {}", name, static_cast<int>(status));
  }

  // `call` gets the address of `info`.
  void run_and_check(const std::string& name, FunctionRef<cusolverStatus_t(int*)> call) {
    stream_.zero(get_scalar<int>());
    check(call(static_cast<int*>(scalar_.get())), name);
    if (const int info = read_scalar<int>(); info != 0)
      throw_error(CALDGEMM_INVALID_ARGUMENT, "cusolverDn{} returned info {}", name, info);
  }

  // For a function of the 64-bit interface and its workspace query, which share `arguments`.
  template <class Query, class Function, class... Arguments>
  void call_generic(const char* name, Query query, Function function, Arguments... arguments) {
    size_t device_bytes = 0, host_bytes = 0;
    check(query(handle_, nullptr, arguments..., &device_bytes, &host_bytes), name);
    const Allocation workspace = device_.allocate(static_cast<int64_t>(device_bytes));
    const Allocation host_workspace = allocate_host(static_cast<int64_t>(host_bytes));
    run_and_check(name, [&](int* info) {
      return function(handle_, nullptr, arguments..., workspace.get(), device_bytes, host_workspace.get(),
                      host_bytes, info);
    });
  }

  // The same for the older functions, which have a name for each precision. `arguments` must have the exact
  // types of the parameters, except that any pointer serves for a matrix.
  template <class... Arguments>
  void call_typed(Precision precision, const char* stem, Arguments... arguments) {
    const std::string name = get_upper_prefix(precision) + std::string(stem);
    int count = 0;
    check(call_by_name<cusolverStatus_t>("cusolverDn" + name + "_bufferSize", handle_, arguments..., &count),
          name);
    if (count < 0) throw_error(CALDGEMM_OUT_OF_MEMORY, "cusolverDn{}: lwork overflows to {}", name, count);
    const Allocation workspace = device_.allocate(count * get_element_size(precision));
    run_and_check(name, [&](int* info) {
      return call_by_name<cusolverStatus_t>("cusolverDn" + name, handle_, arguments..., workspace.get(),
                                            count, info);
    });
  }

  template <class... Arguments>
  void call_cublas(Precision precision, const char* stem, Arguments... arguments) {
    const std::string name = fmt::format("cublas{}{}", get_upper_prefix(precision), stem);
    context_->check(call_by_name<cublasStatus_t>(name, stream_.get_blas(), arguments...), name.c_str());
    stream_.synchronize();
  }

  template <class Status, class... Arguments>
  Status call_by_name(const std::string& name, Arguments... arguments) const {
    return library_.function<Status(Arguments...)>(name.c_str())(arguments...);
  }

  static char get_upper_prefix(Precision precision) {
    return static_cast<char>(get_prefix(precision) - 'a' + 'A');
  }

  CudaStream& stream_;
  ContextPtr context_;
  Device& device_;
  SharedLibrary library_;
  decltype(cusolverDnDestroy)* destroy_ = CALDGEMM_CUSOLVER(Destroy);
  Allocation scalar_;  // A kernel's `info`, or the largest magnitude.
  cusolverDnHandle_t handle_ = nullptr;
};

}  // namespace

std::unique_ptr<DecompositionKernels> make_decomposition_kernels(CudaStream& stream, ContextPtr context,
                                                                 Device& device) {
  static const std::optional<SharedLibrary> library = try_load_cusolver();
  return library ? std::make_unique<CusolverKernels>(stream, std::move(context), device, *library) : nullptr;
}

}  // namespace caldgemm::cuda
