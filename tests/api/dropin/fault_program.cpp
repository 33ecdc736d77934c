// fault_program ROUTINE RESOURCE PHASE STRIDE: makes every STRIDE-th acquisition of RESOURCE in one call
// fail, and compares each result with OpenBLAS's. Run it with the drop-in preloaded and CALDGEMM_MIN_SIZE=8.
//   RESOURCE  thread (pthread_create) or memory (mmap, and the allocations of operator new)
//   PHASE     load (the call loads the module), start (it starts the device) or steady
// Each index is tried twice: as a single failure, and with all later acquisitions failing too.
#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string_view>

namespace {

enum class Resource { none, thread, memory };
std::atomic<Resource> failing_resource = Resource::none;
std::atomic<long> acquisitions_until_failure = 0;
bool is_failure_persistent = false;

// dladdr takes the loader's lock, so it serves only where glibc has nothing else.
const char* find_object_path(void* address) {
#if __GLIBC_PREREQ(2, 35)
  dl_find_object found{};
  return _dl_find_object(address, &found) == 0 ? found.dlfo_link_map->l_name : "";
#else
  Dl_info found{};
  return dladdr(address, &found) != 0 ? found.dli_fname : "";
#endif
}

// Allocations by glibc, hwloc and the program's BLAS succeed: those libraries abort or retry for ever.
bool should_fail(Resource resource, void* caller) {
  if (failing_resource != resource) return false;
  if (resource == Resource::memory && std::strstr(find_object_path(caller), "/caldgemm/") == nullptr &&
      std::strstr(find_object_path(caller), "libstdc++") == nullptr)
    return false;
  const long remaining_count = acquisitions_until_failure--;
  const bool fails = remaining_count == 0 || (remaining_count < 0 && is_failure_persistent);
  if (fails) errno = ENOMEM;
  return fails;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name): glibc's.
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  return should_fail(Resource::memory, __builtin_return_address(0)) ? nullptr : __libc_malloc(size);
}

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return should_fail(Resource::memory, __builtin_return_address(0)) ? nullptr
                                                                    : __libc_memalign(alignment, size);
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  if (should_fail(Resource::memory, __builtin_return_address(0))) return MAP_FAILED;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the system call returns an address.
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*body)(void*),
                   void* argument) noexcept {
  static auto* const create = reinterpret_cast<decltype(&pthread_create)>(dlsym(RTLD_NEXT, "pthread_create"));
  return should_fail(Resource::thread, nullptr) ? EAGAIN : create(thread, attributes, body, argument);
}
}
// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

namespace {

constexpr int order = 24, timeout_seconds = 20;

// Every routine reads the matrix that it overwrites, so repeating a part of the call gives a wrong result.
struct Operands {
  Operands() {
    for (size_t i = 0; i < a.size(); ++i) {
      a[i] = std::sin(static_cast<double>(i * i)) + (i % (order + 1) == 0 ? 3 : 0);
      b[i] = std::cos(static_cast<double>(i));
      c[i] = static_cast<double>(i % 7);
    }
  }

  void call_routine(void* library, std::string_view routine, int n) {
    std::array<char, 16> name{};
    (void)std::snprintf(name.data(), name.size(), "%s_", routine.data());
    void* const function = dlsym(library, name.data());
    const auto call = [&](auto... arguments) {
      reinterpret_cast<void (*)(decltype(arguments)...)>(function)(arguments...);
    };
    const double alpha = 2, beta = 3;
    if (routine == "dgemm") call("N", "T", &n, &n, &n, &alpha, &a, &n, &b, &n, &beta, &c, &n);
    if (routine == "dsymm") call("L", "U", &n, &n, &alpha, &a, &n, &b, &n, &beta, &c, &n);
    if (routine == "dsyrk") call("L", "N", &n, &n, &alpha, &a, &n, &beta, &c, &n);
    if (routine == "dsyr2k") call("U", "T", &n, &n, &alpha, &a, &n, &b, &n, &beta, &c, &n);
    if (routine == "dtrmm" || routine == "dtrsm") call("R", "L", "N", "N", &n, &n, &alpha, &a, &n, &c, &n);
    if (routine == "dgesv") call(&n, &n, &a, &n, &pivots, &c, &n, &info);
  }

  [[nodiscard]] bool matches(const Operands& expected) const {
    const auto is_near = [](double x, double y) { return std::abs(x - y) < 1e-9; };
    return std::ranges::equal(a, expected.a, is_near) && b == expected.b &&
           std::ranges::equal(c, expected.c, is_near) && pivots == expected.pivots && info == expected.info;
  }

  std::array<double, size_t{order} * order> a{}, b{}, c{};
  std::array<int, order> pivots{};
  int info = -99;
};

struct FaultSweep {
  std::string_view routine;
  Resource resource;
  std::string_view phase;
  long stride;
  Operands expected;

  // In a child process. Advances `index` past each failure that was injected. A failure may retire the
  // device, after which a call acquires less; the next child then continues.
  [[noreturn]] void inject_failures(long& index) const {
    alarm(timeout_seconds);
    if (phase == "steady") Operands().call_routine(RTLD_DEFAULT, routine, order);
    do {
      alarm(timeout_seconds);
      Operands operands;
      acquisitions_until_failure = index;
      failing_resource = resource;
      operands.call_routine(RTLD_DEFAULT, routine, phase == "load" ? 2 : order);
      failing_resource = Resource::none;
      if (!operands.matches(expected)) _exit(1);
      if (acquisitions_until_failure >= 0) break;
      index += stride;
    } while (phase == "steady");
    _exit(0);
  }

  // Returns the number of injected failures, or -1.
  [[nodiscard]] long run_children() const {
    long& index = *static_cast<long*>(
        mmap(nullptr, sizeof(long), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
    for (long previous_index = -1; previous_index != index;) {
      previous_index = index;
      if (fork() == 0) inject_failures(index);
      int status = 0;
      if (wait(&status) > 0 && status == 0) continue;
      std::printf("wait status %d at index %ld, persistent: %d\n", status, index,
                  static_cast<int>(is_failure_persistent));
      return -1;
    }
    return index / stride;
  }
};

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  FaultSweep fault_sweep{argv[1],
                         std::string_view(argv[2]) == "thread" ? Resource::thread : Resource::memory,
                         argv[3],
                         std::strtol(argv[4], nullptr, 10),
                         {}};
  fault_sweep.expected.call_routine(dlopen("libopenblas.so.0", RTLD_NOW), fault_sweep.routine,
                                    fault_sweep.phase == "load" ? 2 : order);
  // A call below CALDGEMM_MIN_SIZE loads the module, and starts no device.
  if (fault_sweep.phase != "load") Operands().call_routine(RTLD_DEFAULT, fault_sweep.routine, 2);
  long failure_count = 0;
  for (const bool is_persistent : {false, true}) {
    is_failure_persistent = is_persistent;
    const long count = fault_sweep.run_children();
    if (count < 0) return 1;
    failure_count += count;
  }
  std::printf("%ld\n", failure_count);
}
