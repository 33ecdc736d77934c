#include "tools/dgemm_bench/output/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "tools/dgemm_bench/output/text.hpp"

namespace caldgemm::bench {
namespace {

constexpr size_t max_points = 600, max_marked_points = 40;
constexpr double plot_left = 64, plot_right = 700, plot_top = 12, plot_bottom = 212;
constexpr int bin_count = 50;
// A smaller range of counts would have fractional ticks.
constexpr size_t min_count_range = 4;
// Keeps one outlier among thousands of values visible.
constexpr double min_bar_height = 8;

// Okabe and Ito's colours, which colour-blind readers tell apart.
constexpr std::array colours{"#0072b2", "#e69f00", "#009e73", "#d55e00",
                             "#cc79a7", "#56b4e9", "#8c8c8c", "#b8a800"};

// Round ticks that enclose a range. On a logarithmic axis they are powers of two.
class ChartAxis {
 public:
  ChartAxis(double min_value, double max_value, bool logarithmic) : logarithmic_(logarithmic) {
    const double span = to_scale(max_value) - to_scale(min_value);
    if (logarithmic) {
      step_ = std::max(1.0, std::ceil(span / 10));
    } else if (span > 0) {
      const double decade = std::pow(10, std::floor(std::log10(span / 6)));
      step_ = decade * (span <= 12 * decade ? 2 : span <= 30 * decade ? 5 : 10);
    }
    first_ = std::floor(to_scale(min_value) / step_) * step_;
    steps_ = std::max(1, static_cast<int>(std::ceil((to_scale(max_value) - first_) / step_)));
  }

  [[nodiscard]] double to_coordinate(double value, double from, double to) const {
    return from + (to - from) * (to_scale(value) - first_) / (step_ * steps_);
  }

  [[nodiscard]] std::vector<double> get_ticks() const {
    std::vector<double> values;
    for (int i = 0; i <= steps_; ++i)
      values.push_back(logarithmic_ ? std::exp2(first_ + i * step_) : first_ + i * step_);
    return values;
  }

 private:
  [[nodiscard]] double to_scale(double value) const { return logarithmic_ ? std::log2(value) : value; }

  bool logarithmic_;
  double first_ = 0, step_ = 1;
  int steps_ = 1;
};

std::string draw_grid(const ChartAxis& x, const ChartAxis& y) {
  std::string svg;
  for (const double tick : y.get_ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{1:.1f}" dy="4" text-anchor="end">{4:g}</text>)",
        plot_left, y.to_coordinate(tick, plot_bottom, plot_top), plot_right, plot_left - 8, tick);
  }
  for (const double tick : x.get_ticks()) {
    svg += fmt::format(
        R"(<path class="grid" d="M{0:.1f} {1}v5"/><text x="{0:.1f}" y="{2}" text-anchor="middle">{3:g}</text>)",
        x.to_coordinate(tick, plot_left, plot_right), plot_bottom, plot_bottom + 19, tick);
  }
  return svg;
}

std::string draw_line(const Series& series, const char* colour, const ChartAxis& x, const ChartAxis& y) {
  std::vector<Point> points = series.points();
  std::ranges::stable_sort(points, {}, &Point::x);
  std::string line;
  std::string marks;
  for (const Point& point : points) {
    const Point position{x.to_coordinate(point.x, plot_left, plot_right),
                         y.to_coordinate(point.y, plot_bottom, plot_top)};
    line += fmt::format("{:.1f},{:.1f} ", position.x, position.y);
    if (points.size() > max_marked_points) continue;
    marks += fmt::format(
        R"(<circle cx="{:.1f}" cy="{:.1f}" r="3" fill="{}"><title>{}: {:g} at {:g}</title></circle>)",
        position.x, position.y, colour, escape_html(series.name()), point.y, point.x);
  }
  return fmt::format("\n<polyline stroke=\"{}\" points=\"{}\"/>{}", colour, line, marks);
}

std::string format_figure(std::string_view title, std::string_view legend_html, std::string_view x_label,
                          std::string_view svg) {
  return fmt::format(R"(<figure><figcaption><b>{0}</b> {1}</figcaption>
<svg viewBox="0 0 740 256" role="img" aria-label="{0}"><text x="{2}" y="250" text-anchor="middle">{3}</text>{4}</svg></figure>
)",
                     escape_html(title), legend_html, (plot_left + plot_right) / 2, escape_html(x_label),
                     svg);
}

}  // namespace

