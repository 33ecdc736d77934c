// Line charts and histograms, as SVG.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace caldgemm::bench {

struct Point {
  double x = 0, y = 0;
};

// A series has a bounded size: when it is full, adjacent points are averaged.
class Series {
 public:
  explicit Series(std::string name) : name_(std::move(name)) {}

  void add(Point point);
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::vector<Point>& points() const { return points_; }

 private:
  std::string name_;
  std::vector<Point> points_;
  int64_t samples_per_point_ = 1, last_sample_count_ = 1;  // The samples averaged into a point.
};

struct Chart {
  std::string title;  // With the unit of y.
  std::string x_label = "seconds";
  bool logarithmic_x = false;
  std::vector<Series> series = {};

  // Creates the series on its first point.
  void add(const std::string& name, Point point);
};

struct Histogram {
  std::string title, unit;
  std::vector<double> values;                 // Ascending, and not empty.
  double min_accepted = 0, max_accepted = 0;  // The finite ones are drawn. Values beyond them are marked.
};

// HTML figures, styled by html_page.cpp. A chart with no points gives an empty string.
std::string draw_chart(const Chart& chart);
std::string draw_histogram(const Histogram& histogram);

}  // namespace caldgemm::bench
