// How the blocks of a leaf agree on the pivot row of a column. Each sends its best row to all, and all select
// the same one: through a mailbox in global memory or, in a cluster, through each other's shared memory.
#pragma once

#include "kernels/cuda/scalar.cuh"
#include "kernels/cuda/warp.cuh"

// st.async came with CUDA 12.1.
#define CALDGEMM_COMPILES_CLUSTERS (__CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201)

namespace caldgemm::cuda {

constexpr int leaf_threads = 256, leaf_warps = leaf_threads / warp_lanes, max_leaf_blocks = leaf_threads;
// The portable limit. A device may allow fewer.
constexpr int max_cluster_blocks = 8;

// Magnitudes compare as integers, which gives NaN a rank too. Of two equal ones the upper row wins.
struct alignas(16) Candidate {
  unsigned long long magnitude;
  unsigned rank;  // The complement of its row index. 0 stands for no row.
  unsigned padding;

  // A float's bits are the upper half.
  template <class T>
  __device__ static Candidate make(T value, int row_index) {
    const auto size = get_pivot_magnitude(value);
    const unsigned long long bits =
        sizeof size == sizeof(float) ? (0ULL + __float_as_uint(size)) << 32 : __double_as_longlong(size);
    return {bits << 1 >> 1, ~static_cast<unsigned>(row_index)};
  }
  template <class Real>
  __device__ Real get_magnitude() const {
    if constexpr (sizeof(Real) == sizeof(float)) {
      return __uint_as_float(magnitude >> 32);
    } else {
      return __longlong_as_double(magnitude);
    }
  }
  __device__ int get_row() const { return static_cast<int>(~rank); }
  __device__ bool is_better_than(const Candidate& other) const {
    return magnitude > other.magnitude || (magnitude == other.magnitude && rank > other.rank);
  }
};

__device__ inline Candidate reduce_warp(const Candidate& thread_best) {
  const auto high = static_cast<unsigned>(thread_best.magnitude >> 32);
  const unsigned best_high = warp_max(high);
  const unsigned low = high == best_high ? static_cast<unsigned>(thread_best.magnitude) : 0;
  const unsigned best_low = warp_max(low);
  return {static_cast<unsigned long long>(best_high) << 32 | best_low,
          warp_max(high == best_high && low == best_low ? thread_best.rank : 0)};
}

__device__ inline int find_lane(const Candidate& best, const Candidate& thread_best) {
  return static_cast<int>(warp_max(thread_best.rank == best.rank ? threadIdx.x % warp_lanes : 0));
}

// The candidates of one column that this block has received. A row starts with the pivot's reciprocal.
// An element of any type starts at a whole double.
struct ReceivedRows {
  static constexpr int capacity = 8;
  Candidate candidates[capacity];
  double rows[capacity][warp_lanes];
};
static_assert(leaf_warps <= ReceivedRows::capacity && max_cluster_blocks <= ReceivedRows::capacity);

// What a block of a leaf keeps in shared memory. No block gets further than one column ahead of another, so
// all buffers are double buffers.
struct SharedPivotBuffer {
  ReceivedRows received[2];
  unsigned long long arrivals[2];
  Candidate warp_candidates[2][leaf_warps];
  double own_row[warp_lanes];
  int pivots[warp_lanes];
};

// Both kinds of exchange have these members. All threads construct it and call receive(), which returns how
// many candidates there are. Before that, one warp calls send(), each lane with 8 bytes of the row.
class MailboxExchange {
 public:
  __device__ MailboxExchange(const LeafArguments& leaf, SharedPivotBuffer& shared)
      : mailboxes_(static_cast<Mailbox*>(leaf.mailbox)), first_tag_(leaf.tag), received_(shared.received) {}

  __device__ void send(int column, const Candidate& best, double element) const {
    Mailbox& mailbox = mailboxes_[column % 2];
    const unsigned tag = first_tag_ + column;
    const int lane = threadIdx.x % warp_lanes;
    if (lane < 2) mailbox.candidates[blockIdx.x][lane].store(lane == 0 ? best.magnitude : best.rank, tag);
    mailbox.rows[blockIdx.x][lane].store(__double_as_longlong(element), tag);
  }

