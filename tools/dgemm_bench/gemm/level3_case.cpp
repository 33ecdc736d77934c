#include "tools/dgemm_bench/gemm/level3_case.hpp"

#include <algorithm>
#include <cmath>

#include "caldgemm/cpu/host_copy.hpp"
#include "caldgemm/platform/parallel.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"

namespace caldgemm::bench {
namespace {

enum class Level3Kind { gemm, symm, syrk, syr2k, trmm, trsm, gesv };

// The costs are BenchRoutine's, for real numbers.
struct Level3Stem {
  std::string_view name;
  Level3Kind kind;
  double flops, uploaded_elements, downloaded_elements;
};

constexpr std::array<Level3Stem, 10> level3_stems{{{"gemm", Level3Kind::gemm, 2, 2, 1},
                                                   {"symm", Level3Kind::symm, 2, 1.5, 1},
                                                   {"hemm", Level3Kind::symm, 2, 1.5, 1},
                                                   {"syrk", Level3Kind::syrk, 1, 1, 0.5},
                                                   {"herk", Level3Kind::syrk, 1, 1, 0.5},
                                                   {"syr2k", Level3Kind::syr2k, 2, 2, 0.5},
                                                   {"her2k", Level3Kind::syr2k, 2, 2, 0.5},
                                                   {"trmm", Level3Kind::trmm, 1, 1.5, 1},
                                                   {"trsm", Level3Kind::trsm, 1, 1.5, 1},
                                                   {"gesv", Level3Kind::gesv, 2.0 / 3, 1, 1}}};

// C, A, B, and for SYR2K A again.
constexpr int64_t case_matrix_count = 4;

// The special operand is lower and on the left. Its other triangle is stored too, so that the result can be
// checked as a plain product.
template <class T>
class Level3Case : public RoutineCase {
  using enum Level3Kind;

 public:
  Level3Case(const RoutineInfo& info, Level3Kind kind, const RoutineSetup& setup)
      : kind_(kind),
        is_hermitian_(info.get_stem().starts_with("he")),
        n_(setup.n),
        seed_(~setup.seed),
        // LAPACK has no CBLAS names.
        caller_(setup.context, info.is_lapack && setup.api == Api::cblas ? Api::fortran : setup.api,
                std::string(info.name), setup.library),
        memory_(allocate_pageable(case_matrix_count * n_ * n_ * int64_t{sizeof(T)})),
        c_(get_matrices(0)),
        a_(get_matrices(1)),
        b_(get_matrices(2)),
        x_(n_),
        pivots_(n_) {
    fill_random(get_matrices(0, 3), setup.seed, setup.spread);
    if (kind != gemm && kind != gesv) impose_structure(is_rank_update() ? c_ : a_);
    // The solution of a random triangle would overflow, and a small system may miss the bound of a product.
    for (int64_t i = 0; i < n_ && (kind == trsm || (kind == gesv && n_ < 64)); ++i)
      a_(i, i) = 4 * std::sqrt(static_cast<RealOf<T>>(n_));
    Product<T, OnHost> product{1, {a_}, {b_}, kind == trmm ? T{} : T{1}, c_};
    if (kind == syrk) product.b = {a_, true, is_hermitian_};
    if (kind == syr2k) {
      copy_in_parallel(a_, get_matrices(3));
      product = {1, {get_matrices(1, 2)}, {get_matrices(2, 2), true, is_hermitian_}, 1, c_};
    }
    if (kind <= trmm) product_ = make_vector_verifier(product, seed_);
  }

  void restore(const Shape& shape) override {
    const Rect submatrix{0, 0, shape.m, shape.n};
    if (kind_ >= trmm) copy_in_parallel((kind_ == gesv ? a_ : b_).block(submatrix), c_.block(submatrix));
    std::copy_n(b_.data, shape.m, x_.begin());
  }

