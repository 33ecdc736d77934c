#include "tools/dgemm_bench/output/html_page.hpp"

#include <fmt/chrono.h>

#include "caldgemm/platform/output_path.hpp"
#include "tools/dgemm_bench/output/files.hpp"

namespace caldgemm::bench {
namespace {

constexpr const char* page_style = R"(
:root { color-scheme: light dark; --faint: #8885; --good: #00875a; --bad: #d53c20 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em; overflow-wrap: break-word }
h1 { font-size: 1.5em; margin-bottom: 0 }
.about, .advice { opacity: .75; margin-top: 0 }
.verdict { font-size: 1.2em; font-weight: 600; padding: .4em .8em; border-left: 5px solid var(--good); background: #8882 }
.verdict.failed { border-color: var(--bad) }
.failure { color: var(--bad) }
.warning { color: #b87400 }
.table { overflow-x: auto; margin: 1.2em 0 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { text-align: left; padding: .25em 1.1em .25em 0; border-bottom: 1px solid var(--faint) }
figure { margin: 1.5em 0 }
figcaption span { display: inline-block; margin-left: 1em }
figcaption i { display: inline-block; width: 1.1em; height: 4px; margin-right: .4em; vertical-align: middle }
svg text { font-size: 11px; fill: currentColor }
pre { white-space: pre-wrap; overflow-wrap: anywhere; max-height: 4.5em; overflow-y: auto }
.histograms { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(22em, 100%), 1fr)); column-gap: 2em; align-items: end }
.histograms svg text { font-size: 18px }
.bar { fill: #0072b2 }
.bar.outlier { fill: var(--bad) }
.limit { stroke: currentColor; stroke-dasharray: 5 5 }
.grid { stroke: var(--faint) }
polyline { fill: none; stroke-width: 1.6; stroke-linejoin: round }
)";

// Text between two backticks is a command.
std::string format_advice(const std::string& advice) {
  std::string html = escape_html(advice);
  for (size_t open = html.find('`'); open != std::string::npos; open = html.find('`', open)) {
    const size_t close = html.find('`', open + 1);
    if (close == std::string::npos) break;
    html.replace(close, 1, "</code>").replace(open, 1, "<code>");
  }
  return html;
}

std::string format_table(const Table& table) {
  if (table.size() < 2) return "";
  std::string html = "<div class=\"table\"><table>\n";
  for (const auto& row : table) {
    html += "<tr>";
    for (const std::string& cell : row)
      html += fmt::format("<{0}>{1}</{0}>", &row == &table.front() ? "th" : "td", escape_html(cell));
    html += "</tr>\n";
  }
  return html + "</table></div>\n";
}

}  // namespace

Flag make_html_flag(std::string& path) {
  return make_output_flag("--html", "Also write a page with plots", path);
}

void write_page(const CommonOptions& common, const std::string& path, const Page& page) {
  if (path.empty()) return;
  std::string html = fmt::format(
      R"(<!DOCTYPE html>
<html lang="en"><head><meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head><body>
<h1>{0}</h1><p class="about">caldgemm {2}, {3:%Y-%m-%d %H:%M} UTC</p>
<pre>{4}</pre>
)",
      escape_html(fmt::format("dgemm_bench {} on {}", common.command, get_host_name())), page_style,
      caldgemm_version(), fmt::gmtime(std::time(nullptr)), escape_html(common.command_line));
  if (!page.verdict.empty()) {
    html += fmt::format("<p class=\"verdict{}\">{}</p>\n", page.failed ? " failed" : "",
                        escape_html(page.verdict));
  }
  for (const auto& [severity, kind, subject, text, advice] : page.findings) {
    html += fmt::format("<p><b class=\"{0}\">{0}</b> {1}: {2}<br><span class=\"advice\">{3}</span></p>\n",
                        get_severity_name(severity), escape_html(subject), escape_html(text),
                        format_advice(advice));
  }
  if (!page.histograms.empty()) {
    html += "<div class=\"histograms\">\n";
    for (const Histogram& histogram : page.histograms) html += draw_histogram(histogram);
    html += "</div>\n";
  }
  for (const Table& table : page.tables) html += format_table(table);
  for (const Chart& chart : page.charts) html += draw_chart(chart);
  replace_file(path, html + "</body></html>\n");
}

}  // namespace caldgemm::bench
