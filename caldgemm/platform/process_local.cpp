#include "caldgemm/platform/process_local.hpp"

#include <pthread.h>

namespace caldgemm {
namespace {

int fork_generation = 0;

// At load time, as in ProcessSingleton.
[[gnu::constructor]] void register_generation_increment() {
  pthread_atfork(nullptr, nullptr, [] { ++fork_generation; });
}

}  // namespace

int get_fork_generation() noexcept { return fork_generation; }

}  // namespace caldgemm
