#include "caldgemm/cpu/blas_threads.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <ctime>
#include <exception>

#include "caldgemm/cpu/blas_library.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm {
namespace {

// Only the caller's thread accesses it.
struct ParkingJob {
  FunctionRef<void()> work;
  std::exception_ptr failure = nullptr;
};

// The thread that has parked the others, if any. A second caller would wait for the first one's whole call.
constinit std::atomic<pid_t> parking_thread = 0;
// A futex, because the waiters of a condition variable would wake one after another.
constinit std::atomic<int32_t> is_work_finished = 0;

void run_parking_job(void* argument) {
  if (get_thread_id() != parking_thread) {
    // The timeout breaks a cycle: the caller may wait for a device whose current call waits for these
    // threads.
    const timespec timeout{.tv_sec = 1, .tv_nsec = 0};
    syscall(SYS_futex, &is_work_finished, FUTEX_WAIT_PRIVATE, 0, &timeout, nullptr, 0);
    return;
  }
  // A threading callback may run all jobs on this thread.
  if (is_work_finished != 0) return;
  ParkingJob& job = *static_cast<ParkingJob*>(argument);
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  is_work_finished = 1;
  syscall(SYS_futex, &is_work_finished, FUTEX_WAKE_PRIVATE, INT_MAX, nullptr, nullptr, 0);
}

}  // namespace

void run_with_blas_threads_parked(FunctionRef<void()> work) {
  const BlasLibrary* const library = find_running_blas();
  const int thread_count =
      library != nullptr && library->launch_threads != nullptr ? library->get_thread_count() : 1;
  pid_t no_thread = 0;
  if (thread_count <= 1 || !parking_thread.compare_exchange_strong(no_thread, get_thread_id())) return work();
  is_work_finished = 0;
  ParkingJob job{work};
  library->launch_threads(thread_count, run_parking_job, &job, 0);
  const bool has_run = is_work_finished != 0;
  parking_thread = 0;
  if (job.failure) std::rethrow_exception(job.failure);
  if (!has_run) work();
}

}  // namespace caldgemm
