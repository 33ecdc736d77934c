#include "tools/dgemm_bench/sweep/jobs.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "caldgemm/dispatch/routine_table.hpp"
#include "caldgemm/platform/parse.hpp"
#include "tools/dgemm_bench/gemm/routine_case.hpp"
#include "tools/dgemm_bench/linpack/hpl_dat.hpp"
#include "tools/dgemm_bench/programs.hpp"

namespace caldgemm::bench {
namespace {

// With positive operands the rounding bound is a relative one.
constexpr const char* numpy_script = R"(import json, sys, time, numpy
random = numpy.random.default_rng(int(sys.argv[1]))
for m, n, k in (map(int, shape.split("x")) for shape in sys.argv[2].split(",")):
    a, b, x = random.random((m, k)), random.random((k, n)), random.random(n)
    expected, times, right = a @ (b @ x), [], True
    while len(times) < 4 or (len(times) < 16 and sum(times) < 0.02):
        start = time.perf_counter()
        c = a @ b
        times.append(time.perf_counter() - start)
        right &= bool(numpy.allclose(c @ x, expected, rtol=(n + k + 4) * 2**-52, atol=0))
        del c
    seconds = sorted(times[1:])[(len(times) - 1) // 2]
    print(json.dumps(dict(m=m, n=n, k=k, gflops=2e-9 * m * n * k / seconds, verified=right)), flush=True)
)";

// Each case has its flops over the order cubed, its call, and two vectors that must agree.
constexpr const char* linalg_script = R"(import json, sys, time, numpy
from numpy import linalg
random = numpy.random.default_rng(int(sys.argv[1]))
cases = dict(
    matmul=(2, lambda: a @ a, lambda c: (c @ x, a @ (a @ x))),
    solve=(2 / 3, lambda: linalg.solve(a, x), lambda y: (a @ y, x)),
    inv=(2, lambda: linalg.inv(a), lambda b: (a @ (b @ x), x)),
    cholesky=(1 / 3, lambda: linalg.cholesky(a), lambda l: (l @ (l.T @ x), a @ x)),
    qr=(8 / 3, lambda: linalg.qr(a), lambda f: (f[0] @ (f[1] @ x), a @ x)),
    eigh=(14 / 3, lambda: linalg.eigh(a), lambda f: (f[1] @ (f[0] * (f[1].T @ x)), a @ x)))
for name, dtype, order in (case.split(":") for case in sys.argv[2].split(",")):
    n = int(order)
    a, x = random.random((n, n)), random.random(n).astype(dtype)
    a = (a + a.T + n * numpy.eye(n)).astype(dtype)
    factor, call, check = cases[name]
    times = []
    while len(times) < 2 or (len(times) < 16 and sum(times) < 0.2):
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    actual, expected = check(result)
    right = bool(linalg.norm(actual - expected) <= 16 * n * numpy.finfo(dtype).eps * linalg.norm(expected))
    gflops = 1e-9 * factor * (4 if a.dtype.kind == "c" else 1) * n**3 / min(times)
    print(json.dumps(dict(case=f"{name} {dtype} {n}", gflops=gflops, verified=right)), flush=True)
)";

bool is_prime(int64_t n) {
  for (int64_t divisor = 2; divisor * divisor <= n; ++divisor) {
    if (n % divisor == 0) return false;
  }
  return true;
}

std::string format_shapes(const std::vector<Shape>& shapes) {
  std::string list;
  for (const auto& [m, n, k] : shapes) list += fmt::format("{}{}x{}x{}", list.empty() ? "" : ",", m, n, k);
  return list;
}

class SweepPlanner {
 public:
  explicit SweepPlanner(const SweepScope& scope)
      : scope_(scope), random_(scope.seed), edge_(scope.edge), on_device_(scope.backend != "cpu") {}

