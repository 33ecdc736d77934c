// The benchmark's checks pass a right result and catch one wrong element.
#include "tools/dgemm_bench/gemm/verify.hpp"

#include <cmath>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "tests/support/matrices.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"

namespace caldgemm::testing {
namespace {

TEST(Verifier, CatchesOneWrongElement) {
  Random random(1);
  for (uint64_t trial = 0; trial < 40; ++trial) {
    const ExactProblem problem(draw_spec(random, 150), random);
    for (const IntegerMatrix* matrix : {&problem.a, &problem.b})
      bench::fill_random(matrix->argument(), random());
    const HostProduct product = problem.product();
    const auto verifier =
        trial % 2 == 0 ? bench::make_vector_verifier(product, trial) : bench::make_full_verifier(product);
    for (const double perturbation : {0.0, 1e-6, static_cast<double>(NAN)}) {
      verifier->prepare();
      cpu_gemm(product);
      product.c(uniform(random, 0, product.c.rows - 1), uniform(random, 0, product.c.cols - 1)) +=
          perturbation;
      EXPECT_EQ(verifier->compute_error() > 1, perturbation != 0)
          << "trial " << trial << ", damage " << perturbation;
    }
  }
}

// The worst-case bound of this size would accept it.
TEST(Verifier, CatchesOneWrongElementInSinglePrecision) {
  using T = Complex<float>;
  constexpr int64_t m = 2, n = 300, k = 2000;
  std::vector<T> storage(k * (m + n) + m * n);
  const HostMatrix<T> factors{storage.data(), k, m + n, k};
  bench::fill_random(factors, 1);
  const Product<T, OnHost> product{{1, 2},
                                   {factors.block(0, 0, k, m), true, true},
                                   {factors.block(0, m, k, n)},
                                   0,
                                   {&factors(0, m + n), m, n, m}};
  const auto verifier = bench::make_vector_verifier(product, 2);
  verifier->prepare();
  cpu_gemm(product);
  EXPECT_LT(verifier->compute_error(), 0.1);
  product.c(1, 7) += 2;
  EXPECT_GT(verifier->compute_error(), 1);
}

}  // namespace
}  // namespace caldgemm::testing
