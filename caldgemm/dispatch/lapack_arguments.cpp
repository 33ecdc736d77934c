#include "caldgemm/dispatch/lapack_arguments.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace caldgemm {
namespace {

// In LAPACK's order. The result has everything but the matrices.
lapack::SquareCall<std::byte> check_square_arguments(RoutineId routine, const SquareArguments& arguments) {
  const auto& [uplo, trans, diag, n, nrhs, a, lda, ipiv, b, ldb, info] = arguments;
  const ArgumentChecker checker(routine);
  const RoutineInfo& table_row = get_routine_info(routine);
  lapack::SquareCall<std::byte> call;
  call.routine = static_cast<lapack::SquareRoutine>(
      std::ranges::find(lapack::square_routine_names, table_row.get_stem()) -
      lapack::square_routine_names.begin());
  call.a.lower = checker.check_lower(uplo);
  if (checker.check_transpose(trans, "trans"))
    call.operation = trans == CALDGEMM_TRANS ? Operation::transpose : Operation::conjugate_transpose;
  call.a.unit = checker.check_unit(diag);
  checker.check_size(n, "n");
  checker.check_size(nrhs, "nrhs");
  checker.check_matrix(HostMatrix<const std::byte>{static_cast<const std::byte*>(a), n, n, lda}, "a", true);
  if (table_row.get_argument_index("b") != 0)
    checker.check_matrix(HostMatrix<std::byte>{static_cast<std::byte*>(b), n, nrhs, ldb}, "b", true);
  checker.check_pointer(info, "info");
  if (!call.has_lu_factors() || n == 0) return call;
  checker.check_pointer(ipiv, "ipiv");
  for (int64_t i = 0; i < n; ++i) {
    if (ipiv[i] < 1 || ipiv[i] > n)
      checker.throw_invalid("ipiv", fmt::format("has {} at index {}; expected 1 to {}", ipiv[i], i, n));
  }
  call.pivots = {ipiv, static_cast<size_t>(n)};
  return call;
}

}  // namespace

template <class T>
lapack::SquareCall<T> make_checked_square_call(RoutineId routine, const SquareArguments& arguments) {
  const lapack::SquareCall<std::byte> call = check_square_arguments(routine, arguments);
  const int64_t n = arguments.n;
  // A solve only reads A.
  const HostMatrix<T> a{static_cast<T*>(const_cast<void*>(arguments.a)), n, n, arguments.lda};
  return {call.routine,
          {a, call.a.lower, call.a.unit},
          {static_cast<T*>(arguments.b), n, arguments.nrhs, arguments.ldb},
          call.operation,
          call.pivots};
}

#define CALDGEMM_INSTANTIATE(T) \
  template lapack::SquareCall<T> make_checked_square_call(RoutineId, const SquareArguments&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
