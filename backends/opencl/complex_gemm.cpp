#include "backends/opencl/complex_gemm.hpp"

#include <algorithm>

namespace caldgemm::opencl {
namespace {

// Each packed operand takes at most 32 MiB, and their product fills a large GPU.
constexpr Shape max_packed_shape{2048, 4096, 512};

}  // namespace

// OpenCL frees a released buffer only after the commands that use it.
template <class T>
DeviceMatrix<T> ComplexGemm::reserve_matrix(PackBuffer& buffer, int64_t rows, int64_t cols) {
  const int64_t ld = round_up(rows, 2), bytes = ld * cols * int64_t{sizeof(T)};
  if (bytes > buffer.bytes) buffer = {context_->allocate(bytes), bytes};
  return {{buffer.memory.get(), 0}, rows, cols, ld};
}

template <class T>
void ComplexGemm::pack(T factor, const Operand<T, OnDevice>& from, const DeviceMatrix<T>& to) {
  const int64_t items = std::min<int64_t>(context_->get_hardware().target.max_group_size, 128);
  const int64_t ld = from.stored.ld;
  context_
      ->get_kernel(real_name<T>, {{"COMPLEX", 1}, {"ITEMS", items}}, {"scalar.cl", "pack_complex.cl"},
                   "pack_complex")
      ->launch(queue_, {ceil_div(to.rows, items), from.cols()}, items, to.rows, cl_int{from.conjugated},
               cl_int{to.cols != from.cols()}, factor, from.stored.data, from.transposed ? ld : 1,
               from.transposed ? 1 : ld, to.data, to.ld);
}

template <class Real>
void ComplexGemm::multiply(GemmLibrary& library, const Product<Complex<Real>, OnDevice>& product) {
  using T = Complex<Real>;
  const auto& [alpha, a, b, beta, c] = product;
  const auto [m, n, k] = product.shape();
  if (c.empty()) return;
  for (int64_t col = 0; col < n; col += max_packed_shape.n) {
    const int64_t cols = std::min(max_packed_shape.n, n - col);
    const DeviceMatrix<T> columns = c.block(0, col, m, cols);
    if (beta.imag() != 0) pack(beta, {columns}, columns);
    const Real real_beta = beta.imag() != 0 ? 1 : beta.real();
    if (count_flops(product) == 0) {
      const DeviceMatrix<Real> scaled = view_as_real<Real>(columns);
      library.gemm<Real>(
          queue_, {0, {scaled.block(0, 0, 2 * m, 0)}, {scaled.block(0, 0, 0, cols)}, real_beta, scaled});
      continue;
    }
    for (int64_t term = 0; term < k; term += max_packed_shape.k) {
      const int64_t depth = std::min(max_packed_shape.k, k - term);
      const DeviceMatrix<T> packed_b = reserve_matrix<T>(b_buffer_, depth, cols);
      pack(alpha, b.block(term, col, depth, cols), packed_b);
      for (int64_t row = 0; row < m; row += max_packed_shape.m) {
        const int64_t rows = std::min(max_packed_shape.m, m - row);
        const DeviceMatrix<T> packed_a = reserve_matrix<T>(a_buffer_, rows, 2 * depth);
        pack(T{1}, a.block(row, term, rows, depth), packed_a);
        library.gemm<Real>(queue_, {1,
                                    {view_as_real<Real>(packed_a)},
                                    {view_as_real<Real>(packed_b)},
                                    term == 0 ? real_beta : 1,
                                    view_as_real<Real>(columns.block(row, 0, rows, cols))});
      }
    }
  }
}

template void ComplexGemm::multiply(GemmLibrary&, const Product<Complex<float>, OnDevice>&);
template void ComplexGemm::multiply(GemmLibrary&, const Product<Complex<double>, OnDevice>&);

}  // namespace caldgemm::opencl
