// A whole leaf of the LU in one launch, where the registers of one work-group hold it: ROWS rows of LEAF
// columns in each work-item. Rows never move between items: a swap changes only the index that a row is
// written to at the end. Rows rotate by one element per column, so that the current column is element 0.

// Repeats the leaf's swaps in the other columns of the panel, one work-item per column.
INLINE void swap_other_columns(global scalar* panel, long ld, int panel_cols, int leaf_col, int width,
                               local const int* partners, local int2* sources) {
  const int item = get_local_id(0);
  if (item < width) {
    int2 source = (int2)(item, partners[item]);
    for (int i = width - 1; i >= 0; --i)
      source = select(select(source, (int2)(i), source == partners[i]), (int2)(partners[i]), source == i);
    sources[item] = source;
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int j = item; j < panel_cols - width; j += ITEMS) {
    global scalar* const column = panel + (j < leaf_col ? j : j + width) * ld;
    scalar upper[LEAF], lower[LEAF];
    UNROLLED for (int i = 0; i < LEAF; ++i) {
      if (i < width) upper[i] = column[sources[i].x], lower[i] = column[sources[i].y];
    }
    UNROLLED for (int i = 0; i < LEAF; ++i) {
      if (i < width) column[i] = upper[i], column[partners[i]] = lower[i];
    }
  }
}

kernel GROUP_OF(ITEMS) void factor_leaf(global scalar* panel, long offset, long ld, int panel_cols,
                                        int leaf_row, int leaf_col, int rows, int width, global int* pivots,
                                        long pivots_offset) {
  local Candidate all[ITEMS], partial_best[FAN_IN];
  local scalar pivot_values[LEAF];
  local int partners[LEAF];
  local int2 sources[LEAF];
  panel += offset + leaf_row;
  global scalar* const leaf = panel + leaf_col * ld;
  const int item = get_local_id(0);
  scalar a[ROWS][LEAF];
  int row_index[ROWS];  // Negative beyond the leaf; less than j for an earlier pivot row.
  UNROLLED for (int r = 0; r < ROWS; ++r) {
    const int row = r * ITEMS + item;
    row_index[r] = row < rows ? row : -1;
    UNROLLED for (int c = 0; c < LEAF; ++c) a[r][c] =
        row < rows && c < width ? leaf[row + c * ld] : to_scalar(0);
  }

  for (int j = 0; j < width; ++j) {
    Candidate item_best = {-1, 0};
    UNROLLED for (int r = 0; r < ROWS; ++r) {
      if (row_index[r] >= j) item_best = select_candidate(item_best, make_candidate(a[r][0], row_index[r]));
    }
    const int pivot_row = reduce_group_candidates(item_best, all, partial_best).row;
    UNROLLED for (int r = 0; r < ROWS; ++r) {
      if (row_index[r] != pivot_row) continue;
      // The elements from LEAF - j on are multipliers.
      UNROLLED for (int c = 0; c < LEAF; ++c) pivot_values[c] = c < LEAF - j ? a[r][c] : to_scalar(0);
    }
    if (item == 0) partners[j] = pivot_row;
    barrier(CLK_LOCAL_MEM_FENCE);
    const scalar pivot = pivot_values[0];
    const real scale = get_prescale(get_max_part(pivot));
    const scalar reciprocal = equals(pivot, 0) ? to_scalar(0) : invert(scale * pivot);
    UNROLLED for (int r = 0; r < ROWS; ++r) {
      row_index[r] = row_index[r] == pivot_row ? j : row_index[r] == j ? pivot_row : row_index[r];
      const scalar factor = row_index[r] > j ? multiply(scale * a[r][0], reciprocal) : to_scalar(0);
      const scalar last = row_index[r] > j ? factor : a[r][0];
      UNROLLED for (int c = 1; c < LEAF; ++c) a[r][c - 1] = a[r][c] - multiply(factor, pivot_values[c]);
      a[r][LEAF - 1] = last;
    }
  }

  UNROLLED for (int r = 0; r < ROWS; ++r) {
    UNROLLED for (int c = 0; c < LEAF; ++c) {
      if (row_index[r] >= 0 && c >= LEAF - width) leaf[row_index[r] + (c + width - LEAF) * ld] = a[r][c];
    }
  }
  if (item < width) pivots[pivots_offset + leaf_row + item] = leaf_row + partners[item];
  swap_other_columns(panel, ld, panel_cols, leaf_col, width, partners, sources);
}
