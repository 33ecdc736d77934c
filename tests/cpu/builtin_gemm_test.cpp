// The built-in GEMM: its kernels, blocking and scheduling.
#include <sys/mman.h>

#include <cfenv>
#include <cmath>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "caldgemm/cpu/packed_kernel.hpp"
#include "caldgemm/cpu/serial_gemm.hpp"
#include "caldgemm/cpu/tiny_kernel.hpp"
#include "tests/cpu/problems.hpp"

namespace caldgemm::testing {
namespace {

// The compiler splits vectors that are too long for the target, so any CPU runs each of these.
template <class Real, int64_t Lanes, int64_t Columns>
void expect_exact_kernel() {
  Random random(Lanes);
  for (int64_t m = 1; m <= 7 * Lanes; ++m) {
    const Shape shape{m, draw_integer(random, 1, 2 * Columns), draw_integer(random, 1, 40)};
    const GemmProblem<Real> problem(shape, draw_integer(random, 0, 3), random);
    const auto& [alpha, a, b, beta, c] = problem.get_product();
    std::vector<Real> packed(round_up(m, Lanes) * shape.k);
    Prefetcher prefetcher;
    if (m % 2 == 0) prefetcher.add_operands({}, problem.get_product());
    PackedKernel<Real, Lanes, Columns>::pack(a, alpha, packed.data());
    PackedKernel<Real, Lanes, Columns>::multiply({alpha, packed.data(), b, beta, c}, prefetcher);
    ASSERT_TRUE(problem.is_solved()) << Lanes << " lanes, " << m << " rows";
  }
}

TEST(PackedKernel, IsExactForEachVectorLength) {
  expect_exact_kernel<double, 2, 4>();
  expect_exact_kernel<double, 8, 8>();
  expect_exact_kernel<float, 16, 8>();
}

TEST(TinyKernel, IsExactForEachRowAndColumnCount) {
  Random random(2);
  for (int64_t m = 1; m <= 16; ++m) {
    for (int64_t n = 1; n <= 9; ++n) {
      const GemmProblem<double> problem({m, n, draw_integer(random, 1, 16)}, n & 2, random);
      multiply_unpacked<8>(problem.get_product());
      ASSERT_TRUE(problem.is_solved()) << m << " x " << n;
    }
  }
}

template <class T>
class BuiltinGemmOf : public ::testing::Test {};
using ScalarTypes = ::testing::Types<float, double, Complex<float>, Complex<double>>;
TYPED_TEST_SUITE(BuiltinGemmOf, ScalarTypes, ::testing::internal::DefaultNameGenerator);

TYPED_TEST(BuiltinGemmOf, IsExactForEachOperationAndAlignment) {
  Random random(1);
  for (int64_t call = 0; call < 240; ++call) {
    const int64_t max_size = call % 3 == 0 ? 60 : 17;
    const Shape shape{draw_integer(random, 1, max_size), draw_integer(random, 1, 20),
                      draw_integer(random, 0, max_size)};
    const GemmProblem<TypeParam> problem(shape, call % 16, random, call % 5);
    builtin_gemm(problem.get_product(), 1);
    ASSERT_TRUE(problem.is_solved()) << "call " << call;
  }
}

TYPED_TEST(BuiltinGemmOf, IsExactAcrossBlocksTilesAndSlices) {
  Random random(2);
  for (const Shape& shape : {Shape{250, 2, 390}, Shape{5, 1003, 30}, Shape{4, 3, 7001}, Shape{501, 203, 1}}) {
    for (const int64_t variant : {0, 3, 15}) {
      const GemmProblem<TypeParam> problem(shape, variant, random, variant % 2);
      builtin_gemm(problem.get_product(), variant == 3 ? 1 : 7);
      ASSERT_TRUE(problem.is_solved()) << shape.m << " rows, variant " << variant;
    }
  }
}

TYPED_TEST(BuiltinGemmOf, ReadsNeitherANorBIfAlphaIsZero) {
  using T = TypeParam;
  std::vector<T> c(6, T{2});
  builtin_gemm<T>({T{}, {{nullptr, 2, 5000, 2}}, {{nullptr, 5000, 3, 5000}}, T{3}, {c.data(), 2, 3, 2}}, 2);
  EXPECT_EQ(c, std::vector<T>(6, T{6}));
}

// A product whose sums are inexact.
std::vector<double> multiply_fractions(const Shape& shape,
                                       const std::function<void(const HostProduct&)>& multiply) {
  const auto [m, n, k] = shape;
  std::vector<double> values(std::max({m * k, k * n, m * n}));
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = static_cast<double>(i * 7919 % 1009 + 1) / 1024 + 0x1p-40;
  std::vector<double> c(values.begin(), values.begin() + m * n);
  multiply({0.375, {{values.data(), m, k, m}}, {{values.data(), k, n, k}}, 0.625, {c.data(), m, n, m}});
  return c;
}

TEST(BuiltinGemm, GivesTheSameBitsForAnyThreadCount) {
  for (const Shape& shape :
       {Shape{483, 290, 401}, Shape{97, 403, 100}, Shape{27, 21, 20011}, Shape{20018, 5, 7}}) {
    const auto multiply_on = [&](int threads) {
      return multiply_fractions(shape,
                                [threads](const HostProduct& product) { builtin_gemm(product, threads); });
    };
    const std::vector<double> expected = multiply_on(1);
    for (const int threads : {2, 5, 64})
      EXPECT_TRUE(multiply_on(threads) == expected) << shape.m << " rows, " << threads << " threads";
  }
}

TEST(CpuGemm, RoundsInTheCallersDirectionOnAllThreads) {
  const auto multiply_in = [](int mode) {
    return multiply_fractions({400, 400, 400}, [mode](const HostProduct& product) {
      std::fesetround(mode);
      cpu_gemm(product);
      std::fesetround(FE_TONEAREST);
    });
  };
  const std::vector<double> nearest = multiply_in(FE_TONEAREST);
  EXPECT_TRUE(std::ranges::equal(multiply_in(FE_DOWNWARD), multiply_in(FE_UPWARD), std::less{}));
  EXPECT_TRUE(multiply_in(FE_TONEAREST) == nearest);
}

#ifdef __x86_64__
TEST(CpuGemm, FlushesToZeroOnAllThreadsOnlyIfTheCallerDoes) {
  constexpr int64_t order = 300;
  // Each product and each sum is an inexact subnormal number.
  const std::vector<double> a(order * order, 0x1.8000000000001p-520);
  std::vector<double> c(a.size());
  const Operand<double, OnHost> operand{{a.data(), order, order, order}};
  for (const bool flushes : {false, true, false}) {
    _MM_SET_FLUSH_ZERO_MODE(flushes ? _MM_FLUSH_ZERO_ON : _MM_FLUSH_ZERO_OFF);
    cpu_gemm(HostProduct{1, operand, operand, 0, {c.data(), order, order, order}});
    EXPECT_EQ(std::ranges::count(c, 0.0), flushes ? order * order : 0);
  }
}
#endif

TEST(BuiltinGemm, AccessesNothingPastItsOperands) {
  constexpr int64_t page = 65536;
  auto* const memory =
      static_cast<char*>(mmap(nullptr, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  for (const int64_t offset : {int64_t{0}, 2 * page})
    ASSERT_EQ(mprotect(memory + offset, page, PROT_READ | PROT_WRITE), 0);
  auto* const input_end = reinterpret_cast<double*>(memory + page);
  auto* const output_end = reinterpret_cast<double*>(memory + 3 * page);
  std::fill(reinterpret_cast<double*>(memory), input_end, 1);
  for (int64_t n = 1; n <= 35; ++n) {
    const HostMatrix<double> a{input_end - n * n, n, n, n};
    const HostMatrix<double> c{output_end - n * n, n, n, n};
    const HostProduct unreadable{1, {{input_end, n, n, n}}, {{input_end, n, n, n}}, 0, {output_end, n, n, n}};
    for (const bool transposed : {false, true}) {
      SerialGemm<double>().multiply({1, {a, transposed}, {a, transposed}, 0, c}, &unreadable);
      builtin_gemm({1, {a, transposed}, {a, !transposed}, 1, c}, 1);
      ASSERT_EQ(std::count(c.data, output_end, static_cast<double>(2 * n)), n * n);
    }
  }
  munmap(memory, 4 * page);
}

TEST(BuiltinGemm, RaisesNoFlagInDiscardedLanes) {
  const double b = INFINITY;
  for (const int64_t m : {3, 7, 19}) {
    const std::vector<double> a(m, 2);
    std::vector<double> c(m);
    std::feclearexcept(FE_ALL_EXCEPT);
    SerialGemm<double>().multiply({1, {{a.data(), m, 1, m}}, {{&b, 1, 1, 1}}, 0, {c.data(), m, 1, m}});
    EXPECT_EQ(std::fetestexcept(FE_INVALID), 0) << m;
    EXPECT_EQ(c, std::vector<double>(m, b));
  }
}

}  // namespace
}  // namespace caldgemm::testing
