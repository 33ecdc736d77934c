// The routine table. The drop-in's symbols, its argument decoding, its statistics and the argument indices of
// errors are all generated from it. The preloaded library includes this header, so it needs no C++ runtime.
#pragma once

#include <array>
#include <string_view>

#include "caldgemm/device/precision.hpp"

// PRECISIONS(F, stem, library, parameters, volume, handler)
//   PRECISIONS  The prefixes of `stem`. A stem has two rows if its complex routines have other parameters.
//   library     BLAS has Fortran and CBLAS symbols; LAPACK has Fortran symbols only.
//   parameters  Those of the Fortran routine. A complex BLAS routine's real scalars start with `real_`.
//   volume      An upper bound of the multiplication count, in terms of the functions in dropin/symbols.cpp.
//   handler     Checks the arguments and runs the call; see dropin/decoded_call.hpp.
// clang-format off
#define CALDGEMM_ROUTINE_TABLE(F, D, SD, CZ, SDCZ) \
  SDCZ(F, gemm, BLAS, (transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc), \
       get_gemm_volume<precision>(m, n, k, alpha), handle_gemm) \
  SDCZ(F, symm, BLAS, (side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc), \
       get_sided_volume(side, m, n), handle_symm) \
  SDCZ(F, syrk, BLAS, (uplo, trans, n, k, alpha, a, lda, beta, c, ldc), \
       get_triangle_volume(n, k), handle_rank_update) \
  SDCZ(F, syr2k, BLAS, (uplo, trans, n, k, alpha, a, lda, b, ldb, beta, c, ldc), \
       get_volume(n, n, k), handle_rank_update) \
  CZ(F, hemm, BLAS, (side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, ldc), \
       get_sided_volume(side, m, n), handle_symm) \
  CZ(F, herk, BLAS, (uplo, trans, n, k, real_alpha, a, lda, real_beta, c, ldc), \
       get_triangle_volume(n, k), handle_rank_update) \
  CZ(F, her2k, BLAS, (uplo, trans, n, k, alpha, a, lda, b, ldb, real_beta, c, ldc), \
       get_volume(n, n, k), handle_rank_update) \
  SDCZ(F, trmm, BLAS, (side, uplo, transa, diag, m, n, alpha, a, lda, b, ldb), \
       get_sided_triangle_volume(side, m, n), handle_triangular) \
  SDCZ(F, trsm, BLAS, (side, uplo, transa, diag, m, n, alpha, a, lda, b, ldb), \
       get_sided_triangle_volume(side, m, n), handle_triangular) \
  \
  SDCZ(F, getrf, LAPACK, (m, n, a, lda, ipiv, info), get_lu_volume(m, n), handle_lu) \
  SDCZ(F, gesv, LAPACK, (n, nrhs, a, lda, ipiv, b, ldb, info), \
       get_lu_volume(n, n) + get_volume(n, n, nrhs), handle_lu) \
  SDCZ(F, getrs, LAPACK, (trans, n, nrhs, a, lda, ipiv, b, ldb, info), get_volume(n, n, nrhs), handle_square) \
  SDCZ(F, getri, LAPACK, (n, a, lda, ipiv, work, lwork, info), get_volume(n, n, n), handle_square) \
  SDCZ(F, potrf, LAPACK, (uplo, n, a, lda, info), get_volume(n, n, n) / 6, handle_square) \
  SDCZ(F, potrs, LAPACK, (uplo, n, nrhs, a, lda, b, ldb, info), get_volume(n, n, nrhs), handle_square) \
  SDCZ(F, potri, LAPACK, (uplo, n, a, lda, info), get_volume(n, n, n) / 3, handle_square) \
  SDCZ(F, posv, LAPACK, (uplo, n, nrhs, a, lda, b, ldb, info), \
       get_volume(n, n, n) / 6 + get_volume(n, n, nrhs), handle_square) \
  SDCZ(F, trtrs, LAPACK, (uplo, trans, diag, n, nrhs, a, lda, b, ldb, info), \
       get_volume(n, n, nrhs), handle_square) \
  SDCZ(F, trtri, LAPACK, (uplo, diag, n, a, lda, info), get_volume(n, n, n) / 6, handle_square) \
  SDCZ(F, copy, LAPACK, (n, x, incx, y, incy), get_copy_volume(n, incx, incy), handle_copy) \
  \
  SDCZ(F, geqrf, LAPACK, (m, n, a, lda, tau, work, lwork, info), \
       get_lu_volume(m, n), handle_geqrf) \
  SD(F, orgqr, LAPACK, (m, n, k, a, lda, tau, work, lwork, info), \
       get_volume(m, n, k), handle_orgqr) \
  CZ(F, ungqr, LAPACK, (m, n, k, a, lda, tau, work, lwork, info), \
       get_volume(m, n, k), handle_orgqr) \
  SD(F, ormqr, LAPACK, (side, trans, m, n, k, a, lda, tau, c, ldc, work, lwork, info), \
       get_volume(m, n, k), handle_ormqr) \
  CZ(F, unmqr, LAPACK, (side, trans, m, n, k, a, lda, tau, c, ldc, work, lwork, info), \
       get_volume(m, n, k), handle_ormqr) \
  SDCZ(F, gels, LAPACK, (trans, m, n, nrhs, a, lda, b, ldb, work, lwork, info), \
       get_lu_volume(m, n) + get_volume(m, n, nrhs), handle_least_squares) \
  SD(F, gelsd, LAPACK, (m, n, nrhs, a, lda, b, ldb, s, rcond, rank, work, lwork, iwork, info), \
       get_lu_volume(m, n) + get_volume(m, n, nrhs), handle_least_squares) \
  CZ(F, gelsd, LAPACK, (m, n, nrhs, a, lda, b, ldb, s, rcond, rank, work, lwork, rwork, iwork, info), \
       get_lu_volume(m, n) + get_volume(m, n, nrhs), handle_least_squares) \
  SD(F, syev, LAPACK, (jobz, uplo, n, a, lda, w, work, lwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  CZ(F, heev, LAPACK, (jobz, uplo, n, a, lda, w, work, lwork, rwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  SD(F, syevd, LAPACK, (jobz, uplo, n, a, lda, w, work, lwork, iwork, liwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  CZ(F, heevd, LAPACK, (jobz, uplo, n, a, lda, w, work, lwork, rwork, lrwork, iwork, liwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  SD(F, syevr, LAPACK, \
       (jobz, range, uplo, n, a, lda, vl, vu, il, iu, abstol, m, w, z, ldz, isuppz, \
        work, lwork, iwork, liwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  CZ(F, heevr, LAPACK, \
       (jobz, range, uplo, n, a, lda, vl, vu, il, iu, abstol, m, w, z, ldz, isuppz, \
        work, lwork, rwork, lrwork, iwork, liwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  SD(F, sygvd, LAPACK, (itype, jobz, uplo, n, a, lda, b, ldb, w, work, lwork, iwork, liwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  CZ(F, hegvd, LAPACK, \
       (itype, jobz, uplo, n, a, lda, b, ldb, w, work, lwork, rwork, lrwork, iwork, liwork, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  SD(F, sygvx, LAPACK, \
       (itype, jobz, range, uplo, n, a, lda, b, ldb, vl, vu, il, iu, abstol, m, w, z, ldz, \
        work, lwork, iwork, ifail, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  CZ(F, hegvx, LAPACK, \
       (itype, jobz, range, uplo, n, a, lda, b, ldb, vl, vu, il, iu, abstol, m, w, z, ldz, \
        work, lwork, rwork, iwork, ifail, info), \
       get_volume(n, n, n), handle_eigenproblem) \
  SD(F, gesdd, LAPACK, (jobz, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, iwork, info), \
       get_lu_volume(m, n), handle_gesdd) \
  CZ(F, gesdd, LAPACK, (jobz, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, rwork, iwork, info), \
       get_lu_volume(m, n), handle_gesdd) \
  SD(F, gesvd, LAPACK, (jobu, jobvt, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, info), \
       get_lu_volume(m, n), handle_gesvd) \
  CZ(F, gesvd, LAPACK, (jobu, jobvt, m, n, a, lda, s, u, ldu, vt, ldvt, work, lwork, rwork, info), \
       get_lu_volume(m, n), handle_gesvd)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are identifiers and lists.
// F(routine, prefix, library, parameters, volume, handler) for each routine, such as dgemm with prefix d.
#define CALDGEMM_FOR_EACH_ROUTINE(F) \
  CALDGEMM_ROUTINE_TABLE(F, CALDGEMM_ROW_D, CALDGEMM_ROW_SD, CALDGEMM_ROW_CZ, CALDGEMM_ROW_SDCZ)
#define CALDGEMM_ROW_D(F, stem, ...) F(d##stem, d, __VA_ARGS__)
#define CALDGEMM_ROW_SD(F, stem, ...) F(s##stem, s, __VA_ARGS__) F(d##stem, d, __VA_ARGS__)
#define CALDGEMM_ROW_CZ(F, stem, ...) F(c##stem, c, __VA_ARGS__) F(z##stem, z, __VA_ARGS__)
#define CALDGEMM_ROW_SDCZ(...) CALDGEMM_ROW_SD(__VA_ARGS__) CALDGEMM_ROW_CZ(__VA_ARGS__)

#define CALDGEMM_ROUTINE_ID(routine, ...) routine,
#define CALDGEMM_ROUTINE_INFO(routine, prefix, library, parameters, ...) \
  RoutineInfo{#routine, Precision::prefix, std::string_view(#library) == "LAPACK", #parameters},
// NOLINTEND(bugprone-macro-parentheses)

namespace caldgemm {

enum class RoutineId { CALDGEMM_FOR_EACH_ROUTINE(CALDGEMM_ROUTINE_ID) };

constexpr size_t max_parameter_count = 25;

struct RoutineInfo {
  std::string_view name;
  Precision precision;
  bool is_lapack;
  std::string_view parameters;  // As in "(m, n, a)".

  // The name without its prefix.
  [[nodiscard]] constexpr std::string_view get_stem() const { return name.substr(1); }

  // The 1-based index that xerbla reports, or 0 if the Fortran routine has no such parameter.
  [[nodiscard]] constexpr int get_argument_index(std::string_view parameter) const {
    int index = 1;
    for (size_t first = 1, end = 1; end < parameters.size(); ++end) {
      if (parameters[end] != ',' && parameters[end] != ')') continue;
      if (parameters.substr(first, end - first) == parameter) return index;
      first = end + 2;
      ++index;
    }
    return 0;
  }
};

inline constexpr std::array routine_table{CALDGEMM_FOR_EACH_ROUTINE(CALDGEMM_ROUTINE_INFO)};

constexpr const RoutineInfo& get_routine_info(RoutineId id) { return routine_table[static_cast<size_t>(id)]; }

}  // namespace caldgemm
