// OpenBLAS is loaded on first use: linking it would start its threads in every process that loads us.
#include "caldgemm/cpu/blas_library.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cfenv>
#include <cstdlib>
#include <limits>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "caldgemm/cpu/blas_call.hpp"
#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/parallel.hpp"
#include "caldgemm/platform/placement.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm {
namespace {

// OpenBLAS maps a buffer of up to 128 MiB for each of its threads and callers, and retries forever on
// failure.
constexpr size_t openblas_buffer_bytes = size_t{129} << 20;

// A thread_local in a library opened by dlopen() is allocated on first use, and a failure there is fatal.
pthread_key_t get_scope_key() {
  static const pthread_key_t key = [] {
    pthread_key_t created = std::numeric_limits<pthread_key_t>::max();
    pthread_key_create(&created, nullptr);
    return created;
  }();
  return key;
}

// In OpenBLAS's order of precedence.
int get_environment_thread_count(int cpu_count) {
  for (const char* variable : {"OPENBLAS_NUM_THREADS", "GOTO_NUM_THREADS", "OMP_NUM_THREADS"}) {
    const char* const value = std::getenv(variable);
    const int64_t count = value != nullptr ? std::strtol(value, nullptr, 10) : 0;
    if (count > 0) return static_cast<int>(std::min<int64_t>(count, cpu_count));
  }
  return cpu_count;
}

// OpenBLAS counts the CPUs of the thread that starts it, and its threads inherit that mask, which an OpenMP
// runtime may have narrowed to one core.
class OpenBlasStartScope : ThreadCreationScope {
 public:
  OpenBlasStartScope() {
    if (has_mask_) bind_this_thread(get_process_cpus());
  }
  OpenBlasStartScope(const OpenBlasStartScope&) = delete;
  OpenBlasStartScope& operator=(const OpenBlasStartScope&) = delete;
  ~OpenBlasStartScope() {
    if (has_mask_) sched_setaffinity(0, sizeof mask_, &mask_);
  }

 private:
  cpu_set_t mask_{};
  bool has_mask_ = sched_getaffinity(0, sizeof mask_, &mask_) == 0;
};

bool can_map_buffers(size_t count) {
  const size_t bytes = count * openblas_buffer_bytes;
  void* const pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  return pages != MAP_FAILED && munmap(pages, bytes) == 0;
}

// OpenBLAS raises SIGINT if it cannot create a thread. This starts as many threads at once, and joins them.
bool can_start_openblas_threads() {
  const int thread_count = get_environment_thread_count(static_cast<int>(get_process_cpus().size()));
  std::mutex gate;
  std::vector<std::jthread> threads;
  const std::lock_guard closed(gate);
  try {
    // Twice the number, since the thread pool may start its own meanwhile.
    while (std::ssize(threads) < 2 * int64_t{thread_count - 1})
      threads.push_back(start_thread([&gate] { const std::lock_guard opened(gate); }));
  } catch (const std::exception&) {
    return false;
  }
  return can_map_buffers(2 * static_cast<size_t>(thread_count) + 1);
}

bool has_default_floating_point_modes() {
  // Flush-to-zero and denormals-are-zero both give 0. The result is exact, so it raises no flag.
  const volatile double min_normal = std::numeric_limits<double>::min();
  const volatile double subnormal = min_normal / 2;
  return std::fegetround() == FE_TONEAREST && subnormal * 2 == min_normal;
}

class OpenBlas {
 public:
  OpenBlas() {
    const OpenBlasStartScope scope;
    // A second OpenBLAS would bind its internal symbols to those of a globally visible one.
    Dl_info global{};
    if (dladdr(dlsym(RTLD_DEFAULT, "openblas_get_config"), &global) != 0 && try_open(global.dli_fname))
      return;
    // On Fedora, libopenblas.so.0 is the sequential build.
    constexpr std::array sonames{"libopenblasp.so.0", "libopenblas.so.0", "libopenblaso.so.0"};
    if (!can_start_openblas_threads()) {
      failure = "the limit on threads or on address space is too low for it";
      is_limited = true;
      return;
    }
    for (const char* soname : sonames) {
      if (try_open(soname)) return;
    }
  }

  std::optional<SharedLibrary> library;
  std::optional<BlasLibrary> routines;
  std::string failure;
  bool is_limited = false;
  // The sequential build is not thread-safe. The OpenMP build creates threads for each calling thread, exits
  // if that fails, and hangs after fork(). So only the pthreads build is called.
  bool uses_pthreads = false;
  const int* threads_running = nullptr;  // 0 after fork(), until the next call restarts them.
  int (*start_threads)() = nullptr;

