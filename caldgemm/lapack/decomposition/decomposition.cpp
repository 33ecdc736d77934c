#include "caldgemm/lapack/decomposition/decomposition.hpp"

#include <algorithm>
#include <cmath>

#include "caldgemm/lapack/decomposition/device_call.hpp"
#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm::decomposition {
namespace {

// Each solve() adds its results to `call`, and returns Result::count.

void rescale(DeviceCall& call, const UntypedDeviceMatrix& matrix, double factor, const Band& band = {}) {
  if (factor != 1 && !matrix.empty()) call.get_kernels().scale(matrix, band, factor);
}

// Returns tau.
UntypedDeviceMatrix factor_qr(DeviceCall& call, const UntypedDeviceMatrix& a) {
  const UntypedDeviceMatrix tau = call.allocate(a.precision, std::min(a.rows, a.cols), 1);
  call.get_kernels().factor_qr(a, tau);
  return tau;
}

// A, or A^H if A is wide.
UntypedDeviceMatrix upload_as_tall(DeviceCall& call, const UntypedHostMatrix& a) {
  return a.rows < a.cols ? call.make_adjoint(call.upload(a)) : call.upload(a);
}

// The square R of factor_qr()'s result for a tall matrix, with zeros below it.
UntypedDeviceMatrix copy_r(DeviceCall& call, const UntypedDeviceMatrix& factors) {
  const UntypedDeviceMatrix r = call.make_copy(factors.block(0, 0, factors.cols, factors.cols));
  call.get_kernels().scale(r, below_diagonal, 0);
  return r;
}

UntypedDeviceMatrix get_real_diagonal(const UntypedDeviceMatrix& square) {
  return square.get_diagonal().get_components().block(0, 0, 1, square.cols);
}

SquareSvd compute_square_svd(DeviceCall& call, const UntypedDeviceMatrix& square, bool computes_vectors) {
  SquareSvd svd{call.allocate(get_real_precision(square.precision), square.rows, 1)};
  if (computes_vectors) {
    svd.u = call.allocate(square.precision, square.rows, square.rows);
    svd.vt = call.allocate(square.precision, square.rows, square.rows);
  }
  call.get_kernels().compute_svd(square, svd);
  if (computes_vectors) {
    call.check_orthonormal(svd.u);
    call.check_orthonormal(svd.vt);
  }
  return svd;
}

int64_t solve(DeviceCall& call, const QrFactorization& problem) {
  const UntypedDeviceMatrix a = call.upload(problem.a);
  call.back_up(problem.a);
  call.add_result(factor_qr(call, a), problem.tau);
  call.add_result(a, problem.a);
  return 0;
}

int64_t solve(DeviceCall& call, const QGeneration& problem) {
  const UntypedDeviceMatrix q = call.allocate(problem.a.precision, problem.a.rows, problem.a.cols);
  const UntypedHostMatrix reflectors = problem.a.block(0, 0, q.rows, problem.tau.rows);
  call.get_stream().zero(q.block(0, reflectors.cols, q.rows, q.cols - reflectors.cols).get_bytes());
  call.upload(reflectors, q.block(0, 0, q.rows, reflectors.cols), below_diagonal);
  call.back_up(reflectors, below_diagonal);
  call.get_kernels().generate_q(q, call.upload(problem.tau));
  call.add_result(q, problem.a);
  return 0;
}

int64_t solve(DeviceCall& call, const QProduct& problem) {
  const UntypedDeviceMatrix reflectors = call.upload(problem.a, below_diagonal);
  const UntypedDeviceMatrix c = call.upload(problem.c);
  call.back_up(problem.c);
  call.get_kernels().apply_q(reflectors, call.upload(problem.tau), problem.is_left, problem.is_adjoint, c);
  call.add_result(c, problem.c);
  return 0;
}

// gels's step: X = inverse(R) * X, or inverse(R^H) * X.
void solve_full_rank(DeviceCall& call, const UntypedDeviceMatrix& factors, bool is_adjoint,
                     const UntypedDeviceMatrix& x) {
  const UntypedDeviceMatrix r = factors.block(0, 0, x.rows, x.rows);
  if (std::ranges::count(call.read_reals(get_real_diagonal(r)), 0.0) > 0)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "gels: a is rank-deficient");
  call.get_kernels().solve_upper(r, is_adjoint, x);
}

