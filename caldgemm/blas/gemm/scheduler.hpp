// Distributes the tiles of one call. A worker takes its own from the front, then steals from the back of
// other queues, and declines a tile that would delay the call. Thread-safe; the caller supplies the time.
#pragma once

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "caldgemm/blas/gemm/planner.hpp"

namespace caldgemm {

class Scheduler {
 public:
  // Each worker has a region of C and an expected rate in elements per second. Unless `is_adaptive`, it gets
  // exactly its own region, regardless of timing.
  Scheduler(std::span<const Rect> regions, std::span<const double> rates, bool is_adaptive);

  // For a device, before its first tile: replaces its region by the plan's tiles, and makes stolen ones fit
  // the plan. `seconds_per_line` is the time to upload one row of A or column of B.
  void set_plan(size_t worker, const TilePlan& plan, double seconds_per_line);
  // Empty if there is no tile for this worker now. Call it again until is_complete().
  std::optional<Rect> take_tile(size_t worker, double time);
  // The worker's oldest tile is in C.
  void finish_tile(size_t worker, double time);
  // The other workers take its queued tiles. Those that it has claimed are left to fault recovery.
  void retire_worker(size_t worker) noexcept;

  [[nodiscard]] bool is_complete() const { return complete_; }

 private:
  struct Worker {
    std::deque<Rect> tiles;
    const TilePlan* plan = nullptr;
    double rate = 1, seconds_per_line = 0;
    int64_t min_area = 1;
    int64_t queued = 0, claimed = 0, finished = 0;  // Areas.
    std::deque<int64_t> claims;
    double busy_since = 0;
    double recent_area = 0, recent_seconds = 0;
    bool started = false, retired = false;

    [[nodiscard]] double get_rate(double time) const;
    // Until its claimed tiles are finished.
    [[nodiscard]] double get_backlog_seconds(double time) const;
    [[nodiscard]] double predict_completion(const Rect& tile, bool stolen, double time) const;
  };

  [[nodiscard]] bool are_all_idle() const;
  [[nodiscard]] Worker* choose_source(Worker& thief, double time);
  [[nodiscard]] double predict_ideal_seconds(double time, const Worker* without) const;
  [[nodiscard]] bool would_delay(const Worker& thief, const Worker& source, const Rect& tile,
                                 double time) const;

  std::mutex mutex_;
  std::vector<Worker> workers_;
  bool adaptive_;
  std::atomic<int64_t> unclaimed_ = 0;
  std::atomic<bool> complete_ = false;
};

}  // namespace caldgemm
