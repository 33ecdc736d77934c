// One column of a tall leaf of the LU. OpenCL 1.2 has no barrier across work-groups, so a launch ends where
// the pivot must be known: each group stores its candidate, and each group of the next launch selects among
// them. The candidates' rows and the diagonal's are stored too, so that no group reads a row that another
// writes.

typedef struct {
  scalar values[ITEMS][LEAF], diagonal[LEAF];
  real magnitude[ITEMS];
  int row[ITEMS];
} SharedPivotBuffer;

INLINE scalar divide(scalar x, scalar y) {
#if COMPLEX
  const real scale = get_prescale(get_max_part(y));
  return multiply(scale * x, invert(scale * y));
#else
  return x / y;
#endif
}

// Eliminates `column` of the leaf, unless that is -1, and searches the next. Rows count from the leaf's
// first.
kernel GROUP_OF(ITEMS) void factor_column(global scalar* panel, long offset, long ld, int panel_cols,
                                          int leaf_row, int leaf_col, int rows, int width, global int* pivots,
                                          long pivots_offset, int column,
                                          global SharedPivotBuffer* pivot_buffers, long first_buffer) {
  local Candidate all[ITEMS], partial_best[FAN_IN];
  local scalar pivot_values[LEAF];
  global const SharedPivotBuffer* const previous = pivot_buffers + first_buffer + (column & 1);
  global SharedPivotBuffer* const next = pivot_buffers + first_buffer + (~column & 1);
  panel += offset + leaf_row;
  global scalar* const leaf = panel + leaf_col * ld;
  const int item = get_local_id(0), group = get_group_id(0), all_items = get_global_size(0);

  Candidate item_best = {-1, 0};
  if (column >= 0 && item < get_num_groups(0))
    item_best = (Candidate){previous->magnitude[item], previous->row[item]};
  const int pivot_row = reduce_group_candidates(item_best, all, partial_best).row;
  if (column >= 0 && item < width) pivot_values[item] = previous->values[pivot_row % all_items / ITEMS][item];
  barrier(CLK_LOCAL_MEM_FENCE);

  item_best = (Candidate){-1, 0};
  for (long row = get_global_id(0); row < rows; row += all_items) {
    if (row <= column) continue;
    const bool swapped = column >= 0 && row == pivot_row;
    scalar x[LEAF], factor = to_scalar(0), searched = to_scalar(0);
    UNROLLED for (int j = 0; j < LEAF; ++j) {
      if (j < width && (j >= column || swapped)) x[j] = swapped ? previous->diagonal[j] : leaf[row + j * ld];
      if (j == column) factor = x[j];
    }
    if (column >= 0 && !equals(pivot_values[column], 0)) factor = divide(factor, pivot_values[column]);
    UNROLLED for (int j = 0; j < LEAF; ++j) {
      if (j >= width || (j < column && !swapped)) continue;
      if (column >= 0 && j >= column)
        leaf[row + j * ld] = x[j] = j == column ? factor : x[j] - multiply(factor, pivot_values[j]);
      if (j < column) leaf[row + j * ld] = x[j];
      if (j == column + 1) searched = x[j];
    }
    item_best = select_candidate(item_best, make_candidate(searched, row));
  }

  if (column >= 0) {
    if (get_global_id(0) == 0) pivots[pivots_offset + leaf_row + column] = leaf_row + pivot_row;
    if (get_global_id(0) < width) leaf[column + item * ld] = pivot_values[item];
    for (long j = get_global_id(0); j < panel_cols && pivot_row != column; j += all_items) {
      if (j >= leaf_col && j < leaf_col + width) continue;
      const scalar saved = panel[column + j * ld];
      panel[column + j * ld] = panel[pivot_row + j * ld];
      panel[pivot_row + j * ld] = saved;
    }
  }

  const Candidate best = reduce_group_candidates(item_best, all, partial_best);
  if (column + 1 == width || item >= width) return;
  if (item == 0) {
    next->magnitude[group] = best.magnitude;
    next->row[group] = best.row;
  }
  next->values[group][item] = leaf[best.row + item * ld];
  if (group == 0) next->diagonal[item] = leaf[column + 1 + item * ld];
}