  std::vector<SweepJob> plan() {
    plan_shapes();
    plan_interfaces();
    if (on_device_) plan_first_calls();
    plan_routines();
    plan_precisions();
    plan_lapack();
    plan_linpack_jobs();
    plan_batches();
    if (!scope_.python.empty()) plan_numpy();
    if (scope_.package_path) plan_python_package();
    if (scope_.backend.starts_with("opencl")) plan_clblas();
    plan_growth();
    return jobs_;
  }

 private:
  int64_t draw_integer(int64_t min_value, int64_t max_value) {
    return min_value + static_cast<int64_t>(random_() % (max_value - min_value + 1));
  }
  // A random size between 7/8 of `size` and `size`.
  int64_t draw_size(int64_t size) { return std::max<int64_t>(draw_integer(size - size / 8, size), 1); }
  int64_t draw_prime(int64_t size) {
    int64_t n = draw_size(size);
    while (!is_prime(n)) --n;
    return n;
  }
  Shape make_cube(int64_t size) const {
    const int64_t n = std::clamp<int64_t>(size, 1, edge_);
    return {n, n, n};
  }
  Shape draw_prime_shape(int64_t size) {
    return {draw_prime(make_cube(size).m), draw_prime(make_cube(size).m), draw_prime(make_cube(size).m)};
  }

  // Each has an operand of about `elements`. In this order: tall, wide, deep, flat, few columns, few rows.
  std::vector<Shape> draw_thin_shapes(int64_t elements, int64_t thickness) {
    const int64_t t = std::min(thickness, edge_);
    const auto side = static_cast<int64_t>(std::sqrt(static_cast<double>(elements)));
    return {{draw_size(elements / t), t, t},       {t, draw_size(elements / t), t},
            {t, t, draw_size(elements / t)},       {draw_size(side), draw_size(side), t},
            {draw_size(side), t, draw_size(side)}, {t, draw_size(side), draw_size(side)}};
  }

  Invocation make_invocation(std::vector<std::string> arguments, std::string_view flags = "") const {
    for (const std::string_view flag : split(flags, ' ')) arguments.emplace_back(flag);
    return {arguments, {{"CALDGEMM_DEVICES", (scope_.shares_work_with_cpu ? "cpu," : "") + scope_.backend}}};
  }
  Invocation make_bench_invocation(std::string_view flags) const {
    return make_invocation({scope_.bench}, fmt::format("{} --json", flags));
  }
  Invocation make_seeded_invocation(std::string_view command, const std::vector<Shape>& shapes,
                                    std::string_view flags) const {
    return make_bench_invocation(
        fmt::format("{} --sizes {} --seed {} {}", command, format_shapes(shapes), scope_.seed, flags));
  }

  SweepJob& add(int priority_index, const std::string& interface, const std::string& topic,
                Invocation invocation, ResultFormat format = ResultFormat::products) {
    return jobs_.emplace_back(SweepJob{scope_.backend, scope_.cores.front(), interface, topic, priority_index,
                                       format, std::move(invocation)});
  }
  SweepJob& add_gemm(int priority_index, const std::string& interface, const std::string& topic,
                     const std::vector<Shape>& shapes, std::string_view flags = "") {
    return add(
        priority_index, interface, topic,
        make_seeded_invocation("gemm", shapes, fmt::format("--peers --interface {} {}", interface, flags)));
  }

