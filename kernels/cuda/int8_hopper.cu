// Batched INT8 products on Hopper, with the reduction modulo p in the epilogue, so that 32-bit sums stay in
// registers. A cluster of two blocks computes a 256 x 256 tile. In each block, one warp loads operands by TMA
// and two warpgroups multiply them.
#include <algorithm>

#include "kernels/cuda/int8.cuh"
#include "kernels/cuda/int8_hopper.hpp"

namespace caldgemm::cuda {
namespace {

constexpr int cluster_blocks = 2, tile_edge = cluster_blocks * box_lines, stage_count = 4;
constexpr int consumer_warps = 8, block_threads = (consumer_warps + 1) * warp_lanes;
// A stage holds two boxes of A, which both blocks receive by multicast, and the block's own box of B.
constexpr unsigned box_bytes = box_lines * int8::term_step, stage_bytes = 3 * box_bytes;
// The 128-byte swizzle repeats after 1024 bytes, so the stages are aligned to that.
constexpr unsigned swizzle_period = 1024, shared_bytes = stage_count * stage_bytes + swizzle_period;
// Concurrent clusters cover a square of about this many tiles on each side, and share its operands in L2.
constexpr int band_tiles = 8;

struct Schedule {
  int row_tiles, col_tiles, tile_count;
  int resident_clusters, tiles_per_cluster;
};

struct Tile {
  int plane, row, col;
};

// Calls `visit` for each of this cluster's tiles. `col` is the first column of the calling block's half.
template <class Visit>
__device__ void for_each_tile(const Schedule& s, const Visit& visit) {
  const int cluster = blockIdx.x / cluster_blocks;
  int index = cluster / s.resident_clusters * s.resident_clusters * s.tiles_per_cluster +
              cluster % s.resident_clusters;
  for (int i = 0; i < s.tiles_per_cluster && index < s.tile_count; ++i, index += s.resident_clusters) {
    const int in_plane = index % (s.row_tiles * s.col_tiles);
    const int first_row = in_plane / (band_tiles * s.col_tiles) * band_tiles;
    const int in_band = in_plane - first_row * s.col_tiles;
    const int height = min(band_tiles, s.row_tiles - first_row);
    visit(Tile{index / (s.row_tiles * s.col_tiles), (first_row + in_band % height) * tile_edge,
               in_band / height * tile_edge + static_cast<int>(blockIdx.x % cluster_blocks) * box_lines});
  }
}

// The shared-memory addresses of the ring of stages, and the number of stages that this thread has passed.
struct Ring {
  unsigned stages, barriers, position;

  __device__ unsigned get_stage() const { return stages + position % stage_count * stage_bytes; }
  __device__ unsigned get_full_barrier() const { return barriers + position % stage_count * 16; }
  __device__ unsigned get_empty_barrier() const { return get_full_barrier() + 8; }
  __device__ unsigned get_parity() const { return position / stage_count % 2; }
};

__device__ void wait_for_phase(unsigned barrier, unsigned parity) {
  asm volatile(
      "{ .reg .pred done; retry: mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1; @!done bra retry; }"
      :
      : "r"(barrier), "r"(parity)
      : "memory");
}

// Each consumer warp arrives at the barrier of both blocks, since either may overwrite the stage.
__device__ void release_stage(unsigned barrier) {
  const unsigned block = threadIdx.x % warp_lanes;
  if (block >= cluster_blocks) return;
  asm volatile(
      "{ .reg .b32 remote; mapa.shared::cluster.u32 remote, %0, %1;"
      "  mbarrier.arrive.shared::cluster.b64 _, [remote]; }"
      :
      : "r"(barrier), "r"(block)
      : "memory");
}

__device__ void synchronize_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

__device__ void load_tile(const HopperProduct& product, const Tile& tile, Ring& ring) {
  const int rank = blockIdx.x % cluster_blocks;
  for (int term = 0; term < product.terms; term += int8::term_step, ++ring.position) {
    const unsigned full = ring.get_full_barrier();
    wait_for_phase(ring.get_empty_barrier(), ring.get_parity() ^ 1);
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(full), "n"(stage_bytes)
                 : "memory");
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster"
        " [%0], [%1, {%3, %4, %5}], [%2], %6;" ::"r"(ring.get_stage() + rank * box_bytes),
        "l"(&product.a), "r"(full), "r"(term), "r"(tile.row + rank * box_lines), "r"(tile.plane),
        "h"(uint16_t{(1 << cluster_blocks) - 1})
        : "memory");
    asm volatile(
        "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        " [%0], [%1, {%3, %4, %5}], [%2];" ::"r"(ring.get_stage() + 2 * box_bytes),
        "l"(&product.b), "r"(full), "r"(term), "r"(tile.col), "r"(tile.plane)
        : "memory");
  }
}

