// A leaf whose rows are on several devices. Its blocks stay resident while the host chooses each pivot, since
// during an update a launch waits several times as long for a multiprocessor as a reduction takes. The first
// block exchanges the messages with the host.
#include <algorithm>

#include "kernels/cuda/pivot_exchange.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int column_threads = 512, max_column_blocks = warp_lanes;
// About a millisecond. A late or failed rank then holds no multiprocessors here.
constexpr long long host_timeout_cycles = 2'000'000;

struct ColumnScratch {
  unsigned long long request;  // The host's, or a timeout.
  double pivot_row[max_column_leaf_width];
  Candidate candidates[max_column_blocks];
  unsigned candidate_tags[max_column_blocks];
};
static_assert(sizeof(ColumnScratch) <= column_scratch_bytes);

template <class T>
__device__ volatile T& as_volatile(T& value) {
  return value;
}

// All threads call it, and get the result.
__device__ Candidate reduce_block(Candidate thread_best) {
  __shared__ Candidate warp_candidates[column_threads / warp_lanes];
  const int lane = threadIdx.x % warp_lanes;
  thread_best = reduce_warp(thread_best);
  if (lane == 0) warp_candidates[threadIdx.x / warp_lanes] = thread_best;
  __syncthreads();
  return reduce_warp(lane < column_threads / warp_lanes ? warp_candidates[lane] : Candidate{});
}

// All threads call it. Returns the row of the message with `tag`, once that is in `word`.
__device__ int receive_row(unsigned long long& word, unsigned tag, bool may_time_out) {
  __shared__ int row;
  __syncthreads();
  if (threadIdx.x == 0) {
    const long long start = clock64();
    unsigned long long message = as_volatile(word);
    while (message >> 32 != tag && (!may_time_out || clock64() - start < host_timeout_cycles))
      message = as_volatile(word);
    row = message >> 32 == tag ? static_cast<int>(message) : column_timeout;
    __threadfence();
  }
  __syncthreads();
  return row;
}

// On the first block: swaps the columns outside the leaf, and passes the request on to all blocks.
__device__ void forward_request(const ColumnArguments& leaf, ColumnScratch& scratch, int j, unsigned tag) {
  const int target = receive_row(leaf.mailbox->request, tag, true);
  const int row = leaf.row + j;
  for (int c = threadIdx.x; c < leaf.panel_cols && j >= 0 && target != column_timeout; c += column_threads) {
    double* const column = leaf.panel + c * leaf.ld;
    const double displaced = __ldcg(&column[row]);
    const double element = as_volatile(leaf.elements[c]);
    if (c >= leaf.col && c < leaf.col + leaf.cols) {
      scratch.pivot_row[c - leaf.col] = element;
    } else {
      column[target] = displaced;
      column[row] = element;
    }
  }
  __syncthreads();
  if (threadIdx.x > 0) return;
  __threadfence();
  as_volatile(scratch.request) = make_column_message(tag, target);
}

// Eliminates column j below the diagonal, with the displaced row in place of `target`. Returns the best of
// this thread's rows for the next column. With j = -1 it only searches.
__device__ Candidate eliminate_rows(const ColumnArguments& leaf, int j, int target, const double* pivot_row) {
  double* const origin = leaf.panel + leaf.col * leaf.ld;
  const int end = j < 0 ? 1 : leaf.cols;
  Candidate best{};
  for (int i = leaf.row + j + 1 + blockIdx.x * column_threads + threadIdx.x; i < leaf.panel_rows;
       i += gridDim.x * column_threads) {
    const bool is_target = j >= 0 && i == target;
    const double* const source = origin + (is_target ? leaf.row + j : i);
    const int first = is_target ? 0 : j;
    double x[max_column_leaf_width];
    double factor = 0, searched = 0;
#pragma unroll
    for (int c = 0; c < max_column_leaf_width; ++c)
      x[c] = c >= first && c < end ? __ldcg(&source[c * leaf.ld]) : 0;
#pragma unroll
    for (int c = 0; c < max_column_leaf_width; ++c) factor = c == j ? x[c] : factor;
    if (j >= 0 && pivot_row[j] != 0) factor /= pivot_row[j];
#pragma unroll
    for (int c = 0; c < max_column_leaf_width; ++c) {
      if (j >= 0 && c >= j) x[c] = c == j ? factor : x[c] - factor * pivot_row[c];
      if (j >= 0 && c >= first && c < end) origin[i + c * leaf.ld] = x[c];
      if (c == j + 1) searched = x[c];
    }
    if (const Candidate next = Candidate::make(searched, i); next.is_better_than(best)) best = next;
  }
  return best;
}