  void call(const Shape& shape) override {
    constexpr Layout layout = Layout::col_major;
    constexpr Transpose no_transpose = Transpose::no;
    const int64_t m = shape.m, n = shape.n, k = shape.k, ld = n_;
    const T one = 1;
    const auto update_rank = [&](auto factor) {
      kind_ == syrk
          ? caller_(layout, Uplo::lower, no_transpose, m, k, factor, a_.data, ld, factor, c_.data, ld)
          : caller_(layout, Uplo::lower, no_transpose, m, k, one, a_.data, ld, b_.data, ld, factor, c_.data,
                    ld);
    };
    int64_t info = 0;
    switch (kind_) {
      case gemm:
        return caller_(layout, no_transpose, no_transpose, m, n, k, one, a_.data, ld, b_.data, ld, one,
                       c_.data, ld);
      case symm:
        return caller_(layout, Side::left, Uplo::lower, m, n, one, a_.data, ld, b_.data, ld, one, c_.data,
                       ld);
      case syrk:
      case syr2k:
        return is_hermitian_ ? update_rank(std::real(one)) : update_rank(one);
      case trmm:
      case trsm:
        return caller_(layout, Side::left, Uplo::lower, no_transpose, Diag::non_unit, m, n, one, a_.data, ld,
                       c_.data, ld);
      case gesv:
        return caller_.lapack(m, int64_t{1}, c_.data, ld, pivots_.data(), x_.data(), ld, &info);
    }
  }

  void prepare() override {
    restore({n_, n_, n_});
    if (product_) product_->prepare();
  }

  [[nodiscard]] double compute_error() override {
    if (is_rank_update()) fill_upper_triangle(c_);
    if (product_) return product_->compute_error();
    const HostMatrix<T> solution = kind_ == gesv ? HostMatrix<T>{x_.data(), n_, 1, n_} : c_;
    const auto residual =
        make_vector_verifier<T>({1, {a_}, {solution}, 0, b_.block(0, 0, n_, solution.cols)}, seed_);
    residual->prepare();
    return residual->compute_error();
  }

 private:
  [[nodiscard]] bool is_rank_update() const { return kind_ == syrk || kind_ == syr2k; }

  [[nodiscard]] HostMatrix<T> get_matrices(int64_t first, int64_t count = 1) const {
    return {static_cast<T*>(memory_.get()) + first * n_ * n_, n_, count * n_, n_};
  }

  void impose_structure(const HostMatrix<T>& square) const {
    for (int64_t i = 0; i < n_ && is_hermitian_; ++i) square(i, i) = std::real(square(i, i));
    fill_upper_triangle(square);
  }

  void fill_upper_triangle(const HostMatrix<T>& square) const {
    parallel_for(n_, std::max<int64_t>(32, (1 << 18) / n_), [&](int64_t first, int64_t count) {
      for (int64_t i = 0; i < first + count; ++i) {
        for (int64_t j = std::max(first, i + 1); j < first + count; ++j)
          square(i, j) = kind_ >= trmm ? T{} : is_hermitian_ ? conjugate(square(j, i)) : square(j, i);
      }
    });
  }

  Level3Kind kind_;
  bool is_hermitian_;
  int64_t n_;
  uint64_t seed_;
  BlasCaller caller_;
  Allocation memory_;
  HostMatrix<T> c_, a_, b_;
  std::vector<T> x_;
  std::vector<int64_t> pivots_;
  std::unique_ptr<Verifier> product_;  // Null for the solves, whose result is a factor of the product.
};

}  // namespace

std::optional<BenchRoutine> find_level3_routine(const RoutineInfo& info) {
  const auto* const stem = std::ranges::find(level3_stems, info.get_stem(), &Level3Stem::name);
  if (stem == level3_stems.end()) return std::nullopt;
  const auto create_case = [info, stem](const RoutineSetup& setup) {
    return visit_precision(info.precision, [&]<class T>(T) -> std::unique_ptr<RoutineCase> {
      return std::make_unique<Level3Case<T>>(info, stem->kind, setup);
    });
  };
  return BenchRoutine{std::string(info.name),
                      info.precision,
                      stem->flops * (is_complex_precision(info.precision) ? 4 : 1),
                      static_cast<double>(case_matrix_count * get_element_size(info.precision)),
                      create_case,
                      stem->uploaded_elements,
                      stem->downloaded_elements};
}

}  // namespace caldgemm::bench
