// LU with partial pivoting of a tall, narrow leaf, which the blocks of one launch hold in their registers.
// Rows never move between threads: a swap changes only the row index that it is written to at the end.
#include <algorithm>
#include <cfloat>
#include <vector>

#include "kernels/cuda/pivot_exchange.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int threads = leaf_threads, warps = leaf_warps;

template <class T>
using RealPart = decltype(get_real_part(T{}));
// The doubles that an element takes in the exchange of rows.
template <class T>
constexpr int word_count = sizeof(T) > sizeof(double) ? 2 : 1;
// The reciprocal of a smaller magnitude may overflow.
template <class Real>
constexpr Real min_normal = sizeof(Real) == sizeof(float) ? FLT_MIN : DBL_MIN;

// factor * size / pivot, where `size` is the pivot's magnitude.
template <class Real>
__device__ Real divide_by_phase(Real factor, Real pivot, Real /*size*/) {
  return copysign(factor, pivot);
}
template <class Real>
__device__ DeviceComplex<Real> divide_by_phase(Real factor, DeviceComplex<Real> pivot, Real size) {
  const DeviceComplex<Real> phase = pivot / size;
  return conjugate_if(true, phase) * (factor / (phase.real * phase.real + phase.imag * phase.imag));
}

template <class T>
__device__ double get_word(T element, int index) {
  double words[word_count<T>] = {};
  memcpy(words, &element, sizeof element);
  return index == 0 ? words[0] : words[word_count<T> - 1];
}

// Repeats the leaf's swaps in the other columns of the panel, a warp to a column.
template <class T>
__device__ void swap_other_columns(const LeafArguments& leaf, const int* pivots) {
  constexpr int unrolled_columns = 8;
  const int lane = threadIdx.x % warp_lanes;
  const bool moves = lane < leaf.cols;
  const int pivot = moves ? pivots[lane] : 0;
  const int2 from{find_source_row(lane, pivots, 0, leaf.cols), find_source_row(pivot, pivots, 0, leaf.cols)};
  const int64_t others = leaf.panel_cols - leaf.cols;
  const int64_t stride = gridDim.x * warps;
  for (int64_t first = blockIdx.x * warps + threadIdx.x / warp_lanes; first < others;
       first += unrolled_columns * stride) {
    T* columns[unrolled_columns];
    T upper[unrolled_columns], lower[unrolled_columns];
#pragma unroll
    for (int c = 0; c < unrolled_columns; ++c) {
      const int64_t j = first + c * stride;
      columns[c] = static_cast<T*>(leaf.panel) + leaf.row + (j < leaf.col ? j : j + leaf.cols) * leaf.ld;
      if (moves && j < others) upper[c] = columns[c][from.x], lower[c] = columns[c][from.y];
    }
    __syncwarp();
#pragma unroll
    for (int c = 0; c < unrolled_columns; ++c) {
      if (!moves || first + c * stride >= others) break;
      columns[c][lane] = upper[c];
      columns[c][pivot] = lower[c];
    }
  }
}

// The rows in a thread's registers. They rotate by one element for each column, so the current column is
// always element 0, and the loop over the columns need not be unrolled to keep them in registers.
template <class T, int Width, int Rows>
struct RegisterRows {
  T a[Rows][Width];
  int row_index[Rows];  // Negative past the leaf's end. Less than the current column once it has been a
                        // pivot.

  __device__ void load(const T* origin, const LeafArguments& leaf) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const int i = (blockIdx.x * Rows + r) * threads + threadIdx.x;
      row_index[r] = i < leaf.rows ? i : -1;
#pragma unroll
      for (int c = 0; c < Width; ++c)
        a[r][c] = i < leaf.rows && c < leaf.cols ? origin[i + c * leaf.ld] : T(0);
    }
  }

  __device__ Candidate find_best(int j) const {
    Candidate thread_best{};
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const Candidate next = Candidate::make(a[r][0], row_index[r]);
      if (row_index[r] >= j && (r == 0 || next.is_better_than(thread_best))) thread_best = next;
    }
    return thread_best;
  }

  __device__ void copy_if_owned(int index, T* row) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (row_index[r] != index) continue;
