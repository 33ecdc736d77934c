// Solves (SOLVES) or multiplies with each diagonal block of ORDER of a lower triangle, in place. The first
// block is `missing` rows short. Negative steps make an upper triangle a lower one.
// A work-group holds RHS_COUNT columns of B, one row in each work-item's registers. Its block passes through
// local memory in block columns of BLOCK_WIDTH, each of which updates the rows of B below it. A solve goes
// forwards, and a product backwards, so that those rows are still unchanged.

// The padding spreads the stores of a transposed triangle over the banks.
#define PITCH (ORDER + 1)

// Where a work-item's first element is in a block column, and the step to the next. Neighbouring items
// read neighbouring addresses, which lie ALONG_ROWS or else down the columns.
#define ROW_OF(item) (ALONG_ROWS ? (item) / BLOCK_WIDTH : (item))
#define COLUMN_OF(item) (ALONG_ROWS ? (item) % BLOCK_WIDTH : 0)
#define ROW_STEP (ALONG_ROWS ? ORDER / BLOCK_WIDTH : 0)
#define COLUMN_STEP (ALONG_ROWS ? 0 : 1)

// Only what lies below the diagonal is used. Other loads read the corner, which avoids a branch.
INLINE void load_block_column(scalar loaded[BLOCK_WIDTH], int item, global const scalar* t, long row_step,
                              long col_step, int order, int first) {
  global const scalar* const corner = t + (order - 1) * row_step;
  int i = ROW_OF(item), j = first + COLUMN_OF(item);
  t += i * row_step + j * col_step;
  UNROLLED for (int e = 0; e < BLOCK_WIDTH; ++e, i += ROW_STEP, j += COLUMN_STEP) {
    loaded[e] = *((j < i) & (i < order) ? t : corner);
    t += ROW_STEP * row_step + COLUMN_STEP * col_step;
  }
}

INLINE void store_block_column(local scalar* block_column, int item, const scalar loaded[BLOCK_WIDTH],
                               bool conjugated) {
  block_column += COLUMN_OF(item) * PITCH + ROW_OF(item);
  UNROLLED for (int e = 0; e < BLOCK_WIDTH; ++e) block_column[e * (COLUMN_STEP * PITCH + ROW_STEP)] =
      conjugate_if(conjugated, loaded[e]);
}

// Solves one column of `rows` with the block column's diagonal block.
INLINE void substitute(local scalar* rows, local const scalar* block, local const real* prescales,
                       local const scalar* reciprocals) {
  scalar x[BLOCK_WIDTH];
  UNROLLED for (int i = 0; i < BLOCK_WIDTH; ++i) x[i] = rows[i * RHS_COUNT];
  UNROLLED for (int j = 0; j < BLOCK_WIDTH; ++j) {
    x[j] = multiply(x[j] * prescales[j], reciprocals[j]);
    UNROLLED for (int i = 0; i < BLOCK_WIDTH; ++i) {
      if (i > j) x[i] -= multiply(block[j * PITCH + i], x[j]);
    }
  }
  UNROLLED for (int i = 0; i < BLOCK_WIDTH; ++i) rows[i * RHS_COUNT] = x[i];
}

// Adds the first `terms` of `rows`, or in a solve subtracts them.
INLINE void accumulate_rows(scalar x[RHS_COUNT], local const scalar* factors, local const scalar* rows,
                            int terms) {
  UNROLLED for (int j = 0; j < BLOCK_WIDTH; ++j) {
    const scalar factor = SOLVES ? -factors[j * PITCH] : factors[j * PITCH];
    UNROLLED for (int c = 0; c < RHS_COUNT; ++c) {
      const scalar sum = x[c] + multiply(factor, rows[j * RHS_COUNT + c]);
      x[c] = j < terms ? sum : x[c];
    }
  }
}

kernel GROUP_OF(ORDER) void small_triangle(long all_rows, int missing, long count, int unit, int conjugated,
                                           scalar alpha, global const scalar* t, long t_offset,
                                           long t_row_step, long t_col_step, global scalar* b, long b_offset,
                                           long b_row_step, long b_col_step) {
  local scalar block_column[BLOCK_WIDTH * PITCH], reciprocals[BLOCK_WIDTH];
  local real prescales[BLOCK_WIDTH];
  local scalar rows[BLOCK_WIDTH * RHS_COUNT] __attribute__((aligned(16)));
  const long corner = (long)get_group_id(1) * ORDER - missing, start = max(corner, 0L);
  const int order = min(corner + ORDER, all_rows) - start;
  const int row = get_local_id(0), block_count = (order + BLOCK_WIDTH - 1) / BLOCK_WIDTH,
            step = SOLVES ? BLOCK_WIDTH : -BLOCK_WIDTH;
  const long first_rhs = (long)get_group_id(0) * RHS_COUNT;
  const int rhs_count = row < order ? min(count - first_rhs, (long)RHS_COUNT) : 0;
  t += t_offset + start * (t_row_step + t_col_step);
  b += b_offset + (start + row) * b_row_step + first_rhs * b_col_step;

  int first = SOLVES ? 0 : (block_count - 1) * BLOCK_WIDTH;
  scalar x[RHS_COUNT], loaded[BLOCK_WIDTH];
  load_block_column(loaded, row, t, t_row_step, t_col_step, order, first);
  UNROLLED for (int c = 0; c < RHS_COUNT; ++c) x[c] = c < rhs_count ? b[c * b_col_step] : to_scalar(0);
  scalar scale =
      unit || row >= order ? to_scalar(1) : conjugate_if(conjugated, t[row * (t_row_step + t_col_step)]);
  // As in CPU libraries, the division is done once, outside the chain of dependent steps.
  const real prescale = get_prescale(get_max_part(scale));
  if (SOLVES) scale = invert(prescale * scale);
  UNROLLED for (int c = 0; c < RHS_COUNT; ++c) x[c] = multiply(alpha, x[c]);

  for (int left = block_count; left > 0; --left, first += step) {
    const int depth = row - first;
    const bool on_diagonal = depth >= 0 && depth < BLOCK_WIDTH;
    store_block_column(block_column, row, loaded, conjugated);
    if (on_diagonal) {
      UNROLLED for (int c = 0; c < RHS_COUNT; ++c) rows[depth * RHS_COUNT + c] = x[c];
      if (SOLVES) prescales[depth] = prescale, reciprocals[depth] = scale;
    }
    if (left > 1) load_block_column(loaded, row, t, t_row_step, t_col_step, order, first + step);
    barrier(CLK_LOCAL_MEM_FENCE);
#if SOLVES
    if (row < RHS_COUNT) substitute(rows + row, block_column + first, prescales, reciprocals);
    barrier(CLK_LOCAL_MEM_FENCE);
#endif
    if (on_diagonal) {
      UNROLLED for (int c = 0; c < RHS_COUNT; ++c) x[c] =
          SOLVES ? rows[depth * RHS_COUNT + c] : multiply(scale, x[c]);
      if (!SOLVES) accumulate_rows(x, block_column + row, rows, depth);
    } else if (depth > 0 && row < order) {
      accumulate_rows(x, block_column + row, rows, BLOCK_WIDTH);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  UNROLLED for (int c = 0; c < RHS_COUNT; ++c) {
    if (c < rhs_count) b[c * b_col_step] = x[c];
  }
}
