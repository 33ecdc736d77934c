#include "tools/dgemm_bench/lapack/square_case.hpp"

#include <algorithm>
#include <cmath>

#include "caldgemm/cpu/unaligned.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"
#include "tools/dgemm_bench/lapack/vector_checks.hpp"

namespace caldgemm::bench {
namespace {

// What a stored matrix stands for. Triangles are lower.
enum class StoredForm { general, hermitian, triangle, cholesky_factor, lu_factors };

// A factorisation changes the form of A, and an inversion inverts it. posv has one right-hand side, and the
// other solves have n. The flops are in units of n^3.
struct SquareStem {
  std::string_view name;
  StoredForm input, output;
  double flops;

  [[nodiscard]] bool inverts() const { return name.ends_with("tri"); }
  [[nodiscard]] int64_t count_rhs(int64_t n) const {
    return name.ends_with("trs") ? n : name == "posv" ? 1 : 0;
  }
};

constexpr auto square_stems = [] {
  using enum StoredForm;
  return std::to_array<SquareStem>({{"getrf", general, lu_factors, 2.0 / 3},
                                    {"getrs", lu_factors, lu_factors, 2},
                                    {"getri", lu_factors, general, 4.0 / 3},
                                    {"potrf", hermitian, cholesky_factor, 1.0 / 3},
                                    {"potrs", cholesky_factor, cholesky_factor, 2},
                                    {"potri", cholesky_factor, hermitian, 2.0 / 3},
                                    {"posv", hermitian, cholesky_factor, 1.0 / 3},
                                    {"trtrs", triangle, triangle, 1},
                                    {"trtri", triangle, triangle, 1.0 / 3}});
}();

// Each run generates its matrices again, so that no copy is needed. The verification multiplies both sides of
// the defining equation by a random vector.
class SquareCase : public RoutineCase {
 public:
  SquareCase(const RoutineInfo& info, const SquareStem& stem, const RoutineSetup& setup)
      : stem_(stem),
        n_(setup.n),
        seed_(setup.seed),
        is_fortran_(setup.api != Api::c),
        caller_(setup.context, is_fortran_ ? Api::fortran : Api::c, std::string(info.name), setup.library),
        a_(allocate(info.precision, n_)),
        b_(allocate(info.precision, stem.count_rhs(n_))),
        work_(allocate(info.precision, 64)),
        pivots_(n_),
        x_(make_random_vector(n_, ~seed_)) {}

  void prepare() override {
    visit_precision(a_.precision, [&]<class T>(T) {
      const HostMatrix<T> a = a_.get_typed<T>();
      fill_random(a, 2 * seed_);
      fill_random(b_.get_typed<T>(), 2 * seed_ + 1);
      // The norm of the rest is then below 1. getrf's matrix stays random, so that it needs row swaps.
      const auto scale = static_cast<RealOf<T>>(1 / std::sqrt(n_));
      visit_columns(n_, [&](int64_t j) {
        for (int64_t i = 0; i < n_; ++i) a(i, j) *= scale;
        if (stem_.input != StoredForm::general) a(j, j) = 2;
      });
    });
    for (int64_t i = 0; i < n_; ++i) set_pivot(i, i + 1 + (i * 7919) % (n_ - i));
    a_x_ = multiply_by_a(stem_.input, x_);
    if (!b_.empty()) b_x_ = multiply_by_b();
  }

  void call(const Shape& /*shape*/) override {
    const std::string_view name = stem_.name;
    const auto solve = [&](auto... leading) { caller_.lapack(leading..., b_.data, n_, &info_); };
    if (name == "getrf") return caller_.lapack(n_, n_, a_.data, n_, pivots_.data(), &info_);
    if (name == "getrs") return solve(Transpose::no, n_, b_.cols, a_.data, n_, pivots_.data());
    if (name == "getri" && is_fortran_)
      return caller_.lapack(n_, a_.data, n_, pivots_.data(), work_.data, n_ * work_.cols, &info_);
    if (name == "getri") return caller_.lapack(n_, a_.data, n_, pivots_.data(), &info_);
    if (name == "trtri") return caller_.lapack(Uplo::lower, Diag::non_unit, n_, a_.data, n_, &info_);
    if (name == "trtrs") return solve(Uplo::lower, Transpose::no, Diag::non_unit, n_, b_.cols, a_.data, n_);
    b_.empty() ? caller_.lapack(Uplo::lower, n_, a_.data, n_, &info_)
               : solve(Uplo::lower, n_, b_.cols, a_.data, n_);
  }

