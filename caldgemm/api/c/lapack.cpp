// The C API's LAPACK routines.
#include "caldgemm/dispatch/lapack.hpp"
#include "caldgemm/api/c/boundary.hpp"
#include "caldgemm/dispatch/lapack_arguments.hpp"
#include "caldgemm/dispatch/lu.hpp"

using namespace caldgemm;

namespace {

template <class T>
caldgemm_status run_square_routine(caldgemm_context* context, RoutineId routine,
                                   const SquareArguments& arguments,
                                   const char* name = __builtin_FUNCTION()) {
  const auto run = [&] {
    const lapack::SquareCall<T> call = make_checked_square_call<T>(routine, arguments);
    *static_cast<int64_t*>(arguments.info) = run_lapack(get_engine(context), call).info.value_or(0);
  };
  return call_with_status(run, CallGuard::Kind::work, name);
}

template <class T>
caldgemm_status run_lu_routine(caldgemm_context* context, RoutineId routine, const HostMatrix<T>& a,
                               int64_t* ipiv, const HostMatrix<T>& b, int64_t* info,
                               const char* name = __builtin_FUNCTION()) {
  const auto run = [&] {
    check_lu_arrays(routine, a, ipiv, b, info);
    *info = gesv(get_engine(context), a, ipiv, b).info;
  };
  return call_with_status(run, CallGuard::Kind::work, name);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define CALDGEMM_DEFINE_LAPACK(prefix, T)                                                                   \
  caldgemm_status caldgemm_##prefix##getrf(caldgemm_context* context, int64_t m, int64_t n, CElement<T>* a, \
                                           int64_t lda, int64_t* ipiv, int64_t* info) {                     \
    return run_lu_routine<T>(context, RoutineId::prefix##getrf, {static_cast<T*>(a), m, n, lda}, ipiv, {},  \
                             info);                                                                         \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##gesv(caldgemm_context* context, int64_t n, int64_t nrhs,               \
                                          CElement<T>* a, int64_t lda, int64_t* ipiv, CElement<T>* b,       \
                                          int64_t ldb, int64_t* info) {                                     \
    return run_lu_routine<T>(context, RoutineId::prefix##gesv, {static_cast<T*>(a), n, n, lda}, ipiv,       \
                             {static_cast<T*>(b), n, nrhs, ldb}, info);                                     \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##getrs(                                                                 \
      caldgemm_context* context, caldgemm_transpose trans, int64_t n, int64_t nrhs, const CElement<T>* a,   \
      int64_t lda, const int64_t* ipiv, CElement<T>* b, int64_t ldb, int64_t* info) {                       \
    return run_square_routine<T>(context, RoutineId::prefix##getrs,                                         \
                                 {.trans = trans,                                                           \
                                  .n = n,                                                                   \
                                  .nrhs = nrhs,                                                             \
                                  .a = a,                                                                   \
                                  .lda = lda,                                                               \
                                  .ipiv = ipiv,                                                             \
                                  .b = b,                                                                   \
                                  .ldb = ldb,                                                               \
                                  .info = info});                                                           \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##getri(caldgemm_context* context, int64_t n, CElement<T>* a,            \
                                           int64_t lda, const int64_t* ipiv, int64_t* info) {               \
    return run_square_routine<T>(context, RoutineId::prefix##getri,                                         \
                                 {.n = n, .a = a, .lda = lda, .ipiv = ipiv, .info = info});                 \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##potrf(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,        \
                                           CElement<T>* a, int64_t lda, int64_t* info) {                    \
    return run_square_routine<T>(context, RoutineId::prefix##potrf,                                         \
                                 {.uplo = uplo, .n = n, .a = a, .lda = lda, .info = info});                 \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##potrs(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,        \
                                           int64_t nrhs, const CElement<T>* a, int64_t lda, CElement<T>* b, \
                                           int64_t ldb, int64_t* info) {                                    \
    return run_square_routine<T>(                                                                           \
        context, RoutineId::prefix##potrs,                                                                  \
        {.uplo = uplo, .n = n, .nrhs = nrhs, .a = a, .lda = lda, .b = b, .ldb = ldb, .info = info});        \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##potri(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,        \
                                           CElement<T>* a, int64_t lda, int64_t* info) {                    \
    return run_square_routine<T>(context, RoutineId::prefix##potri,                                         \
                                 {.uplo = uplo, .n = n, .a = a, .lda = lda, .info = info});                 \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##posv(caldgemm_context* context, caldgemm_uplo uplo, int64_t n,         \
                                          int64_t nrhs, CElement<T>* a, int64_t lda, CElement<T>* b,        \
                                          int64_t ldb, int64_t* info) {                                     \
    return run_square_routine<T>(                                                                           \
        context, RoutineId::prefix##posv,                                                                   \
        {.uplo = uplo, .n = n, .nrhs = nrhs, .a = a, .lda = lda, .b = b, .ldb = ldb, .info = info});        \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##trtrs(caldgemm_context* context, caldgemm_uplo uplo,                   \
                                           caldgemm_transpose trans, caldgemm_diag diag, int64_t n,         \
                                           int64_t nrhs, const CElement<T>* a, int64_t lda, CElement<T>* b, \
                                           int64_t ldb, int64_t* info) {                                    \
    return run_square_routine<T>(context, RoutineId::prefix##trtrs,                                         \
                                 {.uplo = uplo,                                                             \
                                  .trans = trans,                                                           \
                                  .diag = diag,                                                             \
                                  .n = n,                                                                   \
                                  .nrhs = nrhs,                                                             \
                                  .a = a,                                                                   \
                                  .lda = lda,                                                               \
                                  .b = b,                                                                   \
                                  .ldb = ldb,                                                               \
                                  .info = info});                                                           \
  }                                                                                                         \
  caldgemm_status caldgemm_##prefix##trtri(caldgemm_context* context, caldgemm_uplo uplo,                   \
                                           caldgemm_diag diag, int64_t n, CElement<T>* a, int64_t lda,      \
                                           int64_t* info) {                                                 \
    return run_square_routine<T>(context, RoutineId::prefix##trtri,                                         \
                                 {.uplo = uplo, .diag = diag, .n = n, .a = a, .lda = lda, .info = info});   \
  }
// NOLINTEND(bugprone-macro-parentheses)

CALDGEMM_DEFINE_LAPACK(s, float)
CALDGEMM_DEFINE_LAPACK(d, double)
CALDGEMM_DEFINE_LAPACK(c, Complex<float>)
CALDGEMM_DEFINE_LAPACK(z, Complex<double>)
