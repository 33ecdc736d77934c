// Checks the arguments of LAPACK's routines, and converts them to calls.
#pragma once

#include "caldgemm/dispatch/arguments.hpp"
#include "caldgemm/lapack/square/square_call.hpp"

namespace caldgemm {

// A parameter that the routine lacks keeps its default.
struct SquareArguments {
  caldgemm_uplo uplo = CALDGEMM_UPPER;
  caldgemm_transpose trans = CALDGEMM_NO_TRANS;
  caldgemm_diag diag = CALDGEMM_NON_UNIT;
  int64_t n = 0, nrhs = 0;
  const void* a = nullptr;
  int64_t lda = 0;
  const int64_t* ipiv = nullptr;
  void* b = nullptr;
  int64_t ldb = 0;
  void* info = nullptr;
};

// `routine` has the precision of T.
template <class T>
lapack::SquareCall<T> make_checked_square_call(RoutineId routine, const SquareArguments& arguments);

// For getrf and gesv.
template <class T>
void check_lu_arrays(RoutineId routine, const HostMatrix<T>& a, const void* ipiv, const HostMatrix<T>& b,
                     const void* info) {
  const ArgumentChecker checker(routine);
  const bool solves = get_routine_info(routine).get_stem() == "gesv";
  checker.check_size(a.rows, solves ? "n" : "m");
  checker.check_size(a.cols, "n");
  checker.check_size(b.cols, "nrhs");
  checker.check_matrix(a, "a", true);
  if (!a.empty()) checker.check_pointer(ipiv, "ipiv");
  if (solves) checker.check_matrix(b, "b", true);
  checker.check_pointer(info, "info");
}

}  // namespace caldgemm
