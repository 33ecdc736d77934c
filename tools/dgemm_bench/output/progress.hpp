// A line on stderr every few seconds, so that a long run does not look hung. Short runs print nothing.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace caldgemm::bench {

class Progress {
 public:
  Progress();

  // For all later objects in this process. Of an MPI job, only rank 0 shows its progress.
  static void disable_output() { is_output_enabled = false; }

  // `expected_seconds` is 0 where it is unknown.
  void begin(std::string activity, double expected_seconds = 0);
  // Changes the text without restarting the timer.
  void set_activity(std::string activity);

 private:
  void print_periodically(const std::stop_token& stop);

  static inline bool is_output_enabled = true;

  std::mutex mutex_;
  std::condition_variable_any stopping_;
  std::string activity_;
  double activity_start_time_ = 0, expected_seconds_ = 0;
  std::jthread thread_;
};

}  // namespace caldgemm::bench
