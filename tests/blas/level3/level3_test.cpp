// The Level-3 routines other than GEMM, on each backend.
#include <gmock/gmock.h>
#include <sys/mman.h>
#include <unistd.h>

#include <caldgemm/caldgemm.hpp>

#include "caldgemm/blas/level3/level3.hpp"
#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tests/blas/level3/problem.hpp"
#include "tests/support/process.hpp"
#include "tests/support/targets.hpp"
#include "tests/support/test_device.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"

namespace caldgemm::testing {
namespace {

class Level3Conformance : public OnEachBackend {};
CALDGEMM_ON_EACH_BACKEND(Level3Conformance);

TEST_P(Level3Conformance, IsExactAndAccessesOnlyItsTriangle) {
  Random random(1);
  for (const Routine routine : all_routines) {
    Caldgemm engine(make_offloading_settings(128), make_selection({create_device()}));
    for (int trial = 0; trial < 16; ++trial) {
      const int64_t largest = trial < 8 ? 5 : 300;
      const Level3Problem problem(routine, uniform(random, 0, largest), uniform(random, 0, largest / 2),
                                  random);
      engine.level3(problem.call);
      ASSERT_TRUE(problem.is_solved());
    }
    EXPECT_GT(engine.get_counters().get_statistics().device_flops, 0);
    EXPECT_EQ(engine.get_counters().get_statistics().device_faults, 0);
  }
}

TEST_P(Level3Conformance, IsExactWhereTheOperandsDoNotFit) {
  Random random(3);
  for (const Routine routine : all_routines) {
    Settings settings = make_offloading_settings();
    settings.device_memory = 400 << 10;
    Caldgemm engine(settings, make_selection({create_device()}));
    for (const auto& [order, breadth] : {std::pair(290, 90), std::pair(70, 1100)}) {
      const Level3Problem problem(routine, order, breadth, random);
      engine.level3(problem.call);
      ASSERT_TRUE(problem.is_solved());
    }
    EXPECT_GT(engine.get_counters().get_statistics().device_flops, 0);
  }
}

// Reference BLAS propagates an element of B only to the lines that depend on it.
void expect_confinement(Caldgemm& engine, Level3Problem& problem, double special, Random& random) {
  const HostLevel3& call = problem.call;
  const Lines line{uniform(random, 0, call.order() - 1), 1};
  const Lines across{uniform(random, 0, call.breadth() - 1), 1};
  call.c.block(call.rect(line, across))(0, 0) = special;
  engine.level3(call);
  const Lines tied =
      call.depends_on_earlier_lines() ? Lines{line.first, call.order() - line.first} : Lines{0, line.end()};
  EXPECT_TRUE(problem.is_solved_except(call.rect(tied, across)));
}

TEST_P(Level3Conformance, PropagatesAnInfinityOrNanOnlyToDependentLines) {
  Random random(9);
  Caldgemm engine(make_offloading_settings(), make_selection({create_device()}));
  for (int trial = 0; trial < 32; ++trial) {
    Level3Problem problem(trial < 24 ? Routine::trmm : Routine::trsm, uniform(random, 2, 300), 9, random);
    expect_confinement(engine, problem, trial % 2 == 0 ? double{NAN} : -HUGE_VAL, random);
  }
  EXPECT_EQ(engine.get_counters().get_statistics().cpu_flops, 0);
}

// The inverse of this triangle, or of any large block of it, has huge elements: a solver that multiplies by
// inverted blocks leaves a residual far above the bound of substitution.
TEST_P(Level3Conformance, SolvesAnIllConditionedSystemWithASmallResidual) {
  constexpr int64_t order = 300, count = 8;
  std::vector<double> a(order * order), b(order * count);
  const HostMatrix<double> triangle{a.data(), order, order, order};
  bench::fill_random(triangle, 1);
  for (int64_t j = 0; j < order; ++j) {
    for (int64_t i = 0; i < order; ++i) triangle(i, j) = i == j ? 1 : i > j ? triangle(i, j) - 0.5 : 0;
  }
  std::vector<double> x(b.size());
  const HostMatrix<double> solution{x.data(), order, count, order};
  bench::fill_random(solution, 2);
  cpu_gemm({1, {triangle}, {solution}, 0, {b.data(), order, count, order}});
  std::ranges::copy(b, x.begin());
  Caldgemm engine(make_offloading_settings(), make_selection({create_device()}));
  engine.level3(make_triangular_call<double, OnHost>(Routine::trsm, Side::left, {{triangle}}, 1, solution));
  for (int64_t at = 0; at < order * count; ++at) {
    long double residual = b[at];
    double scale = 0;
    for (int64_t l = 0; l < order; ++l) {
      residual -= static_cast<long double>(triangle(at % order, l)) * solution(l, at / order);
      scale += std::abs(triangle(at % order, l) * solution(l, at / order));
    }
    ASSERT_LE(std::abs(residual), order * 0x1p-53 * scale) << at;
  }
}

// Solves one problem in each routine, with operands in memory of these kinds.
void expect_exact_results(Caldgemm& engine, Precision precision, int64_t order, int64_t breadth,
                          Random& random, const std::array<MemoryKind, 3>& kinds = {}) {
  visit_precision(precision, [&]<class T>(T) {
    for (const Routine routine : all_routines) {
      BasicLevel3Problem<T> problem(routine, order, breadth, random);
      if (kinds != decltype(kinds){}) problem.move_to(kinds, *engine.get_devices().front());
      engine.level3(problem.call);
      EXPECT_TRUE(problem.is_solved());
    }
  });
  EXPECT_EQ(engine.get_counters().get_statistics().device_faults, 0);
}

TEST_P(Level3Conformance, IsExactInTheOtherPrecisions) {
  Random random(10);
  Caldgemm engine(make_offloading_settings(128), make_selection({create_device()}));
  for (const Precision precision : {Precision::s, Precision::c, Precision::z}) {
    // OpenCL's kernels take seconds to compile for each type.
    if (std::string_view(GetParam()) == "opencl" && precision != Precision::z) continue;
    for (int trial = 0; trial < 8; ++trial)
      expect_exact_results(engine, precision, trial < 5 ? uniform(random, 1, 20) : uniform(random, 129, 150),
                           uniform(random, 1, trial < 5 ? 40 : 5), random);
  }
  EXPECT_EQ(engine.get_counters().get_statistics().cpu_flops, 0);
}

TEST_P(Level3Conformance, AcceptsEachOperandInAnyMemory) {
  const DevicePtr device = create_device();
  const bool is_addressable = device->get_memory_kind(device->allocate(8).get(), 8) == MemoryKind::device;
  Caldgemm engine(make_offloading_settings(128), make_selection({device}));
  Random random(4);
  for (int mask = 0; mask < (is_addressable ? 8 : 1); ++mask) {
    const auto get_kind = [mask](int bit) {
      return (mask & bit) != 0 ? MemoryKind::device : MemoryKind::pinned;
    };
    for (const auto& [order, breadth] : {std::pair(135, 3), std::pair(9, 11), std::pair(5, 0)})
      expect_exact_results(engine, mask % 3 == 0 ? Precision::d : Precision::z, order, breadth, random,
                           {get_kind(1), get_kind(2), get_kind(4)});
  }
  EXPECT_EQ(engine.get_counters().get_statistics().cpu_flops, 0);
}

TEST(Level3, ScalesAnOutputInDeviceMemoryIfAlphaIsZero) {
  const DevicePtr device = make_test_device();
  Caldgemm engine({}, make_selection({device}));
  Random random(11);
  for (const Routine routine : all_routines) {
    IntegerMatrix c(2, 2, 0, random);
    c.fill(3);
    c.move_to(MemoryKind::device, *device);
    HostLevel3 call{routine, Side::left,  true, false, 0, {{nullptr, 2, 2, 2}}, {{nullptr, 2, 2, 2}},
                    0,       c.argument()};
    if (!call.is_in_place()) call.beta = 2;
    engine.level3(call);
    const double scaled = 3 * call.beta;
    EXPECT_TRUE(
        have_same_values(c.contents(), {scaled, scaled, call.is_rank_update() ? 3 : scaled, scaled, NAN}));
  }
}

TEST(Level3, RejectsAMisalignedOperandInDeviceMemory) {
  const DevicePtr device = make_test_device();
  Caldgemm engine({}, make_selection({device}));
  const Allocation memory = device->allocate(64);
  using Z = Complex<double>;
  const HostMatrix<Z> b{reinterpret_cast<Z*>(static_cast<double*>(memory.get()) + 1), 1, 1, 1};
  const Z a = 2;
  EXPECT_THAT(
      get_error_message([&] {
        engine.level3(make_triangular_call<Z, OnHost>(Routine::trsm, Side::left, {{{&a, 1, 1, 1}}}, 1, b));
      }),
      ::testing::MatchesRegex("b is 0x.*8, in device memory; expected a multiple of 16 bytes"));
}

// TF32 would round the elements of A to 1.
TEST_P(Level3Conformance, KeepsAllBitsOfAFloat) {
  constexpr int64_t order = 128;
  std::vector<float> a(order * order), b(order * order, 1), c(order * order);
  for (int64_t i = 0; i < order; ++i) a[i + i * order] = 1 + 0x1p-23F;
  const auto view = [](std::vector<float>& values) {
    return HostMatrix<float>{values.data(), order, order, order};
  };
  Caldgemm engine(make_offloading_settings(), make_selection({create_device()}));
  engine.level3<float>({Routine::symm, Side::left, true, false, 1, {view(a)}, {view(b)}, 0, view(c)});
  EXPECT_EQ(std::ranges::count(c, 1 + 0x1p-23F), order * order);
}

TEST(Level3, IsExactInComplexPrecisionsOnTheCpu) {
  Caldgemm engine({}, make_selection({}, true));
  Random random(12);
  // The smaller calls use the built-in kernels, and the larger ones the BLAS.
  for (int trial = 0; trial < 24; ++trial)
    expect_exact_results(engine, trial % 2 == 0 ? Precision::c : Precision::z, uniform(random, 1, 20),
                         trial < 16 ? trial / 4 : 40, random);
}

TEST(Level3, KeepsAHermitianDiagonalRealAfterAFault) {
  for (uint64_t seed = 0;; ++seed) {
    Random random(seed);
    BasicLevel3Problem<Complex<float>> problem(Routine::syrk, 130, 2, random);
    if (problem.call.hermitian) return expect_recovery(problem, make_offloading_settings(128));
  }
}

TEST(Level3, UploadsEachOperandOnceAndOnlyHalfOfTheSquareOne) {
  constexpr int64_t order = 512, breadth = 64;
  constexpr double half = order * (order + 128.0) / 2, thin = order * breadth;
  const std::array<std::pair<double, double>, all_routines.size()> elements{
      {{half + thin, thin}, {thin, half}, {2 * thin, half}, {half + thin, thin}, {half + thin, thin}}};
  Random random(5);
  for (size_t i = 0; i < all_routines.size(); ++i) {
    Caldgemm engine(make_offloading_settings(128), make_selection({make_test_device()}));
    engine.level3(Level3Problem(all_routines.at(i), order, breadth, random).call);
    const caldgemm_statistics totals = engine.get_counters().get_statistics();
    EXPECT_EQ(totals.bytes_uploaded, 8 * elements.at(i).first) << i;
    EXPECT_EQ(totals.bytes_downloaded, 8 * elements.at(i).second) << i;
    EXPECT_EQ(totals.cpu_flops, 0);
  }
}

// The lower left quarter of this upper triangle, which cuts through a cell on the diagonal, cannot be read.
TEST(Level3, DoesNotTouchTheOtherHalfOfATriangle) {
  const int64_t page = sysconf(_SC_PAGESIZE) / int64_t{sizeof(double)};
  const int64_t order = 200, ld = 2 * page;
  const std::shared_ptr<void> memory = allocate_host(ld * order * int64_t{sizeof(double)});
  // Rows from 100 on lie in the second page of each column.
  const HostMatrix<double> a{static_cast<double*>(memory.get()) + page - 100, order, order, ld};
  for (int64_t j = 0; j < 100; ++j) ASSERT_EQ(mprotect(&a(100, j), page * sizeof(double), PROT_NONE), 0);
  for (const Routine routine : {Routine::trmm, Routine::trsm}) {
    Caldgemm engine(make_offloading_settings(), make_selection({make_test_device()}));
    std::vector b(order, 3.0);
    engine.level3(make_triangular_call<double, OnHost>(routine, Side::left, {{a}, false, true}, 2,
                                                       {b.data(), order, 1, order}));
    EXPECT_EQ(b, std::vector(order, 6.0));
    EXPECT_EQ(engine.get_counters().get_statistics().cpu_flops, 0);
  }
}

TEST(Level3, RecoversFromAFaultAtAnyOperation) {
  Random random(6);
  for (const Routine routine : all_routines) {
    Level3Problem problem(routine, 260, 130, random);
    expect_recovery(problem, make_offloading_settings(128));
  }
}

// On the right, such a tile is downloaded in several chunks, whose lines depend on each other.
TEST(Level3, RecoversInTheMiddleOfATileThatItOverwrites) {
  Random random(7);
  for (const Routine routine : {Routine::trmm, Routine::trsm}) {
    Level3Problem problem(routine, 24, 45000, random, std::pair(Side::right, routine == Routine::trsm));
    ASSERT_TRUE(runs_backwards(problem.call));
    expect_recovery(problem, make_offloading_settings());
  }
}

TEST(Level3, TakesBothLayoutsThroughTheApi) {
  const Context context(Options().set("devices", "host").set("min_size", "0"));
  using Values = std::array<double, 6>;
  // The same matrices in both: A = [2 .; 3 4] and B = [1 2 3; 4 5 6].
  for (const Layout layout : {Layout::row_major, Layout::col_major}) {
    const bool rows = layout == Layout::row_major;
    const auto stored = [rows](const Values& v) {
      return rows ? v : Values{v[0], v[3], v[1], v[4], v[2], v[5]};
    };
    const auto lower = [rows](double p, double q, double r) {
      return rows ? std::array{p, 99.0, q, r} : std::array{p, q, 99.0, r};
    };
    const int64_t ld = rows ? 3 : 2;
    const std::array a = lower(2, 3, 4);
    const Values b = stored({1, 2, 3, 4, 5, 6});
    Values c{};
    context.dsymm(layout, Side::left, Uplo::lower, 2, 3, 1, a.data(), 2, b.data(), ld, 0, c.data(), ld);
    EXPECT_EQ(c, stored({14, 19, 24, 19, 26, 33}));
    std::array square = lower(1, 1, 1);
    context.dsyrk(layout, Uplo::lower, Transpose::no, 2, 3, 1, b.data(), ld, 1, square.data(), 2);
    EXPECT_EQ(square, lower(15, 33, 78));
    context.dsyr2k(layout, Uplo::lower, Transpose::no, 2, 3, 1, b.data(), ld, c.data(), ld, 0, square.data(),
                   2);
    EXPECT_EQ(square, lower(248, 465, 808));
    c = b;
    context.dtrmm(layout, Side::left, Uplo::lower, Transpose::yes, Diag::non_unit, 2, 3, 1, a.data(), 2,
                  c.data(), ld);
    EXPECT_EQ(c, stored({14, 19, 24, 16, 20, 24}));
    context.dtrsm(layout, Side::left, Uplo::lower, Transpose::yes, Diag::non_unit, 2, 3, 1, a.data(), 2,
                  c.data(), ld);
    EXPECT_EQ(c, b);
  }
}

TEST(Level3, ConjugatesInRowMajorCallsThroughTheApi) {
  const Context context(Options().set("devices", "host").set("min_size", "0"));
  using Z = Complex<double>;
  const std::array<Z, 2> a{Z(1, 2), Z(3, -1)}, b{Z(0, 1), Z(2, 2)};
  const Z alpha(2, 1);
  std::array<Z, 4> c{};
  context.zher2k(Layout::row_major, Uplo::upper, Transpose::conjugate, 2, 1, alpha, a.data(), 2, b.data(), 2,
                 0, c.data(), 2);
  EXPECT_EQ(c[1], alpha * conj(a[0]) * b[1] + conj(alpha) * conj(b[0]) * a[1]);
  EXPECT_EQ(c[2], Z());
  EXPECT_EQ(get_error_message([&] {
              context.zherk(Layout::row_major, Uplo::upper, Transpose::yes, 2, 1, 1, a.data(), 2, 0, c.data(),
                            2);
            }),
            "caldgemm_zherk: trans is CALDGEMM_TRANS; expected CALDGEMM_NO_TRANS or CALDGEMM_CONJ_TRANS");
  EXPECT_EQ(caldgemm_zgemm(context.handle(), CALDGEMM_COL_MAJOR, CALDGEMM_NO_TRANS, CALDGEMM_NO_TRANS, 1, 1,
                           1, nullptr, a.data(), 1, b.data(), 1, &alpha, c.data(), 1),
            CALDGEMM_INVALID_ARGUMENT);
  EXPECT_STREQ(caldgemm_last_error(), "caldgemm_zgemm: alpha is a null pointer");
}

TEST(Level3, NamesTheInvalidArgument) {
  const Context context(Options().set("devices", "cpu"));
  const std::array<const char*, 9> names{"layout", "side", "uplo", "transa", "diag", "m", "n", "lda", "ldb"};
  for (size_t bad = 0; bad < names.size(); ++bad) {
    std::array<int, 9> v{
        CALDGEMM_COL_MAJOR, CALDGEMM_LEFT, CALDGEMM_LOWER, CALDGEMM_TRANS, CALDGEMM_UNIT, 1, 1, 1, 1};
    v.at(bad) = -1;
    double x = 3;
    EXPECT_EQ(
        caldgemm_dtrmm(context.handle(), v[0], v[1], v[2], v[3], v[4], v[5], v[6], 2, &x, v[7], &x, v[8]),
        CALDGEMM_INVALID_ARGUMENT);
    EXPECT_THAT(caldgemm_last_error(), ::testing::HasSubstr(names.at(bad) + std::string(" is -1")));
    EXPECT_EQ(x, 3);
  }
}

TEST(Level3, SolvesForFewColumnsOnTheCpu) {
  Caldgemm engine({}, make_selection({}, true));
  Random random(8);
  for (int trial = 0; trial < 4; ++trial) {
    const Level3Problem problem(Routine::trsm, 600, 1 + trial, random);
    engine.level3(problem.call);
    EXPECT_TRUE(problem.is_solved());
  }
}

TEST(Level3, TakesLeadingDimensionsPast32Bits) {
  constexpr int64_t ld = (int64_t{1} << 31) + 8;
  constexpr size_t bytes = 3 * ld * sizeof(double);
  void* const sparse =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (sparse == MAP_FAILED) GTEST_SKIP() << "no room for a sparse mapping";
  const HostMatrix<double> wide{static_cast<double*>(sparse), 3, 3, ld};
  Caldgemm engine({}, make_selection({}, true));
  Random random(2);
  for (int trial = 0; trial < 40; ++trial) {
    const Level3Problem problem(all_routines.at(trial % all_routines.size()), 3, 3, random);
    HostLevel3 call = problem.call;
    call.c = wide;
    if (call.is_in_place()) call.b = {wide};
    blend_matrix(problem.call.c, wide);
    engine.level3(call);
    blend_matrix(wide, problem.call.c);
    ASSERT_TRUE(problem.is_solved());
  }
  munmap(sparse, bytes);
}

}  // namespace
}  // namespace caldgemm::testing
