// The context, and the boundary at which every C function is guarded and converts exceptions to status codes.
#pragma once

#include <caldgemm/caldgemm.h>

#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/dispatch/stream_hub.hpp"
#include "caldgemm/platform/call_guard.hpp"
#include "caldgemm/platform/process_local.hpp"
#include "caldgemm/platform/serial_queue.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct caldgemm_options : caldgemm::SettingOverrides {};

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct caldgemm_context {
  explicit caldgemm_context(const caldgemm::Settings& settings) : engine(settings) {}
  caldgemm_context(const caldgemm_context&) = delete;
  caldgemm_context& operator=(const caldgemm_context&) = delete;
  ~caldgemm_context() {
    if (const Hub* hub = streams.get()) (*hub)->detach();
  }

  using Hub = std::shared_ptr<caldgemm::StreamHub>;

  caldgemm::Caldgemm engine;
  caldgemm::ProcessLocal<Hub> streams{std::make_unique<Hub>(std::make_shared<caldgemm::StreamHub>(engine))};
  // Declared last, so that its pending calls finish before the engine is destroyed.
  caldgemm::ProcessLocal<caldgemm::SerialQueue> queue{std::make_unique<caldgemm::SerialQueue>()};
};

namespace caldgemm {

// The C type of a matrix element.
template <class T>
using CElement = std::conditional_t<is_complex<T>, void, T>;

// Call while handling an exception. Stores "routine: message" for caldgemm_last_error.
caldgemm_status record_current_exception(const char* routine) noexcept;

template <class Work>
caldgemm_status call_with_status(const Work& work, CallGuard::Kind kind = CallGuard::Kind::work,
                                 const char* routine = __builtin_FUNCTION()) noexcept {
  const CallGuard guard(kind);
  try {
    work();
    return CALDGEMM_SUCCESS;
  } catch (...) {
    return record_current_exception(routine);
  }
}

// Destructors join threads and call drivers, so they need a guard too.
template <class T>
void destroy_object(T* object) noexcept {
  const CallGuard guard;
  delete object;
}

// Throws for a null context.
Caldgemm& get_engine(caldgemm_context* context);

}  // namespace caldgemm
