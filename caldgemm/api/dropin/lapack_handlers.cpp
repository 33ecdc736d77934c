// The handlers of the LU and Cholesky factorisations, the solves and the inverses.
#include <algorithm>
#include <vector>

#include "caldgemm/api/dropin/decoded_call.hpp"
#include "caldgemm/dispatch/lapack.hpp"
#include "caldgemm/dispatch/lapack_arguments.hpp"
#include "caldgemm/dispatch/lu.hpp"

namespace caldgemm::dropin {
namespace {

// `pivots` receives the widened ipiv.
SquareArguments decode_square_arguments(const DecodedCall& call, std::vector<int64_t>& pivots) {
  SquareArguments arguments{.n = call.get_integer("n"),
                            .a = call.get_pointer<void>("a"),
                            .lda = call.get_integer("lda"),
                            .info = call.get_pointer<void>("info")};
  if (call.has_parameter("uplo")) arguments.uplo = call.get_option("uplo");
  if (call.has_parameter("trans")) arguments.trans = call.get_option("trans");
  if (call.has_parameter("diag")) arguments.diag = call.get_option("diag");
  if (call.has_parameter("b")) {
    arguments.nrhs = call.get_integer("nrhs");
    arguments.b = call.get_pointer<void>("b");
    arguments.ldb = call.get_integer("ldb");
  }
  // With an invalid lda, ipiv may be shorter than n.
  if (call.has_parameter("ipiv") && arguments.n > 0 && arguments.lda >= arguments.n) {
    pivots = call.get_integers("ipiv", arguments.n);
    arguments.ipiv = pivots.data();
  }
  return arguments;
}

template <class T>
void run_square_call(const DecodedCall& call, const lapack::SquareCall<T>& square) {
  const int64_t min_lwork = std::max<int64_t>(square.a.order(), 1);
  const bool has_work = call.has_parameter("lwork");
  if (has_work) call.require(call.get_integer("lwork") >= min_lwork, "lwork");
  const auto run = [&](Caldgemm& engine, const CallOptions& options) {
    const auto [info, reason] = run_lapack(engine, square, options);
    if (info) call.store_integer("info", *info);
    if (info && has_work) store_unaligned(call.get_pointer<T>("work"), T{static_cast<RealOf<T>>(min_lwork)});
    return reason;
  };
  call.run({count_lapack_flops(square), list_inputs(square.a.stored, square.b), run});
}

template <class T>
void run_lu_call(const DecodedCall& call) {
  const bool solves = call.has_parameter("b");
  const int64_t n = call.get_integer("n");
  const HostMatrix<T> a{call.get_pointer<T>("a"), solves ? n : call.get_integer("m"), n,
                        call.get_integer("lda")};
  HostMatrix<T> b;
  if (solves) b = {call.get_pointer<T>("b"), n, call.get_integer("nrhs"), call.get_integer("ldb")};
  check_lu_arrays(call.get_routine(), a, call.get_pointer<void>("ipiv"), b, call.get_pointer<void>("info"));
  const auto run = [&](Caldgemm& engine, const CallOptions& options) {
    std::vector<int64_t> pivots(std::min(a.rows, a.cols));
    const LuOutcome outcome = gesv(engine, a, pivots.data(), b, {.survives_faults = true}, options);
    if (outcome.was_forwarded) return outcome.reason;
    call.store_integer("info", outcome.info);
    for (int64_t i = 0; i < std::ssize(pivots); ++i) call.store_integer("ipiv", pivots[i], i);
    return outcome.reason;
  };
  // OpenBLAS's threaded getrf overruns a buffer on wide matrices.
  call.run(
      {count_lu_flops(a.rows, a.cols, b.cols, precision_of<T>), list_inputs(a, b), run, a.cols <= a.rows});
}

}  // namespace

void handle_lu(const DecodedCall& call) {
  visit_precision(call.get_info().precision, [&]<class T>(T) { run_lu_call<T>(call); });
}

void handle_square(const DecodedCall& call) {
  std::vector<int64_t> pivots;
  const SquareArguments arguments = decode_square_arguments(call, pivots);
  visit_precision(call.get_info().precision, [&]<class T>(T) {
    run_square_call(call, make_checked_square_call<T>(call.get_routine(), arguments));
  });
}

}  // namespace caldgemm::dropin
