// A program linked with the drop-in ahead of OpenBLAS, with every call offloaded.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <cfenv>
#include <cmath>
#include <numeric>
#include <thread>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "caldgemm/platform/counters.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/shared_library.hpp"
#include "tests/support/matrices.hpp"
#include "tests/support/process.hpp"

namespace {
std::vector<std::pair<std::string, int>> xerbla_calls;
}

// NOLINTBEGIN(readability-identifier-naming): BLAS's names.
extern "C" void xerbla_(const char* name, const int* position, size_t /*length*/) {
  xerbla_calls.emplace_back(std::string(name, 5), *position);
}
extern "C" void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*,
                       const double*, const int*, const double*, const int*, const double*, double*,
                       const int*);
// NOLINTEND(readability-identifier-naming)

namespace caldgemm::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::Pair;

class Linked : public ::testing::Test {
 protected:
  static void SetUpTestSuite() {
    setenv("CALDGEMM_DEVICES", "host", 0);
    setenv("CALDGEMM_MIN_SIZE", "0", 1);
  }
  void SetUp() override { xerbla_calls.clear(); }
  [[nodiscard]] double get_offloaded_flops() const {
    return get_process_counters().get_statistics().device_flops - initial_flops_;
  }

 private:
  double initial_flops_ = get_process_counters().get_statistics().device_flops;
};

void multiply(const HostProduct& p) {
  const auto [m, n, k] = p.shape();
  const std::array<int64_t, 6> wide{m, n, k, p.a.stored.ld, p.b.stored.ld, p.c.ld};
  const std::vector<int> x(wide.begin(), wide.end());
  dgemm_(p.a.transposed ? "t" : "n", p.b.transposed ? "C" : "N", &x[0], &x[1], &x[2], &p.alpha,
         p.a.stored.data, &x[3], p.b.stored.data, &x[4], &p.beta, p.c.data, &x[5]);
}

bool multiplies_exactly(uint64_t seed, int64_t edge = 60) {
  Random random(seed);
  const ExactProblem problem({.shape = {edge, edge + 1, edge + 2}}, random);
  multiply(problem.product());
  return problem.is_solved();
}

template <class... Types>
void call_by_name(const std::string& name, Types... arguments) {
  void* const function = dlsym(RTLD_DEFAULT, name.c_str());
  ASSERT_NE(function, nullptr) << name;
  reinterpret_cast<void (*)(Types...)>(function)(arguments...);
}

// On 1 x 1 matrices, with A = 2, B = 3 and C = 5. What follows a 32-bit integer makes a 64-bit read wrong.
template <class Integer>
void expect_fortran_names(const std::string& prefix, const std::string& suffix) {
  const std::array<Integer, 2> ones{1, -1};
  const Integer* const n = ones.data();
  const double one = 1;
  double a = 2;
  double b = 3;
  double c = 5;
  const auto call = [&](const char* routine, auto... arguments) {
    call_by_name(prefix + routine + suffix, arguments...);
  };
  call("dgemm", "N", "N", n, n, n, &one, &a, n, &b, n, &one, &c, n);
  call("dsymm", "L", "U", n, n, &one, &a, n, &b, n, &one, &c, n);
  call("dsyrk", "L", "T", n, n, &one, &a, n, &one, &c, n);
  call("dsyr2k", "U", "N", n, n, &one, &a, n, &b, n, &one, &c, n);
  call("dtrmm", "R", "U", "N", "N", n, n, &one, &b, n, &c, n);
  call("dtrsm", "l", "l", "t", "n", n, n, &one, &a, n, &c, n);
  std::array<Integer, 2> pivots{-1, -1};
  std::array<Integer, 2> info{-1, -1};
  call("dgesv", n, n, &a, n, pivots.data(), &c, n, info.data());
  EXPECT_EQ(c, 33.0 * 3 / 2 / 2) << prefix << suffix;
  EXPECT_THAT(info, ElementsAre(0, -1));
  double work = 0;
  call("dgetri", n, &a, n, pivots.data(), &work, n, info.data());
  call("dgetrs", "T", n, n, &a, n, pivots.data(), &b, n, info.data());
  EXPECT_THAT((std::array{a, b, work}), ElementsAre(0.5, 6, 1)) << prefix << suffix;
  a = 0;
  call("dgetrf", n, n, &a, n, pivots.data(), info.data());
  EXPECT_EQ(pivots, ones);
  EXPECT_EQ(info, ones);
}

