#include "caldgemm/executor/executor.hpp"

#include <algorithm>
#include <utility>

#include "caldgemm/platform/thread.hpp"
#include "caldgemm/platform/trace.hpp"

namespace caldgemm {
namespace {

class CommandTask : public Task {
 public:
  CommandTask(TaskSpec task_spec, Command command)
      : Task(std::move(task_spec)), command_(std::move(command)) {}
  void issue(Stream& stream) override { command_(stream); }

 private:
  Command command_;
};

void issue_task(Task& task, FunctionRef<void(Stream&)> command) {
  Stream& stream = *task.spec.stream;
  for (const TaskPtr& dependency : task.spec.dependencies) {
    if (dependency && dependency->completed_at == 0 && dependency->spec.stream != &stream)
      stream.wait(dependency->event);
  }
  task.issued_at = get_time();
  command(stream);
  task.event = stream.record();
}

bool is_complete(const TaskPtr& task) { return !task || task->completed_at != 0; }

// A stream can wait only for an event that has been recorded.
bool is_issuable(const Task& task) {
  const auto is_issued = [](const TaskPtr& dependency) { return !dependency || dependency->event; };
  return std::ranges::all_of(task.spec.dependencies, is_issued) && is_complete(task.spec.host_dependency) &&
         task.is_ready();
}

void release_dependencies(Task& task) {
  task.spec.dependencies = {};
  task.spec.host_dependency = nullptr;
}

}  // namespace

Executor::Executor(DeviceResources& resources)
    : spin_timeout(resources.device->get_info().uses_host_cores ? shared_spin_timeout
                                                                : dedicated_spin_timeout),
      resources_(resources),
      transfers_{resources.staging, resources.device->get_info().id} {}

TaskPtr Executor::submit(TaskSpec spec, Command command) {
  return enqueue(std::make_shared<CommandTask>(std::move(spec), std::move(command)));
}

TaskPtr Executor::launch(TaskSpec spec, FunctionRef<void(Stream&)> command) {
  for (const TaskPtr& dependency : spec.dependencies) {
    if (dependency && !dependency->is_launched) wait(dependency);
  }
  if (spec.host_dependency) wait(std::exchange(spec.host_dependency, nullptr));
  const auto task = std::make_shared<CommandTask>(std::move(spec), nullptr);
  task->is_launched = true;
  issue_task(*task, command);
  // Only these need the time of its completion.
  if ((is_tracing() || on_completion) && task->spec.name != nullptr) return enqueue(task);
  release_dependencies(*task);
  return task;
}

TaskPtr Executor::submit_upload(const Transfer& transfer, TaskPtr dependency) {
  transfers_.max_queued_bytes = 4 * max_copy_bytes;
  for (const Rect& chunk : transfer.split(transfer.is_staged ? staging_chunk_bytes : max_copy_bytes)) {
    const TaskSpec spec{
        resources_.upload.get(), "upload", "upload", chunk, {std::exchange(dependency, nullptr)}};
    last_upload_ = enqueue(make_upload_task(spec, transfer.block(chunk), transfers_));
  }
  return last_upload_;
}

TaskPtr Executor::submit_download(const Transfer& transfer, TaskPtr dependency,
                                  const DownloadOptions& options) {
  std::vector<Rect> chunks = transfer.split(transfer.is_staged ? staging_chunk_bytes : INT64_MAX);
  if (options.reversed) std::ranges::reverse(chunks);
  TaskPtr last;
  for (const Rect& chunk : chunks) {
    const Rect block{options.block.row + chunk.row, options.block.col + chunk.col, chunk.rows, chunk.cols};
    const TaskSpec spec{
        resources_.download.get(), "download", "download", block, {std::exchange(dependency, nullptr)}};
    last = enqueue(make_download_task(spec, transfer.block(chunk), options, transfers_));
  }
  return last;
}

TaskPtr Executor::enqueue(TaskPtr task) {
  const std::lock_guard lock(mutex_);
  // An LU in device memory never needs the thread, whose creation would double a small one's time.
  if (polls_in_background_ && !polling_thread_.joinable())
    polling_thread_ = start_thread([this](const std::stop_token& stop) { serve(stop); });
  submitted_.push_back(task);
  if (unfinished_count_++ == 0) changed_.notify_all();
  return task;
}

void Executor::defer_uploads_until(EventPtr event) {
  const std::lock_guard lock(mutex_);
  upload_barrier_ = std::move(event);
}

void Executor::accept_submissions() {
  const std::lock_guard lock(mutex_);
  if (upload_barrier_) active_barrier_ = std::exchange(upload_barrier_, nullptr);
  for (const TaskPtr& task : submitted_) {
    const auto queue = std::ranges::find(queues_, task->spec.stream, &Queue::stream);
    (queue != queues_.end() ? *queue : queues_.emplace_back(Queue{task->spec.stream})).tasks.push_back(task);
  }
  submitted_.clear();
}

bool Executor::has_tasks() const {
  return std::ranges::any_of(queues_, [](const Queue& queue) { return !queue.tasks.empty(); });
}

bool Executor::is_paused(const Queue& queue) {
  if (queue.stream == resources_.upload.get()) {
    if (active_barrier_ && active_barrier_->is_complete()) active_barrier_ = nullptr;
    return active_barrier_ != nullptr;
  }
  if (queue.stream == resources_.download.get()) {
    return std::ranges::any_of(queues_, [](const Queue& other) {
      if (other.tasks.empty()) return false;
      const TaskSpec& running = other.tasks.front()->spec;
      return running.pauses_downloads && std::ranges::all_of(running.dependencies, is_complete);
    });
  }
  if (queue.stream != resources_.compute.get()) return false;
  // An issued command cannot be revoked when the device gets hot, and two keep it busy.
  const size_t in_flight = queue.issued_count - queue.completed_count;
  return in_flight >= max_compute_tasks ||
         (temperature_guard != nullptr &&
          (in_flight >= 2 || !temperature_guard->can_accept_work(cooling_wait)));
}

// One task per round, so that a long queue does not starve the other streams.
bool Executor::try_issue(Queue& queue) {
  if (queue.issued_count == queue.prepared_count) return false;
  Task& task = *queue.tasks[queue.issued_count];
  if (!task.is_launched) {
    if (!is_issuable(task) || is_paused(queue)) return false;
    issue_task(task, [&](Stream& stream) { task.issue(stream); });
  }
  ++queue.issued_count;
  return true;
}

// Times are measured on the host, so they suit any backend.
bool Executor::try_complete(Queue& queue) {
  if (queue.completed_count == queue.issued_count) return false;
  Task& task = *queue.tasks[queue.completed_count];
  if (!task.event->is_complete()) return false;
  double start = std::max(task.issued_at, queue.idle_since);
  for (const TaskPtr& dependency : task.spec.dependencies)
    start = std::max(start, dependency ? dependency->completed_at.load() : 0);
  task.completed_at = queue.idle_since = get_time();
  queue.busy_seconds += queue.idle_since - start;
  release_dependencies(task);
  trace_span(get_device().get_info().id, task.spec.track, task.spec.name, start, queue.idle_since,
             task.spec.block);
  if (on_completion) on_completion(task.spec.name, start, queue.idle_since);
  task.commit();
  ++queue.completed_count;
  return true;
}

bool Executor::advance(Queue& queue) {
  bool progress = try_issue(queue);
  while (try_complete(queue)) progress = true;
  while (queue.completed_count > 0 && queue.tasks.front()->try_finish()) {
    const TaskPtr task = std::move(queue.tasks.front());
    queue.tasks.pop_front();
    --queue.prepared_count, --queue.issued_count, --queue.completed_count;
    finished_at_ = get_time();
    if (task->on_finish) task->on_finish();
    progress = true;
    const std::lock_guard lock(mutex_);
    task->is_finished = true;
    if (--unfinished_count_ == 0 || task->is_awaited) changed_.notify_all();
  }
  for (; queue.prepared_count < queue.tasks.size() && queue.tasks[queue.prepared_count]->try_prepare();
       progress = true)
    ++queue.prepared_count;
  return progress;
}

void Executor::poll(FunctionRef<Submission()> generate, FunctionRef<bool()> is_done) {
  resources_.staging.run_polling_loop(spin_timeout, is_done, [&] {
    bool progress = generate() == Submission::submitted;
    accept_submissions();
    for (Queue& queue : queues_) progress |= advance(queue);
    return progress;
  });
}

void Executor::run(FunctionRef<Submission()> generate) {
  Submission state = Submission::submitted;
  poll([&] { return state = state == Submission::finished ? state : generate(); },
       [&] { return state == Submission::finished && !has_tasks(); });
}

void Executor::serve(const std::stop_token& stop) {
  try {
    poll([] { return Submission::blocked; },
         [&] {
           if (has_tasks()) return stop.stop_requested();
           std::unique_lock lock(mutex_);
           return !changed_.wait(lock, stop, [this] { return unfinished_count_ > 0; }) ||
                  stop.stop_requested();
         });
  } catch (...) {
    const std::lock_guard lock(mutex_);
    failure_ = std::current_exception();
    changed_.notify_all();
  }
}

void Executor::wait_until(FunctionRef<bool()> condition) {
  if (!polls_in_background_) return poll([] { return Submission::blocked; }, condition);
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return failure_ || condition(); });
  if (failure_) std::rethrow_exception(failure_);
}

