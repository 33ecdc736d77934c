#include "tools/dgemm_bench/gemm/routine_command.hpp"

#include <algorithm>

#include "caldgemm/dispatch/routine_table.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/gemm/gemm_output.hpp"
#include "tools/dgemm_bench/gemm/routine_case.hpp"
#include "tools/dgemm_bench/peers/peers.hpp"

namespace caldgemm::bench {
namespace {

struct RoutineOptions {
  std::string routines = "symm,hemm,syrk,herk,syr2k,her2k,trmm,trsm,gesv";
  std::vector<Precision> precisions{Precision::d};
  std::vector<int64_t> orders{2048};
  Api api = Api::c;
  std::optional<int> repeat;
  bool compare = false;
  std::string peer;
  int spread = 0;
  uint64_t seed = 1;
};

GemmResult time_routine(const Context& context, const BenchRoutine& routine, int64_t n,
                        const RoutineOptions& options, Progress& progress) {
  const auto time_library = [&](int64_t order, Api api, const std::string& library,
                                std::optional<int> repeat) {
    const Shape shape{order, order, order};
    const auto problem =
        routine.create_case({context.handle(), api, library, order, options.seed, options.spread});
    return time_verified(context, progress, fmt::format("{} {}", routine.name, order),
                         routine.flops * shape.flops() / 2, problem.get(), repeat,
                         [&] { return measure_seconds([&] { problem->call(shape); }); });
  };

  GemmResult result;
  const Api interface = routine.has_only_fortran_names ? Api::fortran : options.api;
  result.problem = {.shape = {n, n, n}, .api = interface, .precision = routine.precision};
  result.routine = routine.name;
  const Statistics before = get_process_counters().get_statistics();
  result.timing = time_library(n, interface, get_drop_in_path(), options.repeat);
  result.record_statistics(before, get_process_counters().get_statistics());
  const std::optional<int> peer_repeat = result.timing.seconds > 5e-3 ? 1 : options.repeat;
  if (!options.peer.empty() && !std::ranges::find(routine_table, routine.name, &RoutineInfo::name)->is_lapack)
    result.peers.push_back({options.peer, "", time_library(n, Api::fortran, options.peer, peer_repeat)});
  if (options.compare) {
    const int64_t order = result.device_share > 0 ? get_openblas_shape({n, n, n}).m : n;
    result.peers.push_back({"OpenBLAS", order < n ? fmt::format("at order {}", order) : "",
                            time_library(order, Api::fortran, "libopenblas.so.0", peer_repeat)});
  }
  return result;
}

ExitCode run_routines(const CommonOptions& common, const RoutineOptions& options) {
  export_settings(common);
  const Context context(common.settings);
  std::vector<BenchRoutine> routines;
  try {
    routines = parse_routine_names(options.routines, options.precisions);
  } catch (const std::invalid_argument&) {
    throw_error(CALDGEMM_INVALID_ARGUMENT,
                "--routines is {}; expected a routine that exists in the given --precision",
                options.routines);
  }
  for (const int64_t n : options.orders)
    require_host_memory(std::ranges::max(routines, {}, &BenchRoutine::bytes).bytes * static_cast<double>(n) *
                            static_cast<double>(n),
                        fmt::format("order {}", n));
  const std::vector<DeviceSummary> summaries = print_results_header(context, common.json, false);
  Progress progress;
  bool all_verified = true;
  for (const int64_t n : options.orders) {
    for (const BenchRoutine& routine : routines)
      all_verified &= print_result(time_routine(context, routine, n, options, progress), summaries, common);
  }
  return all_verified ? exit_verified : exit_failed;
}

}  // namespace

Command make_routine_command() {
  const auto parsed = std::make_shared<RoutineOptions>();
  RoutineOptions& options = *parsed;
  return {.name = "routines",
          .help = "Time and verify the Level-3 routines and LAPACK on square matrices",
          .flags = {{"--routines", "LIST",
                     "Names such as zgemm, or without the prefix for each --precision. Default: Level 3 "
                     "except gemm, and gesv",
                     [&](const auto& text) {
                       (void)parse_routine_names(text, std::array{Precision::d, Precision::z});
                       options.routines = text;
                     }},
                    make_precision_flag(options.precisions),
                    {"--sizes", "LIST", "The orders: N, or FROM:TO for orders that double. Default: 2048",
                     [&](const auto& text) { options.orders = parse_orders(text); }},
                    make_interface_flag({Api::c, Api::cblas, Api::fortran}, options.api),
                    make_repeat_flag(options.repeat),
                    make_spread_flag(options.spread),
                    make_integer_flag("--seed", "Seed of the random matrices", options.seed, 0),
                    make_switch_flag("--compare", "Also time OpenBLAS", options.compare),
                    make_file_flag("--peer", "Also time the Fortran names of this BLAS, such as libnvblas.so",
                                   options.peer)},
          .run = [parsed](const CommonOptions& common) { return run_routines(common, *parsed); },
          .example = "--routines dsyrk,dtrsm --sizes 8192"};
}

}  // namespace caldgemm::bench