#pragma unroll
      for (int c = 0; c < Width; ++c) row[c] = a[r][c];
    }
  }

  // `pivot_row` is as in ReceivedRows.
  __device__ void eliminate(int j, const Candidate& pivot, const double* pivot_row) {
    const auto get_element = [&](int c) {
      return *reinterpret_cast<const T*>(pivot_row + c * word_count<T>);
    };
    const T reciprocal = get_element(0);
    T factor[Rows], last[Rows];
#pragma unroll
    for (int r = 0; r < Rows; ++r) factor[r] = a[r][0] * reciprocal;
    // The reciprocal then lacks the division by the magnitude.
    if (const auto size = pivot.get_magnitude<RealPart<T>>(); size < min_normal<RealPart<T>>) {
#pragma unroll
      for (int r = 0; r < Rows; ++r) factor[r] = size == 0 ? T(0) : a[r][0] / size * reciprocal;
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      row_index[r] = row_index[r] == pivot.get_row() ? j : row_index[r] == j ? pivot.get_row() : row_index[r];
      last[r] = row_index[r] > j ? factor[r] : a[r][0];
      if (row_index[r] <= j) factor[r] = T(0);
    }
#pragma unroll
    for (int c = 1; c < Width; ++c) {
      const T u = get_element(c);
#pragma unroll
      for (int r = 0; r < Rows; ++r) a[r][c - 1] = multiply_add(-factor[r], u, a[r][c]);
    }
#pragma unroll
    for (int r = 0; r < Rows; ++r) a[r][Width - 1] = last[r];
  }

  __device__ void store(T* origin, const LeafArguments& leaf) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (row_index[r] < 0) continue;
      T* to = origin + row_index[r] + (leaf.cols - Width) * leaf.ld;
#pragma unroll
      for (int c = 0; c < Width; ++c, to += leaf.ld) {
        if (c >= Width - leaf.cols) *to = a[r][c];
      }
    }
  }
};

// The best of the first `count`, and its index.
__device__ Candidate find_best_candidate(const Candidate* candidates, int count, int& index) {
  const int lane = threadIdx.x % warp_lanes;
  // Nearly always the leading bits decide, and the rest of the key has room for the index.
  static_assert(ReceivedRows::capacity <= 8);
  const unsigned key =
      lane < count ? (static_cast<unsigned>(candidates[lane].magnitude >> 32) & ~7U) | lane : 0;
  const unsigned top = warp_max(key);
  if (__all_sync(all_lanes, key == top || (key | 7) < top)) return candidates[index = top & 7];
  const Candidate thread_best = lane < count ? candidates[lane] : Candidate{};
  const Candidate best = reduce_warp(thread_best);
  index = min(find_lane(best, thread_best), count - 1);
  return best;
}

