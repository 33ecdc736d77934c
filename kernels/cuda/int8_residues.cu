// Conversion to residues and back. These kernels arrange the memory accesses; the arithmetic is the host's.
#include <cuda_pipeline_primitives.h>

#include "kernels/cuda/int8.cuh"

namespace caldgemm::cuda {
namespace {

constexpr int warps = 8, block_threads = warps * warp_lanes;
// A block converts the elements of `term_step` rows of the planes, and each lane packs four rows into a word.
constexpr int block_elements = 4096, word_bytes = 4;
static_assert(warp_lanes * word_bytes == int8::term_step);

enum class Content { magnitudes, narrow_residues, wide_residues };

// The part of an encoding that a kernel is compiled for. Single precision is a run-time branch.
template <int split, int parts>
__host__ __device__ constexpr int8::Encoding make_encoding(int moduli = int8::max_moduli) {
  return {moduli, split, parts == 2 ? Precision::z : Precision::d};
}

// A block's balanced elements in shared memory, arranged to avoid bank conflicts. A line consists of values:
// its terms, or their real and imaginary parts.
template <int split, int parts>
struct StagedLines {
  static constexpr int terms = int8::term_step * split, lines = block_elements / (terms * parts);
  static constexpr int lane_values = word_bytes * split * parts,
                       group = warp_lanes + word_bytes / (split * parts);

  double values[lines][lane_values * group + 1];

  __device__ double& at(unsigned line, unsigned value) {
    return values[line][value % lane_values * group + value / lane_values];
  }