// On the first block: once all blocks have eliminated column j, stores its pivot row and sends the next
// candidate.
__device__ void send_candidate(const ColumnArguments& leaf, ColumnScratch& scratch, int j, unsigned tag,
                               const double* pivot_row) {
  Candidate best{};
  if (threadIdx.x < gridDim.x) {
    while (as_volatile(scratch.candidate_tags[threadIdx.x]) != tag) {
    }
    __threadfence();
    best = {__ldcg(&scratch.candidates[threadIdx.x].magnitude),
            __ldcg(&scratch.candidates[threadIdx.x].rank)};
  }
  __syncthreads();
  const bool searches = j + 1 < leaf.cols;
  const int candidate = searches ? reduce_block(best).get_row() : 0;
  if (j >= 0 && threadIdx.x < leaf.cols)
    leaf.panel[leaf.row + j + (leaf.col + threadIdx.x) * leaf.ld] = pivot_row[threadIdx.x];
  for (int c = threadIdx.x; c < leaf.panel_cols && searches; c += column_threads)
    leaf.elements[c] = __ldcg(&leaf.panel[candidate + c * leaf.ld]);
  __syncthreads();
  if (threadIdx.x > 0) return;
  __threadfence_system();
  as_volatile(leaf.mailbox->reply) = make_column_message(tag, candidate);
}

__global__ void __launch_bounds__(column_threads) factor_distributed_leaf(const ColumnArguments leaf) {
  __shared__ double pivot_row[max_column_leaf_width];
  ColumnScratch& scratch = *static_cast<ColumnScratch*>(leaf.scratch);
  unsigned tag = leaf.first_tag;
  for (int j = leaf.first_column; j < leaf.cols; ++j, ++tag) {
    if (blockIdx.x == 0) forward_request(leaf, scratch, j, tag);
    const int target = receive_row(scratch.request, tag, false);
    if (target == column_timeout) {
      if (blockIdx.x == 0 && threadIdx.x == 0)
        as_volatile(leaf.mailbox->timeout) = make_column_message(tag, target);
      return;
    }
    if (threadIdx.x < max_column_leaf_width) pivot_row[threadIdx.x] = __ldcg(&scratch.pivot_row[threadIdx.x]);
    __syncthreads();
    const Candidate block_best = reduce_block(eliminate_rows(leaf, j, target, pivot_row));
    if (threadIdx.x == 0) {
      scratch.candidates[blockIdx.x] = block_best;
      __threadfence();
      as_volatile(scratch.candidate_tags[blockIdx.x]) = tag;
    }
    if (blockIdx.x == 0) send_candidate(leaf, scratch, j, tag, pivot_row);
  }
}

}  // namespace

cudaError_t launch_distributed_leaf(const ColumnArguments& leaf, const LeafLimits& limits,
                                    cudaStream_t stream) {
  const unsigned blocks =
      std::clamp(std::min((leaf.panel_rows - leaf.row) / column_threads, limits.multiprocessors / 4), 1,
                 max_column_blocks);
  // The blocks wait for each other, which is safe only if they are sure to run at once.
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeCooperative;
  attribute.val.cooperative = blocks > 1 ? 1 : 0;
  const cudaLaunchConfig_t launch{blocks, column_threads, 0, stream, &attribute, 1};
  return cudaLaunchKernelEx(&launch, factor_distributed_leaf, leaf);
}

}  // namespace caldgemm::cuda