template <class T, int Width, int Rows, class Exchange>
__global__ void __launch_bounds__(threads, 1) factor_leaf(const LeafArguments leaf) {
  __shared__ SharedPivotBuffer storage;
  // The shuffle keeps the address in a register. Otherwise each access would read a slow special register
  // first.
  SharedPivotBuffer& shared = *static_cast<SharedPivotBuffer*>(__cvta_shared_to_generic(
      __shfl_sync(all_lanes, static_cast<unsigned>(__cvta_generic_to_shared(&storage)), 0)));
  auto& [received, arrivals, warp_candidates, own_row, pivots] = shared;
  T* const origin = static_cast<T*>(leaf.panel) + leaf.row + leaf.col * leaf.ld;
  const int warp = threadIdx.x / warp_lanes;
  const int lane = threadIdx.x % warp_lanes;
  RegisterRows<T, Width, Rows> rows;
  rows.load(origin, leaf);
  const Exchange exchange(leaf, shared);
  Candidate warp_best = reduce_warp(rows.find_best(0));
#pragma unroll 1
  for (int j = 0; j < leaf.cols; ++j) {
    if (lane == 0) warp_candidates[j % 2][warp] = warp_best;
    __syncthreads();
    int index = 0;
    const Candidate block_best = find_best_candidate(warp_candidates[j % 2], warps, index);
    if (warp == index) {
      T* const best_row = reinterpret_cast<T*>(own_row);
      rows.copy_if_owned(block_best.get_row(), best_row);
      const auto size = block_best.get_magnitude<RealPart<T>>();
      const RealPart<T> reciprocal = 1 / (size < min_normal<RealPart<T>> ? 1 : size);
      __syncwarp();
      // The elements from Width - j on are multipliers.
      const int c = lane / word_count<T>;
      const T element = c < Width - j ? best_row[c] : T(0);
      exchange.send(
          j, block_best,
          get_word(c == 0 ? divide_by_phase(reciprocal, element, size) : element, lane % word_count<T>));
    }
    const int count = exchange.receive(j);
    const ReceivedRows& column = received[j % 2];
    index = 0;
    const Candidate pivot =
        count == 1 ? column.candidates[0] : find_best_candidate(column.candidates, count, index);
    if (threadIdx.x == 0) pivots[j] = pivot.get_row();
    rows.eliminate(j, pivot, column.rows[index]);
    warp_best = reduce_warp(rows.find_best(j + 1));
  }
  rows.store(origin, leaf);
  __syncthreads();
  if (blockIdx.x == 0 && threadIdx.x < leaf.cols)
    leaf.pivots[leaf.row + threadIdx.x] = leaf.row + pivots[threadIdx.x];
  swap_other_columns<T>(leaf, pivots);
}

// For a column too tall for the registers of the whole device: one block that reads it from memory.
template <class T>
__global__ void __launch_bounds__(threads) factor_column(const LeafArguments leaf) {
  __shared__ Candidate warp_candidates[warps];
  __shared__ int pivot_row;
  T* const column = static_cast<T*>(leaf.panel) + leaf.row + leaf.col * leaf.ld;
  const int lane = threadIdx.x % warp_lanes;
  Candidate thread_best{};
#pragma unroll 8
  for (int64_t i = threadIdx.x; i < leaf.rows; i += threads) {
    if (const Candidate next = Candidate::make(column[i], i); next.is_better_than(thread_best))
      thread_best = next;
  }
  thread_best = reduce_warp(thread_best);
  if (lane == 0) warp_candidates[threadIdx.x / warp_lanes] = thread_best;
  __syncthreads();
  thread_best = reduce_warp(lane < warps ? warp_candidates[lane] : Candidate{});
  if (threadIdx.x == 0) {
    pivot_row = thread_best.get_row();
    leaf.pivots[leaf.row] = leaf.row + pivot_row;
    const T displaced = column[0];
    column[0] = column[pivot_row];
    column[pivot_row] = displaced;
  }
  __syncthreads();
  const T pivot = column[0];
  for (int64_t i = threadIdx.x + 1; !(pivot == T(0)) && i < leaf.rows; i += threads)
    column[i] = column[i] / pivot;
  swap_other_columns<T>(leaf, &pivot_row);
}

// Blocks that have started wait for the rest, and meanwhile block their multiprocessors for the update.
// So a leaf gets more rows per thread and fewer columns before it takes more than a fraction of them.
struct Variant {
  int width, rows_per_thread;
  int share;  // It may use 1 / share of the multiprocessors. 0 for a cluster.
  void (*kernel)(LeafArguments);

  [[nodiscard]] int64_t count_blocks(int64_t rows) const {
    return (rows - 1) / (threads * rows_per_thread) + 1;
  }
  [[nodiscard]] int get_max_blocks(const LeafLimits& limits) const {
    if (share == 0) return limits.cluster_size;
    return std::min(limits.multiprocessors / share, max_leaf_blocks);
  }
};

// A row has `Words` doubles, or as many smaller elements.
template <class T, int Words, int Rows, class Exchange>
Variant make_variant(int share = 0) {
  constexpr int width = Words / word_count<T>;
  return {width, Rows, share, factor_leaf<T, width, Rows, Exchange>};
}

