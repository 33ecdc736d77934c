#include <cstdint>

#include "histogram.hpp"

// For blocks of 256 threads.
__global__ void histogram(int64_t n, const uint8_t* data, uint32_t* counts) {
  __shared__ uint32_t own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int64_t i = blockIdx.x * 256 + threadIdx.x; i < n; i += gridDim.x * 256) atomicAdd(&own[data[i]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

void* cuda_histogram() {
#if CUDART_VERSION >= 12010
  cudaKernel_t kernel = nullptr;
  return cudaGetKernel(&kernel, histogram) == cudaSuccess ? kernel : nullptr;
#else
  cudaFunction_t function = nullptr;  // For the current GPU only.
  return cudaGetFuncBySymbol(&function, reinterpret_cast<const void*>(histogram)) == cudaSuccess ? function
                                                                                                 : nullptr;
#endif
}