// gelsd's step: the same with the pseudoinverse of R = U S V^H, which is V S^+ U^H. Returns the rank.
int64_t solve_by_svd(DeviceCall& call, const SquareSvd& svd, double rcond, bool is_adjoint,
                     const UntypedDeviceMatrix& x) {
  const double unit_roundoff = get_epsilon(x.precision) / 2;
  std::vector<double> values = call.read_reals(svd.values);
  const double threshold = values.front() * (rcond > 0 && rcond < 1 ? rcond : unit_roundoff);
  int64_t rank = 0;
  for (double& value : values) {
    rank += value > threshold ? 1 : 0;
    value = value > threshold ? 1 / value : 0;
  }
  const UntypedDeviceMatrix reciprocals = call.allocate(x.precision, x.rows, x.rows);
  const UntypedDeviceMatrix y = call.allocate(x.precision, x.rows, x.cols);
  call.get_stream().zero(reciprocals.get_bytes());
  call.write_reals(values, get_real_diagonal(reciprocals));
  call.multiply(is_adjoint ? svd.vt : svd.u, !is_adjoint, x, y);
  call.multiply(reciprocals, false, y, x);
  call.multiply(is_adjoint ? svd.u : svd.vt, !is_adjoint, x, y);
  call.get_stream().copy(y.get_bytes(), x.get_bytes());
  return rank;
}

// With Q R the factors of A or A^H, whichever is tall, the system is either Q R X = B, which has the
// least-squares solution inverse(R) Q^H B, or R^H Q^H X = B, whose minimum-norm solution is Q inverse(R^H) B.
int64_t solve(DeviceCall& call, const LeastSquares& problem) {
  const bool is_wide = problem.a.rows < problem.a.cols;
  const bool is_underdetermined = is_wide != problem.is_adjoint;
  const UntypedDeviceMatrix a = upload_as_tall(call, problem.a);
  const UntypedDeviceMatrix b = call.allocate(a.precision, a.rows, problem.b.cols);
  const UntypedDeviceMatrix x = b.block(0, 0, a.cols, b.cols);
  const UntypedDeviceMatrix extra_rows = b.block(x.rows, 0, b.rows - x.rows, b.cols);
  const UntypedHostMatrix right_sides = problem.b.block(0, 0, is_underdetermined ? x.rows : b.rows, b.cols);
  if (is_underdetermined) call.get_stream().zero(extra_rows.get_bytes());
  call.upload(right_sides, b.block(0, 0, right_sides.rows, b.cols));
  call.back_up(right_sides);
  if (problem.singular_values.empty()) call.back_up(problem.a);
  const double a_factor = call.normalize(a), b_factor = call.normalize(b);

  const UntypedDeviceMatrix tau = factor_qr(call, a);
  if (!is_underdetermined) call.get_kernels().apply_q(a, tau, true, true, b);
  int64_t rank = 0;
  if (problem.singular_values.empty()) {
    solve_full_rank(call, a, is_underdetermined, x);
    rescale(call, a, 1 / a_factor, upper_triangle);
    // The conjugate transpose of geqrf's result for A^H is gelqf's for A.
    call.add_result(is_wide ? call.make_adjoint(a) : a, problem.a);
  } else {
    const SquareSvd svd = compute_square_svd(call, copy_r(call, a), true);
    rank = solve_by_svd(call, svd, problem.rcond, is_underdetermined, x);
    rescale(call, svd.values, 1 / a_factor);
    call.add_result(svd.values, problem.singular_values);
  }
  if (is_underdetermined) call.get_kernels().apply_q(a, tau, true, false, b);
  // The extra rows are a part of the solution, or else the residual in the basis Q.
  rescale(call, x, a_factor / b_factor);
  rescale(call, extra_rows, (is_underdetermined ? a_factor : 1) / b_factor);
  call.add_result(b, problem.b);
  return rank;
}

// LAPACK ignores the imaginary parts of the diagonal.
UntypedDeviceMatrix upload_hermitian(DeviceCall& call, const UntypedHostMatrix& matrix,
                                     const Band& triangle) {
  const UntypedDeviceMatrix uploaded = call.upload(matrix, triangle);
  const UntypedDeviceMatrix diagonal = uploaded.get_diagonal().get_components();
  call.get_stream().zero(diagonal.block(1, 0, diagonal.rows - 1, diagonal.cols).get_bytes());
  return uploaded;
}

