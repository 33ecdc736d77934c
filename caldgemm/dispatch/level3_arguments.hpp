// Converts the BLAS arguments of a Level-3 routine to a checked, column-major call.
#pragma once

#include <caldgemm/caldgemm.h>

#include "caldgemm/blas/level3/level3_call.hpp"

namespace caldgemm {

// Each throws ArgumentChecker's error for the first invalid argument. `hermitian` selects HEMM, HERK or
// HER2K.
template <class T>
Level3<T, OnHost> make_checked_symm(bool hermitian, caldgemm_layout layout, caldgemm_side side,
                                    caldgemm_uplo uplo, int64_t m, int64_t n, T alpha, const T* a,
                                    int64_t lda, const T* b, int64_t ldb, T beta, T* c, int64_t ldc);

// SYRK and HERK pass A as B too.
template <class T>
Level3<T, OnHost> make_checked_rank_update(Routine routine, bool hermitian, caldgemm_layout layout,
                                           caldgemm_uplo uplo, caldgemm_transpose trans, int64_t n, int64_t k,
                                           T alpha, const T* a, int64_t lda, const T* b, int64_t ldb, T beta,
                                           T* c, int64_t ldc);

template <class T>
Level3<T, OnHost> make_checked_triangular(Routine routine, caldgemm_layout layout, caldgemm_side side,
                                          caldgemm_uplo uplo, caldgemm_transpose transa, caldgemm_diag diag,
                                          int64_t m, int64_t n, T alpha, const T* a, int64_t lda, T* b,
                                          int64_t ldb);

}  // namespace caldgemm
