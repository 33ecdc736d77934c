// Ownership of an object whose threads, locks or device handles do not survive fork().
#pragma once

#include <pthread.h>

#include <array>
#include <cstddef>
#include <memory>

namespace caldgemm {

// Changes in the child of each fork(). Cheaper than getpid(), which is a system call.
int get_fork_generation() noexcept;

// In a forked child this is empty, and the object is abandoned: destroying it there would hang.
template <class T>
class ProcessLocal {
 public:
  explicit ProcessLocal(std::unique_ptr<T> object) : object_(std::move(object)) {}
  ProcessLocal(const ProcessLocal&) = delete;
  ProcessLocal& operator=(const ProcessLocal&) = delete;
  ~ProcessLocal() {
    if (get() == nullptr) [[maybe_unused]]
      const T* abandoned = object_.release();
  }

  [[nodiscard]] T* get() const { return generation_ == get_fork_generation() ? object_.get() : nullptr; }

 private:
  std::unique_ptr<T> object_;
  int generation_ = get_fork_generation();
};

// The process's one T, in static storage. It is never destroyed, and a forked child starts with a new one.
template <class T>
class ProcessSingleton {
 public:
  static T& get() {
    static_cast<void>(fork_handler_status);
    static T* const instance = construct();
    return *instance;
  }

 private:
  static T* construct() { return new (storage.data()) T(); }

  alignas(T) static inline std::array<std::byte, sizeof(T)> storage;
  // At load time: a fork() that is waiting for the first call would not run a handler that this call
  // registers.
  static inline const int fork_handler_status = pthread_atfork(nullptr, nullptr, [] { construct(); });
};

}  // namespace caldgemm