void expect_cblas_names(const std::string& prefix, const std::string& suffix, int64_t n) {
  const double a = 2;
  const double b = 3;
  double c = 5;
  const auto call = [&](const char* routine, auto... arguments) {
    call_by_name(prefix + routine + suffix, CALDGEMM_ROW_MAJOR, arguments...);
  };
  call("dgemm", CALDGEMM_TRANS, CALDGEMM_TRANS, n, n, n, 1.0, &a, n, &b, n, 1.0, &c, n);
  call("dsymm", CALDGEMM_LEFT, CALDGEMM_LOWER, n, n, 1.0, &a, n, &b, n, 1.0, &c, n);
  call("dsyrk", CALDGEMM_LOWER, CALDGEMM_TRANS, n, n, 1.0, &a, n, 1.0, &c, n);
  call("dsyr2k", CALDGEMM_LOWER, CALDGEMM_TRANS, n, n, 1.0, &a, n, &b, n, 1.0, &c, n);
  call("dtrmm", CALDGEMM_LEFT, CALDGEMM_LOWER, CALDGEMM_TRANS, CALDGEMM_NON_UNIT, n, n, 1.0, &b, n, &c, n);
  call("dtrsm", CALDGEMM_LEFT, CALDGEMM_LOWER, CALDGEMM_TRANS, CALDGEMM_NON_UNIT, n, n, 1.0, &a, n, &c, n);
  EXPECT_EQ(c, 33.0 * 3 / 2) << prefix << suffix;
}

TEST_F(Linked, ServesEveryNameWithBothWidthsInOneProcess) {
  const int64_t one_in_32_bits = 1 - (int64_t{1} << 32);
  for (const std::string prefix : {"", "scipy_"}) {
    expect_fortran_names<int32_t>(prefix, "_");
    expect_fortran_names<int64_t>(prefix, "_64_");
    expect_cblas_names(prefix + "cblas_", "", one_in_32_bits);
    expect_cblas_names(prefix + "cblas_", "64_", 1);
  }
  expect_cblas_names("cblas_", "_64", 1);
  EXPECT_GE(get_offloaded_flops(), 9 * 6 * 2);
  EXPECT_THAT(xerbla_calls, ::testing::IsEmpty());
}

TEST_F(Linked, DoesNotReadUnreferencedOperands) {
  constexpr int64_t n = 33;
  const std::vector<double> ones(n * n, 1);
  std::vector<double> c(n * n);
  for (const int transposes : {0, 1, 2, 3}) {
    std::ranges::fill(c, NAN);
    multiply({1,
              {{ones.data(), n, n, n}, transposes % 2 == 1},
              {{ones.data(), n, n, n}, transposes > 1},
              0,
              {c.data(), n, n, n}});
    EXPECT_THAT(c, Each(33));
  }
  multiply({0, {{nullptr, n, n, n}}, {{nullptr, n, n, n}}, 2, {c.data(), n, n, n}});
  EXPECT_THAT(c, Each(66));
  EXPECT_EQ(get_offloaded_flops(), 4.0 * 2 * n * n * n);
}

TEST_F(Linked, WritesAnUnfaultedResultButNotItsPadding) {
  constexpr int64_t n = 2100, ld = n + 1;
  const std::vector<double> ones(n, 1);
  const Allocation fresh = allocate_host(ld * n * sizeof(double));
  const HostMatrix<double> c{static_cast<double*>(fresh.get()), n, n, ld};
  c(n, 0) = c(n, n - 1) = 7;
  multiply({1, {{ones.data(), n, 1, n}}, {{ones.data(), 1, n, 1}}, 0, c});
  EXPECT_EQ(std::count(c.data, c.data + ld * n, 1), n * n);
  EXPECT_EQ(std::count(c.data, c.data + ld * n, 7), 2);
}

TEST_F(Linked, PreservesTheFloatingPointFlagsAndTraps) {
  const double one = 1;
  double c = 0;
  std::feclearexcept(FE_ALL_EXCEPT);
  std::feraiseexcept(FE_UNDERFLOW);
  feenableexcept(FE_INVALID | FE_DIVBYZERO);
  const int traps = fegetexcept();
  multiply({1, {{&one, 1, 1, 1}}, {{&one, 1, 1, 1}}, 0, {&c, 1, 1, 1}});
  const int flags = std::fetestexcept(FE_ALL_EXCEPT);
  EXPECT_EQ(fedisableexcept(FE_ALL_EXCEPT), traps);
  EXPECT_EQ(flags, FE_UNDERFLOW);
  EXPECT_EQ(get_offloaded_flops(), 2);
}

