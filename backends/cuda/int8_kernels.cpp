#include "backends/cuda/int8_kernels.hpp"

#include <algorithm>

#include "kernels/cuda/int8_hopper.hpp"

namespace caldgemm::cuda {
namespace {

CUtensorMap make_tensor_map(const Context& context, const Int8Kernels::Bytes& planes) {
  const auto to_unsigned = [](int64_t size) { return static_cast<cuuint64_t>(size); };
  const std::array sizes{to_unsigned(planes.rows), to_unsigned(planes.cols), to_unsigned(planes.count)};
  const std::array strides{to_unsigned(planes.ld), to_unsigned(planes.stride)};
  const std::array<cuuint32_t, 3> box{int8::term_step, box_lines, 1};
  const std::array<cuuint32_t, 3> element_strides{1, 1, 1};
  CUtensorMap map{};
  context.check(cuTensorMapEncodeTiled(&map, CU_TENSOR_MAP_DATA_TYPE_UINT8, sizes.size(), planes.data,
                                       sizes.data(), strides.data(), box.data(), element_strides.data(),
                                       CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                       CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE),
                "cuTensorMapEncodeTiled");
  return map;
}

}  // namespace

CudaInt8Kernels::CudaInt8Kernels(ContextPtr context, CUstream stream,
                                 std::function<cublasHandle_t()> get_blas)
    : context_(std::move(context)),
      stream_(stream),
      get_blas_(std::move(get_blas)),
      multiprocessors_(context_->get_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)),
      uses_hopper_kernels_(context_->get_architecture() == 90) {}

void CudaInt8Kernels::compute_balance(const int8::Lines& a, const int8::Lines& b) {
  const Context::Scope scope(*context_);
  context_->check(launch_balance(a, b, stream_), "the balancing kernel");
}

void CudaInt8Kernels::compute_norms(const int8::Lines& lines) {
  const Context::Scope scope(*context_);
  context_->check(launch_norms(lines, stream_), "the norm kernel");
}

void CudaInt8Kernels::convert(const int8::Lines& lines, int8::Encoding encoding, const Bytes& to) {
  const Context::Scope scope(*context_);
  context_->check(launch_convert(lines, encoding, int8::get_residue_system(encoding), to, stream_),
                  "the conversion kernel");
}

void CudaInt8Kernels::multiply_with_cublas(const Bytes& a, const Bytes& b, int plane, bool adds,
                                           const Sums& products) {
  const int32_t alpha = 1;
  const int32_t beta = adds ? 1 : 0;
  context_->check(cublasGemmEx_64(get_blas_(), CUBLAS_OP_T, CUBLAS_OP_N, round_up(a.cols, int8::line_step),
                                  round_up(b.cols, int8::line_step), a.rows, &alpha, &a(0, 0, plane),
                                  CUDA_R_8I, a.ld, &b(0, 0, plane), CUDA_R_8I, b.ld, &beta, products.data,
                                  CUDA_R_32I, products.ld, CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT),
                  "cublasGemmEx on INT8");
}

template <class Sum>
void CudaInt8Kernels::multiply_on_hopper(const Bytes& a, const Bytes& b, int8::Encoding encoding, bool adds,
                                         const int8::Planes<Sum>& products) {
  HopperProduct product{make_tensor_map(*context_, a),
                        make_tensor_map(*context_, b),
                        static_cast<int>(a.rows),
                        encoding.get_planes_per_modulus(),
                        {}};
  std::ranges::transform(int8::get_residue_system(encoding).entries, product.moduli.begin(),
                         &int8::ResidueSystem::Entry::modulus);
  context_->check(launch_hopper_product(product, adds, products, multiprocessors_, stream_),
                  "the INT8 product kernel");
}

void CudaInt8Kernels::multiply_magnitudes(const Bytes& a, const Bytes& b, bool adds, const Sums& products) {
  const Context::Scope scope(*context_);
  uses_hopper_kernels_ ? multiply_on_hopper(a, b, {}, adds, products)
                       : multiply_with_cublas(a, b, 0, adds, products);
}

void CudaInt8Kernels::compute_required_limits(const Sums& products, const int8::Lines& a,
                                              const int8::Lines& b, int8::RequiredLimits* limits) {
  const Context::Scope scope(*context_);
  context_->check(launch_required_limits(products, a, b, limits, stream_), "the certificate kernel");
}

void CudaInt8Kernels::multiply(const Bytes& a, const Bytes& b, int8::Encoding encoding, bool adds,
                               const Bytes& products, int32_t* scratch) {
  const Context::Scope scope(*context_);
  if (uses_hopper_kernels_) return multiply_on_hopper(a, b, encoding, adds, products);
  const Sums sums{scratch, products.rows, products.cols, products.ld, 0, 1};
  // One batched call for all planes is 25% slower.
  for (int plane = 0; plane < products.count; ++plane) {
    multiply_with_cublas(a, b, plane, false, sums);
    const int8::Modulus modulus =
        int8::get_residue_system(encoding).entries.at(plane / encoding.get_planes_per_modulus()).modulus;
    context_->check(launch_reduce(sums, modulus, adds, &products(0, 0, plane), stream_),
                    "the reduction kernel");
  }
}

void CudaInt8Kernels::reconstruct(const Bytes& products, int8::Encoding encoding, const int8::LineNorms* a,
                                  const int8::LineNorms* b, const int8::Output& c) {
  const Context::Scope scope(*context_);
  context_->check(
      launch_reconstruct({products, a, b, c}, encoding, int8::get_residue_system(encoding), stream_),
      "the reconstruction kernel");
}

}  // namespace caldgemm::cuda
