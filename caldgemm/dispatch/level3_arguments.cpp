// Row-major storage holds the transpose, so a row-major call changes its side, its triangle and its sizes.
#include "caldgemm/dispatch/level3_arguments.hpp"

#include "caldgemm/dispatch/arguments.hpp"

namespace caldgemm {
namespace {

Side get_stored_side(const ArgumentChecker& checker, caldgemm_side side, bool row_major) {
  const bool right =
      checker.check_option(side, CALDGEMM_LEFT, CALDGEMM_RIGHT, "side", "CALDGEMM_LEFT or CALDGEMM_RIGHT");
  return right != row_major ? Side::right : Side::left;
}

bool is_stored_lower(const ArgumentChecker& checker, caldgemm_uplo uplo, bool row_major) {
  return checker.check_lower(uplo) != row_major;
}

template <class T>
HostMatrix<T> make_result_view(const ArgumentChecker& checker, T* data, int64_t m, int64_t n, int64_t ld,
                               bool row_major) {
  checker.check_size(m, "m");
  checker.check_size(n, "n");
  return {data, row_major ? n : m, row_major ? m : n, ld};
}

template <class T>
Operand<T, OnHost> make_square_operand(const HostMatrix<T>& c, Side side, const T* a, int64_t lda,
                                       caldgemm_transpose op) {
  const int64_t order = side == Side::left ? c.rows : c.cols;
  return make_operand(a, order, order, lda, op);
}

template <class T>
Level3<T, OnHost> check_matrices(const ArgumentChecker& checker, const Level3<T, OnHost>& call) {
  const bool multiplies = call.alpha != T{} && !call.c.empty();
  checker.check_matrix(call.a.stored, "a", multiplies);
  checker.check_matrix(call.b.stored, "b", multiplies || call.is_in_place());
  checker.check_matrix(call.c, "c", true);
  return call;
}

}  // namespace

template <class T>
Level3<T, OnHost> make_checked_symm(bool hermitian, caldgemm_layout layout, caldgemm_side side,
                                    caldgemm_uplo uplo, int64_t m, int64_t n, T alpha, const T* a,
                                    int64_t lda, const T* b, int64_t ldb, T beta, T* c, int64_t ldc) {
  const ArgumentChecker checker(RoutineId::dsymm);
  const bool row_major = checker.is_row_major(layout);
  const Side stored_side = get_stored_side(checker, side, row_major);
  const bool lower = is_stored_lower(checker, uplo, row_major);
  const HostMatrix<T> result = make_result_view(checker, c, m, n, ldc, row_major);
  const HostMatrix<const T> factor{b, result.rows, result.cols, ldb};
  return check_matrices<T>(checker, {Routine::symm,
                                     stored_side,
                                     lower,
                                     false,
                                     alpha,
                                     make_square_operand(result, stored_side, a, lda, CALDGEMM_NO_TRANS),
                                     {factor},
                                     beta,
                                     result,
                                     hermitian});
}

template <class T>
Level3<T, OnHost> make_checked_rank_update(Routine routine, bool hermitian, caldgemm_layout layout,
                                           caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n, int64_t k,
                                           T alpha, const T* a, int64_t lda, const T* b, int64_t ldb, T beta,
                                           T* c, int64_t ldc) {
  const ArgumentChecker checker(routine == Routine::syrk ? RoutineId::dsyrk : RoutineId::dsyr2k);
  const bool row_major = checker.is_row_major(layout);
  const bool lower = is_stored_lower(checker, uplo, row_major);
  const bool transposed = checker.check_transpose(trans, "trans") != row_major;
  if (is_complex<T> && trans == (hermitian ? CALDGEMM_TRANS : CALDGEMM_CONJ_TRANS)) {
    checker.throw_invalid("trans",
                          hermitian ? "is CALDGEMM_TRANS; expected CALDGEMM_NO_TRANS or CALDGEMM_CONJ_TRANS"
                                    : "is CALDGEMM_CONJ_TRANS; expected CALDGEMM_NO_TRANS or CALDGEMM_TRANS");
  }
  checker.check_size(n, "n");
  checker.check_size(k, "k");
  // The transpose of a Hermitian C is its conjugate.
  if (hermitian && row_major) alpha = conjugate(alpha);
  const auto factor = [&](const T* data, int64_t ld) {
    return make_operand(data, n, k, ld,
                        !transposed ? CALDGEMM_NO_TRANS
                        : hermitian ? CALDGEMM_CONJ_TRANS
                                    : CALDGEMM_TRANS);
  };
  return check_matrices<T>(checker, {routine,
                                     Side::left,
                                     lower,
                                     false,
                                     alpha,
                                     factor(a, lda),
                                     factor(b, ldb),
                                     beta,
                                     {c, n, n, ldc},
                                     hermitian});
}

template <class T>
Level3<T, OnHost> make_checked_triangular(Routine routine, caldgemm_layout layout, caldgemm_side side,
                                          caldgemm_uplo uplo, caldgemm_transpose transa, caldgemm_diag diag,
                                          int64_t m, int64_t n, T alpha, const T* a, int64_t lda, T* b,
                                          int64_t ldb) {
  const ArgumentChecker checker(routine == Routine::trmm ? RoutineId::dtrmm : RoutineId::dtrsm);
  const bool row_major = checker.is_row_major(layout);
  const Side stored_side = get_stored_side(checker, side, row_major);
  const bool lower = is_stored_lower(checker, uplo, row_major);
  const bool transposed = checker.check_transpose(transa, "transa");
  const bool unit = checker.check_unit(diag);
  const HostMatrix<T> result = make_result_view(checker, b, m, n, ldb, row_major);
  const Triangle<T, OnHost> triangle{make_square_operand(result, stored_side, a, lda, transa),
                                     lower != transposed, unit};
  return check_matrices<T>(checker, make_triangular_call(routine, stored_side, triangle, alpha, result));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                                              \
  template Level3<T, OnHost> make_checked_symm(bool, int, int, int, int64_t, int64_t, T, const T*, int64_t,  \
                                               const T*, int64_t, T, T*, int64_t);                           \
  template Level3<T, OnHost> make_checked_rank_update(Routine, bool, int, int, int, int64_t, int64_t, T,     \
                                                      const T*, int64_t, const T*, int64_t, T, T*, int64_t); \
  template Level3<T, OnHost> make_checked_triangular(Routine, int, int, int, int, int, int64_t, int64_t, T,  \
                                                     const T*, int64_t, T*, int64_t);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