 private:
  bool try_open(const char* name) {
    try {
      const SharedLibrary opened(name);
      const std::string_view config = opened.function<const char*()>("openblas_get_config")();
      uses_pthreads = opened.function<int()>("openblas_get_parallel")() == 1;
      static_cast<void>(opened.function<void()>("dgemm_"));
      void* const handle = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
      threads_running = static_cast<const int*>(dlsym(handle, "blas_server_avail"));
      start_threads = reinterpret_cast<int (*)()>(dlsym(handle, "blas_thread_init"));
      const bool is_ilp64 = config.find("USE64BITINT") != std::string_view::npos;
      routines.emplace(
          is_ilp64 ? IntegerWidth::bits64 : IntegerWidth::bits32,
          [handle](const char* base_name) { return dlsym(handle, (std::string(base_name) + '_').c_str()); });
      routines->launch_threads =
          reinterpret_cast<BlasLibrary::ThreadLauncher*>(dlsym(handle, "gotoblas_pthread"));
      library = opened;
    } catch (const Error& error) {
      failure += fmt::format("{}{}", failure.empty() ? "" : "; ", error.what());
    }
    return library.has_value();
  }
};

constinit std::atomic<const OpenBlas*> loaded_openblas = nullptr;

// Holds no lock while loading: another caller may be a library constructor, which holds the loader's.
const OpenBlas& get_openblas() {
  if (loaded_openblas == nullptr) {
    auto opened = std::make_unique<const OpenBlas>();
    const OpenBlas* expected = nullptr;
    if (loaded_openblas.compare_exchange_strong(expected, opened.get())) return *opened.release();
  }
  return *loaded_openblas;
}

}  // namespace

ScopedBlasLibrary::ScopedBlasLibrary(const BlasLibrary* library) noexcept : previous_(get_current()) {
  pthread_setspecific(get_scope_key(), library);
}

ScopedBlasLibrary::~ScopedBlasLibrary() { pthread_setspecific(get_scope_key(), previous_); }

const BlasLibrary* ScopedBlasLibrary::get_current() noexcept {
  return static_cast<const BlasLibrary*>(pthread_getspecific(get_scope_key()));
}

const SharedLibrary& load_openblas() {
  const OpenBlas& openblas = get_openblas();
  if (!openblas.library) throw_error(CALDGEMM_SYSTEM_ERROR, "cannot load OpenBLAS: {}", openblas.failure);
  return *openblas.library;
}

const BlasLibrary& load_openblas_routines() {
  load_openblas();
  return *get_openblas().routines;
}

void require_cpu_blas() {
  if (ScopedBlasLibrary::get_current() == nullptr && !get_openblas().is_limited) load_openblas();
}

std::string describe_cpu_blas() {
  if (get_openblas().is_limited) return "built-in kernel, without OpenBLAS: " + get_openblas().failure;
  return load_openblas().function<const char*()>("openblas_get_config")();
}

const BlasLibrary* find_usable_openblas() noexcept {
  // Its threads do not inherit the caller's modes.
  if (!has_default_floating_point_modes()) return nullptr;
  try {
    // Its threaded drivers exit if malloc() fails for their job table.
    ::operator delete(::operator new(size_t{1} << 20));
    const OpenBlas& openblas = get_openblas();
    if (!openblas.routines || !openblas.uses_pthreads) return nullptr;
    // It ignores a CPU quota. The spare buffers leave room for the stacks and malloc arenas of pool threads.
    const int thread_count = openblas.routines->get_thread_count();
    if (thread_count > get_max_loop_threads() || !can_map_buffers(thread_count + 2)) return nullptr;
    if (openblas.threads_running != nullptr && *openblas.threads_running == 0) {
      // Started by the next BLAS call, they would inherit the caller's signal mask.
      const OpenBlasStartScope scope;
      if (!can_start_openblas_threads()) return nullptr;
      if (openblas.start_threads != nullptr) openblas.start_threads();
    }
    return &*openblas.routines;
  } catch (const std::exception&) {
    return nullptr;
  }
}

const BlasLibrary* find_running_blas() noexcept {
  if (const BlasLibrary* library = ScopedBlasLibrary::get_current()) return library;
  const OpenBlas* const openblas = loaded_openblas;
  const bool is_running = openblas != nullptr && openblas->routines && openblas->threads_running != nullptr &&
                          *openblas->threads_running != 0;
  return is_running ? &*openblas->routines : nullptr;
}

int get_cpu_thread_count() noexcept {
  const BlasLibrary* library = ScopedBlasLibrary::get_current();
  const OpenBlas* const openblas = loaded_openblas;
  if (library == nullptr && openblas != nullptr && openblas->uses_pthreads && openblas->routines)
    library = &*openblas->routines;
  const int count = library != nullptr ? library->get_thread_count() : 0;
  const int cpu_count = get_max_loop_threads();
  return count > 0 ? std::min(count, cpu_count) : get_environment_thread_count(cpu_count);
}

}  // namespace caldgemm