  void plan_shapes() {
    for (const int cores : scope_.cores) {
      // With few cores, generation and verification are slow.
      const bool all = cores == scope_.cores.front();
      const int64_t edge = all ? edge_ : cores > 1 ? edge_ / 2 : edge_ / 4;
      const int64_t elements = edge * edge / 4;
      std::vector<Shape> shapes{draw_prime_shape(700),  make_cube(1),       make_cube(draw_integer(2, 16)),
                                draw_prime_shape(64),   make_cube(128),     draw_prime_shape(300),
                                draw_prime_shape(1100), make_cube(edge / 8)};
      shapes.insert(shapes.end(), {draw_prime_shape(edge / 4), make_cube(edge / 2)});
      for (const auto& thin_shapes :
           {draw_thin_shapes(elements * 3 / 4, draw_integer(3, 16)), draw_thin_shapes(elements, 64)})
        shapes.insert(shapes.end(), thin_shapes.begin(), thin_shapes.end());
      add_gemm(all ? 0 : on_device_ ? 2 : 4, "c++", "shapes", shapes).cores = cores;
      if (!on_device_) continue;
      const std::vector<Shape> pinned = draw_thin_shapes(elements, 256);
      add_gemm(all ? 1 : 4, "c++", "pinned", {draw_prime_shape(edge / 2), pinned[0], pinned[2], pinned[3]},
               "--memory pinned")
          .cores = cores;
    }
    const int64_t t = std::min<int64_t>(256, edge_);
    add_gemm(3, "c++", "huge",
             {make_cube(edge_),
              {edge_, draw_size(edge_), draw_size(edge_ / 8)},
              {t, t, draw_size(4 * edge_ * edge_ / t)}});
  }

  // The seed decides which interface gets which transposes.
  void plan_interfaces() {
    const std::array transposes{"--transa", "--transb", "--transa --transb"};
    auto transpose_index = static_cast<size_t>(draw_integer(0, 2));
    for (const std::string interface : {"c", "fortran", "cblas"}) {
      const std::vector<Shape> thin_shapes = draw_thin_shapes(edge_ * edge_ / 8, draw_integer(16, 256));
      // The drop-in starts a device for a long call.
      add_gemm(2, interface, "transposed padded misaligned",
               {draw_prime_shape(edge_ / 2), make_cube(draw_integer(2, 16)), draw_prime_shape(200),
                draw_prime_shape(1100), thin_shapes[0], thin_shapes[2], thin_shapes[3]},
               fmt::format("{} --pad {} --offset {} --beta {}{}", transposes.at(transpose_index++ % 3),
                           draw_integer(1, 9), 2 * draw_integer(0, 3) + 1, interface == "c" ? 0 : 1,
                           interface == "cblas" ? " --row-major" : ""));
    }
    if (on_device_)
      add_gemm(2, "stream", "resident", {make_cube(64), draw_prime_shape(1100), draw_prime_shape(edge_ / 4)},
               "--memory device");
  }

  // Each side has a process of its own.
  void plan_first_calls() {
    for (const auto& [interface, size] : {std::pair{"c++", 700L}, {"c", edge_ / 8}, {"fortran", edge_ / 4}}) {
      const std::vector<Shape> shapes{draw_prime_shape(size)};
      SweepJob& job =
          add(3, interface, "first call",
              make_seeded_invocation("gemm", shapes, fmt::format("--repeat 0 --interface {}", interface)));
      job.peer = make_seeded_invocation("gemm", shapes, "--repeat 0 --devices cpu");
      job.peer_name = "OpenBLAS";
    }
  }

  void plan_routines() {
    for (const std::string interface : {"c", "fortran"}) {
      const std::vector<Shape> orders{make_cube(interface == "c" ? draw_prime(edge_ / 4) : edge_ / 2),
                                      make_cube(draw_prime(interface == "c" ? 900 : 100))};
      Invocation invocation =
          make_seeded_invocation("routines", orders, "--compare --repeat 3 --interface " + interface);
      if (scope_.backend.starts_with("cuda") && !scope_.nvblas.empty())
        invocation.arguments.insert(invocation.arguments.end(), {"--peer", scope_.nvblas});
      add(interface == "c" ? 1 : 3, interface, "routines", invocation);
    }
  }

  void plan_precisions() {
    const std::vector<Shape> thin_shapes = draw_thin_shapes(edge_ * edge_ / 32, draw_integer(16, 256));
    add_gemm(1, "c", "precisions",
             {draw_prime_shape(edge_ / 4), draw_prime_shape(64), draw_prime_shape(700), thin_shapes[0],
              thin_shapes[2], thin_shapes[3]},
             "--precision s,c,z");
    add(3, "fortran", "precisions routines",
        make_seeded_invocation("routines", {make_cube(draw_prime(edge_ / 4)), make_cube(draw_prime(500))},
                               "--compare --repeat 3 --interface fortran --precision s,c,z --routines "
                               "symm,hemm,syrk,herk,syr2k,her2k,trmm,trsm"));
  }

