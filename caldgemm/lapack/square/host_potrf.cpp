#include "caldgemm/lapack/square/host_potrf.hpp"

#include <algorithm>
#include <vector>

#include "caldgemm/cpu/small_cholesky.hpp"
#include "caldgemm/lapack/square/cholesky_steps.hpp"

namespace caldgemm::lapack {
namespace {

// The part of a block that lies in the triangle. It does nothing after a pivot that is not positive.
template <class T>
void factor_block(HostSteps<T>& steps, const HostTriangle<T>& a, const Lines& rows, const Lines& cols) {
  const auto has_factors = [&](int64_t order) {
    return find_nonpositive_pivot(view_diagonal(a.diagonal({0, order}).stored)) == 0;
  };
  const auto solve = [&](const Lines& below, const Lines& columns) {
    if (below.count <= 0 || columns.count <= 0 || !has_factors(columns.end())) return;
    if (columns.first > 0) steps.gemm(make_cholesky_update(a, below, columns, {0, columns.first}));
    steps.level3(make_cholesky_solve(a, below, columns));
  };
  const Lines diagonal = make_lines(std::max(rows.first, cols.first), std::min(rows.end(), cols.end()));
  solve(rows, make_lines(cols.first, std::min(cols.end(), diagonal.first)));
  if (diagonal.count <= 0 || !has_factors(diagonal.first)) return;
  if (diagonal.first > 0) {
    const Operand<T, OnHost> factor = make_cholesky_update(a, diagonal, diagonal, {0, diagonal.first}).a;
    steps.level3(make_rank_update(T{-1}, factor, a.diagonal(diagonal)));
  }
  steps.potrf(a.diagonal(diagonal));
  solve(make_lines(diagonal.end(), rows.end()), diagonal);
}

}  // namespace

template <class T>
void factor_halves(HostSteps<T>& steps, const HostTriangle<T>& a) {
  const int64_t half = split_order(a.order());
  const Lines late = make_lines(half, a.order());
  factor_block(steps, a, {0, a.order()}, {0, half});
  factor_block(steps, a, late, late);
}

template <class T>
void finish_potrf(HostSteps<T>& steps, const HostTriangle<T>& a, CommitLog& log) {
  log.for_each_uncommitted({0, 0, a.order(), a.order()}, false, [&](const Rect& stored) {
    const Rect block = a.rect({stored.row, stored.rows}, {stored.col, stored.cols});
    factor_block(steps, a, {block.row, block.rows}, {block.col, block.cols});
  });
}

template <class T>
bool is_leading_block_positive(const HostTriangle<T>& a) {
  const int64_t order = std::min<int64_t>(a.order() / 16, 64);
  if (order == 0) return true;
  std::vector<T> elements(order * order);
  const HostTriangle<T> copy{{elements.data(), order, order, order}, a.lower};
  blend_matrix(a.diagonal({0, order}).stored, copy.stored, T{}, a.get_band());
  // The BLAS's threads may be parked.
  return factor_small_cholesky(elements.data(), order, a.lower ? 1 : order, a.lower ? order : 1);
}

#define CALDGEMM_INSTANTIATE(T)                                                  \
  template void factor_halves(HostSteps<T>&, const HostTriangle<T>&);            \
  template void finish_potrf(HostSteps<T>&, const HostTriangle<T>&, CommitLog&); \
  template bool is_leading_block_positive(const HostTriangle<T>&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lapack
