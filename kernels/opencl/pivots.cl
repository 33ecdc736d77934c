// The search for a pivot within a work-group, as a two-level reduction with fan-in FAN_IN.

#define ITEMS (FAN_IN * FAN_IN)

typedef struct {
  real magnitude;
  int row;
} Candidate;

INLINE Candidate make_candidate(scalar value, int row) {
  const real magnitude = get_pivot_magnitude(value);
  return (Candidate){isnan(magnitude) ? INFINITY : magnitude, row};
}

INLINE Candidate select_candidate(Candidate a, Candidate b) {
  return b.magnitude > a.magnitude || (b.magnitude == a.magnitude && b.row < a.row) ? b : a;
}

INLINE Candidate reduce_candidates(local const Candidate* all, int stride) {
  Candidate best = all[0];
  for (int i = 1; i < FAN_IN; ++i) best = select_candidate(best, all[i * stride]);
  return best;
}

INLINE Candidate reduce_group_candidates(Candidate item_best, local Candidate* all,
                                         local Candidate* partial_best) {
  const int item = get_local_id(0);
  all[item] = item_best;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  if (item < FAN_IN) partial_best[item] = reduce_candidates(all + item, FAN_IN);
  barrier(CLK_LOCAL_MEM_FENCE);
  return reduce_candidates(partial_best, 1);
}
