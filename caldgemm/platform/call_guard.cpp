// The state is lock-free, so that neither a forked child nor a signal handler can find it locked.
#include "caldgemm/platform/call_guard.hpp"

#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>

#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm {
namespace {

// In seconds: how long other threads' calls stay blocked after our exit handler. The process normally ends
// sooner; otherwise a later handler may be joining those threads.
constexpr double exit_block_timeout = 1;
// In seconds: the first interval for which suspend_calls() blocks new calls.
constexpr double initial_drain_timeout = 0.25;

// Active calls and pending work. One shared cache line would serialise small calls.
struct alignas(64) ActiveCount {
  std::atomic<int> value = 0;
};
std::array<ActiveCount, 64> active_counts;
std::atomic<int> suspension_count = 0;
std::atomic<double> exit_block_deadline = 0;

struct ThreadCallState {
  std::atomic<int>* active_count = nullptr;
  int guard_depth = 0;
  int fork_handler_depth = 0;  // The handlers may be registered several times.
  bool registered = false;     // Whether `active_count` includes a call of this thread.
  bool exiting = false;
};
thread_local constinit ThreadCallState thread_call_state;

bool are_calls_suspended() {
  return suspension_count > 0 || (exit_block_deadline != 0 && get_time() < exit_block_deadline);
}

bool wait_until_idle(double timeout) {
  const auto is_active = [](const ActiveCount& count) { return count.value > 0; };
  for (Backoff backoff(0); std::ranges::any_of(active_counts, is_active); backoff.pause()) {
    if (backoff.seconds() > timeout) return false;
  }
  return true;
}

// Increments suspension_count and waits for the active calls.
void suspend_calls() {
  ++suspension_count;
  // A signal handler, a callback or a vendor's worker thread would wait for a call that waits for it.
  if (thread_call_state.registered || is_library_thread()) return;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  // An active call may depend on a new one, as when a threaded LAPACK calls the drop-in. So new calls are
  // blocked and admitted alternately, for intervals that double.
  double timeout = initial_drain_timeout;
  while (!wait_until_idle(timeout)) {
    --suspension_count;
    wait_until_idle(timeout);
    ++suspension_count;
    timeout *= 2;
  }
  pthread_setcancelstate(cancel_state, nullptr);
}

[[gnu::destructor]] void prepare_exit() {
  const MaskedExceptions masked;
  thread_call_state.exiting = true;
  suspend_calls();
  exit_block_deadline = get_time() + exit_block_timeout;
  --suspension_count;
}

void prepare_fork() {
  const MaskedExceptions masked;
  if (thread_call_state.fork_handler_depth++ == 0) suspend_calls();
}

void resume_parent() {
  if (--thread_call_state.fork_handler_depth == 0) --suspension_count;
}

void resume_child() {
  --thread_call_state.fork_handler_depth;
  for (ActiveCount& count : active_counts) count.value = 0;
  if (thread_call_state.registered) *thread_call_state.active_count = 1;
  suspension_count = 0;
  exit_block_deadline = 0;
}

// exit() destroys the calling thread's thread-local objects before it runs any handler, including those that
// a device runtime registers in mid-call. Only the main thread's are not also destroyed when the thread ends.
[[gnu::constructor]] void install_main_thread_exit_hook() {
  struct ExitHook {
    ~ExitHook() { prepare_exit(); }
  };
  if (get_thread_id() != getpid()) return;
  thread_local const ExitHook hook;
}

std::atomic<int>& get_active_count(ThreadCallState& state) {
  if (state.active_count == nullptr) {
    static std::atomic<size_t> thread_count = 0;
    state.active_count = &active_counts[thread_count++ % active_counts.size()].value;
  }
  return *state.active_count;
}

}  // namespace

CallGuard::CallGuard(Kind kind) noexcept {
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state_);
  ThreadCallState& state = thread_call_state;
  // A call from an exit handler may depend on other threads.
  if (state.guard_depth++ == 0 && state.exiting) exit_block_deadline = 0;
  if (kind == Kind::wait || state.registered) return;
  const bool is_first_call = state.active_count == nullptr;
  std::atomic<int>& active_count = get_active_count(state);
  registered_ = state.registered = true;
  for (++active_count; are_calls_suspended() && state.fork_handler_depth == 0; ++active_count) {
    --active_count;
    for (Backoff backoff(0); are_calls_suspended();) backoff.pause();
  }
  // Only now, since it takes a lock of the loader that fork() must not copy in the locked state.
  if (is_first_call) update_process_handlers();
}

CallGuard::~CallGuard() {
  ThreadCallState& state = thread_call_state;
  if (registered_) {
    --*state.active_count;
    state.registered = false;
  }
  if (--state.guard_depth == 0 && state.exiting) prepare_exit();
  pthread_setcancelstate(cancel_state_, nullptr);
}

PendingWork::PendingWork() noexcept : active_count_(get_active_count(thread_call_state)) { ++active_count_; }

void update_process_handlers() noexcept {
  static std::atomic<uint64_t> known_load_count = 0;
  uint64_t load_count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* result) {
        *static_cast<uint64_t*>(result) = info->dlpi_adds;
        return 1;
      },
      &load_count);
  if (known_load_count.exchange(load_count) == load_count) return;
  pthread_atfork(prepare_fork, resume_parent, resume_child);
  (void)std::atexit(prepare_exit);
}

}  // namespace caldgemm