void Executor::wait(const TaskPtr& task) {
  if (task->is_launched) return task->event->wait();
  task->is_awaited = true;
  wait_until([&] { return task->is_finished.load(); });
}

void Executor::wait_all() {
  wait_until([this] { return unfinished_count_ == 0; });
}

void Executor::cancel() noexcept {
  polling_thread_ = {};
  resources_.staging.drain();
  // A long chain of dependencies would otherwise be destroyed recursively.
  for (const Queue& queue : queues_) {
    for (const TaskPtr& task : queue.tasks) release_dependencies(*task);
  }
  for (const TaskPtr& task : submitted_) release_dependencies(*task);
}

DeviceWork Executor::get_work() const {
  DeviceWork total = work;
  total += transfers_.work;
  for (const Queue& queue : queues_) {
    if (queue.stream == resources_.compute.get() && work.compute_seconds == 0)
      total.compute_seconds = queue.busy_seconds;
  }
  if (work.seconds == 0 && is_timed) total.seconds = finished_at_ - started_at_;
  total.emulated_flops = std::min(total.emulated_flops, total.flops);
  const double native_flops = total.flops - total.emulated_flops;
  total.fallback_flops = is_emulation_expected ? native_flops : std::min(total.fallback_flops, native_flops);
  return total;
}

}  // namespace caldgemm
