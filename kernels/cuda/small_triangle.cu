// Solves or multiplies with a small lower triangle, in place. A lane holds a band of one column of B, and
// each warp another band. In each step, one band publishes its rows to the bands below it.
#include "kernels/cuda/scalar.cuh"
#include "kernels/cuda/warp.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int band = 16;
template <class T>
constexpr int bands = get_triangle_order(sizeof(T)) / band;

// One for each warp. Permuting a row of B, and padding a column of T, spread a transposing store over the
// banks.
template <class T>
union alignas(16) Scratch {
  T b[band][warp_lanes];                       // Element (i, j) is b[i][j ^ i].
  T t[band][band + (sizeof(T) == 4 ? 4 : 2)];  // By columns.
};

// A lane's fragment of `band` rows and `Cols` columns of a matrix, chosen so that a warp's accesses are
// contiguous.
template <int Cols>
struct Fragment {
  static constexpr int count = band * Cols / warp_lanes;
  int row, col, row_stride, col_stride;

  __device__ explicit Fragment(int64_t row_step) {
    const int lane = threadIdx.x % warp_lanes;
    const bool by_columns = row_step == 1 || row_step == -1;
    row = by_columns ? lane % band : lane / Cols;
    col = by_columns ? lane / band : lane % Cols;
    row_stride = by_columns ? 0 : warp_lanes / Cols;
    col_stride = by_columns ? warp_lanes / band : 0;
  }

  // Calls visit(index, row, column, element).
  template <class T, class Visit>
  __device__ void for_each(T* first, int64_t row_step, int64_t col_step, Visit visit) const {
    T* element = first + row * row_step + col * col_step;
    const int64_t stride = row_stride * row_step + col_stride * col_step;
#pragma unroll
    for (int e = 0; e < count; ++e, element += stride)
      visit(e, row + e * row_stride, col + e * col_stride, element);
  }
};

// A solve goes forwards, so that a row is solved when it is published, and a product backwards, so that it
// is still unchanged.
template <bool Solves, bool Unit, bool Divides = false, class T>
__device__ void apply_diagonal(const Scratch<T>& scratch, T (&x)[band]) {
#pragma unroll
  for (int step = 0; step < band; ++step) {
    const int j = Solves ? step : band - 1 - step;
    const T unscaled = x[j];
    if (!Unit) x[j] = Divides ? x[j] / scratch.t[j][j] : x[j] * scratch.t[j][j];
#pragma unroll
    for (int i = j + 1; i < band; ++i) x[i] = multiply_add(scratch.t[j][i], Solves ? -x[j] : unscaled, x[i]);
  }
}

// Reciprocals keep divisions out of the chain of dependent steps, unless one would overflow or be subnormal.
template <class T>
__device__ void solve_diagonal(Scratch<T>& scratch, int rows, T (&x)[band]) {
  const int lane = threadIdx.x % warp_lanes;
  const bool has_element = lane < min(rows, band);
  const T element = has_element ? scratch.t[lane][lane] : T(1);
  if (__any_sync(all_lanes, has_abnormal_reciprocal(element)))
    return apply_diagonal<true, false, true>(scratch, x);
  if (has_element) scratch.t[lane][lane] = T(1) / element;
  __syncwarp();
  apply_diagonal<true, false>(scratch, x);
}

template <class T, bool Solves>
__global__ void __launch_bounds__(bands<T>* warp_lanes, 2) small_triangle(const TriangleArguments s) {
  __shared__ Scratch<T> scratches[bands<T>];
  __shared__ T published[2][band][warp_lanes];
  const T* const t = static_cast<const T*>(s.t);
  const int lane = threadIdx.x % warp_lanes;
  const int warp = threadIdx.x / warp_lanes;
  const int step_count = blockDim.x / warp_lanes;
  Scratch<T>& scratch = scratches[warp];
  const int rows = s.order - warp * band;
  const int64_t first = int64_t{blockIdx.x} * warp_lanes;
  const int cols = min(s.count - first, int64_t{warp_lanes});
  const auto for_each_of_b = [&](auto visit) {
    Fragment<warp_lanes>(s.b_row_step)
        .for_each(static_cast<T*>(s.b) + warp * band * s.b_row_step + first * s.b_col_step, s.b_row_step,
                  s.b_col_step, visit);
  };
  const Fragment<band> fragment(s.t_row_step);
  T next[fragment.count];
  const auto fetch = [&](int h) {
    fragment.for_each(t + warp * band * s.t_row_step + h * band * s.t_col_step, s.t_row_step, s.t_col_step,
                      [&](int e, int i, int j, const T* element) {
                        next[e] = i < rows && i + (warp - h) * band >= j + s.unit ? *element : T(0);
                      });
  };

  T x[band];
  for_each_of_b([&](int e, int i, int j, T* element) { x[e] = i < rows && j < cols ? *element : T(0); });
  fetch(Solves ? 0 : step_count - 1);
  for_each_of_b(
      [&](int e, int i, int j, T* /*element*/) { scratch.b[i][j ^ i] = to_scalar<T>(s.alpha) * x[e]; });
  __syncwarp();
#pragma unroll
  for (int i = 0; i < band; ++i) x[i] = scratch.b[i][lane ^ i];

#pragma unroll 1
  for (int step = 0; step < step_count; ++step) {
    const int h = Solves ? step : step_count - 1 - step;
    __syncwarp();
    if (warp >= h) {
      fragment.for_each(t, 0, 0, [&](int e, int i, int j, const T* /*element*/) {
        scratch.t[j][i] = conjugate_if(s.conjugated, next[e]);
      });
    }
    if (const int next_band = Solves ? h + 1 : h - 1; next_band >= 0 && warp >= next_band) fetch(next_band);
    __syncwarp();
    if (warp == h) {
      if (Solves) s.unit ? apply_diagonal<true, true>(scratch, x) : solve_diagonal(scratch, rows, x);
#pragma unroll
      for (int i = 0; i < band; ++i) published[step % 2][i][lane] = x[i];
      if (!Solves)
        s.unit ? apply_diagonal<false, true>(scratch, x) : apply_diagonal<false, false>(scratch, x);
    }
    __syncthreads();
    if (warp <= h) continue;
#pragma unroll 4
    for (int j = 0; j < band; ++j) {
      const T factor = published[step % 2][j][lane];
#pragma unroll
      for (int i = 0; i < band; ++i) x[i] = multiply_add(scratch.t[j][i], Solves ? -factor : factor, x[i]);
    }
  }

  __syncwarp();
#pragma unroll
  for (int i = 0; i < band; ++i) scratch.b[i][lane ^ i] = x[i];
  __syncwarp();
  for_each_of_b([&](int /*e*/, int i, int j, T* element) {
    if (i < rows && j < cols) *element = scratch.b[i][j ^ i];
  });
}

}  // namespace

cudaError_t launch_small_triangle(const TriangleArguments& call, cudaStream_t stream) {
  return launch_in_precision(call.precision, [&](auto zero) {
    const auto kernel =
        call.solves ? small_triangle<decltype(zero), true> : small_triangle<decltype(zero), false>;
    kernel<<<(call.count - 1) / warp_lanes + 1, ((call.order - 1) / band + 1) * warp_lanes, 0, stream>>>(
        call);
  });
}

}  // namespace caldgemm::cuda
