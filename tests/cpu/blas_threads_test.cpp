#include "caldgemm/cpu/blas_threads.hpp"

#include <gtest/gtest.h>

#include <atomic>
#include <string_view>
#include <thread>

#include "caldgemm/cpu/blas_library.hpp"

namespace caldgemm::testing {
namespace {

std::atomic<bool> has_worker_returned = false;

// A BLAS with one extra thread.
int launch_on_two_threads(int /*count*/, void (*job)(void*), void* argument, int /*stride*/) {
  const std::jthread worker([=] {
    job(argument);
    has_worker_returned = true;
  });
  job(argument);
  return 0;
}

TEST(BlasThreads, StayParkedUntilEachCallsWorkHasFinished) {
  BlasLibrary library(IntegerWidth::bits32, [](const char* name) {
    int (*const get_thread_count)() = [] { return 2; };
    const bool is_query = std::string_view(name) == "openblas_get_num_threads";
    return is_query ? reinterpret_cast<void*>(get_thread_count) : nullptr;
  });
  library.launch_threads = launch_on_two_threads;
  const ScopedBlasLibrary scope(library);
  for (int call = 0; call < 3; ++call) {
    has_worker_returned = false;
    int run_count = 0;
    run_with_blas_threads_parked([&] {
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
      EXPECT_FALSE(has_worker_returned);
      ++run_count;
    });
    EXPECT_EQ(run_count, 1);
    EXPECT_TRUE(has_worker_returned);
  }
}

}  // namespace
}  // namespace caldgemm::testing