TEST_F(Linked, KeepsDirectedRoundingOnTheProgramsBlas) {
  const std::array<double, 2> row{1, 0x1p-60}, ones{1, 1};
  double sum = 0;
  std::fesetround(FE_UPWARD);
  multiply({1, {{row.data(), 1, 2, 1}}, {{ones.data(), 2, 1, 2}}, 0, {&sum, 1, 1, 1}});
  std::fesetround(FE_TONEAREST);
  EXPECT_GT(sum, 1);
  EXPECT_EQ(get_offloaded_flops(), 0);
}

#ifdef __x86_64__
TEST_F(Linked, OffloadsUnderFlushToZeroOnlyIfNothingCanUnderflow) {
  const auto square = [](double x, unsigned mode) {
    double result = -1;
    const unsigned saved = _mm_getcsr();
    _mm_setcsr(saved | mode);
    multiply({1, {{&x, 1, 1, 1}}, {{&x, 1, 1, 1}}, 0, {&result, 1, 1, 1}});
    _mm_setcsr(saved);
    return result;
  };
  constexpr unsigned denormals_are_zero = 0x40;
  EXPECT_EQ(square(0x1p-520, _MM_FLUSH_ZERO_ON), 0);
  EXPECT_EQ(square(0x1p-1040, denormals_are_zero), 0);
  EXPECT_GT(square(1 + 0x1p-52, _MM_ROUND_UP), 1 + 0x1p-51);
  EXPECT_EQ(get_offloaded_flops(), 0);
  EXPECT_EQ(square(3, _MM_FLUSH_ZERO_ON | denormals_are_zero), 9);
  EXPECT_EQ(get_offloaded_flops(), 2);
}

TEST_F(Linked, AppliesTheUnderflowThresholdOfFloatsToBothParts) {
  const auto get_norm = [](Complex<float> x) {
    const int64_t one = 1;
    Complex<float> result(-1, -1);
    const unsigned saved = _mm_getcsr();
    _mm_setcsr(saved | _MM_FLUSH_ZERO_ON);
    call_by_name("scipy_cblas_cherk64_", CALDGEMM_COL_MAJOR, CALDGEMM_LOWER, CALDGEMM_NO_TRANS, one, one,
                 1.0F, &x, one, 0.0F, &result, one);
    _mm_setcsr(saved);
    return result;
  };
  EXPECT_EQ(get_norm({0, 0x1p-70F}), 0.0F);
  EXPECT_EQ(get_offloaded_flops(), 0);
  EXPECT_EQ(get_norm({3, 4}), 25.0F);
  EXPECT_GT(get_offloaded_flops(), 0);
}
#endif

TEST_F(Linked, IndexesPast32Bits) {
  constexpr int64_t edge = 64, n = 2100, ldc = 1 << 20;
  constexpr size_t bytes = n * ldc * sizeof(double);
  void* const sparse =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (sparse == MAP_FAILED) GTEST_SKIP() << "cannot reserve address space for a sparse mapping";
  madvise(sparse, bytes, MADV_NOHUGEPAGE);
  const std::vector<double> ones(edge * n, 1);
  const HostMatrix<double> c{static_cast<double*>(sparse), edge, n, ldc};
  multiply({1, {{ones.data(), edge, edge, edge}}, {{ones.data(), edge, n, edge}}, 0, c});
  for (int64_t j = 0; j < n; ++j) ASSERT_EQ(std::count(&c(0, j), &c(edge, j), 64), edge) << j;
  munmap(sparse, bytes);
}

TEST_F(Linked, ReportsAnInvalidArgumentOnceAndDoesNotWriteC) {
  double x = 7;
  multiply({1, {{&x, -1, 1, 1}}, {{&x, 1, 1, 1}}, 0, {&x, -1, 1, 1}});
  // OpenBLAS lacks these names, so the drop-in calls the handler itself.
  const int64_t one = 1;
  const int64_t zero = 0;
  int64_t info = 0;
  call_by_name("dtrsm_64_", "L", "U", "N", "?", &one, &one, &x, &x, &one, &x, &one);
  call_by_name("dgesv_64_", &one, &one, &x, &one, &info, &x, &zero, &info);
  EXPECT_THAT(xerbla_calls, ElementsAre(Pair("DGEMM", 3), Pair("DTRSM", 4), Pair("DGESV", 7)));
  EXPECT_EQ(info, -7);
  EXPECT_EQ(x, 7);
}

