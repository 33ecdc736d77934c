// --html: one page that needs no script and no other file. All of its strings are plain text.
#pragma once

#include "tools/dgemm_bench/command.hpp"
#include "tools/dgemm_bench/health/findings.hpp"
#include "tools/dgemm_bench/output/chart.hpp"

namespace caldgemm::bench {

struct Page {
  std::string verdict = {};
  bool failed = false;
  Findings findings = {};
  std::vector<Table> tables = {};
  std::vector<Chart> charts = {};
  std::vector<Histogram> histograms = {};
};

Flag make_html_flag(std::string& path);

// Does nothing if `path` is empty.
void write_page(const CommonOptions& common, const std::string& path, const Page& page);

}  // namespace caldgemm::bench