// In the order of preference. Each takes seconds to compile, so only Linpack's type has the finer steps.
template <class T>
std::vector<Variant> list_variants() {
  using Cluster = ClusterExchange;
  using Mailbox = MailboxExchange;
  if constexpr (std::is_same_v<T, double>) {
    return {make_variant<T, 32, 1, Cluster>(),  make_variant<T, 32, 2, Cluster>(),
            make_variant<T, 32, 3, Cluster>(),  make_variant<T, 32, 1, Mailbox>(4),
            make_variant<T, 32, 2, Mailbox>(4), make_variant<T, 32, 3, Mailbox>(3),
            make_variant<T, 16, 5, Mailbox>(3), make_variant<T, 8, 10, Mailbox>(1)};
  } else {
    return {make_variant<T, 32, 2, Cluster>(), make_variant<T, 32, 2, Mailbox>(2),
            make_variant<T, 8, 8, Mailbox>(1)};
  }
}

const std::vector<Variant>& get_variants(Precision precision) {
  // Never destroyed, since programs call LAPACK from their exit handlers.
  static const auto* const variants = new std::vector<Variant>[4] {
    list_variants<float>(), list_variants<double>(), list_variants<DeviceComplex<float>>(),
        list_variants<DeviceComplex<double>>()
  };
  return variants[static_cast<int>(precision)];
}

const Variant* choose_variant(int64_t rows, Precision precision, const LeafLimits& limits) {
  for (const Variant& variant : get_variants(precision)) {
    if (variant.count_blocks(rows) <= variant.get_max_blocks(limits)) return &variant;
  }
  return nullptr;
}

}  // namespace

int get_leaf_width(int64_t rows, Precision precision, const LeafLimits& limits) {
  const Variant* variant = choose_variant(rows, precision, limits);
  return variant != nullptr ? variant->width : 1;
}

cudaError_t load_leaf_kernels(int& cluster_size) {
  cluster_size = CALDGEMM_COMPILES_CLUSTERS ? max_cluster_blocks : 0;
  for (const Variant& variant : get_variants(Precision::d)) {
    cudaFuncAttributes code{};
    if (const cudaError_t result = cudaFuncGetAttributes(&code, variant.kernel)) return result;
    if (variant.share != 0) continue;
    // A MIG slice may allow less than a whole GPU.
    const cudaLaunchConfig_t launch{max_cluster_blocks, threads, 0, nullptr, nullptr, 0};
    int allowed = 0;
    if (code.ptxVersion >= 90) {
      if (const cudaError_t result = cudaOccupancyMaxPotentialClusterSize(&allowed, variant.kernel, &launch))
        return result;
    }
    cluster_size = std::min(cluster_size, allowed);
  }
  return cudaSuccess;
}

cudaError_t launch_factor_leaf(const LeafArguments& leaf, const LeafLimits& limits, cudaStream_t stream) {
  const Variant* variant = choose_variant(leaf.rows, leaf.precision, limits);
  cudaLaunchConfig_t launch{1, threads, 0, stream, nullptr, 0};
  if (variant == nullptr) {
    return launch_in_precision(
        leaf.precision, [&](auto zero) { factor_column<decltype(zero)><<<1, threads, 0, stream>>>(leaf); });
  }
  launch.gridDim.x = variant->count_blocks(leaf.rows);
  // The blocks wait for each other, which is safe only if they are sure to run at once.
  cudaLaunchAttribute attribute{};
  if (variant->share == 0) {
    attribute.id = cudaLaunchAttributeClusterDimension;
    attribute.val.clusterDim = {launch.gridDim.x, 1, 1};
  } else {
    attribute.id = cudaLaunchAttributeCooperative;
    attribute.val.cooperative = 1;
  }
  launch.attrs = &attribute;
  launch.numAttrs = 1;
  return cudaLaunchKernelEx(&launch, variant->kernel, leaf);
}

}  // namespace caldgemm::cuda
