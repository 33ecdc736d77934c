// Thread creation. A new thread inherits its creator's signal mask and floating-point environment.
#pragma once

#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cfenv>
#include <csignal>
#include <thread>
#include <utility>

namespace caldgemm {

// gettid() needs glibc 2.30.
inline pid_t get_thread_id() { return static_cast<pid_t>(syscall(SYS_gettid)); }

// Threads created in this scope, also by a vendor's library, receive none of the program's asynchronous
// signals and start in the default floating-point environment.
class ThreadCreationScope {
 public:
  ThreadCreationScope() {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int synchronous : {SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP})
      sigdelset(&blocked, synchronous);
    pthread_sigmask(SIG_BLOCK, &blocked, &saved_mask_);
    std::fegetenv(&saved_environment_);
    std::fesetenv(FE_DFL_ENV);
  }
  ThreadCreationScope(const ThreadCreationScope&) = delete;
  ThreadCreationScope& operator=(const ThreadCreationScope&) = delete;
  ~ThreadCreationScope() {
    std::fesetenv(&saved_environment_);
    pthread_sigmask(SIG_SETMASK, &saved_mask_, nullptr);
  }

 private:
  sigset_t saved_mask_{};
  std::fenv_t saved_environment_{};
};

// Whether the calling thread was created in a ThreadCreationScope. A vendor's threads can be recognised only
// by the signal mask that they inherited.
inline bool is_library_thread() {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return get_thread_id() != getpid() && sigismember(&mask, SIGRTMAX) == 1 && sigismember(&mask, SIGSEGV) == 0;
}

// The library creates all of its threads with this. Throws std::system_error at the limit on threads.
template <class Body>
std::jthread start_thread(Body&& body) {
  const ThreadCreationScope scope;
  return std::jthread(std::forward<Body>(body));
}

}  // namespace caldgemm
