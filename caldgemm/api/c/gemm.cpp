// The C API's asynchronous DGEMM.
#include <future>
#include <system_error>

#include "caldgemm/api/c/boundary.hpp"
#include "caldgemm/dispatch/arguments.hpp"
#include "caldgemm/platform/diagnostics.hpp"

using namespace caldgemm;

// NOLINTNEXTLINE(readability-identifier-naming): the C API's name.
struct caldgemm_request {
  [[nodiscard]] bool is_complete() const {
    return result.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
  }
  // fork() normally waits for the request; from a signal handler or a host kernel it cannot.
  [[nodiscard]] bool is_abandoned() const {
    return fork_generation != get_fork_generation() && !is_complete();
  }

  std::future<void> result;
  int fork_generation = get_fork_generation();
};

caldgemm_status caldgemm_dgemm_async(caldgemm_context* context, caldgemm_layout layout,
                                     caldgemm_transpose transa, caldgemm_transpose transb, int64_t m,
                                     int64_t n, int64_t k, double alpha, const double* a, int64_t lda,
                                     const double* b, int64_t ldb, double beta, double* c, int64_t ldc,
                                     caldgemm_request** request) {
  return call_with_status([&] {
    check_pointer(request, "request");
    *request = nullptr;
    Caldgemm& engine = get_engine(context);
    const HostProduct product =
        make_checked_product(layout, transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
    const auto call =
        std::make_shared<std::packaged_task<void()>>([&engine, product] { engine.gemm(product); });
    auto pending = std::make_unique<caldgemm_request>(caldgemm_request{call->get_future()});
    // The call is synchronous in a forked child, which has no queue, and if the queue's thread cannot start.
    try {
      SerialQueue* const queue = context->queue.get();
      queue != nullptr ? queue->post([call, work = std::make_shared<PendingWork>()] { (*call)(); })
                       : (*call)();
    } catch (const std::system_error&) {
      (*call)();
    }
    *request = pending.release();
  });
}

int caldgemm_request_done(const caldgemm_request* request) {
  return static_cast<int>(request == nullptr || request->is_complete() || request->is_abandoned());
}

caldgemm_status caldgemm_request_wait(caldgemm_request* request) {
  const auto wait = [&] {
    const std::unique_ptr<caldgemm_request> owner(request);
    check_pointer(request, "request");
    if (request->is_abandoned()) {
      throw_error(CALDGEMM_SYSTEM_ERROR,
                  "request was pending at fork(), and completes only in the parent process");
    }
    request->result.get();
  };
  return call_with_status(wait, CallGuard::Kind::wait);
}