// A thread's part of 256 rows and 64 columns. Element 4 * i + 2 * h + e is in row 8 * i + 2 * (lane % 4) + e
// and in column 16 * (warp % 4) + 8 * h + lane / 4.
using Accumulators = int32_t[128];

// wgmma's descriptor of lines of 128 bytes with the 128-byte swizzle.
__device__ uint64_t make_descriptor(unsigned address) {
  return uint64_t{1} << 62 | uint64_t{swizzle_period / 16} << 32 | (address & 0x3FFFF) / 16;
}

#define CALDGEMM_8_SUMS(i)                                                                   \
  "+r"(sums[i]), "+r"(sums[i + 1]), "+r"(sums[i + 2]), "+r"(sums[i + 3]), "+r"(sums[i + 4]), \
      "+r"(sums[i + 5]), "+r"(sums[i + 6]), "+r"(sums[i + 7])
#define CALDGEMM_32_SUMS(i) \
  CALDGEMM_8_SUMS(i), CALDGEMM_8_SUMS(i + 8), CALDGEMM_8_SUMS(i + 16), CALDGEMM_8_SUMS(i + 24)
#define CALDGEMM_10_OPERANDS(tens)                                                                     \
  "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, %" #tens "5, %" #tens "6, %" #tens \
  "7, %" #tens "8, %" #tens "9, "

// Multiplies 32 terms. B is wgmma's left operand, so that a thread's sums run down the columns of C.
__device__ __forceinline__ void multiply_async(Accumulators& sums, uint64_t b, uint64_t a, int accumulates) {
  // clang-format off
  asm volatile(
      "{ .reg .pred add; setp.ne.b32 add, %130, 0; wgmma.mma_async.sync.aligned.m64n256k32.s32.s8.s8 {"
      CALDGEMM_10_OPERANDS() CALDGEMM_10_OPERANDS(1) CALDGEMM_10_OPERANDS(2) CALDGEMM_10_OPERANDS(3)
      CALDGEMM_10_OPERANDS(4) CALDGEMM_10_OPERANDS(5) CALDGEMM_10_OPERANDS(6) CALDGEMM_10_OPERANDS(7)
      CALDGEMM_10_OPERANDS(8) CALDGEMM_10_OPERANDS(9) CALDGEMM_10_OPERANDS(10) CALDGEMM_10_OPERANDS(11)
      "%120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, add; }"
      : CALDGEMM_32_SUMS(0), CALDGEMM_32_SUMS(32), CALDGEMM_32_SUMS(64), CALDGEMM_32_SUMS(96)
      : "l"(b), "l"(a), "r"(accumulates));
  // clang-format on
}

__device__ __forceinline__ void multiply_tile(int terms, Ring& ring, Accumulators& sums) {
  const unsigned b_offset = 2 * box_bytes + threadIdx.x / (4 * warp_lanes) * (box_bytes / 2);
  unsigned previous_barrier = 0;
  for (int term = 0; term < terms; term += int8::term_step, ++ring.position) {
    wait_for_phase(ring.get_full_barrier(), ring.get_parity());
    const uint64_t a = make_descriptor(ring.get_stage());
    const uint64_t b = make_descriptor(ring.get_stage() + b_offset);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
    for (int i = 0; i < int8::term_step / 32; ++i) multiply_async(sums, b + 2 * i, a + 2 * i, term + i);
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 1;" ::: "memory");
    if (term > 0) release_stage(previous_barrier);
    previous_barrier = ring.get_empty_barrier();
  }
  asm volatile("wgmma.wait_group.sync.aligned 0;"
               : CALDGEMM_32_SUMS(0), CALDGEMM_32_SUMS(32), CALDGEMM_32_SUMS(64), CALDGEMM_32_SUMS(96)
               :
               : "memory");
  release_stage(previous_barrier);
}

// Stores the thread's 16 sums of one column in a group of 64 rows, which start at `sums[first]`.
__device__ __forceinline__ void store_group(const Accumulators& sums, int first, bool adds,
                                            const int8::Modulus& /*modulus*/, int32_t* group) {
#pragma unroll
  for (int i = 0; i < 8; ++i) {
    int2& pair = reinterpret_cast<int2*>(group)[4 * i + threadIdx.x % 4];
    const int2 old = adds ? pair : int2{};
    pair = {old.x + sums[first + 4 * i], old.y + sums[first + 4 * i + 1]};
  }
}

