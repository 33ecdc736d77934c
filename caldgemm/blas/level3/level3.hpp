// The other Level-3 routines on top of GEMM. Any block of the result is a smaller call on the diagonal
// plus products beside it. That one step gives the recursion on halves, a device's tiles, and their recovery.
// A target of the recursion has gemm(product), is_leaf(call) and compute_leaf(call).
#pragma once

#include <algorithm>
#include <bit>
#include <utility>

#include "caldgemm/blas/level3/level3_call.hpp"

namespace caldgemm {

// Calls are split at multiples of each power of two up to twice this, so that a target's diagonal blocks can
// lie on a grid.
constexpr int64_t level3_grid = 128;

template <class Target, class T, class Where>
void level3(Target& target, const Level3<T, Where>& call);

// Some lines of C in SYMM, TRMM or TRSM. In place, the lines that they depend on must be solved
// already (TRSM), or not yet multiplied (TRMM).
template <class Target, class T, class Where>
void compute_level3_lines(Target& target, const Level3<T, Where>& call, const Lines& lines) {
  Lines dependencies{0, lines.first};
  Lines reflected{lines.end(), call.order() - lines.end()};
  if (!call.depends_on_earlier_lines()) std::swap(dependencies, reflected);
  const auto add = [&](T alpha, const Operand<T, Where>& a, const Lines& terms, T beta) {
    if (terms.count == 0) return;
    const Product<T, Where> all = call.side == Side::left ? Product<T, Where>{alpha, a, call.b, beta, call.c}
                                                          : Product<T, Where>{alpha, call.b, a, beta, call.c};
    Product<T, Where> part = all.block(call.rect(lines, {0, call.breadth()})).slice(terms.first, terms.count);
    part.beta = beta;
    target.gemm(part);
  };

  Level3<T, Where> diagonal = call.diagonal(lines);
  if (call.routine == Routine::trsm) {
    add(T{-1}, call.a, dependencies, call.alpha);
    if (dependencies.count > 0) diagonal.alpha = T{1};
    return level3(target, diagonal);
  }
  level3(target, diagonal);
  add(call.alpha, call.a, dependencies, T{1});
  if (call.routine == Routine::symm) add(call.alpha, call.reflect(call.a), reflected, T{1});
}

// The part of a block of C that lies in the triangle of a rank update.
template <class Target, class T, class Where>
void compute_rank_update_block(Target& target, const Level3<T, Where>& call, const Rect& block) {
  // In the terms of a lower triangle.
  const auto multiply = [&](int64_t row, int64_t row_end, int64_t col, int64_t col_end) {
    if (row >= row_end || col >= col_end) return;
    const Rect r = call.lower ? Rect{row, col, row_end - row, col_end - col}
                              : Rect{col, row, col_end - col, row_end - row};
    for (int term = 0; term < call.count_terms(); ++term) target.gemm(call.get_term(term).block(r));
  };
  Lines rows{block.row, block.rows};
  Lines cols{block.col, block.cols};
  if (!call.lower) std::swap(rows, cols);
  const int64_t first = std::max(rows.first, cols.first);
  const int64_t end = std::min(rows.end(), cols.end());
  multiply(std::max(rows.first, cols.end()), rows.end(), cols.first, cols.end());
  if (first >= end) return;
  multiply(first, end, cols.first, first);
  level3(target, call.diagonal({first, end - first}));
}

// Any block of C, under the condition of compute_level3_lines().
template <class Target, class T, class Where>
void compute_level3_block(Target& target, const Level3<T, Where>& call, const Rect& block) {
  if (call.is_rank_update()) return compute_rank_update_block(target, call, block);
  Lines along{block.row, block.rows};
  Lines across{block.col, block.cols};
  if (call.side == Side::right) std::swap(along, across);
  compute_level3_lines(target, call.slice(across), along);
}

// Whether lines must be computed from the last to the first.
template <class T, class Where>
bool runs_backwards(const Level3<T, Where>& call) {
  return call.is_in_place() && call.depends_on_earlier_lines() == (call.routine == Routine::trmm);
}

// One step of the recursion, for an order of at least 2.
template <class Target, class T, class Where>
void compute_level3_halves(Target& target, const Level3<T, Where>& call) {
  const int64_t order = call.order();
  const auto below = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(order - 1)));
  const int64_t half = round_up(order / 2, std::min(below, 2 * level3_grid));
  Lines early{0, half};
  Lines late{half, order - half};
  if (runs_backwards(call)) std::swap(early, late);
  for (const Lines& lines : {early, late}) {
    call.is_rank_update() ? compute_rank_update_block(target, call, {lines.first, 0, lines.count, order})
                          : compute_level3_lines(target, call, lines);
  }
}

// The target must take a call of order 1 as a leaf.
template <class Target, class T, class Where>
void level3(Target& target, const Level3<T, Where>& call) {
  if (call.c.empty()) return;
  target.is_leaf(call) ? target.compute_leaf(call) : compute_level3_halves(target, call);
}

}  // namespace caldgemm
