// to = factor * op(from), which is rows x cols. With `doubles`, each column x is followed by a column i * x.

kernel GROUP_OF(ITEMS) void pack_complex(long rows, int conjugated, int doubles, scalar factor,
                                         global const scalar* from, long from_offset, long row_step,
                                         long col_step, global scalar* to, long to_offset, long to_ld) {
  const long i = get_global_id(0), j = get_global_id(1);
  if (i >= rows) return;
  const scalar x =
      scale_by(factor, conjugate_if(conjugated, from[from_offset + i * row_step + j * col_step]));
  to += to_offset + i + (doubles ? 2 : 1) * j * to_ld;
  to[0] = x;
  if (doubles) to[to_ld] = (scalar)(-x.y, x.x);
}
