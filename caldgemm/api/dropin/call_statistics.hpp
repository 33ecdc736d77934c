// Call statistics. Under `dgemm_bench run` each process keeps them in a memory-mapped file, so that they
// survive a signal or an _exit().
#pragma once

#include <array>
#include <atomic>
#include <filesystem>
#include <string>

#include "caldgemm/dispatch/cost.hpp"
#include "caldgemm/dispatch/routine_table.hpp"

namespace caldgemm::dropin {

// The environment variable that names the directory of those files.
constexpr const char* statistics_variable = "CALDGEMM_TALLY";

// A new file's zero bytes are a valid empty object.
class CallStatistics {
 public:
  // The file is never unmapped. Null if `directory` does not exist on this machine or is full.
  static CallStatistics* create_file_in(const std::filesystem::path& directory);
  // Formats the sum of all files in `directory`.
  static std::string format_table(const std::filesystem::path& directory);

  void add_call(RoutineId routine, Reason reason, double flops, double seconds);
  // The table with its header, or an empty string if there was no call.
  [[nodiscard]] std::string format_calls() const;

 private:
  struct Entry {
    std::atomic<uint64_t> call_count;
    std::atomic<double> flops, seconds;
  };

  // By cbrt(flops / 2): below 16, below 64, and so on.
  static constexpr size_t size_class_count = 7;
  static constexpr size_t reason_count = static_cast<size_t>(Reason::unknown_width) + 1;

  std::array<Entry, routine_table.size() * size_class_count * reason_count> entries_;
};

}  // namespace caldgemm::dropin
