// The statistics behind the certificate of an emulated product. The formulas are those of the host.
#include "kernels/cuda/int8.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int warps = 8, block_threads = warps * warp_lanes;
constexpr int balance_threads = 2 * int8::balance_samples;
// Each thread of accumulate_norms adds this many terms, in batches whose loads are in flight together.
constexpr int terms_per_thread = 64, batch_terms = 8;
constexpr int limit_cols = 32;

template <Precision precision>
__global__ void __launch_bounds__(balance_threads) balance_terms(int8::Lines a, int8::Lines b) {
  // A constant removes the branches between the loads, so that they are in flight together.
  a.precision = b.precision = precision;
  __shared__ float exponents[balance_threads];
  const int sample = threadIdx.x % int8::balance_samples;
  exponents[threadIdx.x] =
      threadIdx.x < int8::balance_samples ? get_line_exponent(a, sample) : get_line_exponent(b, sample);
  __syncthreads();
  const int64_t term = int64_t{blockIdx.x} * balance_threads + threadIdx.x;
  if (term < a.terms) a.balance[term] = get_balance(a, b, exponents, term);
}

__device__ void add_atomically(double& sum, double value) {
#if __CUDA_ARCH__ >= 600
  atomicAdd(&sum, value);
#else
  // Turing may run the PTX of the oldest target.
  auto* const bits = reinterpret_cast<unsigned long long*>(&sum);
  for (unsigned long long seen = *bits, expected = ~seen; seen != expected;) {
    expected = seen;
    seen = atomicCAS(bits, expected, __double_as_longlong(__longlong_as_double(expected) + value));
  }
#endif
}

// Lanes run along the dimension that is contiguous in memory, and warps along the other.
template <bool contiguous, size_t parts>
__global__ void __launch_bounds__(block_threads)
    accumulate_norms(const int8::Lines lines, unsigned line_blocks) {
  constexpr int block_lines = contiguous ? warps : warp_lanes, line_threads = block_threads / block_lines;
  __shared__ double partial[6][line_threads][block_lines + 1];
  const int local_line = contiguous ? threadIdx.y : threadIdx.x;
  const int local_term = contiguous ? threadIdx.x : threadIdx.y;
  const int64_t first_line = int64_t{blockIdx.x % line_blocks} * block_lines;
  int64_t term = int64_t{blockIdx.x / line_blocks} * line_threads * terms_per_thread + local_term;
  int8::LineNorms norms;
  for (int done = 0; done < terms_per_thread && term < lines.terms; done += batch_terms) {
    int8::Element<parts> values[batch_terms];
    double factors[batch_terms];
    load_elements<0, line_threads>(lines, first_line + local_line, term, values, factors);
    term += batch_terms * line_threads;
#pragma unroll
    for (int i = 0; i < batch_terms; ++i) norms.add(values[i], factors[i]);
  }
  partial[0][local_term][local_line] = norms.magnitudes;
  partial[1][local_term][local_line] = norms.squares;
  partial[2][local_term][local_line] = norms.nonzeros;
  partial[3][local_term][local_line] = norms.largest;
  partial[4][local_term][local_line] = norms.real_magnitudes;
  partial[5][local_term][local_line] = norms.imaginary_magnitudes;
  __syncthreads();
  const int line = threadIdx.x;
  if (threadIdx.y > 0 || line >= block_lines || first_line + line >= lines.count) return;
  int8::LineNorms sum;
  for (int i = 0; i < line_threads; ++i) {
    sum.merge({partial[0][i][line], partial[1][i][line], partial[2][i][line], partial[3][i][line],
               partial[4][i][line], partial[5][i][line]});
  }
  int8::LineNorms& total = lines.norms[first_line + line];
  add_atomically(total.magnitudes, sum.magnitudes);
  add_atomically(total.squares, sum.squares);
  add_atomically(total.nonzeros, sum.nonzeros);
  if constexpr (parts == 2) {
    add_atomically(total.real_magnitudes, sum.real_magnitudes);
    add_atomically(total.imaginary_magnitudes, sum.imaginary_magnitudes);
  }
  // Non-negative numbers compare as their bits do.
  atomicMax(reinterpret_cast<long long*>(&total.largest), __double_as_longlong(sum.largest));
}

