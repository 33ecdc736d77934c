// GEMM through the whole pipeline, on each backend.
#include <sys/mman.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <thread>

#include "tests/support/matrices.hpp"
#include "tests/support/targets.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"

namespace caldgemm::testing {
namespace {

class GemmConformance : public OnEachBackend {
 protected:
  // Calls check(T{}) for three scalar types.
  template <class Check>
  static void for_each_scalar(const Check& check) {
    check(0.0);
    check(0.0F);
    check(Complex<double>());
  }
};

bool has_addressable_memory(Device& device) {
  return device.get_memory_kind(device.allocate(8).get(), 8) == MemoryKind::device;
}

TEST_P(GemmConformance, IsExactOverShapesTileSizesAndBudgets) {
  for_each_scalar([&]<class T>(T) {
    // Holding one device keeps a GPU's context alive between the engines.
    const Allocation keep_started = create_device()->allocate(8);
    for (uint64_t seed = 0; seed < (std::is_same_v<T, double> ? 40 : 12); ++seed) {
      Random random(seed);
      const DevicePtr device = create_device(seed);
      Settings settings = make_offloading_settings(uniform(random, 8, 70));
      if (seed % 4 == 0) settings.tile_size.reset();
      if (seed % 3 != 0) settings.device_memory = uniform(random, 64, 256) * 1024;
      settings.threads = uniform(random, 0, 2);
      Caldgemm engine(settings, make_selection({device}));
      double flops = 0;
      for (int call = 0; call < 3; ++call) {
        BasicExactProblem<T> problem(draw_spec(random, 200), random);
        for (auto* operand : {&problem.a, &problem.b, &problem.c}) {
          if (random() % 2 == 0) operand->move_to(MemoryKind::pinned, *device);
        }
        engine.gemm(problem.product());
        ASSERT_TRUE(problem.is_solved()) << "seed " << seed;
        flops += count_flops(problem.product());
      }
      EXPECT_EQ(engine.get_counters().get_statistics().device_flops, flops) << "seed " << seed;
    }
  });
}

TEST_P(GemmConformance, AcceptsPointersOfAnyAlignment) {
  Random random(1);
  Caldgemm engine(make_offloading_settings(), make_selection({create_device()}));
  for (const int64_t byte_offset : {1, 4, 57}) {
    const ExactProblem problem({.shape = {300, 40, 30}, .beta = byte_offset == 4 ? 2.0 : 0.0}, random);
    HostProduct product = problem.product();
    const auto copy_with_offset = [&](const HostMatrix<const double>& matrix) {
      std::vector<std::byte> bytes(byte_offset + as_bytes(matrix).span());
      std::memcpy(&bytes[byte_offset], matrix.data, as_bytes(matrix).span());
      return bytes;
    };
    std::vector<std::byte> a = copy_with_offset(product.a.stored), c = copy_with_offset(product.c);
    product.a.stored.data = reinterpret_cast<const double*>(&a[byte_offset]);
    product.c.data = reinterpret_cast<double*>(&c[byte_offset]);
    engine.gemm(product);
    std::memcpy(problem.product().c.data, &c[byte_offset], c.size() - byte_offset);
    EXPECT_TRUE(problem.is_solved());
  }
}

// Long enough for both pinned rings to wrap around, and for columns longer than a chunk.
TEST_P(GemmConformance, IsExactOnLongOperands) {
  for_each_scalar([&]<class T>(T) {
    uint64_t seed = 0;
    for (const Shape shape : {Shape{2400, 1100, 3}, {600'001, 2, 5}, {3, 2, 700'001}, {2, 300'001, 4}}) {
      Random random(++seed);
      Caldgemm engine(make_offloading_settings(), make_selection({create_device(seed)}));
      const BasicExactProblem<T> problem({.shape = shape, .a_transposed = seed == 3, .padding = 1}, random);
      engine.gemm(problem.product());
      ASSERT_TRUE(problem.is_solved());
    }
  });
}

TEST_P(GemmConformance, TakesOperandsInDeviceMemory) {
  const DevicePtr device = create_device();
  if (!has_addressable_memory(*device)) GTEST_SKIP() << "its memory has no addresses of its own";
  for_each_scalar([&]<class T>(T) {
    Caldgemm engine(make_offloading_settings(48), make_selection({device}, true));
    for (uint64_t seed = 0; seed < 42; ++seed) {
      Random random(seed);
      ProblemSpec spec = draw_spec(random, 150);
      if (seed >= 28) (seed >= 35 ? spec.alpha : spec.beta) = 0;
      if (seed % 10 == 9) spec.shape.k = 0;
      BasicExactProblem<T> problem(spec, random);
      uint64_t on_device = seed % 7 + 1;
      for (auto* operand : {&problem.a, &problem.b, &problem.c}) {
        if (on_device % 2 == 1) operand->move_to(MemoryKind::device, *device);
        on_device /= 2;
      }
      engine.gemm(problem.product());
      ASSERT_TRUE(problem.is_solved()) << "seed " << seed;
    }
    EXPECT_EQ(engine.get_counters().get_statistics().cpu_flops, 0);
  });
}

TEST_P(GemmConformance, DoesNotReadWhatBlasSaysIsUnread) {
  for_each_scalar([&]<class T>(T) {
    Random random(1);
    Caldgemm engine(make_offloading_settings(), make_selection({create_device()}));
    for (int transposes = 0; transposes < 4; ++transposes) {
      BasicExactProblem<T> ones({{33, 33, 33}, transposes % 2 == 1, transposes >= 2, 1, 0}, random);
      ones.a.fill(T{1});
      ones.b.fill(T{1});
      engine.gemm(ones.product());
      EXPECT_EQ(std::ranges::count(ones.c.contents(), T{33}), 33 * 33);
    }
    for (const double beta : {0.0, 1.0, 2.0}) {
      const BasicExactProblem<T> scaled({.shape = {20, 30, 40}, .alpha = 0, .beta = beta}, random);
      Product<T, OnHost> product = scaled.product();
      product.a.stored.data = product.b.stored.data = nullptr;
      engine.gemm(product);
      EXPECT_TRUE(scaled.is_solved());
      const BasicExactProblem<T> no_terms({.shape = {20, 30, 0}, .beta = beta}, random);
      engine.gemm(no_terms.product());
      EXPECT_TRUE(no_terms.is_solved());
    }
  });
}

TEST_P(GemmConformance, IndexesPast32Bits) {
  for_each_scalar([&]<class T>(T) {
    Random random(1);
    const auto check = [&](const Shape& shape, int64_t ldc, const Settings& settings) {
      BasicExactProblem<T> ones({.shape = shape, .alpha = 1, .beta = 0}, random);
      ones.a.fill(T{1});
      ones.b.fill(T{1});
      Product<T, OnHost> product = ones.product();
      const size_t bytes = shape.n * ldc * sizeof(T);
      void* sparse =
          mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
      ASSERT_NE(sparse, MAP_FAILED);
      madvise(sparse, bytes, MADV_NOHUGEPAGE);
      product.c = {static_cast<T*>(sparse), shape.m, shape.n, ldc};
      Caldgemm(settings, make_selection({create_device()})).gemm(product);
      int64_t correct_count = 0;
      for (int64_t j = 0; j < shape.n; ++j)
        correct_count += std::count(&product.c(0, j), &product.c(shape.m, j), T{64});
      EXPECT_EQ(correct_count, shape.m * shape.n);
      munmap(sparse, bytes);
    };
    Settings on_cpu;
    on_cpu.min_size = 1 << 20;
    for (const Settings& settings : {make_offloading_settings(), on_cpu}) {
      check({64, 2100, 64}, 1 << 20, settings);
      check({64, 3, 64}, (int64_t{1} << 31) + 5, settings);
    }
  });
}

TEST_P(GemmConformance, AcceptsTheSameMatrixAsAAndB) {
  Random random(1);
  Caldgemm engine(make_offloading_settings(32), make_selection({create_device()}));
  const ExactProblem problem({.shape = {90, 90, 90}, .b_transposed = true, .alpha = 1, .beta = 0}, random);
  HostProduct product = problem.product();
  product.b.stored = product.a.stored;
  engine.gemm(product);
  for (int64_t e = 0; e < int64_t{90} * 90; ++e) {
    double sum = 0;
    for (int64_t l = 0; l < 90; ++l) sum += product.a.stored(e % 90, l) * product.a.stored(e / 90, l);
    ASSERT_EQ(product.c(e % 90, e / 90), sum);
  }
}

TEST_P(GemmConformance, ServesSeveralThreadsAtOnce) {
  for_each_scalar([&]<class T>(T) {
    Caldgemm engine(make_offloading_settings(40), make_selection({create_device()}, true));
    std::vector<std::jthread> callers;
    for (uint64_t seed = 0; seed < 8; ++seed) {
      callers.emplace_back([&engine, seed] {
        Random random(seed);
        for (int call = 0; call < 4; ++call) {
          const BasicExactProblem<T> problem(draw_spec(random, 120), random);
          engine.gemm(problem.product());
          EXPECT_TRUE(problem.is_solved());
        }
      });
    }
  });
}

struct RealProblem {
  explicit RealProblem(const Shape& s) : a(s.m * s.k), b(s.k * s.n), c(s.m * s.n) {
    bench::fill_random({a.data(), s.m, s.k, s.m}, 1);
    bench::fill_random({b.data(), s.k, s.n, s.k}, 2);
    product = {1, {{a.data(), s.m, s.k, s.m}}, {{b.data(), s.k, s.n, s.k}}, 0, {c.data(), s.m, s.n, s.m}};
  }
  std::vector<double> a, b, c;
  HostProduct product;
};

TEST_P(GemmConformance, KeepsRealProductsWithinTheErrorBound) {
  const Shape shape{61, 47, 513};
  const RealProblem problem(shape);
  const HostProduct& p = problem.product;
  Settings settings = make_offloading_settings();
  settings.device_memory = 128 << 10;
  Caldgemm(settings, make_selection({create_device()})).gemm(p);
  for (int64_t e = 0; e < shape.m * shape.n; ++e) {
    long double sum = 0;
    long double magnitude = 0;
    for (int64_t l = 0; l < shape.k; ++l) {
      const long double term =
          static_cast<long double>(p.a.stored(e % shape.m, l)) * p.b.stored(l, e / shape.m);
      sum += term;
      magnitude += std::abs(term);
    }
    ASSERT_LE(std::abs(problem.c[e] - sum), shape.k * 0x1p-53L * magnitude);
  }
}

TEST_P(GemmConformance, RepeatsItsBitsInReproducibleMode) {
  Settings settings = make_offloading_settings(64);
  settings.reproducible = true;
  settings.gpu_ratio = 0.6;
  std::vector<double> first;
  for (uint64_t seed = 0; seed < 3; ++seed) {
    Caldgemm engine(settings, make_selection({create_device(seed), create_device(seed + 9)}, true));
    for (int call = 1; call <= 4; ++call) {
      const RealProblem problem({301, 277, 500});
      engine.gemm(problem.product);
      if (first.empty()) first = problem.c;
      ASSERT_TRUE(have_same_values(problem.c, first));
    }
    EXPECT_GT(engine.get_counters().get_statistics().cpu_flops, 0);
    EXPECT_GT(engine.get_counters().get_statistics().device_flops, 0);
  }
}

CALDGEMM_ON_EACH_BACKEND(GemmConformance);

}  // namespace
}  // namespace caldgemm::testing
