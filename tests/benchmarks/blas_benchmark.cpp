// Times two BLAS libraries alternately through their Fortran symbols, on sizes from 1 to 4096. Usage:
// blas_benchmark ROUTINES LIBRARY BASELINE
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "caldgemm/platform/clock.hpp"
#include "tools/dgemm_bench/gemm/routine_case.hpp"

namespace caldgemm {
namespace {

using bench::Api, bench::BenchRoutine;
using CasePair = std::array<std::unique_ptr<bench::RoutineCase>, 2>;

// The libraries alternate, and the fastest batch of each counts.
void print_comparison(const BenchRoutine& routine, const CasePair& cases, const Shape& shape) {
  const bool overwrites_input =
      routine.name.ends_with("trmm") || routine.name.ends_with("trsm") || routine.name.ends_with("gesv");
  const int batch = overwrites_input ? 1 : static_cast<int>(std::clamp(6e4 / shape.flops(), 1.0, 200.0));
  std::array<double, 2> best{INFINITY, INFINITY};
  std::array<double, 2> total_seconds{};
  const auto is_slower = [&] { return best[0] > std::max(1.05 * best[1], best[1] + 20e-9); };
  // Threaded timings are noisy, so a slower result gets more rounds.
  const auto get_time_limit = [&] { return is_slower() ? 0.1 : 0.004; };
  for (int round = 0; round < 200 && (round < 5 || total_seconds[0] < get_time_limit()); ++round) {
    for (size_t i = 0; i < 2; ++i) {
      // A clearly slower baseline is not repeated.
      if (i == 1 && round > 0 && best[1] > 1.5 * best[0] && best[1] > 0.004) continue;
      cases.at(i)->restore(shape);
      const double seconds = measure_seconds([&] {
        for (int call = 0; call < batch; ++call) cases.at(i)->call(shape);
      });
      best.at(i) = std::min(best.at(i), seconds / batch);
      total_seconds.at(i) += seconds;
    }
  }
  fmt::print("{} {} {} {}: {:.3f} us against {:.3f}, {:.2f}x{}\n", routine.name, shape.m, shape.n, shape.k,
             best[0] * 1e6, best[1] * 1e6, best[1] / best[0], is_slower() ? " SLOWER" : "");
}

void print_sweep(std::string_view routines, const std::string& library, const std::string& baseline) {
  constexpr int max_size = 4096;
  for (const BenchRoutine& routine : bench::parse_routine_names(routines, std::array{Precision::d})) {
    const CasePair cases{routine.create_case({nullptr, Api::fortran, library, max_size}),
                         routine.create_case({nullptr, Api::fortran, baseline, max_size})};
    cases[0]->prepare();
    cases[0]->call({max_size, max_size, max_size});
    if (!(cases[0]->compute_error() <= 1)) throw std::runtime_error(routine.name + " is wrong");
    const auto compare = [&](int m, int n, int k) { print_comparison(routine, cases, {m, n, k}); };
    for (const int n : {max_size, 2048, 1024, 768, 512, 256, 64, 16, 4, 1}) compare(n, n, n);
    if (routine.name.ends_with("gesv")) continue;
    for (const int thin : {16, 256}) {
      compare(max_size, thin, thin);
      compare(thin, max_size, max_size);
      if (!routine.name.ends_with("gemm")) continue;
      compare(max_size, max_size, thin);
      compare(thin, thin, max_size);
    }
  }
}

}  // namespace
}  // namespace caldgemm

int main(int argc, char** argv) try {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  if (arguments.size() != 3) throw std::invalid_argument("expected ROUTINES LIBRARY BASELINE");
  caldgemm::print_sweep(arguments[0], arguments[1], arguments[2]);
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "blas_benchmark: %s\n", error.what());
  return 2;
}
