// Cholesky factorisation of a small matrix, which one block holds in its registers. The elements are
// distributed cyclically over a square of threads, and each column takes one barrier.
#include "kernels/cuda/scalar.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int grid_edge = 16;

// A thread's element (p, q) is the matrix's (row + p * grid_edge, col + q * grid_edge), for q <= p.
template <class T>
struct CyclicTriangle {
  static constexpr int count = get_triangle_order(sizeof(T)) / grid_edge;
  T a[count][count];
  int row, col;

  // Calls visit(element, address), with a null address outside the triangle.
  template <class Visit>
  __device__ void for_each(const CholeskyArguments& call, Visit visit) {
#pragma unroll
    for (int q = 0; q < count; ++q) {
#pragma unroll
      for (int p = q; p < count; ++p) {
        const int i = row + p * grid_edge;
        const int j = col + q * grid_edge;
        T* const address = static_cast<T*>(call.a) + i * call.row_step + j * call.col_step;
        visit(a[p][q], j <= i && i < call.order ? address : nullptr);
      }
    }
  }

  // Eliminates column c + q * grid_edge, which passes through `column`. False if its pivot is not positive.
  __device__ __forceinline__ bool eliminate(int q, int c, T* column) {
    if (col == c) {
#pragma unroll
      for (int p = 0; p < count; ++p) {
        if (p >= q) column[row + p * grid_edge] = a[p][q];
      }
    }
    __syncthreads();
    const auto pivot = get_real_part(column[c + q * grid_edge]);
    const bool has_pivot = row == c && col == c;
    if (has_pivot) a[q][q] = T(pivot);
    if (!(pivot > 0)) return false;
    const auto root = sqrt(pivot);
    const auto reciprocal = 1 / root;
    T factors[count];
#pragma unroll
    for (int p = 0; p < count; ++p) {
      if (p < q) continue;
      factors[p] = column[row + p * grid_edge] * reciprocal;
      if (col == c) a[p][q] = p == q && has_pivot ? T(root) : factors[p];
    }
#pragma unroll
    for (int s = 0; s < count; ++s) {
      if (s < q || (s == q && col <= c)) continue;
      const T factor = -conjugate_if(true, column[col + s * grid_edge] * reciprocal);
#pragma unroll
      for (int p = s; p < count; ++p) a[p][s] = multiply_add(factors[p], factor, a[p][s]);
    }
    return true;
  }
};

template <class T>
__global__ void __launch_bounds__(grid_edge* grid_edge) small_cholesky(const CholeskyArguments call) {
  using Triangle = CyclicTriangle<T>;
  __shared__ T columns[2][Triangle::count * grid_edge];
  Triangle triangle;
  // Adjacent threads access adjacent addresses.
  triangle.row = call.row_step == 1 ? threadIdx.x : threadIdx.y;
  triangle.col = call.row_step == 1 ? threadIdx.y : threadIdx.x;
  triangle.for_each(call, [](T& element, const T* address) { element = address ? *address : T(0); });
  bool is_positive = true;
#pragma unroll
  for (int q = 0; q < Triangle::count; ++q) {
#pragma unroll 1
    for (int c = 0; is_positive && c < min(grid_edge, call.order - q * grid_edge); ++c)
      is_positive = triangle.eliminate(q, c, columns[c % 2]);
  }
  triangle.for_each(call, [](const T& element, T* address) {
    if (address) *address = element;
  });
}

}  // namespace

cudaError_t launch_small_cholesky(const CholeskyArguments& call, cudaStream_t stream) {
  return launch_in_precision(call.precision, [&](auto zero) {
    small_cholesky<decltype(zero)><<<1, dim3(grid_edge, grid_edge), 0, stream>>>(call);
  });
}

}  // namespace caldgemm::cuda