// As residues, in the order of get_stored_row().
__device__ __forceinline__ void store_group(const Accumulators& sums, int first, bool adds,
                                            const int8::Modulus& modulus, int8_t* group) {
  uint4& stored = reinterpret_cast<uint4*>(group)[threadIdx.x % 4];
  const uint4 old = adds ? stored : uint4{};
  const auto reduce_word = [&](int word, unsigned old_word) {
    const auto reduce_byte = [&](int byte) {
      return modulus.reduce(sums[first + 8 * word + byte / 2 * 4 + byte % 2] +
                            static_cast<int8_t>(old_word >> 8 * byte));
    };
    return pack_bytes(reduce_byte(0), reduce_byte(1), reduce_byte(2), reduce_byte(3));
  };
  stored = {reduce_word(0, old.x), reduce_word(1, old.y), reduce_word(2, old.z), reduce_word(3, old.w)};
}

template <class Sum, bool adds>
__global__ void __cluster_dims__(cluster_blocks, 1, 1) __launch_bounds__(block_threads, 1)
    multiply_planes(const __grid_constant__ HopperProduct product, const int8::Planes<Sum> to,
                    const Schedule schedule) {
  extern __shared__ char stages[];
  __shared__ uint64_t barriers[stage_count][2];
  Ring ring{static_cast<unsigned>(__cvta_generic_to_shared(stages) + swizzle_period - 1) & -swizzle_period,
            static_cast<unsigned>(__cvta_generic_to_shared(barriers)), 0};
  if (threadIdx.x < stage_count) {
    asm volatile(
        "mbarrier.init.shared::cta.b64 [%0], 1; mbarrier.init.shared::cta.b64 [%0 + 8], %1;"
        "fence.mbarrier_init.release.cluster;" ::"r"(ring.barriers + 16 * threadIdx.x),
        "n"(cluster_blocks * consumer_warps)
        : "memory");
  }
  synchronize_cluster();
  const int warp = __shfl_sync(all_lanes, threadIdx.x / warp_lanes, 0);
  if (warp < consumer_warps) {
    Accumulators sums{};
    for_each_tile(schedule, [&](const Tile& tile) {
      multiply_tile(product.terms, ring, sums);
      const int8::Modulus modulus = product.moduli[tile.plane / product.planes_per_modulus];
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        const int col = tile.col + 16 * warp + 8 * h + threadIdx.x % warp_lanes / 4;
        Sum* const column = to.data + tile.plane * to.stride + col * to.ld + tile.row;
#pragma unroll
        for (int row = 0; row < tile_edge; row += int8::row_group) {
          if (col < to.cols && tile.row + row < to.rows)
            store_group(sums, row / 2 + 2 * h, adds, modulus, column + row);
        }
      }
    });
  } else if (threadIdx.x % warp_lanes == 0) {
    for_each_tile(schedule, [&](const Tile& tile) { load_tile(product, tile, ring); });
  }
  // A block must not exit while the other can still signal its barriers.
  synchronize_cluster();
}

}  // namespace

template <class Sum>
cudaError_t launch_hopper_product(const HopperProduct& product, bool adds, const int8::Planes<Sum>& to,
                                  int multiprocessors, cudaStream_t stream) {
  // A cluster exits after about this many terms, 0.1 ms, so that streams of higher priority get
  // multiprocessors.
  constexpr int terms_per_cluster = 16384;
  Schedule s{divide_up(to.rows, tile_edge), divide_up(to.cols, tile_edge)};
  s.tile_count = s.row_tiles * s.col_tiles * to.count;
  s.resident_clusters = std::min(s.tile_count, std::max(1, multiprocessors / cluster_blocks));
  s.tiles_per_cluster = divide_up(terms_per_cluster, product.terms);
  const int waves = divide_up(s.tile_count, s.resident_clusters * s.tiles_per_cluster);
  const auto kernel = adds ? multiply_planes<Sum, true> : multiply_planes<Sum, false>;
  cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  kernel<<<waves * s.resident_clusters * cluster_blocks, block_threads, shared_bytes, stream>>>(product, to,
                                                                                                s);
  return cudaGetLastError();
}

template cudaError_t launch_hopper_product(const HopperProduct&, bool, const int8::Planes<int8_t>&, int,
                                           cudaStream_t);
template cudaError_t launch_hopper_product(const HopperProduct&, bool, const int8::Planes<int32_t>&, int,
                                           cudaStream_t);

}  // namespace caldgemm::cuda
