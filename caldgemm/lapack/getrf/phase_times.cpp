#include "caldgemm/lapack/getrf/phase_times.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace caldgemm::lu {

void PhaseRecorder::add_task(std::string_view name, double start, double end) {
  constexpr auto phases = std::to_array<std::pair<std::string_view, size_t>>({{"gemm", 0},
                                                                              {"trsm", 0},
                                                                              {"assemble", 1},
                                                                              {"factor", 1},
                                                                              {"scatter", 1},
                                                                              {"broadcast", 2},
                                                                              {"swap", 3}});
  for (const auto& [task_name, phase] : phases) {
    if (task_name == name) spans_[phase].emplace_back(start, end);
  }
}

std::array<double, phase_names.size()> PhaseRecorder::count_seconds(double total_seconds) const {
  std::array<double, phase_names.size()> seconds{};
  std::vector<std::pair<double, double>> spans;
  double counted = 0;
  for (size_t phase = 0; phase < spans_.size(); ++phase) {
    spans.insert(spans.end(), spans_[phase].begin(), spans_[phase].end());
    std::ranges::sort(spans);
    double covered = 0;
    double covered_until = 0;
    for (const auto& [start, end] : spans) {
      covered += std::max(0.0, end - std::max(start, covered_until));
      covered_until = std::max(covered_until, end);
    }
    seconds[phase] = std::max(0.0, covered - counted);
    counted = covered;
  }
  seconds.back() = std::max(0.0, total_seconds - counted);
  return seconds;
}

std::string format_phase_table(std::span<const RankTimes> ranks) {
  constexpr size_t max_listed_ranks = 3;
  double total = 0;
  for (const RankTimes& rank : ranks) total += std::reduce(rank.seconds.begin(), rank.seconds.end());
  std::string table = fmt::format("{:<10}{:>10}{:>8}{:>10}\n", "Phase", "Mean s", "Share", "Max s");
  for (size_t phase = 0; phase < phase_names.size(); ++phase) {
    double sum = 0;
    double maximum = 0;
    for (const RankTimes& rank : ranks) {
      sum += rank.seconds[phase];
      maximum = std::max(maximum, rank.seconds[phase]);
    }
    table += fmt::format("{:<10}{:>10.3f}{:>7.1f}%{:>10.3f}\n", phase_names[phase],
                         sum / static_cast<double>(ranks.size()), 100 * sum / total, maximum);
  }
  std::vector<std::pair<double, size_t>> rates;
  for (size_t rank = 0; rank < ranks.size() && ranks.size() > 1; ++rank) {
    if (ranks[rank].flops > 0 && ranks[rank].seconds[0] > 0)
      rates.emplace_back(ranks[rank].flops / ranks[rank].seconds[0], rank);
  }
  std::ranges::sort(rates);
  for (const auto& [rate, rank] : std::span(rates).first(std::min(rates.size(), max_listed_ranks))) {
    table += fmt::format("{:<10}rank {} on {}, {}: updates at {:.1f} Gflops, {:.0f}% of the median\n",
                         rank == rates.front().second ? "Slowest" : "", rank, ranks[rank].host,
                         ranks[rank].device, rate / 1e9, 100 * rate / rates[rates.size() / 2].first);
  }
  return table;
}

}  // namespace caldgemm::lu
