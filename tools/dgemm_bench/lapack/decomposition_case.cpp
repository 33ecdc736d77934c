#include "tools/dgemm_bench/lapack/decomposition_case.hpp"

#include <algorithm>
#include <cmath>

#include "caldgemm/dispatch/decomposition.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"
#include "tools/dgemm_bench/lapack/lapack_routine.hpp"
#include "tools/dgemm_bench/lapack/vector_checks.hpp"

namespace caldgemm::bench {
namespace {

ComplexVector multiply_diagonal(const UntypedHostMatrix& diagonal, ComplexVector x) {
  std::ranges::transform(x, read_column(diagonal, 0), x.begin(), std::multiplies());
  return x;
}

// Q x, for the reflectors that geqrf returns.
ComplexVector apply_reflectors(const UntypedHostMatrix& reflectors, const UntypedHostMatrix& tau,
                               ComplexVector x) {
  const ComplexVector factors = read_column(tau, 0);
  for (int64_t j = reflectors.cols - 1; j >= 0; --j) {
    ComplexVector v = read_column(reflectors.block(j, j, reflectors.rows - j, 1), 0);
    v.front() = 1;
    Complex<double> sum = 0;
    for (int64_t i = 0; i < std::ssize(v); ++i) sum += std::conj(v[i]) * x[j + i];
    sum *= factors[j];
    for (int64_t i = 0; i < std::ssize(v); ++i) x[j + i] -= sum * v[i];
  }
  return x;
}

void copy_untyped(const UntypedHostMatrix& from, const UntypedHostMatrix& to) {
  visit_columns(to.cols, [&](int64_t j) {
    std::copy_n(&from.get_bytes()(0, j), to.get_bytes().rows, &to.get_bytes()(0, j));
  });
}

// It computes all vectors. The verification multiplies both sides of each defining equation by a random
// vector.
class DecompositionCase : public RoutineCase {
 public:
  DecompositionCase(const RoutineSetup& setup, Precision precision, std::string stem);

  void call(const Shape& /*shape*/) override { info_ = lapack_->call(); }
  void prepare() override;
  [[nodiscard]] double compute_error() override;

 private:
  UntypedHostMatrix allocate(Precision precision, int64_t cols);
  void adapt_inputs();
  [[nodiscard]] double get_error(const ComplexVector& actual, const ComplexVector& expected,
                                 double magnitude) const {
    return get_vector_error(actual, expected, magnitude, precision_);
  }
  [[nodiscard]] double compute_eigenproblem_error() const;

