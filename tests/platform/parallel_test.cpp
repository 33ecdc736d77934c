// Parallel loops on the shared thread pool.
#include "caldgemm/platform/parallel.hpp"
#include "caldgemm/platform/thread.hpp"

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cfenv>
#include <filesystem>
#include <functional>
#include <latch>
#include <random>
#include <set>

#include "caldgemm/platform/clock.hpp"

namespace caldgemm::testing {
namespace {

// Hangs if no pool thread joins the loop.
int run_on_pool_thread(const std::function<int()>& function) {
  const std::thread::id caller = std::this_thread::get_id();
  std::latch both(2);
  int result = 0;
  parallel_for(2, 1, [&](int64_t /*first*/, int64_t /*count*/) {
    both.arrive_and_wait();
    if (std::this_thread::get_id() != caller) result = function();
  });
  return result;
}

class PoolThread : public ::testing::Test {
  void SetUp() override {
    if (get_max_loop_threads() < 2) GTEST_SKIP() << "requires two CPUs";
  }
};

TEST(ParallelFor, CoversEachIndexOnceWhenNestedAndConcurrent) {
  const auto call = [](unsigned seed) {
    std::mt19937 random(seed);
    for (int round = 0; round < 100; ++round) {
      const auto rows = static_cast<int64_t>(random() % 9), cols = static_cast<int64_t>(random() % 200);
      const auto grain = static_cast<int64_t>(1 + random() % 40);
      std::vector<int> visits(rows * cols);
      parallel_for(rows, 1, [&](int64_t row, int64_t /*count*/) {
        parallel_for(cols, grain, [&](int64_t first, int64_t count) {
          for (int64_t col = first; col < first + count; ++col) ++visits[row * cols + col];
          if (first == 0) std::this_thread::yield();
        });
      });
      ASSERT_THAT(visits, ::testing::Each(1)) << "seed " << seed << ", round " << round;
    }
  };
  std::vector<std::jthread> callers;
  for (unsigned seed = 1; seed <= 3; ++seed) callers.emplace_back(call, seed);
}

TEST(ParallelFor, StaysOnTheCallerIfLimitedToOneThread) {
  std::set<std::thread::id> thread_ids;
  const auto record_thread = [&](int64_t /*first*/, int64_t /*count*/) {
    thread_ids.insert(std::this_thread::get_id());
    std::this_thread::yield();
  };
  parallel_for(200, 1, record_thread, 1);
  EXPECT_THAT(thread_ids, ::testing::ElementsAre(std::this_thread::get_id()));
}

TEST_F(PoolThread, UsesEachCallersRoundingMode) {
  for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    EXPECT_EQ(run_on_pool_thread([] { return std::fegetround(); }), mode);
  }
}

TEST_F(PoolThread, IsReusedAndExitsWhenIdle) {
  constexpr size_t loops = 100;
  std::set<int> thread_ids;
  for (size_t i = 0; i < loops; ++i) thread_ids.insert(run_on_pool_thread(get_thread_id));
  EXPECT_LT(thread_ids.size(), loops);
  const std::filesystem::path thread = "/proc/self/task/" + std::to_string(*thread_ids.begin());
  for (Backoff idle(0); exists(thread) && idle.seconds() < 30;) idle.pause();
  EXPECT_FALSE(exists(thread));
  EXPECT_GT(run_on_pool_thread(get_thread_id), 0);
}

TEST_F(PoolThread, StartsInAForkedChild) {
  const int parent_thread_id = run_on_pool_thread(get_thread_id);
  const pid_t child = fork();
  if (child == 0) {
    alarm(30);
    _exit(run_on_pool_thread(get_thread_id) != parent_thread_id ? 0 : 1);
  }
  int status = -1;
  ASSERT_EQ(waitpid(child, &status, 0), child);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace caldgemm::testing
