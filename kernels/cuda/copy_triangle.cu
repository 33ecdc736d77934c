// Copies or merges one triangle of a matrix. A block takes a column.
#include "kernels/cuda/scalar.cuh"

namespace caldgemm::cuda {
namespace {

template <class T>
__global__ void copy_triangle(const TriangleCopyArguments copy) {
  const T beta = to_scalar<T>(copy.beta);
  T* const to = static_cast<T*>(copy.to);
  const int j = blockIdx.x;
  for (int i = (copy.lower ? j : 0) + threadIdx.x; i < (copy.lower ? copy.order : j + 1); i += blockDim.x) {
    const auto load = [&](T element) {
      return copy.hermitian && i == j ? T(get_real_part(element)) : element;
    };
    T& target = to[i + j * copy.to_ld];
    T sum = load(static_cast<const T*>(copy.from)[i + j * copy.from_ld]);
    if (!(beta == T(0))) sum = beta == T(1) ? sum + load(target) : multiply_add(beta, load(target), sum);
    if (copy.mirrors) to[j + i * copy.to_ld] = conjugate_if(copy.hermitian, sum);
    target = load(sum);
  }
}

}  // namespace

cudaError_t launch_copy_triangle(const TriangleCopyArguments& copy, cudaStream_t stream) {
  return launch_in_precision(copy.precision, [&](auto zero) {
    copy_triangle<decltype(zero)><<<copy.order, 256, 0, stream>>>(copy);
  });
}

}  // namespace caldgemm::cuda
