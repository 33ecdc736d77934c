// Worker rates, and the one estimator that learns them.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <limits>

namespace caldgemm {

// The best of the last three samples, so that one disturbed call does not mislead the next. The nominal rate
// counts as a sample until there are two. Lock-free.
class RateEstimate {
 public:
  explicit RateEstimate(double nominal = 0) : nominal_(nominal) {}

  void add_sample(double rate) { samples_.at(sample_count_++ % samples_.size()) = rate; }
  void reset() {
    sample_count_ = 0;
    for (auto& sample : samples_) sample = 0;
  }
  [[nodiscard]] bool is_measured() const { return sample_count_ >= 2; }
  [[nodiscard]] double get_nominal() const { return nominal_; }
  [[nodiscard]] double get_best() const {
    return std::max(
        {is_measured() ? 0 : nominal_, samples_[0].load(), samples_[1].load(), samples_[2].load()});
  }

 private:
  double nominal_;
  std::array<std::atomic<double>, 3> samples_{};
  std::atomic<size_t> sample_count_ = 0;
};

// In bytes per second. Optimistic on purpose: a device that is never tried is never measured.
constexpr double nominal_link_rate = 40e9;
// Seconds from the call to its first transfer, plus those from its last transfer to the return.
constexpr double offload_latency = 150e-6;
// Bytes per second that one core stages while all cores are busy, and alone.
constexpr double core_copy_rate = 3e9, peak_core_copy_rate = 7e9;
// A device that seemed slow gets no calls, and so no samples. After this many seconds its samples expire.
constexpr double sample_lifetime = 30;

// Kernels are slower on products with a shorter edge, so those say little about a worker's rates.
constexpr int64_t min_thick_edge = 128;

struct DeviceRates {
  double flops = 0;                                          // Real flop/s, in one precision.
  double link = 0;                                           // Bytes per second, both directions together.
  double staging = std::numeric_limits<double>::infinity();  // Bytes per second of its staging threads.
};

}  // namespace caldgemm
