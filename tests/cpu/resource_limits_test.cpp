// CPU routines when threads, memory or OpenBLAS are unavailable. Each case runs in a child process, and this
// process never loads OpenBLAS.
#include <dlfcn.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "tests/cpu/problems.hpp"

namespace {

std::atomic<bool> fails_threads = false, fails_allocations = false, fails_dlopen = false;
// If set, dlopen() finds OpenBLAS under this name only.
const char* openblas_soname = nullptr;

template <class Function>
Function* find_next(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)
extern "C" {
void* __libc_malloc(size_t bytes);
void* __libc_calloc(size_t count, size_t bytes);

void* malloc(size_t bytes) noexcept { return fails_allocations ? nullptr : __libc_malloc(bytes); }
void* calloc(size_t count, size_t bytes) noexcept {
  return fails_allocations ? nullptr : __libc_calloc(count, bytes);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  return fails_threads
             ? EAGAIN
             : find_next<decltype(pthread_create)>("pthread_create")(thread, attributes, start, argument);
}

void* dlopen(const char* name, int flags) noexcept {
  if (openblas_soname != nullptr && name != nullptr)
    name = std::strcmp(name, openblas_soname) == 0 ? "libopenblas.so.0" : "libabsent.so";
  return find_next<decltype(dlopen)>("dlopen")(fails_dlopen ? "libabsent.so" : name, flags);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name, readability-identifier-naming)

namespace caldgemm::testing {
namespace {

// Exits with status 0 if all results are right after `impose_limit`.
[[noreturn]] void solve_and_exit(const std::function<void()>& impose_limit) {
  alarm(30);
  Random random(1);
  const GemmProblem<double> square({130, 210, 110}, 2, random);
  const GemmProblem<Complex<double>> deep({5, 4, 6001}, 15, random);
  const CpuLevel3Problem<double> solve(Routine::trsm, 70, 300, random);
  CpuLuProblem factorization(130, 150, random);
  impose_limit();
  cpu_gemm(square.get_product());
  cpu_gemm(deep.get_product());
  cpu_level3(solve.get_call());
  factorization.factor();
  fails_allocations = false;
  _exit(square.is_solved() && deep.is_solved() && solve.is_solved() && factorization.is_solved() ? 0 : 1);
}

void expect_solved(const std::function<void()>& impose_limit) {
  EXPECT_EXIT(solve_and_exit(impose_limit), ::testing::ExitedWithCode(0), "^$");
}

void limit_address_space(rlim_t spare_mebibytes) {
  rlim_t pages = 0;
  std::ifstream("/proc/self/statm") >> pages;
  const rlim_t bytes = pages * getpagesize() + (spare_mebibytes << 20);
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_AS, &limit);
}

TEST(CpuRoutines, FinishWithoutThreads) {
  expect_solved([] {
    fails_threads = true;
    require_cpu_blas();
  });
}

TEST(CpuRoutines, FinishIfOpenBlasCannotRestartItsThreadsAfterFork) {
  expect_solved([] {
    require_cpu_blas();
    if (fork() == 0) _exit(0);
    fails_threads = true;
  });
}

TEST(CpuRoutines, FinishWithoutHeapMemory) {
  expect_solved([] { fails_allocations = fails_threads = true; });
  expect_solved([] {
    require_cpu_blas();
    fails_allocations = true;
  });
}

TEST(CpuRoutines, FinishUnderALimitOnAddressSpace) {
  for (const rlim_t spare_mebibytes : {4, 100, 250, 700})
    expect_solved([=] { limit_address_space(spare_mebibytes); });
  expect_solved([] {
    require_cpu_blas();
    limit_address_space(64);
  });
}

TEST(CpuRoutines, FinishWithoutOpenBlas) {
  expect_solved([] { fails_dlopen = true; });
}

TEST(RequireCpuBlas, AcceptsFedorasSonames) {
  for (const char* soname : {"libopenblasp.so.0", "libopenblaso.so.0"}) {
    expect_solved([soname] {
      openblas_soname = soname;
      require_cpu_blas();
    });
  }
}

TEST(RequireCpuBlas, ReportsTheCauseUnlessALibraryIsInScope) {
  const auto require_and_exit = [] {
    fails_dlopen = true;
    const BlasLibrary library(IntegerWidth::bits32, [](const char* /*name*/) -> void* { return nullptr; });
    for (int status = 0; const BlasLibrary* scoped : {&library, static_cast<const BlasLibrary*>(nullptr)}) {
      const ScopedBlasLibrary scope(scoped);
      ++status;
      try {
        require_cpu_blas();
      } catch (const std::exception& error) {
        std::cerr << error.what();
        _exit(status);
      }
    }
  };
  EXPECT_EXIT(require_and_exit(), ::testing::ExitedWithCode(2), "cannot load OpenBLAS: libabsent.so");
}

}  // namespace
}  // namespace caldgemm::testing