// Returns the upper triangular R with B = R^H R. B's triangle receives the factor.
UntypedDeviceMatrix factor_b(DeviceCall& call, const Eigenproblem& problem, const Band& triangle) {
  const UntypedDeviceMatrix b = upload_hermitian(call, problem.b, triangle);
  call.back_up(problem.b, triangle);
  const UntypedDeviceMatrix r = problem.is_lower ? call.make_adjoint(b) : b;
  call.get_kernels().factor_cholesky(r);
  call.get_kernels().scale(r, below_diagonal, 0);
  if (problem.is_lower) call.get_kernels().transpose(r, b, false);
  call.add_result(b, problem.b, triangle);
  return r;
}

// Replaces the triangle `a` of A with inverse(R^H) A inverse(R) for itype 1, or else with R A R^H.
void reduce_to_standard_form(DeviceCall& call, const UntypedDeviceMatrix& a, const UntypedDeviceMatrix& r,
                             int itype, const UntypedDeviceMatrix& scratch) {
  DecompositionKernels& kernels = call.get_kernels();
  call.get_stream().copy(a.get_bytes(), scratch.get_bytes());
  kernels.scale(scratch, main_diagonal, 0);
  kernels.transpose(a, scratch, true);
  if (itype == 1) {
    kernels.solve_upper(r, true, scratch);
    kernels.transpose(scratch, a, false);
    kernels.solve_upper(r, true, a);
  } else {
    call.multiply(r, false, scratch, a);
    kernels.transpose(a, scratch, false);
    call.multiply(r, false, scratch, a);
  }
}

// Returns the first index and the count of the eigenvalues in `range`.
std::pair<int64_t, int64_t> select_eigenvalues(DeviceCall& call, const UntypedDeviceMatrix& values,
                                               const EigenvalueRange& range) {
  const std::vector<double> candidates = call.read_reals(values.block(range.first, 0, range.count, 1));
  if (!std::ranges::all_of(candidates, [](double value) { return std::isfinite(value); }))
    throw_error(CALDGEMM_INVALID_ARGUMENT, "an eigenvalue is not finite");
  const auto first = std::ranges::upper_bound(candidates, range.lower);
  return {range.first + (first - candidates.begin()),
          std::ranges::upper_bound(candidates, range.upper) - first};
}

// The reduction to tridiagonal form takes 90% of the time, so a range is selected from all eigenpairs.
int64_t solve(DeviceCall& call, const Eigenproblem& problem) {
  const Band triangle = problem.is_lower ? lower_triangle : upper_triangle;
  const UntypedDeviceMatrix a = upload_hermitian(call, problem.a, triangle);
  if (problem.vectors.data == problem.a.data) call.back_up(problem.a, triangle);
  UntypedDeviceMatrix r, scratch;
  if (!problem.b.empty()) {
    r = factor_b(call, problem, triangle);
    scratch = call.allocate(a.precision, a.rows, a.cols);
    reduce_to_standard_form(call, a, r, problem.itype, scratch);
  }
  const double factor = call.normalize(a);
  const UntypedDeviceMatrix values = call.allocate(problem.values.precision, a.rows, 1);
  call.get_kernels().solve_eigenproblem(a, problem.is_lower, !problem.vectors.empty(), values);
  rescale(call, values, 1 / factor);
  const auto [first, count] = select_eigenvalues(call, values, problem.range);
  call.add_result(values.block(first, 0, count, 1), problem.values);
  if (problem.vectors.empty() || count == 0) return count;

  call.check_orthonormal(a);
  const UntypedDeviceMatrix y = a.block(0, first, a.rows, count);
  // Z = inverse(R) Y, or with itype 3, R^H Y.
  const UntypedDeviceMatrix z = problem.itype == 3 ? scratch.block(0, 0, a.rows, count) : y;
  if (problem.itype == 3) call.multiply(r, true, y, z);
  if (problem.itype != 3 && !r.empty()) call.get_kernels().solve_upper(r, false, z);
  call.add_result(z, problem.vectors);
  return count;
}

