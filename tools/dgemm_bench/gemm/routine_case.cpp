#include "tools/dgemm_bench/gemm/routine_case.hpp"

#include <algorithm>
#include <array>

#include "caldgemm/dispatch/routine_table.hpp"
#include "tools/dgemm_bench/gemm/level3_case.hpp"
#include "tools/dgemm_bench/lapack/decomposition_case.hpp"
#include "tools/dgemm_bench/lapack/square_case.hpp"

namespace caldgemm::bench {
namespace {

// Each knows one family of routines.
constexpr std::array routine_finders{find_level3_routine, find_square_routine, find_decomposition_routine};

}  // namespace

std::optional<BenchRoutine> find_bench_routine(std::string_view name) {
  const auto* const info = std::ranges::find(routine_table, name, &RoutineInfo::name);
  if (info == routine_table.end()) return std::nullopt;
  for (const auto find : routine_finders) {
    if (std::optional<BenchRoutine> routine = find(*info)) return routine;
  }
  return std::nullopt;
}

std::vector<BenchRoutine> parse_routine_names(std::string_view text, std::span<const Precision> precisions) {
  const auto make_format_error = [] {
    return std::invalid_argument("a list of routines such as dsyrk,zhemm,trsm");
  };
  const auto find_with_prefix = [](Precision precision, const std::string& stem) {
    return find_bench_routine(get_prefix(precision) + stem);
  };
  std::vector<BenchRoutine> routines;
  for (const std::string_view word : split(text, ',')) {
    const std::string name = to_lower(word);
    if (const std::optional<BenchRoutine> routine = find_bench_routine(name)) {
      routines.push_back(*routine);
      continue;
    }
    if (!find_with_prefix(Precision::d, name) && !find_with_prefix(Precision::z, name))
      throw make_format_error();
    for (const Precision precision : precisions) {
      if (const std::optional<BenchRoutine> routine = find_with_prefix(precision, name))
        routines.push_back(*routine);
    }
  }
  if (routines.empty()) throw make_format_error();
  return routines;
}

}  // namespace caldgemm::bench
