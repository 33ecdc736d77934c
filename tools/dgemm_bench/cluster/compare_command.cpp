#include "tools/dgemm_bench/cluster/compare_command.hpp"

#include <fstream>
#include <nlohmann/json.hpp>

#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/cluster/comparison_output.hpp"
#include "tools/dgemm_bench/common_flags.hpp"
#include "tools/dgemm_bench/output/result.hpp"

namespace caldgemm::bench {
namespace {

struct CompareOptions {
  double tolerance = default_tolerance;
  std::string html;
};

// A damaged file does not keep the others from being compared.
ExitCode run_compare(const CommonOptions& common, const CompareOptions& options) {
  std::vector<ResultRecord> records;
  Findings damaged;
  for (const std::string& path : common.input_files) {
    try {
      std::ifstream file(path);
      read_results(file, records);
    } catch (const Error& error) {
      damaged.push_back({Severity::failure, "damaged_file", path, error.what()});
    }
  }
  if (!records.empty()) {
    Comparison comparison = compare_results(records, options.tolerance);
    comparison.findings.insert(comparison.findings.begin(), damaged.begin(), damaged.end());
    if (!common.json) print_comparison(comparison);
    if (common.json || !common.output.empty()) write_result(common, comparison_to_json(comparison), {});
    write_page(common, options.html, make_comparison_page(comparison));
    if (damaged.empty()) return has_failure(comparison.findings) ? exit_failed : exit_verified;
  }
  for (const Finding& file : damaged)
    fmt::print(stderr, "dgemm_bench: {}: {}\n", make_printable(file.subject), make_printable(file.text));
  return exit_bad_usage;
}

}  // namespace

Command make_compare_command() {
  const auto options = std::make_shared<CompareOptions>();
  return {.name = "compare",
          .help = "Rank the hosts and devices in files from --output, and name the outliers",
          .flags = {make_tolerance_flag("Allowed deviation from the median of the same model",
                                        options->tolerance),
                    make_html_flag(options->html)},
          .run = [options](const CommonOptions& common) { return run_compare(common, *options); },
          .example = "results/*.json --html cluster.html",
          .takes_files = true};
}

}  // namespace caldgemm::bench
