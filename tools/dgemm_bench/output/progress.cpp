#include "tools/dgemm_bench/output/progress.hpp"

#include <fmt/core.h>

#include "caldgemm/platform/clock.hpp"

namespace caldgemm::bench {

Progress::Progress() {
  if (is_output_enabled)
    thread_ = std::jthread([this](const std::stop_token& stop) { print_periodically(stop); });
}

void Progress::begin(std::string activity, double expected_seconds) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
  activity_start_time_ = get_time();
  expected_seconds_ = expected_seconds;
}

void Progress::set_activity(std::string activity) {
  const std::lock_guard lock(mutex_);
  activity_ = std::move(activity);
}

void Progress::print_periodically(const std::stop_token& stop) {
  const double start_time = get_time();
  std::unique_lock lock(mutex_);
  while (!stopping_.wait_for(lock, stop, std::chrono::seconds(5), [&] { return stop.stop_requested(); })) {
    const double remaining_seconds = activity_start_time_ + expected_seconds_ - get_time();
    fmt::print(stderr, "[{:4.0f} s] {}{}\n", get_time() - start_time, activity_,
               remaining_seconds >= 1 ? fmt::format(", about {:.0f} s left", remaining_seconds) : "");
  }
}

}  // namespace caldgemm::bench
