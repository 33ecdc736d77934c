#include "caldgemm/lapack/square/host_inverse.hpp"

#include <algorithm>
#include <cstring>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/lapack/permutation.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm::lapack {
namespace {

// Each column of the triangle includes its last row if it is lower, and otherwise its first.
template <class T>
Lines find_uncommitted_columns(const HostTriangle<T>& a, CommitLog& log) {
  int64_t first = a.order();
  int64_t end = 0;
  log.for_each_uncommitted({a.lower ? a.order() - 1 : 0, 0, 1, a.order()}, false, [&](const Rect& block) {
    first = std::min(first, block.col);
    end = std::max(end, block.col + block.cols);
  });
  return end == 0 ? Lines() : make_lines(first, end);
}

// lauum for the `late` columns of an upper triangle, or rows of a lower one.
template <class T>
void multiply_late_lines(HostSteps<T>& steps, const HostTriangle<T>& a, const Lines& late) {
  if (late.first > 0) {
    steps.level3(make_triangular_call(Routine::trmm, a.lower ? Side::left : Side::right,
                                      a.diagonal(late).apply(Operation::conjugate_transpose), T{1},
                                      a.block(late, {0, late.first})));
  }
  steps.lauum(a.diagonal(late));
}

// Moves the elements below the diagonal of `from` to `to`, and leaves zeros.
template <class T>
void move_multipliers(const HostMatrix<T>& from, const HostMatrix<T>& to) {
  const auto move_columns = [&](int64_t first, int64_t count) {
    for (int64_t j = first; j < first + count; ++j) {
      void* const column = from.block(j + 1, j, 0, 0).data;
      const size_t bytes = (from.rows - j - 1) * sizeof(T);
      std::memcpy(static_cast<void*>(to.block(j + 1, j, 0, 0).data), column, bytes);
      std::memset(column, 0, bytes);
    }
  };
  parallel_for(from.cols, ceil_div(1 << 17, from.rows), move_columns, get_cpu_thread_count());
}

// Solves X L = inverse(U) for the columns before `end`, from the last to the first.
template <class T>
void solve_for_inverse(HostSteps<T>& steps, const HostMatrix<T>& a, int64_t end,
                       const HostMatrix<T>& workspace) {
  const int64_t n = a.rows;
  for (int64_t width = 0; end > 0; end -= width) {
    width = std::min(end, workspace.cols);
    const int64_t first = end - width;
    const HostMatrix<T> x = a.block(0, first, n, width);
    const HostTriangle<T> l{workspace.block(0, 0, width, width), true, true};
    move_multipliers(x.block(first, 0, n - first, width), workspace);
    if (end < n)
      steps.gemm(
          {T{-1}, {a.block(0, end, n, n - end)}, {workspace.block(width, 0, n - end, width)}, T{1}, x});
    steps.level3(make_triangular_call(Routine::trsm, Side::right, l.apply(), T{1}, x));
  }
}

}  // namespace

// X T = I, so the block beside the diagonal is -X(inner) T(block) inverse(T(outer)).
template <class T>
void invert_halves(HostSteps<T>& steps, const HostTriangle<T>& a) {
  const Lines early{0, split_order(a.order())};
  const Lines late = make_lines(early.end(), a.order());
  const HostTriangle<T> inner = a.diagonal(a.lower ? late : early);
  const HostTriangle<T> outer = a.diagonal(a.lower ? early : late);
  steps.trtri(inner);
  steps.level3(make_triangular_call(Routine::trmm, Side::left, inner.apply(), T{-1}, a.block(late, early)));
  steps.level3(make_triangular_call(Routine::trsm, Side::right, outer.apply(), T{1}, a.block(late, early)));
  steps.trtri(outer);
}

template <class T>
void multiply_halves(HostSteps<T>& steps, const HostTriangle<T>& a) {
  const Lines early{0, split_order(a.order())};
  const Lines late = make_lines(early.end(), a.order());
  const HostMatrix<T> block = a.block(late, early);
  steps.lauum(a.diagonal(early));
  steps.level3(
      make_rank_update(T{1}, a.lower ? make_adjoint(block) : Operand<T, OnHost>{block}, a.diagonal(early)));
  multiply_late_lines(steps, a, late);
}

template <class T>
void finish_inverse(HostSteps<T>& steps, const SquareCall<T>& call, InverseLogs& logs,
                    const HostMatrix<T>& workspace) {
  const HostTriangle<T>& a = call.a;
  const Lines columns = find_uncommitted_columns(a, logs.inverse);
  if (columns.count > 0) steps.trtri(a.diagonal(columns));
  if (call.routine == SquareRoutine::getri) {
    solve_for_inverse(steps, a.stored, columns.end(), workspace);
    unswap_columns(a.stored, call.pivots);
  } else if (call.routine == SquareRoutine::potri) {
    const Lines late = find_uncommitted_columns(a, logs.product);
    if (late.count > 0) a.lower ? steps.lauum(a.diagonal(late)) : multiply_late_lines(steps, a, late);
  }
}

#define CALDGEMM_INSTANTIATE(T)                                         \
  template void invert_halves(HostSteps<T>&, const HostTriangle<T>&);   \
  template void multiply_halves(HostSteps<T>&, const HostTriangle<T>&); \
  template void finish_inverse(HostSteps<T>&, const SquareCall<T>&, InverseLogs&, const HostMatrix<T>&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lapack