  // Each LAPACK routine that `routines` can time in double precision, and a random third of the others. Those
  // with at most GEMM's flops also get a large order, at which OpenBLAS's eigenvalues would take minutes.
  void plan_lapack() {
    std::vector<std::string_view> selected;
    std::vector<std::string_view> large;
    for (const RoutineInfo& info : routine_table) {
      const std::optional<BenchRoutine> routine =
          info.is_lapack ? find_bench_routine(info.name) : std::nullopt;
      const bool is_double = info.precision == Precision::d;
      if (routine && (is_double || draw_integer(0, 2) == 0)) selected.push_back(info.name);
      if (routine && is_double && routine->flops < 2.01) large.push_back(info.name);
    }
    const auto add_routines = [&](int priority_index, const char* topic,
                                  const std::vector<std::string_view>& names,
                                  const std::vector<Shape>& orders) {
      add(priority_index, "fortran", topic,
          make_seeded_invocation(
              "routines", orders,
              fmt::format("--compare --repeat 1 --interface fortran --routines {}", fmt::join(names, ","))));
    };
    add_routines(2, "lapack large", large, {make_cube(draw_prime(edge_ / 2))});
    add_routines(3, "lapack", selected, {make_cube(draw_prime(edge_ / 10 + 2)), make_cube(draw_prime(300))});
  }

  void plan_linpack_jobs() {
    add(1, "c", "linpack",
        make_bench_invocation(fmt::format(
            "linpack --compare --sizes {},{} --memory {}", make_cube(draw_prime(1100)).m, draw_size(edge_),
            scope_.backend.starts_with("cuda") ? "ordinary,device" : "ordinary")),
        ResultFormat::linpack);
    if (scope_.xhpl.empty()) return;
    const auto hpl = [this](int64_t n, int64_t nb) {
      Invocation invocation = make_invocation({scope_.xhpl});
      // HPC Challenge's copy of HPL reads the second.
      for (const char* name : {"HPL.dat", "hpccinf.txt"})
        invocation.inputs[name] = format_hpl_dat({n, nb, 1, 1});
      return invocation;
    };
    const int64_t n = draw_size(2 * edge_);
    SweepJob& job = add(2, "hpl", "linpack", hpl(n, on_device_ ? 1024 : 256), ResultFormat::hpl);
    job.peer = hpl(std::min<int64_t>(n, 6144), 256);
    job.peer->variables["CALDGEMM_DEVICES"] = "cpu";
    job.peer->variables["CALDGEMM_HPL"] = "hook";
    job.peer_name = "HPL's own solver on OpenBLAS";
  }

  void plan_batches() {
    const int64_t small = make_cube(draw_integer(8, 32)).m;
    const int64_t medium = make_cube(draw_size(256)).m;
    const auto add_batch = [&](int priority_index, int64_t size, std::string_view flags) {
      const int64_t count = std::max<int64_t>(edge_ * edge_ / 32 / size / size, 4);
      add(priority_index, "c++", "batch",
          make_seeded_invocation("batch", {make_cube(size)},
                                 fmt::format("--compare --repeat 3 --count {} {}", count, flags)));
    };
    add_batch(1, medium, scope_.backend.starts_with("cuda") ? "--memory ordinary,device" : "");
    add_batch(3, small, "--kind pointers");
  }

