// The handlers of LAPACK's QR, least-squares, eigenvalue and SVD routines.
#include <algorithm>
#include <bit>

#include "caldgemm/api/dropin/decoded_call.hpp"
#include "caldgemm/dispatch/decomposition.hpp"

namespace caldgemm::dropin {
namespace {

Precision get_call_precision(const DecodedCall& call) { return call.get_info().precision; }
bool is_complex_call(const DecodedCall& call) { return is_complex_precision(get_call_precision(call)); }

UntypedHostMatrix get_untyped_matrix(const DecodedCall& call, const char* name, int64_t rows, int64_t cols) {
  const HostMatrix<std::byte> matrix = call.get_matrix<std::byte>(name, rows, cols);
  return {get_call_precision(call), matrix.data, rows, cols, matrix.ld};
}

// An output that is not requested still needs a leading dimension of at least 1.
UntypedHostMatrix get_optional_output(const DecodedCall& call, const char* name, bool is_requested,
                                      int64_t rows, int64_t cols) {
  if (is_requested) return get_untyped_matrix(call, name, rows, cols);
  call.require(call.get_integer(std::string("ld") + name) >= 1, name);
  return {};
}

UntypedHostMatrix get_tau(const DecodedCall& call, int64_t count) {
  return {get_call_precision(call), call.get_pointer<std::byte>("tau"), count, 1, count};
}

UntypedHostMatrix get_real_vector(const DecodedCall& call, const char* name, int64_t count) {
  return {get_real_precision(get_call_precision(call)), call.get_pointer<std::byte>(name), count, 1, count};
}

// A real argument, or the real part of an array's first element.
double get_real(const DecodedCall& call, const char* name) {
  return is_single_precision(get_call_precision(call)) ? call.get_scalar<float>(name)
                                                       : call.get_scalar<double>(name);
}

// The least sizes that LAPACK documents.
struct WorkspaceSizes {
  int64_t work = 1, iwork = 1, rwork = 1;
};

// The program's routine answers a query, which leaves in the first element of each workspace what LAPACK
// returns there. Those sizes suffice too, and can be below the documented ones.
void check_workspaces(const DecodedCall& call, const WorkspaceSizes& documented) {
  for (const char* name : {"lwork", "liwork", "lrwork"}) {
    if (call.has_parameter(name)) call.require(call.get_integer(name) >= 1, name);
  }
  call.query_workspace();
  const auto check = [&](const char* name, int64_t documented_size, double queried_size) {
    const int64_t size = call.get_integer(name);
    call.require(size >= documented_size || (queried_size >= 1 && static_cast<double>(size) >= queried_size),
                 name);
  };
  check("lwork", documented.work, get_real(call, "work"));
  if (call.has_parameter("liwork"))
    check("liwork", documented.iwork, static_cast<double>(call.get_integer("iwork")));
  if (call.has_parameter("lrwork")) check("lrwork", documented.rwork, get_real(call, "rwork"));
}

// `finish` gets decomposition::Result::count, unless the call is forwarded.
void run_decomposition(
    const DecodedCall& call, const decomposition::Problem& problem, const WorkspaceSizes& sizes,
    FunctionRef<void(int64_t)> finish = [](int64_t /*count*/) {}) {
  check_workspaces(call, sizes);
  const auto run = [&](Caldgemm& engine, const CallOptions& options) {
    const DecompositionOutcome outcome = decompose(engine, problem, options);
    if (outcome.reason != Reason::offloaded) return outcome.reason;
    finish(outcome.count);
    call.store_integer("info", 0);
    return outcome.reason;
  };
  // No input needs a scan for subnormal numbers: LAPACK's error bounds are relative to the norm.
  call.run({count_decomposition_flops(problem), {}, run});
}

// LAPACK leaves undefined values in A. SciPy's tests take an unchanged A as a sign that it was copied.
void destroy_input(const UntypedHostMatrix& a) { std::fill_n(a.data, a.get_bytes().rows, std::byte{}); }

// The transpose of a real matrix is its adjoint.
bool is_adjoint_call(const DecodedCall& call) {
  return call.get_letter("trans", is_complex_call(call) ? "NC" : "NT") != 'N';
}

decomposition::EigenvalueRange get_eigenvalue_range(const DecodedCall& call, int64_t n) {
  const char kind = call.has_parameter("range") ? call.get_letter("range", "AVI") : 'A';
  if (kind == 'A') return {0, n};
  if (kind == 'V') {
    const decomposition::EigenvalueRange range{0, n, get_real(call, "vl"), get_real(call, "vu")};
    call.require(n == 0 || range.lower < range.upper, "vu");
    return range;
  }
  const int64_t il = call.get_size("il", 1), iu = call.get_size("iu", std::min(n, il));
  call.require(il <= std::max<int64_t>(n, 1), "il");
  call.require(iu <= n, "iu");
  return {il - 1, iu - il + 1};
}

WorkspaceSizes get_eigenproblem_workspace(const DecodedCall& call, int64_t n, bool computes_vectors) {
  const bool is_complex = is_complex_call(call);
  if (call.has_parameter("isuppz")) return {(is_complex ? 2 : 26) * n, 10 * n, 24 * n};
  if (call.has_parameter("ifail")) return {(is_complex ? 2 : 8) * n};
  if (!call.has_parameter("liwork")) return {(is_complex ? 2 : 3) * n - 1};
  if (!computes_vectors) return {(is_complex ? 1 : 2) * n + 1, 1, n};
  return {is_complex ? 2 * n + n * n : 1 + 6 * n + 2 * n * n, 3 + 5 * n, 1 + 5 * n + 2 * n * n};
}

// `job` is gesvd's jobu or jobvt. The vectors are the columns of U, or the rows of V^H.
UntypedHostMatrix get_singular_vectors(const DecodedCall& call, const char* name, char job,
                                       const UntypedHostMatrix& a) {
  const bool is_u = std::string_view(name) == "u";
  const int64_t length = is_u ? a.rows : a.cols;
  const int64_t count = job == 'A' ? length : std::min(a.rows, a.cols);
  const int64_t rows = is_u ? length : count, cols = is_u ? count : length;
  const UntypedHostMatrix separate = get_optional_output(call, name, job == 'A' || job == 'S', rows, cols);
  return job == 'O' ? a.block(0, 0, rows, cols) : separate;
}

void run_svd(const DecodedCall& call, char jobu, char jobvt, int64_t min_lwork) {
  const UntypedHostMatrix a = get_untyped_matrix(call, "a", call.get_size("m"), call.get_size("n"));
  const decomposition::Svd svd{a, get_real_vector(call, "s", std::min(a.rows, a.cols)),
                               get_singular_vectors(call, "u", jobu, a),
                               get_singular_vectors(call, "vt", jobvt, a)};
  run_decomposition(call, svd, {min_lwork}, [&](int64_t /*count*/) {
    if (jobu != 'O' && jobvt != 'O') destroy_input(a);
  });
}

}  // namespace

void handle_geqrf(const DecodedCall& call) {
  const UntypedHostMatrix a = get_untyped_matrix(call, "a", call.get_size("m"), call.get_size("n"));
  run_decomposition(call, decomposition::QrFactorization{a, get_tau(call, std::min(a.rows, a.cols))},
                    {a.cols});
}

void handle_orgqr(const DecodedCall& call) {
  const int64_t k = call.get_size("k"), n = call.get_size("n", k), m = call.get_size("m", n);
  run_decomposition(call, decomposition::QGeneration{get_untyped_matrix(call, "a", m, n), get_tau(call, k)},
                    {n});
}

void handle_ormqr(const DecodedCall& call) {
  const bool is_left = call.get_letter("side", "LR") == 'L';
  const int64_t m = call.get_size("m"), n = call.get_size("n"), k = call.get_size("k");
  const int64_t order = is_left ? m : n;
  call.require(k <= order, "k");
  const decomposition::QProduct product{get_untyped_matrix(call, "a", order, k), get_tau(call, k),
                                        get_untyped_matrix(call, "c", m, n), is_left, is_adjoint_call(call)};
  run_decomposition(call, product, {is_left ? n : m});
}

void handle_least_squares(const DecodedCall& call) {
  const int64_t m = call.get_size("m"), n = call.get_size("n"), nrhs = call.get_size("nrhs");
  const int64_t order = std::min(m, n);
  decomposition::LeastSquares problem{get_untyped_matrix(call, "a", m, n),
                                      get_untyped_matrix(call, "b", std::max(m, n), nrhs)};
  if (!call.has_parameter("rank")) {
    problem.is_adjoint = is_adjoint_call(call);
    return run_decomposition(call, problem, {order + std::max(order, nrhs)});
  }
  problem.singular_values = get_real_vector(call, "s", order);
  problem.rcond = get_real(call, "rcond");
  // The order of the smallest subproblems, and the depth of their tree.
  constexpr int64_t leaf = 25;
  const auto depth = static_cast<int64_t>(std::bit_width(static_cast<uint64_t>(order / (leaf + 1))));
  const int64_t min_lwork = is_complex_call(call)
                                ? 2 * order + std::max(order * nrhs, n)
                                : (12 + 2 * leaf + 8 * depth + nrhs) * order + (leaf + 1) * (leaf + 1);
  run_decomposition(call, problem, {min_lwork}, [&](int64_t rank) {
    call.store_integer("rank", rank);
    destroy_input(problem.a);
  });
}

void handle_eigenproblem(const DecodedCall& call) {
  const bool computes_vectors = call.get_letter("jobz", "NV") == 'V';
  const int64_t n = call.get_size("n");
  decomposition::Eigenproblem problem{.a = get_untyped_matrix(call, "a", n, n),
                                      .values = get_real_vector(call, "w", n),
                                      .range = get_eigenvalue_range(call, n),
                                      .is_lower = call.get_letter("uplo", "LU") == 'L'};
  if (call.has_parameter("b")) {
    problem.b = get_untyped_matrix(call, "b", n, n);
    call.require(call.get_size("itype", 1) <= 3, "itype");
    problem.itype = static_cast<int>(call.get_integer("itype"));
  }
  if (call.has_parameter("z")) {
    problem.vectors = get_optional_output(call, "z", computes_vectors, n, problem.range.count);
  } else if (computes_vectors) {
    problem.vectors = problem.a;
  }
  // LAPACK sets isuppz only if all vectors are requested, and callers allocate it accordingly.
  const bool sets_supports = computes_vectors && call.has_parameter("isuppz") && problem.range.count == n &&
                             call.get_letter("range", "AVI") != 'V';
  const auto store_integers = [&](int64_t count) {
    if (call.has_parameter("m")) call.store_integer("m", count);
    for (int64_t i = 0; sets_supports && i < 2 * n; ++i) call.store_integer("isuppz", i % 2 == 0 ? 1 : n, i);
    if (!computes_vectors || !call.has_parameter("ifail")) return;
    for (int64_t i = 0; i < count; ++i) call.store_integer("ifail", 0, i);
  };
  run_decomposition(call, problem, get_eigenproblem_workspace(call, n, computes_vectors), store_integers);
}

void handle_gesvd(const DecodedCall& call) {
  const char jobu = call.get_letter("jobu", "ASON"),
             jobvt = call.get_letter("jobvt", jobu == 'O' ? "ASN" : "ASON");
  const auto [order, length] = std::minmax({call.get_size("m"), call.get_size("n")});
  run_svd(call, jobu, jobvt,
          is_complex_call(call) ? 2 * order + length : std::max(3 * order + length, 5 * order));
}

void handle_gesdd(const DecodedCall& call) {
  constexpr std::string_view jobs = "NOSA";
  const char job = call.get_letter("jobz", jobs);
  const bool is_wide = call.get_size("m") < call.get_size("n");
  const auto [k, length] = std::minmax({call.get_size("m"), call.get_size("n")});
  const std::array real_sizes{3 * k + std::max(length, 7 * k), 3 * k + std::max(length, 5 * k * k + 4 * k),
                              4 * k * k + 7 * k, 4 * k * k + 6 * k + length};
  const std::array complex_sizes{2 * k + length, 2 * k * k + 2 * k + length, k * k + 3 * k,
                                 k * k + 2 * k + length};
  // With jobz = O, the longer vectors overwrite A.
  run_svd(call, job == 'O' && is_wide ? 'S' : job, job == 'O' && !is_wide ? 'S' : job,
          (is_complex_call(call) ? complex_sizes : real_sizes).at(jobs.find(job)));
}

}  // namespace caldgemm::dropin
