// Row swaps. One kernel turns each batch of swaps into moves that do not depend on each other; another
// executes them.
#include <algorithm>

#include "kernels/cuda/scalar.cuh"
#include "kernels/cuda/warp.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int batch = 1024, plan_threads = 128;

// Entries 2i and 2i + 1 of the plan are where the two rows of swap i get their values from.
__global__ void plan_swaps(const SwapArguments swaps) {
  __shared__ int pivots[batch];
  const int entry = blockIdx.x * plan_threads + threadIdx.x;
  const int start = entry / 2 / batch * batch;
  const int first = swaps.first + start;
  const int count = min(batch, swaps.count - start);
  for (int i = threadIdx.x; i < count; i += plan_threads) pivots[i] = swaps.pivots[first + i];
  __syncthreads();
  const int i = entry / 2 - start;
  if (i >= count) return;
  static_cast<int*>(swaps.plan)[entry] =
      find_source_row(entry % 2 == 0 ? first + i : pivots[i], pivots, first, count);
}

// A block takes a few columns through all batches, so that later batches find them in the cache.
template <class T, int Columns>
__global__ void __launch_bounds__(batch) move_rows(const SwapArguments swaps) {
  for (int64_t j = blockIdx.x * Columns; j < swaps.cols; j += gridDim.x * Columns) {
    T* const column = static_cast<T*>(swaps.matrix) + j * swaps.ld;
    for (int start = 0; start < swaps.count; start += batch) {
      const int i = start + threadIdx.x;
      const int columns = i < swaps.count ? min(swaps.cols - j, int64_t{Columns}) : 0;
      const int2 from = columns > 0 ? static_cast<const int2*>(swaps.plan)[i] : int2{};
      const int pivot = columns > 0 ? swaps.pivots[swaps.first + i] : 0;
      T upper[Columns], lower[Columns];
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        if (c < columns) upper[c] = column[c * swaps.ld + from.x], lower[c] = column[c * swaps.ld + from.y];
      }
      __syncthreads();
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        if (c >= columns) break;
        column[c * swaps.ld + swaps.first + i] = upper[c];
        column[c * swaps.ld + pivot] = lower[c];
      }
      __syncthreads();
    }
  }
}

}  // namespace

cudaError_t launch_swap_rows(const SwapArguments& swaps, int multiprocessors, cudaStream_t stream) {
  plan_swaps<<<(2 * swaps.count + plan_threads - 1) / plan_threads, plan_threads, 0, stream>>>(swaps);
  const int threads = std::min(swaps.count, batch);
  return launch_in_precision(swaps.precision, [&](auto zero) {
    using T = decltype(zero);
    if (swaps.count > 4 * batch) {
      // Most of each column moves, so only as many are in flight as the cache holds.
      move_rows<T, 1><<<std::min<int64_t>(swaps.cols, multiprocessors), threads, 0, stream>>>(swaps);
    } else {
      move_rows<T, 4><<<(swaps.cols + 3) / 4, threads, 0, stream>>>(swaps);
    }
  });
}

}  // namespace caldgemm::cuda
