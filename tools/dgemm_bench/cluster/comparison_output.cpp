#include "tools/dgemm_bench/cluster/comparison_output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <span>

namespace caldgemm::bench {
namespace {

constexpr size_t max_printed_entries = 10, max_page_entries = 200;

Table make_distribution_table(const Comparison& comparison) {
  Table table{{"Quantity", "Model", "Count", "Minimum", "Median", "Maximum", "Unit"}};
  for (const Distribution& distribution : comparison.distributions) {
    table.push_back({distribution.quantity, distribution.model, std::to_string(distribution.values.size()),
                     format_significant(distribution.values.front()), format_significant(distribution.median),
                     format_significant(distribution.values.back()), distribution.unit});
  }
  return table;
}

// The `max_count` slowest. Rank 1 is the fastest.
Table make_ranking_table(const std::vector<RankingEntry>& ranking, bool is_of_hosts, size_t max_count) {
  Table table{{"Rank", "Host", is_of_hosts ? "GPUs" : "Device", is_of_hosts ? "Slowest GFLOP/s" : "GFLOP/s",
               "Of the median", "Failures"}};
  size_t rank = ranking.size();
  for (const RankingEntry& entry : std::span(ranking).first(std::min(max_count, ranking.size()))) {
    table.push_back({fmt::format("{} of {}", rank--, ranking.size()), entry.host,
                     is_of_hosts ? std::to_string(entry.gpu_count) : entry.id,
                     entry.gflops ? format_significant(*entry.gflops) : "unknown",
                     entry.relative_rate ? fmt::format("{:.1f}%", 100 * *entry.relative_rate) : "",
                     fmt::format("{}", fmt::join(entry.failure_kinds, ", "))});
  }
  return table;
}

std::vector<Table> make_comparison_tables(const Comparison& comparison, size_t max_entries) {
  return {make_distribution_table(comparison), make_ranking_table(comparison.hosts, true, max_entries),
          make_ranking_table(comparison.devices, false, max_entries)};
}

std::string format_conclusion(const Comparison& comparison) {
  const auto failed_count = std::ranges::count_if(
      comparison.hosts, [](const RankingEntry& host) { return !host.failure_kinds.empty(); });
  const auto damaged_count = std::ranges::count(comparison.findings, "damaged_file", &Finding::kind);
  return fmt::format(
      "{}: {} of {} host(s) with an outlier or a failure{}; {} device(s), {} result(s), tolerance {:g}%",
      has_failure(comparison.findings) ? "FAILED" : "PASSED", failed_count, comparison.hosts.size(),
      damaged_count > 0 ? fmt::format(", and {} damaged file(s)", damaged_count) : "",
      comparison.devices.size(), comparison.result_count, 100 * comparison.tolerance);
}

Json ranking_to_json(const std::vector<RankingEntry>& ranking) {
  Json list = Json::array();
  size_t rank = ranking.size();
  for (const RankingEntry& entry : ranking) {
    Json& object = list.emplace_back();
    object["rank"] = rank--;
    object["host"] = entry.host;
    if (entry.id.empty()) {
      object["gpu_count"] = entry.gpu_count;
    } else {
      object["id"] = entry.id;
      object["uuid"] = entry.uuid;
    }
    object["model"] = entry.model;
    object["gflops"] = to_json_value(entry.gflops);
    object["relative_rate"] = to_json_value(entry.relative_rate);
    object["failures"] = entry.failure_kinds;
  }
  return list;
}

}  // namespace

void print_comparison(const Comparison& comparison) {
  for (const Table& table : make_comparison_tables(comparison, max_printed_entries)) print_table(table);
  print_findings(comparison.findings);
  fmt::print("{}\n", format_conclusion(comparison));
}

Json comparison_to_json(const Comparison& comparison) {
  const bool passed = !has_failure(comparison.findings);
  Json object = {{"verdict", passed ? "passed" : "failed"},           {"verified", passed},
                 {"result_count", comparison.result_count},           {"tolerance", comparison.tolerance},
                 {"findings", findings_to_json(comparison.findings)}, {"distributions", Json::array()}};
  for (const Distribution& distribution : comparison.distributions) {
    object["distributions"].push_back({{"quantity", distribution.quantity},
                                       {"model", distribution.model},
                                       {"unit", distribution.unit},
                                       {"count", distribution.values.size()},
                                       {"min", distribution.values.front()},
                                       {"median", distribution.median},
                                       {"max", distribution.values.back()}});
  }
  object["hosts"] = ranking_to_json(comparison.hosts);
  object["devices"] = ranking_to_json(comparison.devices);
  return object;
}

Page make_comparison_page(const Comparison& comparison) {
  Page page{format_conclusion(comparison), has_failure(comparison.findings), comparison.findings,
            make_comparison_tables(comparison, max_page_entries)};
  for (const auto& [quantity, model, unit, values, median, min_accepted, max_accepted] :
       comparison.distributions) {
    if (values.size() > 1)
      page.histograms.push_back({model.empty() ? quantity : fmt::format("{}, {}", quantity, model), unit,
                                 values, min_accepted, max_accepted});
  }
  return page;
}

}  // namespace caldgemm::bench