__global__ void __launch_bounds__(block_threads)
    compute_required_limits(const int8::Planes<int32_t> products, const int8::Lines a, const int8::Lines b,
                            int8::RequiredLimits* limits) {
  __shared__ uint4 storage[limit_cols];
  __shared__ float2 of_warp[warps];
  auto* const b_norms = reinterpret_cast<int8::ScaledNorms*>(storage);
  const int64_t row = int64_t{blockIdx.x} * block_threads + threadIdx.x;
  const int64_t first_col = int64_t{blockIdx.y} * limit_cols;
  const int cols = row < a.count ? min(b.count - first_col, int64_t{limit_cols}) : 0;
  int32_t values[limit_cols];
#pragma unroll
  for (int j = 0; j < limit_cols; ++j) values[j] = j < cols ? products(row, first_col + j, 0) : 0;
  if (threadIdx.x < limit_cols && first_col + threadIdx.x < b.count)
    b_norms[threadIdx.x] = get_scaled_norms(b, first_col + threadIdx.x);
  const int8::ScaledNorms a_norms = get_scaled_norms(a, min(row, a.count - 1));
  __syncthreads();
  int8::RequiredLimits own;
#pragma unroll
  for (int j = 0; j < limit_cols; ++j) {
    const float limit = j < cols ? get_required_limit(a_norms, b_norms[j], values[j], a.terms) : 0;
    own.merge({limit, limit});
  }
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    own.merge(
        {__shfl_xor_sync(all_lanes, own.largest, distance), __shfl_xor_sync(all_lanes, own.sum, distance)});
  if (threadIdx.x % warp_lanes == 0) of_warp[threadIdx.x / warp_lanes] = {own.largest, own.sum};
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (int warp = 1; warp < warps; ++warp) own.merge({of_warp[warp].x, of_warp[warp].y});
  atomicMax(reinterpret_cast<int*>(&limits->largest), __float_as_int(own.largest));
  atomicAdd(&limits->sum, own.sum);
}

}  // namespace

cudaError_t launch_balance(const int8::Lines& a, const int8::Lines& b, cudaStream_t stream) {
  const std::array kernels{balance_terms<Precision::s>, balance_terms<Precision::d>,
                           balance_terms<Precision::c>, balance_terms<Precision::z>};
  kernels.at(static_cast<size_t>(
      a.precision))<<<divide_up(a.terms, balance_threads), balance_threads, 0, stream>>>(a, b);
  return cudaGetLastError();
}

cudaError_t launch_norms(const int8::Lines& lines, cudaStream_t stream) {
  const bool contiguous = lines.term_stride == 1;
  const int block_lines = contiguous ? warps : warp_lanes;
  const unsigned line_blocks = divide_up(lines.count, block_lines);
  const unsigned blocks =
      line_blocks * divide_up(lines.terms, block_threads / block_lines * terms_per_thread);
  const auto kernel = is_complex_precision(lines.precision)
                          ? (contiguous ? accumulate_norms<true, 2> : accumulate_norms<false, 2>)
                          : (contiguous ? accumulate_norms<true, 1> : accumulate_norms<false, 1>);
  kernel<<<blocks, dim3(warp_lanes, warps), 0, stream>>>(lines, line_blocks);
  return cudaGetLastError();
}

cudaError_t launch_required_limits(const int8::Planes<int32_t>& products, const int8::Lines& a,
                                   const int8::Lines& b, int8::RequiredLimits* limits, cudaStream_t stream) {
  const dim3 blocks(divide_up(a.count, block_threads), divide_up(b.count, limit_cols));
  compute_required_limits<<<blocks, block_threads, 0, stream>>>(products, a, b, limits);
  return cudaGetLastError();
}

}  // namespace caldgemm::cuda
