// Runs the tasks of one call on one device. It owns polling, staging, tracing and commit tracking.
// DeviceWorker::execute() creates it, and handles its faults.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "caldgemm/executor/device_resources.hpp"
#include "caldgemm/executor/task.hpp"
#include "caldgemm/executor/transfer.hpp"
#include "caldgemm/monitor/temperature_guard.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/counters.hpp"
#include "caldgemm/platform/function_ref.hpp"

namespace caldgemm {

// What a task generator did in one step.
enum class Submission { submitted, blocked, finished };

// One thread uses an executor. Tasks of one stream run in the order of their submission.
class Executor {
 public:
  explicit Executor(DeviceResources& resources);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor() = default;

  [[nodiscard]] DeviceResources& get_resources() const { return resources_; }
  [[nodiscard]] Device& get_device() const { return *resources_.device; }

  // Queues a command. The polling loop issues it once its dependencies are issued.
  TaskPtr submit(TaskSpec spec, Command command);
  // Issues a command on the calling thread, after blocking for the dependencies that are still queued.
  // A stream takes either launched or submitted tasks, not both.
  TaskPtr launch(TaskSpec spec, FunctionRef<void(Stream&)> command);

  // Both queue a transfer that starts after `dependency`, which may be null, and return its last task.
  // `kind` is the host matrix's. The matrices must not be empty.
  template <class From, class T>
  TaskPtr upload(const HostMatrix<From>& from, MemoryKind kind, const DeviceMatrix<T>& to,
                 TaskPtr dependency = nullptr, const Band& band = {}) {
    return submit_upload(make_transfer<T>(from, kind, to, band), std::move(dependency));
  }
  template <class From, class T>
  TaskPtr download(const DeviceMatrix<From>& from, const HostMatrix<T>& to, MemoryKind kind,
                   TaskPtr dependency, const DownloadOptions& options = {}) {
    return submit_download(make_transfer<T>(to, kind, from, options.band), std::move(dependency), options);
  }
  // Null before the first upload.
  [[nodiscard]] const TaskPtr& get_last_upload() const { return last_upload_; }

  // Polls on the calling thread, calling `generate` in each round, until that and all tasks have finished.
  void run(FunctionRef<Submission()> generate);
  // From now on a background thread polls, so the calling thread may block on the device or on other
  // processes.
  void poll_in_background() { polls_in_background_ = true; }
  // Both throw if any task has failed.
  void wait(const TaskPtr& task);
  void wait_all();
  // Drops the queued tasks, and finishes the merges of the committed ones. Issued commands may still be
  // running.
  void cancel() noexcept;

  // Holds queued uploads back until `event`. A GPU serves another stream's uploads only when none of ours is
  // queued.
  void defer_uploads_until(EventPtr event);
  // Keeps memory alive until the streams have drained, also after a fault.
  const Allocation& retain(Allocation memory) { return retained_.emplace_back(std::move(memory)); }
  [[nodiscard]] const std::deque<Allocation>& get_retained() const { return retained_; }
  // Leaves the time so far, such as that of allocations, out of the work's seconds.
  void restart_clock() { started_at_ = finished_at_ = get_time(); }
  [[nodiscard]] double get_staged_bytes() const { return transfers_.staged_bytes; }
  // The totals so far. No background thread may be polling.
  [[nodiscard]] DeviceWork get_work() const;

  // The algorithm adds what the executor cannot count: tiles, emulated flops, and flops that no download
  // commits.
  DeviceWork work;
  bool is_counted = true;              // False leaves the call out of the statistics.
  bool is_timed = true;                // False leaves its seconds out of the device's average rate.
  bool is_emulation_expected = false;  // Flops that are not emulated then count as fallback_flops.
  // Set if the call is representative of the device's rates in that precision.
  std::optional<Precision> sampled_precision;
  double spin_timeout;
  // Limits on the commands that are issued and not complete.
  int64_t max_copy_bytes = 256 << 20;  // Of one upload from pinned memory. Four are in flight.
  size_t max_compute_tasks = SIZE_MAX;
  // If set, tasks submitted to the compute stream wait while the device is too hot.
  TemperatureGuard* temperature_guard = nullptr;
  CoolingWait cooling_wait;
  // If set, the polling thread passes it the name, the start and the end of each completed task.
  std::function<void(const char*, double, double)> on_completion;

 private:
  // The counts are of the tasks at the front that have reached each state.
  struct Queue {
    Stream* stream;
    std::deque<TaskPtr> tasks = {};
    size_t prepared_count = 0, issued_count = 0, completed_count = 0;
    double idle_since = 0, busy_seconds = 0;
  };

  TaskPtr submit_upload(const Transfer& transfer, TaskPtr dependency);
  TaskPtr submit_download(const Transfer& transfer, TaskPtr dependency, const DownloadOptions& options);
  TaskPtr enqueue(TaskPtr task);
  void accept_submissions();
  [[nodiscard]] bool has_tasks() const;
  [[nodiscard]] bool is_paused(const Queue& queue);
  bool try_issue(Queue& queue);
  bool try_complete(Queue& queue);
  bool advance(Queue& queue);
  void poll(FunctionRef<Submission()> generate, FunctionRef<bool()> is_done);
  void serve(const std::stop_token& stop);
  void wait_until(FunctionRef<bool()> condition);

  DeviceResources& resources_;
  std::deque<Allocation> retained_;
  TransferState transfers_;
  TaskPtr last_upload_;
  bool polls_in_background_ = false;
  double started_at_ = get_time(), finished_at_ = started_at_;
  std::deque<Queue> queues_;  // Only the polling thread uses these two.
  EventPtr active_barrier_;

  std::mutex mutex_;  // For the rest.
  std::condition_variable_any changed_;
  std::vector<TaskPtr> submitted_;
  EventPtr upload_barrier_;
  int64_t unfinished_count_ = 0;
  std::exception_ptr failure_;
  std::jthread polling_thread_;
};

}  // namespace caldgemm
