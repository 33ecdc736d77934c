#include "caldgemm/api/dropin/call_statistics.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <memory>

namespace caldgemm::dropin {
namespace {

// In the order of Reason.
constexpr std::array reason_descriptions{"devices",
                                         "cpu: too small to gain",
                                         "cpu: below CALDGEMM_MIN_SIZE",
                                         "cpu: as fast as the devices",
                                         "cpu: not worth starting a device",
                                         "cpu: the devices were starting",
                                         "cpu: no usable device",
                                         "cpu: in a forked child",
                                         "cpu: a fault, or too little memory",
                                         "cpu: unsuitable input",
                                         "cpu: a directed rounding mode",
                                         "cpu: flush-to-zero mode",
                                         "cpu: under the dynamic loader's lock",
                                         "cpu: an unusable setting",
                                         "cpu: an invalid argument",
                                         "cpu: integers of unknown width"};

constexpr int64_t get_min_edge(size_t size_class) {
  return size_class == 0 ? 0 : int64_t{4} << (2 * size_class);
}

}  // namespace

CallStatistics* CallStatistics::create_file_in(const std::filesystem::path& directory) {
  std::string path = directory / "XXXXXX";
  const int file = mkostemp(path.data(), O_CLOEXEC);
  if (file < 0) return nullptr;
  // On a full disk, writing to a mapping without blocks would kill the program.
  void* const mapping =
      posix_fallocate(file, 0, sizeof(CallStatistics)) == 0
          ? mmap(nullptr, sizeof(CallStatistics), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
          : MAP_FAILED;
  close(file);
  return mapping == MAP_FAILED ? nullptr : static_cast<CallStatistics*>(mapping);
}

void CallStatistics::add_call(RoutineId routine, Reason reason, double flops, double seconds) {
  size_t size_class = 0;
  for (; size_class + 1 < size_class_count; ++size_class) {
    const int64_t edge = get_min_edge(size_class + 1);
    if (flops < static_cast<double>(2 * edge * edge * edge)) break;
  }
  Entry& entry = entries_.at((static_cast<size_t>(routine) * size_class_count + size_class) * reason_count +
                             static_cast<size_t>(reason));
  ++entry.call_count;
  entry.flops += flops;
  entry.seconds += seconds;
}

std::string CallStatistics::format_table(const std::filesystem::path& directory) {
  static_assert(reason_descriptions.size() == reason_count);
  const auto total = std::make_unique<CallStatistics>();
  const auto part = std::make_unique<CallStatistics>();
  for (const auto& file : std::filesystem::directory_iterator(directory)) {
    if (!std::ifstream(file.path(), std::ios::binary)
             .read(reinterpret_cast<char*>(part.get()), sizeof(CallStatistics)))
      continue;
    for (size_t i = 0; i < total->entries_.size(); ++i) {
      total->entries_[i].call_count += part->entries_[i].call_count;
      total->entries_[i].flops += part->entries_[i].flops;
      total->entries_[i].seconds += part->entries_[i].seconds;
    }
  }
  std::string table = total->format_calls();
  if (!table.empty()) return table;
  return "No call reached caldgemm: the program called none of the routines that it offloads (Level 1 and "
         "Level 2 are not among them), or has its BLAS linked in statically.\n";
}

std::string CallStatistics::format_calls() const {
  std::string rows;
  for (size_t i = 0; i < entries_.size(); ++i) {
    const Entry& entry = entries_[i];
    if (entry.call_count == 0) continue;
    const size_t size_class = i / reason_count % size_class_count;
    const std::string max_edge =
        size_class + 1 < size_class_count ? std::to_string(get_min_edge(size_class + 1) - 1) : "";
    const double gflop = entry.flops / 1e9;
    rows += fmt::format("{:8}{:>11}{:11}{:13.3f}{:11.3f}{:10.1f}  {}\n",
                        routine_table.at(i / reason_count / size_class_count).name,
                        fmt::format("{}-{}", get_min_edge(size_class), max_edge), entry.call_count.load(),
                        gflop, entry.seconds.load(), entry.seconds > 0 ? gflop / entry.seconds : 0,
                        reason_descriptions.at(i % reason_count));
  }
  if (rows.empty()) return rows;
  return fmt::format("{:8}{:>11}{:>11}{:>13}{:>11}{:>10}  where\n", "routine", "size", "calls", "GFLOP",
                     "seconds", "GFLOP/s") +
         rows;
}

}  // namespace caldgemm::dropin
