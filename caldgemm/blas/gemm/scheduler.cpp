#include "caldgemm/blas/gemm/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace caldgemm {
namespace {

// No tile is split below this time or area.
constexpr double min_tile_seconds = 500e-6;
constexpr int64_t min_tile_area = int64_t{32} * 32;
// Fractions of the remaining time. They bound the delay from a worker that slows down after claiming tiles.
constexpr double max_tile_fraction = 1.0 / 16, max_backlog_fraction = 1.0 / 16;
// The decay factor of the moving average of a worker's rate.
constexpr double rate_decay = 0.6;

}  // namespace

double Scheduler::Worker::get_rate(double time) const {
  // An overdue tile bounds the rate.
  const double elapsed = time - busy_since;
  if (claims.empty() || elapsed <= 0) return rate;
  return std::min(rate, static_cast<double>(claims.front()) / elapsed);
}

double Scheduler::Worker::get_backlog_seconds(double time) const {
  if (claims.empty()) return 0;
  const double elapsed = time - busy_since;
  // An overdue tile is expected to take as long again as it is late.
  const double oldest = std::abs(static_cast<double>(claims.front()) / rate - elapsed);
  return oldest + static_cast<double>(claimed - claims.front()) / get_rate(time);
}

double Scheduler::Worker::predict_completion(const Rect& tile, bool stolen, double time) const {
  const double uploads = stolen ? seconds_per_line * static_cast<double>(tile.rows + tile.cols) : 0;
  return std::max(get_backlog_seconds(time), uploads) + static_cast<double>(tile.area()) / get_rate(time);
}

Scheduler::Scheduler(std::span<const Rect> regions, std::span<const double> rates, bool is_adaptive)
    : workers_(regions.size()), adaptive_(is_adaptive) {
  for (size_t i = 0; i < workers_.size(); ++i) {
    Worker& worker = workers_[i];
    if (regions[i].area() > 0) worker.tiles = {regions[i]};
    worker.rate = rates[i];
    worker.min_area = std::max(static_cast<int64_t>(rates[i] * min_tile_seconds), min_tile_area);
    unclaimed_ += worker.queued = regions[i].area();
  }
  complete_ = unclaimed_ == 0;
}

void Scheduler::set_plan(size_t worker, const TilePlan& plan, double seconds_per_line) {
  std::deque<Rect> tiles = plan.tiles;
  const std::lock_guard lock(mutex_);
  Worker& self = workers_[worker];
  self.plan = &plan;
  self.tiles.swap(tiles);
  self.seconds_per_line = seconds_per_line;
  // Splitting a tile whose operands are not cached would upload them again for each part.
  if (!plan.keeps_operands()) self.min_area = std::max(self.min_area, plan.tile_capacity);
}

std::optional<Rect> Scheduler::take_tile(size_t worker, double time) {
  if (unclaimed_ == 0) return std::nullopt;
  const std::lock_guard lock(mutex_);
  Worker& thief = workers_[worker];
  Worker* source = choose_source(thief, time);
  if (source == nullptr) return std::nullopt;
  const bool own = source == &thief;
  const Rect whole = own ? source->tiles.front() : source->tiles.back();

  Rect tile = whole;
  const bool balancing = adaptive_ && std::ranges::count(workers_, false, &Worker::retired) > 1;
  if (balancing) {
    const double remaining_seconds = predict_ideal_seconds(time, nullptr);
    if (thief.claims.size() >= 2 &&
        thief.get_backlog_seconds(time) > max_backlog_fraction * remaining_seconds)
      return std::nullopt;
    // Until its rate is measured, a worker gets just enough tiles to overlap the transfers.
    if (thief.claims.size() >= 2 && thief.finished == 0) return std::nullopt;
    // Tiles start small and double, since the expected rate may be far off.
    const auto preferred_area =
        std::min(static_cast<int64_t>(thief.get_rate(time) * max_tile_fraction * remaining_seconds),
                 2 * thief.finished);
    tile = cut_corner(whole, {.area = std::max(preferred_area, thief.min_area)});
  }
  if (thief.plan != nullptr) tile = thief.plan->fit_tile(tile);
  if (balancing && would_delay(thief, *source, tile, time)) return std::nullopt;

  own ? source->tiles.pop_front() : source->tiles.pop_back();
  source->queued -= whole.area();
  thief.queued += whole.area() - tile.area();
  unclaimed_ -= tile.area();
  // The rest of a stolen tile goes with it, since it needs the same operand blocks.
  push_remainder(whole, tile, thief.tiles);
  if (thief.claims.empty()) thief.busy_since = time;
  thief.claims.push_back(tile.area());
  thief.claimed += tile.area();
  thief.started = true;
  return tile;
}

