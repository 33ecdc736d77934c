// Where the time of an LU went, on each process.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace caldgemm::lu {

// A moment counts for the first of these that is active, so a phase that an update hides costs nothing.
constexpr std::array<std::string_view, 5> phase_names{"update", "panel", "broadcast", "swap", "waiting"};

struct RankTimes {
  std::string host, device;
  std::array<double, phase_names.size()> seconds{};
  double flops = 0;  // Its share.
};

// Not thread-safe.
class PhaseRecorder {
 public:
  // Ignores a task whose `name` belongs to no phase.
  void add_task(std::string_view name, double start, double end);
  // They add up to `total_seconds`.
  [[nodiscard]] std::array<double, phase_names.size()> count_seconds(double total_seconds) const;

 private:
  std::array<std::vector<std::pair<double, double>>, phase_names.size() - 1> spans_;
};

// A table of the phases, and the ranks with the lowest update rates. `ranks` is not empty.
std::string format_phase_table(std::span<const RankTimes> ranks);

}  // namespace caldgemm::lu
