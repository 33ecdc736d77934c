#include "caldgemm/cpu/serial_gemm.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <new>

#include "caldgemm/cpu/unaligned.hpp"

namespace caldgemm {
namespace {

// Of B and C together, in one group of columns.
constexpr int64_t group_elements = 16384;
// The columns of a transposed B that are copied at a time.
constexpr int64_t copied_group_cols = 32;

int64_t get_l2_cache_bytes() {
  static const int64_t bytes = std::clamp<int64_t>(sysconf(_SC_LEVEL2_CACHE_SIZE), 512 << 10, 2 << 20);
  return bytes;
}

// The size of the fewest, nearly equal parts of `total` that do not exceed `max_size`.
int64_t get_even_part(int64_t total, int64_t max_size) {
  return total <= max_size ? total : ceil_div(total, ceil_div(total, max_size));
}

// Whether all operands may be prefetched at once.
template <class T>
bool fits_cache(const Product<T, OnHost>& product) {
  const auto [m, n, k] = product.shape();
  constexpr int64_t max_elements = int64_t{3} * 192 * 192 * sizeof(double) / sizeof(T);
  return std::max({m, n, k}) <= max_elements && m * k + k * n + m * n <= max_elements;
}

template <class T>
void scale_matrix(const HostMatrix<T>& c, T beta) {
  for (int64_t j = 0; j < c.cols && beta != T{1}; ++j) {
    for (int64_t i = 0; i < c.rows; ++i) {
      T* const element = c.data + i + j * c.ld;
      store_unaligned(element, beta == T{} ? T{} : beta * load_unaligned(element));
    }
  }
}

// The rows of a transposed B may lie far apart, and then evict each other from the caches and the TLB. The
// real kernel can read a complex B only as it is stored.
template <class T>
bool needs_copy_of_b(const Product<T, OnHost>& product) {
  if constexpr (is_complex<T>) return product.b.transposed || product.b.conjugated;
  return product.b.transposed && product.b.stored.ld > 192;
}

template <class T>
Operand<T, OnHost> copy_operand(const Operand<T, OnHost>& b, T* buffer) {
  const int64_t k = b.rows();
  const int64_t n = b.cols();
  for (int64_t l = 0; l < k; ++l) {
    if constexpr (is_complex<T>) {
      for (int64_t j = 0; j < n; ++j) store_unaligned(buffer + l + j * k, load_element(b, l, j));
    } else {
      std::memcpy(buffer + l * n, static_cast<const void*>(b.stored.data + l * b.stored.ld), n * sizeof(T));
    }
  }
  return is_complex<T> ? Operand<T, OnHost>{{buffer, k, n, k}} : Operand<T, OnHost>{{buffer, n, k, n}, true};
}

// In real elements.
template <class T>
int64_t get_packed_size(int64_t m, int64_t k) {
  return round_up(m * component_count<T>, max_vector_bytes / sizeof(RealOf<T>)) * k * component_count<T>;
}

}  // namespace

template <class T>
Shape SerialGemm<T>::get_block_shape(int64_t k) noexcept {
  // The packed block takes half of the L2 cache, and the microkernel's columns of B half of the L1 cache.
  const int64_t max_depth = get_l2_cache_bytes() >= 1 << 20 ? 384 : 256;
  const int64_t depth = get_even_part(k, max_depth / component_count<T>);
  const int64_t rows = get_l2_cache_bytes() / 2 / (depth * component_count<T> * int64_t{sizeof(T)});
  return {std::clamp<int64_t>(rows / gemm_row_granularity, 1, 10) * gemm_row_granularity, 0, depth};
}

template <class T>
auto SerialGemm<T>::reserve_buffer(const Shape& block) noexcept -> Real* {
  const size_t size = get_packed_size<T>(block.m, block.k) + block.k * block.n * component_count<T>;
  if (size <= inline_buffer_.size()) return inline_buffer_.data();
  if (size > heap_size_) {
    heap_buffer_.reset(new (std::nothrow) Real[size + max_vector_bytes]);
    heap_size_ = heap_buffer_ ? size : 0;
  }
  void* start = heap_buffer_.get();
  size_t space = max_vector_bytes;
  return start != nullptr ? static_cast<Real*>(std::align(max_vector_bytes, 1, start, space)) : nullptr;
}

template <class T>
void SerialGemm<T>::multiply(const Problem& product, const Problem* next) noexcept {
  const auto [m, n, k] = product.shape();
  if (product.c.empty()) return;
  if (k == 0 || product.alpha == T{}) return scale_matrix(product.c, product.beta);

  constexpr int64_t min_block_size = 48 / component_count<T>;
  Shape block = std::max(m, k) <= 2 * min_block_size ? Shape{m, 0, k} : get_block_shape(k);
  if (m > block.m) block.m = round_up(get_even_part(m, block.m), gemm_row_granularity / 2);
  block = {std::min(m, block.m), needs_copy_of_b(product) ? copied_group_cols : 0, block.k};
  Real* buffer = reserve_buffer(block);
  if (buffer == nullptr) {
    block = {min_block_size, copied_group_cols, min_block_size};
    buffer = inline_buffer_.data();
  }
  if (m <= block.m && k <= block.k) return multiply_block(product, next, buffer);

  const auto get_block = [&](int64_t row, int64_t first) {
    return product.block({row, 0, std::min(block.m, product.c.rows - row), product.c.cols})
        .slice(first, std::min(block.k, product.a.cols() - first));
  };
  Problem current = get_block(0, 0);
  for (int64_t row = 0; row < m; row += block.m) {
    for (int64_t first = row == 0 ? block.k : 0; first < k; first += block.k) {
      const Problem following = get_block(row, first);
      // With so few columns there is too little arithmetic to overlap a prefetch with.
      multiply_block(current, n > 4 ? &following : nullptr, buffer);
      current = following;
    }
  }
  multiply_block(current, next, buffer);
}

template <class T>
void SerialGemm<T>::multiply_block(const Problem& block, const Problem* next, Real* buffer) {
  const auto [m, n, k] = block.shape();
  const GemmKernels<T> kernels = select_gemm_kernels<T>(m);
  kernels.pack(block.a, block.alpha, buffer);
  const Real alpha = is_complex<T> ? Real{1} : std::real(block.alpha);
  const bool has_real_beta = std::imag(block.beta) == 0;
  if (!has_real_beta) scale_matrix(block.c, block.beta);
  const Real beta = has_real_beta ? std::real(block.beta) : 1;

  const bool copies_b = needs_copy_of_b(block);
  const int64_t group_cols = copies_b            ? copied_group_cols
                             : fits_cache(block) ? n
                                                 : round_up(group_elements / (m + k), 8);
  const auto multiply_group = [&](const Problem& group, const Problem* following) {
    Prefetcher prefetcher;
    if (following != nullptr) prefetcher.add_operands(group, *following);
    T* const copy = reinterpret_cast<T*>(buffer + get_packed_size<T>(group.c.rows, group.a.cols()));
    const Operand<T, OnHost> b = copies_b ? copy_operand(group.b, copy) : group.b;
    kernels.multiply({alpha,
                      buffer,
                      {view_as_real<const Real>(b.stored), b.transposed},
                      beta,
                      view_as_real<Real>(group.c)},
                     prefetcher);
  };
  if (next != nullptr && !fits_cache(*next)) next = nullptr;
  if (n <= group_cols) return multiply_group(block, next);
  Problem group = block.block({0, 0, m, group_cols});
  for (int64_t col = group_cols; col < n; col += group_cols) {
    const Problem following = block.block({0, col, m, std::min(group_cols, n - col)});
    multiply_group(group, &following);
    group = following;
  }
  multiply_group(group, next);
}

#define CALDGEMM_INSTANTIATE(T) template class SerialGemm<T>;
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