void Scheduler::finish_tile(size_t worker, double time) {
  const std::lock_guard lock(mutex_);
  Worker& self = workers_[worker];
  const int64_t area = self.claims.front();
  self.claims.pop_front();
  self.claimed -= area;
  self.finished += area;
  self.recent_area = rate_decay * self.recent_area + static_cast<double>(area);
  self.recent_seconds = rate_decay * self.recent_seconds + (time - self.busy_since);
  self.busy_since = time;
  if (self.recent_seconds > 0) self.rate = self.recent_area / self.recent_seconds;
  if (unclaimed_ == 0 && are_all_idle()) complete_ = true;
}

void Scheduler::retire_worker(size_t worker) noexcept {
  const std::lock_guard lock(mutex_);
  Worker& self = workers_[worker];
  self.retired = true;
  self.claims.clear();
  self.claimed = 0;
  // After a failed allocation in take_tile(), the queue may lack a part of `queued`.
  unclaimed_ -= std::exchange(self.queued, 0);
  for (const Rect& tile : self.tiles) self.queued += tile.area();
  unclaimed_ += self.queued;
  if (unclaimed_ == 0 && are_all_idle()) complete_ = true;
}

bool Scheduler::are_all_idle() const {
  return std::ranges::all_of(workers_, [](const Worker& worker) { return worker.claimed == 0; });
}

Scheduler::Worker* Scheduler::choose_source(Worker& thief, double time) {
  if (!thief.tiles.empty()) return &thief;
  Worker* slowest = nullptr;
  double latest = 0;
  for (Worker& other : workers_) {
    if (other.tiles.empty()) continue;
    if (other.retired) return &other;
    // Each worker gets its first tile, so that a named device always does some of the work.
    if (!adaptive_ || !other.started) continue;
    const double seconds =
        other.get_backlog_seconds(time) + static_cast<double>(other.queued) / other.get_rate(time);
    if (seconds > latest) slowest = &other, latest = seconds;
  }
  return slowest;
}

// The remaining time if the unclaimed area could be divided arbitrarily among the workers as they become
// idle.
double Scheduler::predict_ideal_seconds(double time, const Worker* without) const {
  std::vector<std::pair<double, double>> backlogs_and_rates;
  for (const Worker& worker : workers_) {
    if (worker.retired || &worker == without) continue;
    backlogs_and_rates.emplace_back(worker.get_backlog_seconds(time), worker.get_rate(time));
  }
  std::ranges::sort(backlogs_and_rates);
  auto area = static_cast<double>(unclaimed_);
  double total_rate = 0;
  double finish_time = std::numeric_limits<double>::infinity();
  for (const auto& [backlog, rate] : backlogs_and_rates) {
    if (backlog >= finish_time) break;
    area += backlog * rate;
    total_rate += rate;
    finish_time = area / total_rate;
  }
  return finish_time;
}

bool Scheduler::would_delay(const Worker& thief, const Worker& source, const Rect& tile, double time) const {
  const bool stolen = &source != &thief;
  // One worker must accept, regardless of the estimates.
  if ((!stolen && !thief.started) || (are_all_idle() && (!stolen || source.retired))) return false;
  const double own_seconds = thief.predict_completion(tile, stolen, time);
  if (own_seconds <= predict_ideal_seconds(time, &thief)) return false;
  return std::ranges::any_of(workers_, [&](const Worker& other) {
    return &other != &thief && !other.retired &&
           other.predict_completion(tile, &other != &source, time) < own_seconds;
  });
}

}  // namespace caldgemm
