// Scales a band of a matrix, and finds its largest magnitude. Converts between precisions.
#include <algorithm>

#include "kernels/cuda/scale.hpp"
#include "kernels/cuda/warp.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int scale_threads = 256, max_scale_blocks = 4096;

// An element has `components` real numbers. As integers, magnitudes keep their order and NaN is the largest.
template <class Real>
__global__ void scale_band(const ScaleArguments s, const int components) {
  unsigned long long max_bits = 0;
  for (int64_t j = blockIdx.y; j < s.cols; j += gridDim.y) {
    Real* const column = static_cast<Real*>(s.matrix) + j * s.ld * components;
    const int64_t first = max(j + s.min_offset, int64_t{0}) * components;
    const int64_t end = min(j + s.max_offset + 1, s.rows) * components;
    for (int64_t i = first + blockIdx.x * scale_threads + threadIdx.x; i < end;
         i += gridDim.x * scale_threads) {
      const Real value = s.factor == 0 ? 0 : static_cast<Real>(s.factor * column[i]);
      if (s.factor != 1) column[i] = value;
      max_bits = max(max_bits, static_cast<unsigned long long>(__double_as_longlong(value) & INT64_MAX));
    }
  }
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    max_bits = max(max_bits, __shfl_xor_sync(all_lanes, max_bits, distance));
  if (threadIdx.x % warp_lanes == 0)
    atomicMax(reinterpret_cast<unsigned long long*>(s.max_magnitude), max_bits);
}

__global__ void convert_matrix(const ConvertArguments c) {
  for (int64_t j = blockIdx.y; j < c.cols; j += gridDim.y) {
    for (int64_t i = blockIdx.x * scale_threads + threadIdx.x; i < c.rows; i += gridDim.x * scale_threads) {
      const int64_t from = i + j * c.from_ld, to = i + j * c.to_ld;
      const double value = c.from_precision == Precision::s ? static_cast<const float*>(c.from)[from]
                                                            : static_cast<const double*>(c.from)[from];
      if (c.to_precision == Precision::s) {
        static_cast<float*>(c.to)[to] = static_cast<float>(value);
      } else {
        static_cast<double*>(c.to)[to] = value;
      }
    }
  }
}

dim3 get_scale_grid(int64_t rows, int64_t cols) {
  const int64_t column_blocks = std::min<int64_t>(cols, max_scale_blocks);
  return dim3(std::min((rows + scale_threads - 1) / scale_threads, max_scale_blocks / column_blocks),
              column_blocks);
}

}  // namespace

cudaError_t launch_convert(const ConvertArguments& arguments, cudaStream_t stream) {
  convert_matrix<<<get_scale_grid(arguments.rows, arguments.cols), scale_threads, 0, stream>>>(arguments);
  return cudaGetLastError();
}

cudaError_t launch_scale(const ScaleArguments& arguments, cudaStream_t stream) {
  const dim3 blocks = get_scale_grid(arguments.rows, arguments.cols);
  const auto kernel = is_single_precision(arguments.precision) ? scale_band<float> : scale_band<double>;
  kernel<<<blocks, scale_threads, 0, stream>>>(arguments, is_complex_precision(arguments.precision) ? 2 : 1);
  return cudaGetLastError();
}

}  // namespace caldgemm::cuda
