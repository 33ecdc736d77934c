// Solves and products with a small triangle, and copies of a triangle.
#pragma once

#include "backends/opencl/context.hpp"
#include "caldgemm/device/solver_kernels.hpp"

namespace caldgemm::opencl {

int64_t get_small_triangle_order(const Target& target, Precision precision);

// Whether that many columns of B leave much of the device idle, so that a launch is latency-bound.
bool is_narrow(const Target& target, int64_t count);

// One launch, on any queue of the context. Of a larger triangle it applies only the blocks on the diagonal,
// each of the largest order except the last.
template <class T>
void launch_small_triangle(Context& context, Queue& queue, const SmallTriangle<T>& call);

template <class T>
void launch_copy_triangle(Context& context, Queue& queue, const TriangleCopy<T>& copy);

}  // namespace caldgemm::opencl
