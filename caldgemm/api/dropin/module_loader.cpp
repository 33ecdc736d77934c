#include "caldgemm/api/dropin/module_loader.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <limits>

#include "caldgemm/api/dropin/loader_state.hpp"

namespace caldgemm::dropin {

constinit std::atomic<double> min_module_volume = std::numeric_limits<double>::lowest();

namespace {

std::array<char, PATH_MAX> own_path{};
constinit std::atomic<const Module*> loaded_module = nullptr;
// The process in which a thread is loading the module. A child forked meanwhile has only a part of it.
constexpr pid_t not_attempted = 0, attempt_finished = -1;
constinit std::atomic<pid_t> loading_process = not_attempted;

// At load time: the path may be relative, and the program may change its directory later.
[[gnu::constructor]] void find_own_path() {
  Dl_info self{};
  if (dladdr(&own_path, &self) == 0 || realpath(self.dli_fname, own_path.data()) == nullptr) own_path[0] = 0;
}

// fork() runs only the handlers that existed when it began. So a child first disables the module, and a
// handler that is registered after the module's own enables it again.
constinit const Module* module_at_fork = nullptr;

[[gnu::constructor]] void register_module_disabling() {
  static constinit std::atomic<bool> is_registered = false;
  if (!is_registered.exchange(true))
    pthread_atfork(nullptr, nullptr, [] { module_at_fork = loaded_module.exchange(nullptr); });
}

bool is_any_variable_set(std::initializer_list<const char*> names) {
  return std::ranges::any_of(names, [](const char* name) { return std::getenv(name) != nullptr; });
}

void load_module() {
  pid_t expected = not_attempted;
  if (!loading_process.compare_exchange_strong(expected, getpid())) return;
  // Another library's constructor may call BLAS before ours has run.
  if (own_path[0] == 0) find_own_path();
  register_module_disabling();
  const char* const slash = std::strrchr(own_path.data(), '/');
  std::array<char, PATH_MAX + 32> path{};
  (void)std::snprintf(path.data(), path.size(), "%.*s/caldgemm/dropin.so",
                      slash == nullptr ? 0 : static_cast<int>(slash - own_path.data()), own_path.data());
  void* const handle = dlopen(path.data(), RTLD_NOW | RTLD_LOCAL);
  const auto* const module =
      static_cast<const Module*>(handle != nullptr ? dlsym(handle, "caldgemm_dropin_v1") : nullptr);
  if (module == nullptr)
    (void)std::fprintf(stderr, "caldgemm: %s; all calls go to the program's BLAS\n", dlerror());
  const std::optional<double> min_volume = module != nullptr ? module->initialize() : std::nullopt;
  min_module_volume = min_volume.value_or(std::numeric_limits<double>::infinity());
  if (min_volume) {
    pthread_atfork(nullptr, nullptr, [] { loaded_module = module_at_fork; });
    loaded_module = module;
  }
  loading_process = attempt_finished;
}

bool is_other_thread_loading() {
  const pid_t process = loading_process;
  return (process > 0 && process == getpid()) || get_loader_lock_owner() == LockOwner::other_thread;
}

// The other thread may be starting a device, or be in a constructor that waits for this thread. Returns false
// after a timeout of about 5% of the call's time on a CPU, or of 1 s if the settings fix where calls run.
bool wait_for_loader(double volume) {
  constexpr double poll_seconds = 200e-6, max_seconds = 1, seconds_per_multiplication = 1e-13;
  static constinit std::atomic<uint64_t> timed_out_generation = 0;
  if (!is_other_thread_loading()) return true;
  const double timeout = is_any_variable_set({"CALDGEMM_MIN_SIZE", "CALDGEMM_REPRODUCIBLE"})
                             ? max_seconds
                             : std::min(max_seconds, volume * seconds_per_multiplication);
  for (int poll = 1; poll * poll_seconds < timeout && timed_out_generation != get_loader_generation();
       ++poll) {
    usleep(static_cast<useconds_t>(poll_seconds * 1e6));
    if (!is_other_thread_loading()) return true;
  }
  if (timeout == max_seconds) timed_out_generation = get_loader_generation();
  return false;
}

}  // namespace

ModuleAccess access_module(double volume, bool is_required) {
  if (loading_process == not_attempted && min_module_volume < 0 &&
      !is_any_variable_set({"CALDGEMM_MIN_SIZE", "CALDGEMM_REPORT", "CALDGEMM_TALLY"})) {
    double unknown = std::numeric_limits<double>::lowest();
    min_module_volume.compare_exchange_strong(unknown, min_gainful_volume);
  }
  if (volume < min_module_volume && !is_required) return {};
  if (loaded_module != nullptr && get_loader_lock_owner() == LockOwner::none) return {loaded_module};

  const int saved_errno = errno;
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
  bool is_loader_free = wait_for_loader(volume);
  if (loaded_module == nullptr && (is_loader_free || is_required)) {
    load_module();
    // Another thread may have started to load it first.
    if (loaded_module == nullptr) is_loader_free = wait_for_loader(volume);
    while (is_required && loading_process == getpid()) usleep(1000);
  }
  pthread_setcancelstate(cancel_state, nullptr);
  errno = saved_errno;
  return {loaded_module, !is_loader_free || get_loader_lock_owner() == LockOwner::this_thread};
}

}  // namespace caldgemm::dropin