  // Each thread polls one block, and each polling warp fetches the row of its best candidate.
  __device__ int receive(int column) const {
    const Mailbox& mailbox = mailboxes_[column % 2];
    const unsigned tag = first_tag_ + column;
    const int lane = threadIdx.x % warp_lanes;
    const int warp = threadIdx.x / warp_lanes;
    const int polling_warps = (gridDim.x + warp_lanes - 1) / warp_lanes;
    if (warp < polling_warps) {
      Candidate thread_best{};
      for (bool arrived = threadIdx.x >= gridDim.x; !arrived;) {
        const TaggedWord magnitude = mailbox.candidates[threadIdx.x][0].load();
        const TaggedWord rank = mailbox.candidates[threadIdx.x][1].load();
        arrived = magnitude.has_tag(tag) && rank.has_tag(tag);
        thread_best = {magnitude.get_bits(), static_cast<unsigned>(rank.get_bits())};
      }
      const Candidate best = reduce_warp(thread_best);
      const TaggedWord& source =
          mailbox.rows[min(warp * warp_lanes + find_lane(best, thread_best), gridDim.x - 1)][lane];
      TaggedWord element = source.load();
      while (!element.has_tag(tag)) element = source.load();
      received_[column % 2].rows[warp][lane] = __longlong_as_double(element.get_bits());
      if (lane == 0) received_[column % 2].candidates[warp] = best;
    }
    __syncthreads();
    return polling_warps;
  }

 private:
  // 64 bits for other blocks. Each half is stored atomically with a tag, so the reader needs no fence.
  struct alignas(16) TaggedWord {
    unsigned long long low, high;

    __device__ void store(unsigned long long bits, unsigned tag) {
      asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(this), "l"(bits << 32 | tag),
                   "l"(bits >> 32 << 32 | tag));
    }
    __device__ TaggedWord load() const {
      TaggedWord word;
      asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(word.low), "=l"(word.high) : "l"(this));
      return word;
    }
    __device__ bool has_tag(unsigned tag) const {
      return static_cast<unsigned>(low) == tag && static_cast<unsigned>(high) == tag;
    }
    __device__ unsigned long long get_bits() const { return high >> 32 << 32 | low >> 32; }
  };

  struct Mailbox {
    TaggedWord candidates[max_leaf_blocks][2];
    TaggedWord rows[max_leaf_blocks][warp_lanes];
  };
  static_assert(2 * sizeof(Mailbox) <= mailbox_bytes);

  Mailbox* mailboxes_;
  unsigned first_tag_;
  ReceivedRows* received_;
};

#if CALDGEMM_COMPILES_CLUSTERS && __CUDA_ARCH__ >= 900
// A barrier in each block counts the bytes that arrive. The cluster's own barrier would need a fence, which
// takes longer than the exchange.
class ClusterExchange {
 public:
  __device__ ClusterExchange(const LeafArguments& /*leaf*/, SharedPivotBuffer& shared)
      : received_(__cvta_generic_to_shared(shared.received)),
        arrivals_(__cvta_generic_to_shared(shared.arrivals)) {
    if (threadIdx.x < 2)
      asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(get_barrier(threadIdx.x)));
    asm volatile(
        "fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::
            : "memory");
  }

  __device__ void send(int column, const Candidate& best, double element) const {
    const unsigned lane = threadIdx.x % warp_lanes;
    const unsigned received = received_ + column % 2 * sizeof(ReceivedRows);
    if (lane < gridDim.x) {
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.v2.b64 [%0], {%1, %2}, [%3];" ::"r"(
                       map_to_block(lane, received + blockIdx.x * sizeof(Candidate))),
                   "l"(best.magnitude), "l"(0ULL + best.rank), "r"(map_to_block(lane, get_barrier(column)))
                   : "memory");
    }
    const unsigned destination =
        received + offsetof(ReceivedRows, rows) + (blockIdx.x * warp_lanes + lane) * sizeof(double);
#pragma unroll
    for (unsigned block = 0; block < max_cluster_blocks; ++block) {
      if (block >= gridDim.x) break;
      asm volatile("st.async.shared::cluster.mbarrier::complete_tx::bytes.f64 [%0], %1, [%2];" ::"r"(
                       map_to_block(block, destination)),
                   "d"(element), "r"(map_to_block(block, get_barrier(column)))
                   : "memory");
    }
    if (lane == 0) {
      asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(get_barrier(column)),
                   "r"(gridDim.x * unsigned{sizeof(ReceivedRows) / ReceivedRows::capacity})
                   : "memory");
    }
  }

  __device__ int receive(int column) const {
    for (unsigned arrived = 0; arrived == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared::cta.b64 p, [%1], %2;"
          "  selp.u32 %0, 1, 0, p; }"
          : "=r"(arrived)
          : "r"(get_barrier(column)), "r"(column / 2 % 2)
          : "memory");
    }
    return gridDim.x;
  }

 private:
  __device__ unsigned get_barrier(unsigned column) const { return arrivals_ + column % 2 * 8; }
  __device__ static unsigned map_to_block(unsigned block, unsigned address) {
    asm("mapa.shared::cluster.u32 %0, %0, %1;" : "+r"(address) : "r"(block));
    return address;
  }

  unsigned received_, arrivals_;  // Addresses in shared memory.
};
#else
// Never launched.
class ClusterExchange : public MailboxExchange {
 public:
  using MailboxExchange::MailboxExchange;
};
#endif

}  // namespace caldgemm::cuda
