// One column of a leaf whose rows are on several devices. `elements` holds a row of the panel, and then an
// index.

// Eliminates the rows below `row` with the pivot row in `elements`. Row `target` first takes the leaf's part
// of `row`.
kernel GROUP_OF(ITEMS) void eliminate_column(global real* panel, long offset, long ld, int rows, int leaf_col,
                                             int leaf_end, int row, int col, int target,
                                             global const real* elements, long elements_offset) {
  const long i = row + 1 + get_global_id(0);
  if (i >= rows) return;
  panel += offset;
  elements += elements_offset;
  for (int j = leaf_col; j < leaf_end && i == target; ++j) panel[i + j * ld] = panel[row + j * ld];
  const real factor = elements[col] != 0 ? panel[i + col * ld] / elements[col] : 0;
  panel[i + col * ld] = factor;
  for (int j = col + 1; j < leaf_end; ++j) panel[i + j * ld] -= factor * elements[j];
}

// One work-group completes that swap, unless `col` precedes the leaf, and returns the next column's best row.
kernel GROUP_OF(ITEMS) void find_candidate(global real* panel, long offset, long ld, int rows, int leaf_col,
                                           int leaf_end, int row, int col, int target, global real* elements,
                                           long elements_offset, int panel_cols) {
  local Candidate all[ITEMS], partial_best[FAN_IN];
  const int item = get_local_id(0);
  const bool searches = col + 1 < leaf_end;
  panel += offset;
  elements += elements_offset;
  Candidate best = {-1, 0};
  for (int i = row + 1 + item; i < rows && searches; i += ITEMS)
    best = select_candidate(best, make_candidate(panel[i + (col + 1) * ld], i));
  best = reduce_group_candidates(best, all, partial_best);
  for (int j = item; j < panel_cols; j += ITEMS) {
    global real* const column = panel + j * ld;
    if (col >= leaf_col) {
      if (j < leaf_col || j >= leaf_end) column[target] = column[row];
      column[row] = elements[j];
    }
    elements[j] = column[best.row];
  }
  if (item == 0) *(global int*)(elements + panel_cols) = best.row;
}
