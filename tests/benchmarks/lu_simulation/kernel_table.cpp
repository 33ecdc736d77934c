#include "tests/benchmarks/lu_simulation/kernel_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <fstream>
#include <stdexcept>

#include "caldgemm/platform/parse.hpp"

namespace caldgemm::simulation {
namespace {

// The adjacent entries that enclose `key`, or else the nearest two.
template <class Value>
auto find_neighbours(const std::map<double, Value>& entries, double key) {
  if (entries.size() < 2)
    throw std::invalid_argument("the kernel table needs two widths and two sizes of each kernel");
  auto upper = entries.lower_bound(key);
  if (upper == entries.begin()) ++upper;
  if (upper == entries.end()) --upper;
  return std::pair(std::prev(upper), upper);
}

// Below the smallest size the time is constant, and above the largest it never falls.
KernelTime interpolate_size(const std::map<double, KernelTime>& times, double size) {
  const auto [lower, upper] = find_neighbours(times, size);
  const double fraction = std::max((size - lower->first) / (upper->first - lower->first), 0.0);
  const auto interpolate = [&, low = lower->second, high = upper->second](double KernelTime::*member) {
    return std::max(std::lerp(low.*member, high.*member, fraction), std::min(low.*member, high.*member));
  };
  return {interpolate(&KernelTime::alone), interpolate(&KernelTime::during_update),
          interpolate(&KernelTime::update_delay)};
}

}  // namespace

KernelTable::KernelTable(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw std::invalid_argument("cannot read " + path);
  int line_number = 1;
  for (std::string line; std::getline(file, line); ++line_number) {
    const std::vector<std::string_view> fields = split(line, ' ');
    if (fields.empty() || fields[0].starts_with('#')) continue;
    try {
      std::vector<double> values;
      for (size_t i = 1; i < fields.size(); ++i) values.push_back(parse_real(fields[i], 1e-12, 1e18));
      if (values.size() == 3) values.resize(5, double{values[2]});
      if (values.size() == 1) {
        constants_[std::string(fields[0])] = values[0];
      } else if (values.size() == 5) {
        times_[std::string(fields[0])][values[0]][values[1]] = {values[2], values[3], values[4]};
      } else {
        throw std::invalid_argument("a name and 1, 3 or 5 numbers");
      }
    } catch (const std::invalid_argument& expected) {
      throw std::invalid_argument(
          fmt::format("{}, line {}: expected {}", path, line_number, expected.what()));
    }
  }
}

double KernelTable::get_constant(const std::string& name) const {
  if (!constants_.contains(name)) throw std::invalid_argument("the kernel table has no " + name);
  return constants_.at(name);
}

KernelTime KernelTable::estimate_time(const std::string& kernel, double width, double size) const {
  if (size == 0) return {};
  const auto times = times_.find(kernel);
  if (times == times_.end()) throw std::invalid_argument("the kernel table has no " + kernel);
  const auto [lower, upper] = find_neighbours(times->second, width);
  const double exponent = std::log(width / lower->first) / std::log(upper->first / lower->first);
  const KernelTime low = interpolate_size(lower->second, size);
  const KernelTime high = interpolate_size(upper->second, size);
  const auto interpolate = [&](double KernelTime::*member) {
    return low.*member * std::pow(high.*member / low.*member, exponent);
  };
  return {interpolate(&KernelTime::alone), interpolate(&KernelTime::during_update),
          interpolate(&KernelTime::update_delay)};
}

}  // namespace caldgemm::simulation
