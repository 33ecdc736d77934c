// Up to ITEMS row interchanges at once, in COLUMNS columns per work-group. Each work-item traces the two
// rows of its interchange back through the earlier ones, which turns the sequence into one gather and one
// scatter.

kernel GROUP_OF(ITEMS) void swap_rows(global scalar* matrix, long offset, long ld, long cols,
                                      global const int* pivots, long pivots_offset, int first, int count) {
  local int partners[ITEMS];
  const int item = get_local_id(0), row = first + item;
  const int partner = item < count ? pivots[pivots_offset + row] : row;
  partners[item] = partner;
  barrier(CLK_LOCAL_MEM_FENCE);

  // A later interchange of the partner determines its final contents.
  bool fills_partner = item < count && partner >= first + count;
  int into_row = partner, into_partner = row;
  for (int i = count - 1; i >= 0; --i) {
    const int other = partners[i];
    if (i > item && other == partner) fills_partner = false;
    if (i < item && other == into_row) into_row = first + i;
    if (i < item && other == into_partner) into_partner = first + i;
  }
  const bool fills_row = item < count && into_row != row;

  matrix += offset + get_group_id(0) * COLUMNS * ld;
  cols -= get_group_id(0) * COLUMNS;
  scalar for_row[COLUMNS], for_partner[COLUMNS];
  UNROLLED for (int j = 0; j < COLUMNS; ++j) {
    for_row[j] = j < cols && fills_row ? matrix[into_row + j * ld] : to_scalar(0);
    for_partner[j] = j < cols && fills_partner ? matrix[into_partner + j * ld] : to_scalar(0);
  }
  barrier(CLK_GLOBAL_MEM_FENCE);
  UNROLLED for (int j = 0; j < COLUMNS; ++j) {
    if (j < cols && fills_row) matrix[row + j * ld] = for_row[j];
    if (j < cols && fills_partner) matrix[partner + j * ld] = for_partner[j];
  }
}