TEST_F(Linked, ComputesOnTheCpuInAForkedChild) {
  ASSERT_TRUE(multiplies_exactly(1, 20));
  const pid_t child = fork();
  if (child == 0)
    _exit(multiplies_exactly(2, 20) && get_process_counters().get_statistics().device_flops == 0 ? 0 : 1);
  const double before = get_offloaded_flops();
  EXPECT_TRUE(multiplies_exactly(3, 20));
  EXPECT_GT(get_offloaded_flops(), before);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST_F(Linked, ServesEightThreadsFromTheFirstCall) {
  std::vector<std::jthread> threads;
  for (uint64_t seed = 0; seed < 8; ++seed)
    threads.emplace_back([seed] { EXPECT_TRUE(multiplies_exactly(seed)); });
  threads.clear();
  EXPECT_EQ(get_offloaded_flops(), 8 * 2 * 60 * 61 * 62);
}

TEST_F(Linked, LeaksNothingOverTenThousandOffloads) {
  const std::array<double, 4> ones{1, 1, 1, 1};
  std::array<double, 4> c{};
  const auto measure_usage_after = [&](int calls) {
    for (int i = 0; i < calls; ++i)
      multiply({1, {{ones.data(), 2, 2, 2}}, {{ones.data(), 2, 2, 2}}, 1, {c.data(), 2, 2, 2}});
    const auto count_entries = [](const char* path) {
      return std::distance(std::filesystem::directory_iterator(path), {});
    };
    return std::tuple(count_entries("/proc/self/task"), count_entries("/proc/self/fd"),
                      static_cast<int64_t>(mallinfo2().uordblks));
  };
  const auto [threads, files, heap] = measure_usage_after(100);
  EXPECT_THAT(measure_usage_after(10000),
              ::testing::FieldsAre(::testing::Le(threads), files, ::testing::Lt(heap + 100000)));
  EXPECT_THAT(c, Each(20200));
  EXPECT_EQ(get_offloaded_flops(), 10100 * 16);
}

TEST_F(Linked, CopiesLongStridedVectorsLikeTheProgramsBlas) {
  constexpr int count = 4096, stride = 512;
  const auto scopy = SharedLibrary("libopenblas.so.0")
                         .function<void(const int*, const float*, const int*, float*, const int*)>("scopy_");
  // Gathering, scattering, reversed, and overlapping.
  for (const auto [incx, incy, y_offset] : {std::array{stride, 1, count * stride},
                                            {1, stride, count},
                                            {stride, -1, count * stride},
                                            {stride, 1, 0}}) {
    std::vector<float> actual((count + 8) * size_t{stride});
    std::iota(actual.begin(), actual.end(), 0.0F);
    std::vector<float> expected = actual;
    scopy(&count, expected.data(), &incx, &expected[y_offset], &incy);
    call_by_name("scopy_", &count, actual.data(), &incx, &actual[y_offset], &incy);
    EXPECT_TRUE(actual == expected) << incx << ", " << incy;
  }
}

TEST_F(Linked, SquaresAMatrixThatTheProgramHasRegisteredWithCuda) {
  if (!std::string_view(std::getenv("CALDGEMM_DEVICES")).starts_with("cuda"))
    GTEST_SKIP() << "needs CALDGEMM_DEVICES=cuda";
  const SharedLibrary cuda("libcuda.so.1");
  void* context = nullptr;
  ASSERT_EQ(cuda.function<int(unsigned)>("cuInit")(0), 0);
  ASSERT_EQ(cuda.function<int(void**, int)>("cuDevicePrimaryCtxRetain")(&context, 0), 0);
  ASSERT_EQ(cuda.function<int(void*)>("cuCtxSetCurrent")(context), 0);
  constexpr int64_t n = 512, bytes = n * n * sizeof(double);
  const Allocation memory = allocate_host(bytes);
  const HostMatrix<double> a{static_cast<double*>(memory.get()), n, n, n};
  std::fill_n(a.data, n * n, 1);
  for (const int64_t registered : {bytes, bytes / 2}) {
    ASSERT_EQ(cuda.function<int(void*, size_t, unsigned)>("cuMemHostRegister_v2")(a.data, registered, 0), 0);
    std::vector<double> c(n * n);
    multiply({1, {a}, {a}, 0, {c.data(), n, n, n}});
    EXPECT_EQ(std::ranges::count(c, n), n * n);
    ASSERT_EQ(cuda.function<int(void*)>("cuMemHostUnregister")(a.data), 0);
  }
  EXPECT_NEAR(get_offloaded_flops(), 2.0 * 2 * n * n * n, 1);
}

}  // namespace
}  // namespace caldgemm::testing