  template <bool contiguous>
  __device__ void load(const int8::Lines& from, int64_t first_line, int64_t first_term) {
    constexpr int count = block_elements / parts / block_threads;
    constexpr int line_stride = contiguous ? block_threads / terms : 0;
    constexpr int term_stride = contiguous ? 0 : block_threads / lines;
    const unsigned line = contiguous ? threadIdx.x / terms : threadIdx.x % lines;
    const unsigned term = contiguous ? threadIdx.x % terms : threadIdx.x / lines;
    int8::Element<parts> stored[count];
    double factors[count];
    load_elements<line_stride, term_stride>(from, first_line + line, first_term + term, stored, factors);
#pragma unroll
    for (int e = 0; e < count * parts; ++e) {
      const int i = e / parts;
      at(line + i * line_stride, (term + i * term_stride) * parts + e % parts) =
          stored[i][e % parts] * factors[i];
    }
  }
};

// Stores the residues of a lane's values, one word in each plane.
template <int split, int parts>
__device__ void store_residues(const int8::ScaledElement (&x)[split][word_bytes * split * parts], bool is_b,
                               const int8::ResidueSystem& system, int8_t* word, int64_t stride) {
  constexpr int8::Encoding encoding = make_encoding<split, parts>();
  constexpr int width = split * parts;
#pragma unroll(2 / width)
  for (int index = 0; index < system.count; ++index) {
    const int8::ResidueSystem::Entry& entry = system.entries[index];
    std::array<int32_t, int8::Encoding::max_planes_per_modulus> sums[word_bytes];
#pragma unroll
    for (int i = 0; i < word_bytes; ++i) {
      const auto fold = [&](int line, int value) {
        return entry.fold(x[line % split][width * i + value % width]);
      };
      sums[i] =
          encoding.combine_operands({{{fold(0, 0), fold(0, 1)}, {fold(1, 0), fold(1, 1)}}}, entry.root, is_b);
    }
#pragma unroll
    for (int plane = 0; plane < encoding.get_planes_per_modulus(); ++plane, word += stride) {
      const auto reduce = [&](int i) { return entry.modulus.reduce(sums[i][plane]); };
      *reinterpret_cast<unsigned*>(word) = pack_bytes(reduce(0), reduce(1), reduce(2), reduce(3));
    }
  }
}

template <Content content, int split, int parts>
__global__ void __launch_bounds__(block_threads, split == 2 ? 3 : 4)
    convert(const int8::Lines from, const int8::ResidueSystem system, const int8::Planes<int8_t> to) {
  using Staged = StagedLines<split, parts>;
  __shared__ Staged staged;
  __shared__ double scales[Staged::lines];
  const auto term_blocks = static_cast<unsigned>(to.rows / int8::term_step);
  const int64_t first_line = int64_t{blockIdx.x / term_blocks} * Staged::lines;
  const int64_t first_row = int64_t{blockIdx.x % term_blocks} * int8::term_step;
  // Loaded first, so that its latency overlaps that of the elements.
  const int8::LineNorms norms = from.norms[min(first_line + threadIdx.x % Staged::lines, from.count - 1)];
  from.term_stride == 1 ? staged.template load<true>(from, first_line, first_row * split)
                        : staged.template load<false>(from, first_line, first_row * split);
  if (threadIdx.x < Staged::lines) {
    scales[threadIdx.x] = content == Content::magnitudes
                              ? norms.get_magnitude_scale()
                              : int8::power_of_two(system.get_scale_exponent(norms.squares));
  }
  __syncthreads();
  const unsigned lane = threadIdx.x % warp_lanes;
#pragma unroll 1
  for (unsigned line = threadIdx.x / warp_lanes * split;
       line < Staged::lines && first_line + line < from.count; line += warps * split) {
    const auto get_scaled = [&](int i, int value) {
      return staged.at(line + i, lane * Staged::lane_values + value) * scales[line + i];
    };
    int8_t* const word = &to(first_row + lane * word_bytes, (first_line + line) / split, 0);
    if constexpr (content == Content::magnitudes) {
      const auto truncate = [&](int term) {
        return int8::truncate_magnitude(
            int8::Element<>{get_scaled(0, parts * term), parts == 2 ? get_scaled(0, 2 * term + 1) : 0});
      };
      *reinterpret_cast<unsigned*>(word) = pack_bytes(truncate(0), truncate(1), truncate(2), truncate(3));
    } else {
      int8::ScaledElement integers[split][Staged::lane_values];
#pragma unroll
      for (int e = 0; e < split * Staged::lane_values; ++e) {
        integers[e % split][e / split] =
            int8::round_to_integer<content == Content::wide_residues>(get_scaled(e % split, e / split));
      }
      if (split == 2 && from.is_b) {
        store_residues<split, parts>(integers, true, system, word, to.stride);
      } else {
        store_residues<split, parts>(integers, false, system, word, to.stride);
      }
    }
  }
}

// A thread reduces the 16 rows of a group that are stored together.
__global__ void __launch_bounds__(block_threads)
    reduce(const int8::Planes<int32_t> sums, const int8::Modulus modulus, bool adds, int8_t* residues) {
  const int64_t piece = int64_t{blockIdx.x} * block_threads + threadIdx.x;
  const auto col = static_cast<unsigned>(piece) / static_cast<unsigned>(sums.ld / 16);
  if (col >= sums.cols) return;
  const int2* const pairs =
      reinterpret_cast<const int2*>(sums.data + piece / 4 * int8::row_group) + piece % 4;
  uint4& stored = reinterpret_cast<uint4*>(residues)[piece];
  const uint4 old = adds ? stored : uint4{};
  const auto reduce_word = [&](int word, unsigned old_word) {
    const int2 low = pairs[8 * word];
    const int2 high = pairs[8 * word + 4];
    const auto add = [&](int32_t sum, int byte) {
      return modulus.reduce(sum + static_cast<int8_t>(old_word >> 8 * byte));
    };
    return pack_bytes(add(low.x, 0), add(low.y, 1), add(high.x, 2), add(high.y, 3));
  };
  stored = {reduce_word(0, old.x), reduce_word(1, old.y), reduce_word(2, old.z), reduce_word(3, old.w)};
}

// A block loads `block_threads` rows of a few columns of all planes. Each thread then completes four values
// of C: one row of four columns, or in each of two columns a complex element or Strassen's two rows.
template <bool wide, int split, int parts>
__global__ void __launch_bounds__(block_threads, wide ? 3 : 4)
    reconstruct(const ReconstructArguments tile, const int8::ResidueSystem system) {
  constexpr int8::Encoding encoding = make_encoding<split, parts>(
      wide ? int8::max_moduli : int8::get_max_narrow_moduli(make_encoding<split, parts>().precision));
  constexpr int elements = 4 / parts, cols = elements / split, stored_cols = cols / split;
  constexpr int column_loads = block_threads / sizeof(uint4), plane_loads = stored_cols * column_loads;
  constexpr int planes_per_pass = block_threads / plane_loads, plane_bytes = stored_cols * block_threads;
  constexpr int modulus_bytes = encoding.get_planes_per_modulus() * plane_bytes;
  constexpr int passes =
      divide_up(divide_up(encoding.moduli, 2) * 2 * encoding.get_planes_per_modulus(), planes_per_pass);
  __shared__ uint4 staged[passes][block_threads];
  const int8::Planes<int8_t>& products = tile.products;
  const int64_t loaded_row = blockIdx.x * block_threads + threadIdx.x % column_loads * sizeof(uint4);
  const int64_t loaded_col = blockIdx.y * stored_cols + threadIdx.x % plane_loads / column_loads;
#pragma unroll
  for (int pass = 0; pass < passes; ++pass) {
    const int plane = pass * planes_per_pass + threadIdx.x / plane_loads;
    if (plane < products.count && loaded_row < products.ld && loaded_col < products.cols)
      __pipeline_memcpy_async(&staged[pass][threadIdx.x], &products(loaded_row, loaded_col, plane),
                              sizeof(uint4));
  }
  __pipeline_commit();
  const int8::Output& c = tile.c;
  const int64_t first_row = int64_t{blockIdx.x * block_threads + threadIdx.x} * split;
  const int64_t first_col = int64_t{blockIdx.y} * cols;
  // Clamped indices need no branches, so all loads are in flight together.
  const auto get_row = [&](int e) { return min(first_row + e % split, c.rows - 1); };
  const auto get_col = [&](int e) { return min(first_col + e / split, c.cols - 1); };
  double a_squares[elements], b_squares[elements];
#pragma unroll
  for (int e = 0; e < elements; ++e) {
    a_squares[e] = __ldg(&tile.a[get_row(e)].squares);
    b_squares[e] = __ldg(&tile.b[get_col(e)].squares);
  }
  int8::Element<parts> old_values[elements]{};
  const auto load_old_values = [&](const auto* data) {
#pragma unroll
    for (int v = 0; v < 4; ++v)
      old_values[v / parts][v % parts] =
          data[(get_row(v / parts) + get_col(v / parts) * c.ld) * parts + v % parts];
  };
  if (c.is_read()) {
    is_single_precision(c.precision) ? load_old_values(static_cast<const float*>(c.data))
                                     : load_old_values(static_cast<const double*>(c.data));
  }
  int exponents[elements];
#pragma unroll
  for (int e = 0; e < elements; ++e)
    exponents[e] = system.get_scale_exponent(a_squares[e]) + system.get_scale_exponent(b_squares[e]);
  __pipeline_wait_prior(0);
  __syncthreads();
  const int8_t* residues = reinterpret_cast<const int8_t*>(staged) + get_stored_row(threadIdx.x);
  int8::Reconstruction<wide> integers[elements][parts];
  for (int pair = 0; 2 * pair < system.count; ++pair, residues += 2 * modulus_bytes) {
#pragma unroll
    for (int v = 0; v < 4; ++v) {
      const int e = v / parts;
      const auto get_residue = [&](int index) {
        return encoding.combine_products(
            residues + index * modulus_bytes + e / (split * split) * block_threads, plane_bytes, e % split,
            e / split % split, v % parts);
      };
      integers[e][v % parts].add_pair(system, pair, v % parts, get_residue(0), get_residue(1));
    }
  }
#pragma unroll
  for (int e = 0; e < elements; ++e) {
    int8::Element<parts> product;
#pragma unroll
    for (int part = 0; part < parts; ++part)
      product[part] = integers[e][part].finish(system) * int8::power_of_two(-exponents[e]);
    const int64_t row = first_row + e % split, col = first_col + e / split;
    if (row < c.rows && col < c.cols) c.update(row, col, product, old_values[e]);
  }
}

template <Content content>
auto select_convert_kernel(int split, int parts) {
  if constexpr (content != Content::magnitudes) {
    if (split == 2) return convert<content, 2, 1>;
  }
  return parts == 2 ? convert<content, 1, 2> : convert<content, 1, 1>;
}

template <bool wide>
auto select_reconstruct_kernel(int split, int parts) {
  return split == 2   ? reconstruct<wide, 2, 1>
         : parts == 2 ? reconstruct<wide, 1, 2>
                      : reconstruct<wide, 1, 1>;
}

}  // namespace

cudaError_t launch_convert(const int8::Lines& lines, int8::Encoding encoding,
                           const int8::ResidueSystem& system, const int8::Planes<int8_t>& to,
                           cudaStream_t stream) {
  const int parts = is_complex_precision(lines.precision) ? 2 : 1;
  const auto kernel = encoding.moduli == 0 ? select_convert_kernel<Content::magnitudes>(1, parts)
                      : encoding.is_wide()
                          ? select_convert_kernel<Content::wide_residues>(encoding.split, parts)
                          : select_convert_kernel<Content::narrow_residues>(encoding.split, parts);
  const unsigned blocks = divide_up(lines.count, StagedLines<1, 1>::lines / (encoding.split * parts)) *
                          (to.rows / int8::term_step);
  kernel<<<blocks, block_threads, 0, stream>>>(lines, system, to);
  return cudaGetLastError();
}

cudaError_t launch_reduce(const int8::Planes<int32_t>& sums, int8::Modulus modulus, bool adds,
                          int8_t* residues, cudaStream_t stream) {
  reduce<<<divide_up(sums.ld / 16 * sums.cols, block_threads), block_threads, 0, stream>>>(sums, modulus,
                                                                                           adds, residues);
  return cudaGetLastError();
}

cudaError_t launch_reconstruct(const ReconstructArguments& tile, int8::Encoding encoding,
                               const int8::ResidueSystem& system, cudaStream_t stream) {
  const int split = encoding.split;
  const int parts = is_complex_precision(encoding.precision) ? 2 : 1;
  const auto kernel = encoding.is_wide() ? select_reconstruct_kernel<true>(split, parts)
                                         : select_reconstruct_kernel<false>(split, parts);
  const dim3 blocks(divide_up(tile.c.rows, block_threads * split),
                    divide_up(tile.c.cols, 4 / (split * parts)));
  kernel<<<blocks, block_threads, 0, stream>>>(tile, system);
  return cudaGetLastError();
}

}  // namespace caldgemm::cuda