void Series::add(Point point) {
  if (last_sample_count_ < samples_per_point_) {
    const auto count = static_cast<double>(++last_sample_count_);
    Point& mean = points_.back();
    mean = {mean.x + (point.x - mean.x) / count, mean.y + (point.y - mean.y) / count};
    return;
  }
  if (points_.size() == max_points) {
    for (size_t i = 0; i < max_points; i += 2) {
      points_[i / 2] = {(points_[i].x + points_[i + 1].x) / 2, (points_[i].y + points_[i + 1].y) / 2};
    }
    points_.resize(max_points / 2);
    samples_per_point_ *= 2;
  }
  points_.push_back(point);
  last_sample_count_ = 1;
}

void Chart::add(const std::string& name, Point point) {
  const auto found = std::ranges::find(series, name, &Series::name);
  (found != series.end() ? *found : series.emplace_back(name)).add(point);
}

std::string draw_chart(const Chart& chart) {
  if (chart.series.empty()) return "";
  // The y axis starts at 0, so that small variations look small.
  Point min_value{chart.logarithmic_x ? chart.series.front().points().front().x : 0, 0};
  Point max_value = min_value;
  for (const Series& series : chart.series) {
    for (const Point& point : series.points()) {
      min_value = {std::min(min_value.x, point.x), std::min(min_value.y, point.y)};
      max_value = {std::max(max_value.x, point.x), std::max(max_value.y, point.y)};
    }
  }
  const ChartAxis x(min_value.x, max_value.x, chart.logarithmic_x);
  const ChartAxis y(min_value.y, max_value.y, false);
  std::string lines;
  std::string legend;
  for (size_t i = 0; i < chart.series.size(); ++i) {
    const char* colour = colours.at(i % colours.size());
    lines += draw_line(chart.series[i], colour, x, y);
    legend += fmt::format(R"(<span><i style="background:{}"></i>{}</span> )", colour,
                          escape_html(chart.series[i].name()));
  }
  return format_figure(chart.title, legend, chart.x_label, draw_grid(x, y) + lines);
}

std::string draw_histogram(const Histogram& histogram) {
  const std::vector<double>& values = histogram.values;
  std::vector<double> limits{histogram.min_accepted, histogram.max_accepted};
  std::erase_if(limits, [](double limit) { return std::isinf(limit); });
  double min_value = values.front();
  double max_value = values.back();
  for (const double limit : limits) {
    min_value = std::min(min_value, limit);
    max_value = std::max(max_value, limit);
  }
  const ChartAxis x(min_value, max_value, false);
  // Outliers have bins of their own, which are drawn last.
  std::map<std::pair<bool, int>, std::vector<double>> bins;
  size_t max_count = min_count_range;
  for (const double value : values) {
    const bool is_outlier = value < histogram.min_accepted || value > histogram.max_accepted;
    auto& bin =
        bins[{is_outlier, std::min(static_cast<int>(x.to_coordinate(value, 0, bin_count)), bin_count - 1)}];
    bin.push_back(value);
    max_count = std::max(max_count, bin.size());
  }
  const ChartAxis y(0, static_cast<double>(max_count), false);
  std::string svg = draw_grid(x, y);
  constexpr double bin_width = (plot_right - plot_left) / bin_count;
  for (const auto& [key, bin] : bins) {
    const double height =
        std::max(y.to_coordinate(static_cast<double>(bin.size()), 0, plot_bottom - plot_top), min_bar_height);
    svg += fmt::format(
        R"(<rect class="bar{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"><title>{} from {:g} to {:g}</title></rect>)",
        key.first ? " outlier" : "", plot_left + key.second * bin_width, plot_bottom - height, bin_width - 1,
        height, bin.size(), bin.front(), bin.back());
  }
  for (const double limit : limits) {
    svg += fmt::format(R"(<path class="limit" d="M{:.1f} {}V{}"><title>limit: {:g}</title></path>)",
                       x.to_coordinate(limit, plot_left, plot_right), plot_top, plot_bottom, limit);
  }
  return format_figure(histogram.title, "", fmt::format("count by {}; dashed: the limit", histogram.unit),
                       svg);
}

}  // namespace caldgemm::bench
