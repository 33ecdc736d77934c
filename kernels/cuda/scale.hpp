// Launches the elementwise kernels of DecompositionKernels. Pointers are to device memory.
#pragma once

#include <driver_types.h>

#include <cstdint>

#include "caldgemm/device/precision.hpp"

namespace caldgemm::cuda {

struct ScaleArguments {
  Precision precision;
  void* matrix;
  int64_t rows, cols, ld;
  int64_t min_offset, max_offset;  // Of the band.
  double factor;
  double* max_magnitude;  // Zero before the launch.
};

cudaError_t launch_scale(const ScaleArguments& arguments, cudaStream_t stream);

// Copies a real matrix, and rounds it to `to_precision`.
struct ConvertArguments {
  Precision from_precision, to_precision;
  const void* from;
  void* to;
  int64_t rows, cols, from_ld, to_ld;
};

cudaError_t launch_convert(const ConvertArguments& arguments, cudaStream_t stream);

}  // namespace caldgemm::cuda