  [[nodiscard]] double compute_error() override {
    if (info_ != 0) return INFINITY;
    const auto compare = [&](const ComplexVector& input, const ComplexVector& expected) {
      // The elements of U grow with the order of a random matrix, and so does the error.
      const double growth = stem_.input == StoredForm::general ? std::pow(n_, 0.25) : 1;
      return get_vector_error(multiply_by_a(stem_.output, input), expected, growth * compute_norm(expected),
                              a_.precision);
    };
    const double error = stem_.inverts() ? compare(a_x_, x_) : compare(x_, a_x_);
    return b_.empty() ? error : std::max(error, compare(multiply_by_b(), b_x_));
  }

 private:
  UntypedHostMatrix allocate(Precision precision, int64_t cols) {
    const Allocation& memory =
        memory_.emplace_back(allocate_pageable(n_ * cols * get_element_size(precision)));
    return {precision, static_cast<std::byte*>(memory.get()), n_, cols, n_};
  }

  // Fortran's integers have 32 bits.
  void set_pivot(int64_t i, int64_t row) {
    is_fortran_ ? store_unaligned(reinterpret_cast<int32_t*>(pivots_.data()) + i, static_cast<int32_t>(row))
                : store_unaligned(&pivots_[i], row);
  }
  [[nodiscard]] int64_t get_pivot(int64_t i) const {
    return is_fortran_ ? load_unaligned(reinterpret_cast<const int32_t*>(pivots_.data()) + i) : pivots_[i];
  }

  [[nodiscard]] ComplexVector multiply_by_b() const {
    return b_.cols == n_ ? multiply_vector(b_, x_) : read_column(b_, 0);
  }

  [[nodiscard]] ComplexVector multiply_by_a(StoredForm form, const ComplexVector& x) const {
    constexpr Band lower{.min_offset = 0};
    if (form == StoredForm::general) return multiply_vector(a_, x);
    if (form == StoredForm::hermitian) return multiply_hermitian(a_, x);
    if (form == StoredForm::triangle) return multiply_vector(a_, x, false, lower);
    if (form == StoredForm::cholesky_factor)
      return multiply_vector(a_, multiply_vector(a_, x, true, lower), false, lower);
    ComplexVector y = multiply_vector(a_, x, false, {.max_offset = 0});
    std::ranges::transform(y, multiply_vector(a_, y, false, {.min_offset = 1}), y.begin(), std::plus());
    for (int64_t i = n_ - 1; i >= 0; --i) std::swap(y[i], y.at(get_pivot(i) - 1));
    return y;
  }

  SquareStem stem_;
  int64_t n_, info_ = 0;
  uint64_t seed_;
  bool is_fortran_;
  BlasCaller caller_;
  std::vector<Allocation> memory_;
  UntypedHostMatrix a_, b_, work_;
  std::vector<int64_t> pivots_;
  ComplexVector x_, a_x_, b_x_;  // The products are those of the inputs.
};

}  // namespace

std::optional<BenchRoutine> find_square_routine(const RoutineInfo& info) {
  const auto* const stem = std::ranges::find(square_stems, info.get_stem(), &SquareStem::name);
  if (stem == square_stems.end()) return std::nullopt;
  const int64_t matrix_count = stem->name.ends_with("trs") ? 2 : 1;
  return BenchRoutine{
      std::string(info.name), info.precision, stem->flops * get_flop_factor(info.precision),
      static_cast<double>(matrix_count * get_element_size(info.precision)),
      [info, stem](const RoutineSetup& setup) { return std::make_unique<SquareCase>(info, *stem, setup); }};
}

}  // namespace caldgemm::bench
