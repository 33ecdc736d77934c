#include "caldgemm/platform/parallel.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <condition_variable>
#include <mutex>
#include <new>
#include <vector>

#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/geometry.hpp"
#include "caldgemm/platform/placement.hpp"
#include "caldgemm/platform/process_local.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm {
namespace {

// In seconds. Waking a blocked thread takes about as long.
constexpr double pool_spin_timeout = 100e-6;

// Throws std::bad_alloc, where hwloc would dereference the null result of malloc().
void require_free_heap() { ::operator delete(::operator new(32768)); }

struct Loop {
  int64_t total, grain;
  LoopBody body;
  int64_t open_slots = 0;  // How many more pool threads may join.
  Loop* successor = nullptr;
  std::fenv_t environment{};
  std::atomic<int64_t> next_index = 0, active_threads = 0;

  void run_ranges() noexcept {
    for (int64_t first = 0; (first = next_index.fetch_add(grain)) < total;)
      body(first, std::min(grain, total - first));
  }
};

// Concurrent and nested loops share it. OpenMP is not used because it hangs in the child of fork().
class ThreadPool {
 public:
  // Waits only for the threads that joined before the last range was claimed.
  void run(Loop& loop) {
    std::fegetenv(&loop.environment);
    submit(loop);
    loop.run_ranges();
    {
      const std::unique_lock lock = lock_when([] { return true; });
      close_slots(loop, loop.open_slots);
    }
    for (Backoff backoff(pool_spin_timeout); loop.active_threads != 0 && backoff.spin();) {
    }
    // Unlike a condition variable, this is no cancellation point.
    for (int seen = completions_; loop.active_threads != 0; seen = completions_) completions_.wait(seen);
  }

 private:
  // Spins until `predicate()` is true or `pool_spin_timeout` expires, then locks `mutex_`.
  std::unique_lock<std::mutex> lock_when(FunctionRef<bool()> predicate) {
    std::unique_lock lock(mutex_, std::defer_lock);
    for (Backoff backoff(pool_spin_timeout); !(predicate() && lock.try_lock()) && backoff.spin();) {
    }
    if (!lock) lock.lock();
    return lock;
  }

  void submit(Loop& loop) {
    const int64_t slots = loop.open_slots;
    const int64_t capacity = get_max_loop_threads() - 1;
    std::unique_lock lock = lock_when([] { return true; });
    loop.successor = std::exchange(open_loops_, &loop);
    open_slots_ += slots;
    int64_t missing = std::max<int64_t>(std::min(busy_threads_ + open_slots_, capacity) - thread_count_, 0);
    thread_count_ += missing;
    lock.unlock();
    for (int64_t i = 0; i < slots; ++i) slot_opened_.notify_one();
    if (missing == 0) return;
    try {
      require_free_heap();
      const CpuSet cpus = get_process_cpus();
      for (; missing > 0; --missing) start_thread([this, cpus] { serve_loops(cpus); }).detach();
    } catch (const std::exception&) {
      lock.lock();
      thread_count_ -= missing;
    }
  }

  // A loop is in `open_loops_` while it has open slots.
  void close_slots(Loop& loop, int64_t count) {
    open_slots_ -= count;
    loop.open_slots -= count;
    if (count == 0 || loop.open_slots > 0) return;
    Loop** link = &open_loops_;
    while (*link != &loop) link = &(*link)->successor;
    *link = loop.successor;
  }

  void serve_loops(const CpuSet& cpus) {
    bind_this_thread(cpus);
    const auto has_open_slot = [this] { return open_slots_ > 0; };
    std::unique_lock lock = lock_when(has_open_slot);
    while (slot_opened_.wait_for(lock, pool_idle_timeout, has_open_slot)) {
      Loop& loop = *open_loops_;
      ++loop.active_threads;
      ++busy_threads_;
      close_slots(loop, 1);
      lock.unlock();
      std::fesetenv(&loop.environment);
      loop.run_ranges();
      std::fesetenv(FE_DFL_ENV);
      --busy_threads_;
      // The caller may destroy `loop` after this decrement.
      if (--loop.active_threads == 0) {
        ++completions_;
        completions_.notify_all();
      }
      lock = lock_when(has_open_slot);
    }
    --thread_count_;
  }

  std::mutex mutex_;  // Guards `open_loops_`, `thread_count_` and writes to the slot counts.
  std::condition_variable slot_opened_;
  Loop* open_loops_ = nullptr;
  int64_t thread_count_ = 0;
  std::atomic<int64_t> open_slots_ = 0, busy_threads_ = 0;
  std::atomic<int> completions_ = 0;
};

ThreadPool& get_thread_pool() { return ProcessSingleton<ThreadPool>::get(); }

}  // namespace

int get_max_loop_threads() noexcept {
  constexpr double refresh_interval = 0.1;
  static constinit std::atomic<int> count = 1;
  static constinit std::atomic<double> expiry = 0;
  if (const double time = get_time(); time >= expiry) {
    try {
      require_free_heap();
      count = get_cpu_limit();
      expiry = time + refresh_interval;
    } catch (const std::exception&) {
      // The previous count remains.
    }
  }
  return count;
}

void parallel_for(int64_t total, int64_t grain, LoopBody body, int64_t max_threads) noexcept {
  Loop loop{total, grain, body};
  if (total > grain && max_threads > 1)
    loop.open_slots = std::min<int64_t>({ceil_div(total, grain), max_threads, get_max_loop_threads()}) - 1;
  loop.open_slots == 0 ? loop.run_ranges() : get_thread_pool().run(loop);
}

void parallel_for_with_caller_affinity(int64_t total, int64_t grain, LoopBody body) noexcept {
  Loop loop{total, grain, body};
  std::vector<std::jthread> threads;
  try {
    while (std::ssize(threads) + 1 < std::min<int64_t>(ceil_div(total, grain), get_max_loop_threads()))
      threads.push_back(start_thread([&loop] { loop.run_ranges(); }));
  } catch (const std::exception&) {
    // The threads that did start, and the caller, run all ranges.
  }
  loop.run_ranges();
}

}  // namespace caldgemm