  void plan_numpy() {
    const auto numpy = [this](const std::vector<Shape>& shapes) {
      Invocation invocation =
          make_invocation({scope_.python, "matmul.py", std::to_string(scope_.seed), format_shapes(shapes)});
      invocation.inputs["matmul.py"] = numpy_script;
      return invocation;
    };
    std::vector<Shape> shapes{draw_prime_shape(edge_ / 2), draw_prime_shape(60), draw_prime_shape(1100),
                              draw_thin_shapes(edge_ * edge_ / 16, 64)[2]};
    SweepJob& job = add(2, "numpy", "matmul", numpy(shapes));
    job.ours.variables["LD_PRELOAD"] = make_preload_list();
    if (on_device_) shapes.front() = make_cube(std::min<int64_t>(shapes.front().m, 2048));
    job.peer = numpy(shapes);
    job.peer_name = "NumPy's own BLAS";
  }

  void plan_python_package() {
    const int64_t order = draw_prime(edge_ / 4);
    const std::string cases = fmt::format(
        "matmul:float64:{0},matmul:float32:{0},matmul:complex128:{1},solve:float64:{0},inv:float64:{0},"
        "cholesky:float64:{0},qr:float64:{1},eigh:float64:{1},matmul:float64:{2},solve:float64:{2}",
        order, draw_prime(edge_ / 8), make_cube(draw_prime(400)).m);
    Invocation invocation = make_invocation({scope_.python, "linalg.py", std::to_string(scope_.seed), cases});
    invocation.inputs["linalg.py"] = linalg_script;
    SweepJob& job = add(2, "python", "linalg", invocation, ResultFormat::named_cases);
    job.ours.arguments.insert(job.ours.arguments.begin() + 1, {"-m", "caldgemm"});
    job.ours.variables["PYTHONPATH"] = scope_.package_path.value_or("");
    job.peer = invocation;
    job.peer_name = "NumPy alone";
  }

  void plan_clblas() {
    const auto add_blas = [&](int priority_index, std::string_view routines, int64_t small, int64_t large) {
      add(priority_index, "clblas", "routines",
          make_bench_invocation(fmt::format("blas --compare --repeat 5 --routines {} --sizes {},{}", routines,
                                            draw_prime(std::min(small, edge_)), draw_prime(large))),
          ResultFormat::clblas)
          .ours.variables["CALDGEMM_DEVICES"] = scope_.backend;
    };
    add_blas(2, "daxpy,ddot,sscal,sasum", 1000, edge_ * edge_ / 8);
    add_blas(3, "dgemv,dger,dgemm,sgemm,dsyrk,dtrsm", 100, edge_ / 4);
  }

  // The peer is the same program on a tenth of the work.
  void plan_growth() {
    const std::vector<Shape> thin_shapes = draw_thin_shapes(edge_ * edge_ / 2, 128);
    const auto tenth = [](int64_t size) { return ceil_div(size, 10); };
    const Shape whole = make_cube(draw_size(edge_ / 2));
    const std::vector<Shape> small{make_cube(whole.m * 464 / 1000),
                                   {tenth(thin_shapes[0].m), thin_shapes[0].n, thin_shapes[0].k},
                                   {thin_shapes[2].m, thin_shapes[2].n, tenth(thin_shapes[2].k)},
                                   {thin_shapes[3].m, tenth(thin_shapes[3].n), thin_shapes[3].k}};
    SweepJob& job = add(3, "c++", "growth",
                        make_seeded_invocation(
                            "gemm", {whole, thin_shapes[0], thin_shapes[2], thin_shapes[3]}, "--repeat 3"));
    job.peer = make_seeded_invocation("gemm", small, "--repeat 3");
    job.peer_name = "a tenth of the work";
  }

  const SweepScope& scope_;
  std::mt19937_64 random_;
  int64_t edge_;
  bool on_device_;
  std::vector<SweepJob> jobs_;
};

}  // namespace

std::string SweepJob::label() const {
  return fmt::format("{} {}-core {} {}", backend, cores, interface, topic);
}

std::vector<SweepJob> plan_sweep(const SweepScope& scope) { return SweepPlanner(scope).plan(); }

}  // namespace caldgemm::bench