// The first `count` columns of Q * diag(U, I).
UntypedDeviceMatrix expand_left_vectors(DeviceCall& call, const UntypedDeviceMatrix& reflectors,
                                        const UntypedDeviceMatrix& tau, const UntypedDeviceMatrix& u,
                                        int64_t count) {
  const UntypedDeviceMatrix expanded = call.allocate(u.precision, reflectors.rows, count);
  const int64_t extra_count = count - u.cols;
  call.get_stream().zero(expanded.get_bytes());
  call.get_stream().copy(u.get_bytes(), expanded.block(0, 0, u.rows, u.cols).get_bytes());
  if (extra_count > 0)
    call.write_reals(std::vector<double>(extra_count, 1),
                     get_real_diagonal(expanded.block(u.rows, u.cols, extra_count, extra_count)));
  call.get_kernels().apply_q(reflectors, tau, true, false, expanded);
  return expanded;
}

// A tall matrix is reduced to its square factor R. The SVD of a wide one is that of A^H, with U and V
// swapped.
int64_t solve(DeviceCall& call, const Svd& problem) {
  const bool is_wide = problem.a.rows < problem.a.cols;
  const UntypedDeviceMatrix a = upload_as_tall(call, problem.a);
  if (problem.u.data == problem.a.data || problem.vt.data == problem.a.data) call.back_up(problem.a);
  const double factor = call.normalize(a);
  const UntypedDeviceMatrix tau = a.rows > a.cols ? factor_qr(call, a) : UntypedDeviceMatrix{};
  SquareSvd svd =
      compute_square_svd(call, tau.empty() ? a : copy_r(call, a), !problem.u.empty() || !problem.vt.empty());
  const int64_t left_count = is_wide ? problem.vt.rows : problem.u.cols;
  if (!tau.empty() && left_count > 0) svd.u = expand_left_vectors(call, a, tau, svd.u, left_count);
  rescale(call, svd.values, 1 / factor);
  call.add_result(svd.values, problem.values);
  if (!problem.u.empty()) call.add_result(is_wide ? call.make_adjoint(svd.vt) : svd.u, problem.u);
  if (!problem.vt.empty()) call.add_result(is_wide ? call.make_adjoint(svd.u) : svd.vt, problem.vt);
  return 0;
}

// Writes no operand.
Result compute_results(DeviceCall& call, const Problem& problem) {
  try {
    const int64_t count = std::visit([&](const auto& typed) { return solve(call, typed); }, problem);
    call.check_results();
    return {Status::solved, count};
  } catch (const Error& error) {
    if (error.status() != CALDGEMM_OUT_OF_MEMORY && error.status() != CALDGEMM_INVALID_ARGUMENT) throw;
    call.get_stream().synchronize();
    return {error.status() == CALDGEMM_OUT_OF_MEMORY ? Status::too_large : Status::unsuitable_input};
  }
}

}  // namespace

Result solve_on_device(const DeviceShare& share, const Problem& problem, double flops) {
  // The SVD's matrices and workspace take fewer copies of A than this.
  constexpr int64_t max_copy_count = 16;
  const int64_t a_bytes = std::visit([](const auto& typed) { return typed.a.get_bytes().span(); }, problem);
  Result result;
  std::list<InputBackup> backups;
  const auto run = [&](Executor& executor) {
    DeviceResources& resources = executor.get_resources();
    DecompositionKernels* const kernels = resources.compute->get_decomposition_kernels(executor.get_device());
    if (kernels == nullptr) return;
    if (executor.temperature_guard != nullptr)
      executor.temperature_guard->wait_for_cooling(share.cooling_wait);
    if (executor.get_device().get_available_memory() < max_copy_count * a_bytes) resources.release_memory();
    DeviceCall call(executor, *kernels, backups);
    executor.launch({resources.compute.get(), "gemm", "decomposition"},
                    [&](Stream&) { result = compute_results(call, problem); });
    if (result.status != Status::solved) return;
    call.write_results();
    executor.work.flops = flops;
  };
  try {
    share.execute(run);
  } catch (...) {
    for (InputBackup& backup : backups) backup.restore();
    throw;
  }
  return result;
}

}  // namespace caldgemm::decomposition
