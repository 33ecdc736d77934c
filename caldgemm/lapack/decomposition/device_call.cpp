#include "caldgemm/lapack/decomposition/device_call.hpp"

#include <cmath>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/parallel.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm::decomposition {
namespace {

void copy_band(const UntypedHostMatrix& from, const UntypedHostMatrix& to, const Band& band,
               int64_t thread_count) {
  const Blend blend{from.get_bytes(), to.get_bytes(), get_element_size(to.precision), 0.0, band, true};
  parallel_for(
      blend.to.rows * blend.to.cols, 8 * mebibyte,
      [&](int64_t first, int64_t count) { blend_bytes(blend, first, count); }, thread_count);
}

double require_finite(double magnitude) {
  if (!std::isfinite(magnitude))
    throw_error(CALDGEMM_INVALID_ARGUMENT, "a matrix has the element {}", magnitude);
  return magnitude;
}

}  // namespace

InputBackup::InputBackup(const UntypedHostMatrix& input, const Band& band) : input_(input), band_(band) {
  const int64_t bytes = input.get_bytes().rows * input.cols;
  require_host_memory(static_cast<double>(bytes), "a copy of the input");
  memory_ = allocate_host(bytes);
  copy_ = {input.precision, static_cast<std::byte*>(memory_.get()), input.rows, input.cols, input.rows};
  // The vendor's library needs cores too.
  thread_ = start_thread(
      [this, thread_count = get_cpu_thread_count() / 2] { copy_band(input_, copy_, band_, thread_count); });
}

void InputBackup::wait() noexcept {
  if (thread_.joinable()) thread_.join();
}

void InputBackup::restore() noexcept {
  wait();
  copy_band(copy_, input_, band_, 1);
}

UntypedDeviceMatrix DeviceCall::allocate(Precision precision, int64_t rows, int64_t cols) {
  Allocation memory;
  const UntypedDeviceMatrix matrix = allocate_untyped(executor_.get_device(), memory, precision, rows, cols);
  executor_.retain(std::move(memory));
  return matrix;
}

void DeviceCall::upload(const UntypedHostMatrix& from, const UntypedDeviceMatrix& to, const Band& band) {
  visit_precision(from.precision, [&]<class T>(T) {
    executor_.upload(from.get_typed<T>(), MemoryKind::pageable, to.get_typed<T>(), nullptr, band);
  });
  executor_.wait_all();
  if (band.min_offset > -Band::unbounded) kernels_.scale(to, {.max_offset = band.min_offset - 1}, 0);
  if (band.max_offset < Band::unbounded) kernels_.scale(to, {.min_offset = band.max_offset + 1}, 0);
}

UntypedDeviceMatrix DeviceCall::upload(const UntypedHostMatrix& from, const Band& band) {
  const UntypedDeviceMatrix to = allocate(from.precision, from.rows, from.cols);
  upload(from, to, band);
  return to;
}

double DeviceCall::normalize(const UntypedDeviceMatrix& matrix) {
  // An eighth of the range of exponents leaves room for the squares of the quotients of two matrices.
  const int max_exponent = is_single_precision(matrix.precision) ? 16 : 128;
  int exponent = 0;
  std::frexp(require_finite(kernels_.scale(matrix, {}, 1)), &exponent);
  const double factor = std::ldexp(1, std::clamp(exponent, -max_exponent, max_exponent) - exponent);
  if (factor != 1) kernels_.scale(matrix, {}, factor);
  return factor;
}

UntypedDeviceMatrix DeviceCall::make_adjoint(const UntypedDeviceMatrix& matrix) {
  const UntypedDeviceMatrix adjoint = allocate(matrix.precision, matrix.cols, matrix.rows);
  kernels_.transpose(matrix, adjoint, false);
  return adjoint;
}

