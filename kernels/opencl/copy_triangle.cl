// TriangleCopy of caldgemm/device/solver_kernels.hpp. A work-group takes a column.

kernel GROUP_OF(ITEMS) void copy_triangle(int order, int lower, int hermitian, int mirrors, scalar beta,
                                          global const scalar* from, long from_offset, long from_ld,
                                          global scalar* to, long to_offset, long to_ld) {
  const int j = get_group_id(0);
  from += from_offset;
  to += to_offset;
  for (int i = (lower ? j : 0) + get_local_id(0); i < (lower ? order : j + 1); i += ITEMS) {
    const bool is_real = hermitian && i == j;
    scalar sum = from[i + j * from_ld];
    if (!equals(beta, 0)) {
      const scalar old = to[i + j * to_ld];
      sum += scale_by(beta, is_real ? to_scalar(get_real_part(old)) : old);
    }
    if (mirrors) to[j + i * to_ld] = conjugate_if(hermitian, sum);
    to[i + j * to_ld] = is_real ? to_scalar(get_real_part(sum)) : sum;
  }
}
