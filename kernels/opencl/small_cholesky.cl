// SmallCholesky of caldgemm/device/solver_kernels.hpp, in local memory, with a work-item for each row.

kernel GROUP_OF(ORDER) void small_cholesky(int order, global scalar* a, long offset, long row_step,
                                           long col_step) {
  local scalar columns[ORDER][ORDER];
  local real pivots[ORDER];
  const int i = get_local_id(0);
  global scalar* const row = a + offset + i * row_step;
  for (int j = 0; j < ORDER; ++j) columns[j][i] = j <= i && i < order ? row[j * col_step] : to_scalar(0);

  for (int j = 0; j < order; ++j) {
    scalar sum = columns[j][i];
    for (int k = 0; k < j; ++k) sum -= multiply(columns[k][i], conjugate_if(true, columns[k][j]));
    if (i == j) pivots[j] = get_real_part(sum);
    barrier(CLK_LOCAL_MEM_FENCE);
    const real divisor = pivots[j] > 0 ? sqrt(pivots[j]) : pivots[j];
    columns[j][i] = i == j ? to_scalar(divisor) : sum / divisor;
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  for (int j = 0; j <= i && i < order; ++j) row[j * col_step] = columns[j][i];
}