  Precision precision_;
  std::string stem_;  // That of the real routine.
  int64_t n_, info_ = 0;
  std::vector<Allocation> memory_;
  // `b` is also ormqr's C, and `u` is also Z.
  UntypedHostMatrix initial_a_, initial_b_, a_, b_, u_, vt_, tau_, values_;
  ComplexVector x_;
  std::optional<LapackRoutine> lapack_;
};

DecompositionCase::DecompositionCase(const RoutineSetup& setup, Precision precision, std::string stem)
    : precision_(precision), stem_(std::move(stem)), n_(setup.n), x_(make_random_vector(n_, ~setup.seed)) {
  const int64_t n = n_;
  const int64_t b_cols = stem_ == "ormqr" || stem_.starts_with("sygv") ? n : 1;
  const bool is_svd = stem_.starts_with("ges"), has_z = stem_ == "syevr" || stem_ == "sygvx";
  initial_a_ = allocate(precision, n), a_ = allocate(precision, n);
  initial_b_ = allocate(precision, b_cols), b_ = allocate(precision, b_cols);
  u_ = is_svd || has_z ? allocate(precision, n) : a_;
  vt_ = allocate(precision, is_svd ? n : 0);
  tau_ = allocate(precision, 1), values_ = allocate(get_real_precision(precision), 1);
  visit_columns(n, [&](int64_t j) {
    write_column(make_random_vector(n, 2 * (setup.seed * n + j)), initial_a_, j);
    if (j < b_cols) write_column(make_random_vector(n, 2 * (setup.seed * n + j) + 1), initial_b_, j);
  });
  adapt_inputs();
  lapack_.emplace(SharedLibrary(setup.library), precision, stem_,
                  LapackArguments{{"itype", int64_t{1}},
                                  {"jobz", is_svd ? 'S' : 'V'},
                                  {"jobu", 'S'},
                                  {"jobvt", 'S'},
                                  {"range", 'A'},
                                  {"uplo", 'L'},
                                  {"side", 'L'},
                                  {"trans", 'N'},
                                  {"m", n},
                                  {"n", n},
                                  {"k", n},
                                  {"nrhs", int64_t{1}},
                                  {"a", a_},
                                  {"b", b_},
                                  {"c", b_},
                                  {"tau", tau_},
                                  {"w", values_},
                                  {"s", values_},
                                  {"z", u_},
                                  {"u", u_},
                                  {"vt", vt_}});
}

UntypedHostMatrix DecompositionCase::allocate(Precision precision, int64_t cols) {
  const Allocation& memory = memory_.emplace_back(allocate_pageable(n_ * cols * get_element_size(precision)));
  return {precision, static_cast<std::byte*>(memory.get()), n_, cols, n_};
}

void DecompositionCase::adapt_inputs() {
  // A consistent system has a small residual even if gelsd finds a lower rank.
  if (stem_.starts_with("gels"))
    write_column(multiply_vector(initial_a_, read_column(initial_b_, 0)), initial_b_, 0);
  visit_columns(n_, [&](int64_t j) {
    if (stem_.starts_with("or")) {
      const double norm = compute_norm(read_column(initial_a_.block(j + 1, j, n_ - j - 1, 1), 0));
      write_column({2 / (1 + norm * norm)}, tau_.block(j, 0, 1, 1), 0);
    }
    const UntypedHostMatrix diagonal = initial_a_.block(j, j, 1, 1);
    if (stem_.starts_with("sy")) write_column({read_column(diagonal, 0).front().real()}, diagonal, 0);
    if (stem_.starts_with("sygv")) write_column({2 * std::sqrt(n_)}, initial_b_.block(j, j, 1, 1), 0);
  });
}

void DecompositionCase::prepare() {
  copy_untyped(initial_a_, a_);
  copy_untyped(initial_b_, b_);
}

// A Z = B Z W, and Z^H B Z = I.
double DecompositionCase::compute_eigenproblem_error() const {
  const auto multiply_b = [&](const ComplexVector& x) {
    return stem_.starts_with("sygv") ? multiply_hermitian(initial_b_, x) : x;
  };
  const ComplexVector z_x = multiply_vector(u_, x_);
  const ComplexVector expected = multiply_b(multiply_vector(u_, multiply_diagonal(values_, x_)));
  // syevr's vectors are orthogonal only to within n rounding errors.
  const double orthogonality = stem_ == "syevr" ? std::sqrt(n_) : 1;
  return std::max(
      get_error(multiply_hermitian(initial_a_, z_x), expected, std::sqrt(n_) * compute_norm(z_x)),
      get_error(multiply_vector(u_, multiply_b(z_x), true), x_, orthogonality * compute_norm(x_)));
}

double DecompositionCase::compute_error() {
  if (info_ != 0) return INFINITY;
  // A random matrix's 2-norm is at most about sqrt(n).
  const double x_norm = compute_norm(x_), magnitude = std::sqrt(n_) * x_norm;
  if (stem_.starts_with("sy")) return compute_eigenproblem_error();
  if (stem_ == "orgqr")
    return get_error(multiply_vector(a_, x_), apply_reflectors(initial_a_, tau_, x_), x_norm);
  if (stem_ == "ormqr")
    return get_error(multiply_vector(b_, x_),
                     apply_reflectors(initial_a_, tau_, multiply_vector(initial_b_, x_)), magnitude);
  if (stem_.starts_with("gels")) {
    const ComplexVector solution = read_column(b_, 0);
    return get_error(multiply_vector(initial_a_, solution), read_column(initial_b_, 0),
                     std::sqrt(n_) * compute_norm(solution));
  }
  const ComplexVector a_x = multiply_vector(initial_a_, x_);
  if (stem_ == "geqrf")
    return get_error(apply_reflectors(a_, tau_, multiply_vector(a_, x_, false, {.max_offset = 0})), a_x,
                     magnitude);
  const ComplexVector vt_x = multiply_vector(vt_, x_);
  return std::max({get_error(multiply_vector(u_, multiply_diagonal(values_, vt_x)), a_x, magnitude),
                   get_error(multiply_vector(vt_, vt_x, true), x_, x_norm),
                   get_error(multiply_vector(u_, multiply_vector(u_, x_), true), x_, x_norm)});
}

// As the statistics count them, in units of n^3.
double get_flop_coefficient(Precision precision, const std::string& stem) {
  using namespace decomposition;
  // So large that terms of lower order vanish.
  constexpr int64_t n = 1 << 20;
  const UntypedHostMatrix square{precision, nullptr, n, n, n}, column = square.block(0, 0, n, 1), none;
  const auto count = [](const Problem& problem) {
    return 2 * count_decomposition_flops(problem) / Shape{n, n, n}.flops();
  };
  if (stem == "geqrf") return count(QrFactorization{square, column});
  if (stem == "orgqr") return count(QGeneration{square, column});
  if (stem == "ormqr") return count(QProduct{square, column, square});
  if (stem.starts_with("gels"))
    return count(LeastSquares{square, column, false, stem == "gelsd" ? column : none});
  if (stem.starts_with("ges")) return count(Svd{square, column, square, square});
  return count(Eigenproblem{square, stem.starts_with("sygv") ? square : none, column, square, {0, n}});
}

}  // namespace

std::optional<BenchRoutine> find_decomposition_routine(const RoutineInfo& info) {
  for (const std::string stem : {"geqrf", "orgqr", "ormqr", "gels", "gelsd", "syev", "syevd", "syevr",
                                 "sygvd", "sygvx", "gesdd", "gesvd"}) {
    if (get_lapack_name(info.precision, stem) != info.name) continue;
    // With LAPACK's workspace, and the drop-in's copy of the input.
    const int64_t matrix_count = stem.starts_with("sy") || stem.starts_with("ges") ? 8 : 5;
    const auto create_case = [stem, precision = info.precision](const RoutineSetup& setup) {
      return std::make_unique<DecompositionCase>(setup, precision, stem);
    };
    return BenchRoutine{.name = std::string(info.name),
                        .precision = info.precision,
                        .flops = get_flop_coefficient(info.precision, stem),
                        .bytes = static_cast<double>(matrix_count * get_element_size(info.precision)),
                        .create_case = create_case,
                        .has_only_fortran_names = true};
  }
  return std::nullopt;
}

}  // namespace caldgemm::bench
