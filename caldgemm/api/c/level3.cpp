// The C API's Level-3 routines.
#include "caldgemm/api/c/boundary.hpp"
#include "caldgemm/cpu/unaligned.hpp"
#include "caldgemm/dispatch/arguments.hpp"
#include "caldgemm/dispatch/level3_arguments.hpp"

using namespace caldgemm;

namespace {

// The C type of a scalar.
template <class T>
using CScalar = std::conditional_t<is_complex<T>, const void*, T>;

template <class T>
T read_scalar(RealOf<T> value, const char* /*name*/) {
  return value;
}

template <class T>
T read_scalar(const void* address, const char* name) {
  check_pointer(address, name);
  return load_unaligned(static_cast<const T*>(address));
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define CALDGEMM_DEFINE_GEMM(name, T)                                                                     \
  caldgemm_status name(caldgemm_context* context, caldgemm_layout layout, caldgemm_transpose transa,      \
                       caldgemm_transpose transb, int64_t m, int64_t n, int64_t k, CScalar<T> alpha,      \
                       const CElement<T>* a, int64_t lda, const CElement<T>* b, int64_t ldb,              \
                       CScalar<T> beta, CElement<T>* c, int64_t ldc) {                                    \
    return call_with_status([&] {                                                                         \
      get_engine(context).gemm(make_checked_product(                                                      \
          layout, transa, transb, m, n, k, read_scalar<T>(alpha, "alpha"), static_cast<const T*>(a), lda, \
          static_cast<const T*>(b), ldb, read_scalar<T>(beta, "beta"), static_cast<T*>(c), ldc));         \
    });                                                                                                   \
  }

#define CALDGEMM_DEFINE_TRIANGULAR(name, T, routine)                                                   \
  caldgemm_status name(caldgemm_context* context, caldgemm_layout layout, caldgemm_side side,          \
                       caldgemm_uplo uplo, caldgemm_transpose transa, caldgemm_diag diag, int64_t m,   \
                       int64_t n, CScalar<T> alpha, const CElement<T>* a, int64_t lda, CElement<T>* b, \
                       int64_t ldb) {                                                                  \
    return call_with_status([&] {                                                                      \
      get_engine(context).level3(make_checked_triangular(                                              \
          routine, layout, side, uplo, transa, diag, m, n, read_scalar<T>(alpha, "alpha"),             \
          static_cast<const T*>(a), lda, static_cast<T*>(b), ldb));                                    \
    });                                                                                                \
  }

// `Factor` is T, or its real type in the Hermitian routines.
#define CALDGEMM_DEFINE_SYMMETRIC(symm_name, syrk_name, syr2k_name, T, Factor)                               \
  caldgemm_status symm_name(caldgemm_context* context, caldgemm_layout layout, caldgemm_side side,           \
                            caldgemm_uplo uplo, int64_t m, int64_t n, CScalar<T> alpha,                      \
                            const CElement<T>* a, int64_t lda, const CElement<T>* b, int64_t ldb,            \
                            CScalar<T> beta, CElement<T>* c, int64_t ldc) {                                  \
    return call_with_status([&] {                                                                            \
      get_engine(context).level3(make_checked_symm(!std::is_same_v<T, Factor>, layout, side, uplo, m, n,     \
                                                   read_scalar<T>(alpha, "alpha"), static_cast<const T*>(a), \
                                                   lda, static_cast<const T*>(b), ldb,                       \
                                                   read_scalar<T>(beta, "beta"), static_cast<T*>(c), ldc));  \
    });                                                                                                      \
  }                                                                                                          \
  caldgemm_status syrk_name(caldgemm_context* context, caldgemm_layout layout, caldgemm_uplo uplo,           \
                            caldgemm_transpose trans, int64_t n, int64_t k, CScalar<Factor> alpha,           \
                            const CElement<T>* a, int64_t lda, CScalar<Factor> beta, CElement<T>* c,         \
                            int64_t ldc) {                                                                   \
    return call_with_status([&] {                                                                            \
      get_engine(context).level3(make_checked_rank_update(                                                   \
          Routine::syrk, !std::is_same_v<T, Factor>, layout, uplo, trans, n, k,                              \
          read_scalar<T>(alpha, "alpha"), static_cast<const T*>(a), lda, static_cast<const T*>(a), lda,      \
          read_scalar<T>(beta, "beta"), static_cast<T*>(c), ldc));                                           \
    });                                                                                                      \
  }                                                                                                          \
  caldgemm_status syr2k_name(caldgemm_context* context, caldgemm_layout layout, caldgemm_uplo uplo,          \
                             caldgemm_transpose trans, int64_t n, int64_t k, CScalar<T> alpha,               \
                             const CElement<T>* a, int64_t lda, const CElement<T>* b, int64_t ldb,           \
                             CScalar<Factor> beta, CElement<T>* c, int64_t ldc) {                            \
    return call_with_status([&] {                                                                            \
      get_engine(context).level3(make_checked_rank_update(                                                   \
          Routine::syr2k, !std::is_same_v<T, Factor>, layout, uplo, trans, n, k,                             \
          read_scalar<T>(alpha, "alpha"), static_cast<const T*>(a), lda, static_cast<const T*>(b), ldb,      \
          read_scalar<T>(beta, "beta"), static_cast<T*>(c), ldc));                                           \
    });                                                                                                      \
  }

#define CALDGEMM_DEFINE_LEVEL3(prefix, T)                                    \
  CALDGEMM_DEFINE_GEMM(prefix##gemm, T)                                      \
  CALDGEMM_DEFINE_SYMMETRIC(prefix##symm, prefix##syrk, prefix##syr2k, T, T) \
  CALDGEMM_DEFINE_TRIANGULAR(prefix##trmm, T, Routine::trmm)                 \
  CALDGEMM_DEFINE_TRIANGULAR(prefix##trsm, T, Routine::trsm)
// NOLINTEND(bugprone-macro-parentheses)

CALDGEMM_DEFINE_LEVEL3(caldgemm_s, float)
CALDGEMM_DEFINE_LEVEL3(caldgemm_d, double)
CALDGEMM_DEFINE_LEVEL3(caldgemm_c, Complex<float>)
CALDGEMM_DEFINE_LEVEL3(caldgemm_z, Complex<double>)
CALDGEMM_DEFINE_SYMMETRIC(caldgemm_chemm, caldgemm_cherk, caldgemm_cher2k, Complex<float>, float)
CALDGEMM_DEFINE_SYMMETRIC(caldgemm_zhemm, caldgemm_zherk, caldgemm_zher2k, Complex<double>, double)