UntypedDeviceMatrix DeviceCall::make_copy(const UntypedDeviceMatrix& matrix) {
  const UntypedDeviceMatrix copy = allocate(matrix.precision, matrix.rows, matrix.cols);
  get_stream().copy(matrix.get_bytes(), copy.get_bytes());
  return copy;
}

void DeviceCall::multiply(const UntypedDeviceMatrix& a, bool is_adjoint, const UntypedDeviceMatrix& b,
                          const UntypedDeviceMatrix& c, float beta) {
  visit_precision(c.precision, [&]<class T>(T) {
    const Operand<T, OnDevice> left{a.get_typed<T>()};
    get_stream().gemm<T>(
        {T{1}, is_adjoint ? left.adjoint() : left, {b.get_typed<T>()}, T(beta), c.get_typed<T>()});
  });
}

// It outlives a transfer that fails.
UntypedHostMatrix DeviceCall::allocate_on_host(const UntypedDeviceMatrix& like) {
  void* const memory = executor_.retain(allocate_host(like.get_bytes().rows * like.cols)).get();
  return {like.precision, static_cast<std::byte*>(memory), like.rows, like.cols, like.rows};
}

void DeviceCall::queue_download(const PendingResult& result) {
  const DownloadOptions options{.band = result.band, .output_bytes = result.to.get_bytes().span()};
  visit_precision(result.to.precision, [&]<class T>(T) {
    executor_.download(result.from.get_typed<T>(), result.to.get_typed<T>(), MemoryKind::pageable, nullptr,
                       options);
  });
}

std::vector<double> DeviceCall::read_reals(const UntypedDeviceMatrix& from) {
  const UntypedHostMatrix to = allocate_on_host(from);
  get_stream().synchronize();
  queue_download({from, to, {}});
  executor_.wait_all();
  return visit_precision(to.precision, [&]<class T>(T) {
    const RealOf<T>* const first = to.get_typed<RealOf<T>>().data;
    return std::vector<double>(first, first + to.rows * to.cols);
  });
}

void DeviceCall::write_reals(std::span<const double> values, const UntypedDeviceMatrix& to) {
  const UntypedHostMatrix from = allocate_on_host(to);
  visit_precision(to.precision,
                  [&]<class T>(T) { std::ranges::copy(values, from.get_typed<RealOf<T>>().data); });
  get_stream().synchronize();
  upload(from, to);
}

// cuSOLVER 12.0's syevd returns vectors that are far from orthogonal for some matrices of low rank, such as
// the 100 x 100 matrix of ones. The tolerance is below that of LAPACK's tests.
void DeviceCall::check_orthonormal(const UntypedDeviceMatrix& q) {
  const UntypedDeviceMatrix vectors = allocate(q.precision, q.rows, 2);
  const UntypedDeviceMatrix x = vectors.block(0, 0, q.rows, 1), y = vectors.block(0, 1, q.rows, 1);
  std::vector<double> values(x.get_components().rows);
  for (size_t i = 0; i < values.size(); ++i) values[i] = std::cos(static_cast<double>(i * i));
  write_reals(values, x.get_components());
  multiply(q, false, x, y);
  multiply(q, true, y, x, -1);
  const double error = require_finite(kernels_.scale(x, {}, 1));
  if (error > static_cast<double>(100 + 2 * q.rows) * get_epsilon(q.precision))
    throw_error(CALDGEMM_INVALID_ARGUMENT, "the vectors' loss of orthogonality is {}", error);
}

void DeviceCall::add_result(const UntypedDeviceMatrix& from, const UntypedHostMatrix& to, const Band& band) {
  if (!from.empty()) results_.push_back({from, to.block(0, 0, from.rows, from.cols), band});
}

void DeviceCall::check_results() {
  for (const PendingResult& result : results_) require_finite(kernels_.scale(result.from, result.band, 1));
}

void DeviceCall::write_results() {
  for (InputBackup& backup : backups_) backup.wait();
  for (const PendingResult& result : results_) queue_download(result);
  executor_.wait_all();
}

}  // namespace caldgemm::decomposition
