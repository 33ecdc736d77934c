// glibc has no interface for its loader's lock, and dl_iterate_phdr is too slow for each small call. Both
// values are therefore read in `_rtld_global`. Its fields are located by comparison with
// what the public interfaces report. If that fails, the lock counts as free and dl_iterate_phdr is used.
#include "caldgemm/api/dropin/loader_state.hpp"

#include <pthread.h>
#include <unistd.h>

#include <atomic>

#include "caldgemm/api/dropin/loaded_objects.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm::dropin {
namespace {

// The start of `_rtld_global`: the base namespace.
struct LinkNamespace {
  const link_map* first_object;
  unsigned object_count;
};

constinit std::atomic<bool> fields_searched = false;
constinit std::atomic<const pthread_mutex_t*> load_lock = nullptr;
constinit std::atomic<const unsigned*> object_count = nullptr;
constinit std::atomic<const uint64_t*> load_count = nullptr;

bool is_recursive(const pthread_mutex_t& mutex) { return mutex.__data.__kind == PTHREAD_MUTEX_RECURSIVE; }

// dl_iterate_phdr holds `_dl_load_write_lock`. `_dl_load_lock` precedes it, and `_dl_load_adds` follows.
void locate_fields(const dl_phdr_info& info) {
  const link_map* const loader = find_loader_object();
  const ElfSymbol* const symbol = loader != nullptr ? find_definition(*loader, "_rtld_global") : nullptr;
  if (symbol == nullptr) return;
  const auto* const start = to_pointer<uint64_t>(loader->l_addr + symbol->st_value);
  const auto* const end = to_pointer<uint64_t>(loader->l_addr + symbol->st_value + symbol->st_size);
  constexpr size_t mutex_words = sizeof(pthread_mutex_t) / sizeof(uint64_t);
  const auto* const base_namespace = reinterpret_cast<const LinkNamespace*>(start);
  const pid_t thread_id = get_thread_id();
  for (const uint64_t* word = start; word + 4 * mutex_words <= end; ++word) {
    const auto* const locks = reinterpret_cast<const pthread_mutex_t*>(word);
    if (!is_recursive(locks[0]) || !is_recursive(locks[1]) || locks[1].__data.__owner != thread_id) continue;
    load_lock = locks;
    // glibc 2.35 added a third lock.
    const uint64_t* const adds = word + (is_recursive(locks[2]) ? 3 : 2) * mutex_words;
    if (*adds != info.dlpi_adds || base_namespace->first_object != _r_debug.r_map) return;
    object_count = &base_namespace->object_count;
    load_count = adds;
    return;
  }
}

void search_fields_once() {
  if (fields_searched) return;
  with_object_list(&locate_fields);
  fields_searched = true;
}

// fork() resets `_dl_load_lock` but not `_dl_load_write_lock`, which any other thread may have held in dlopen
// or dl_iterate_phdr. The child's next lookup of a route would wait for it forever.
void reset_write_lock() {
  const pthread_mutex_t* const lock = load_lock;
  if (lock != nullptr) const_cast<pthread_mutex_t*>(lock)[1] = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
}

[[gnu::constructor]] void register_lock_reset() {
  pthread_atfork(search_fields_once, nullptr, reset_write_lock);
}

}  // namespace

LockOwner get_loader_lock_owner() {
  search_fields_once();
  const pthread_mutex_t* const lock = load_lock;
  const int owner = lock != nullptr ? __atomic_load_n(&lock->__data.__owner, __ATOMIC_RELAXED) : 0;
  if (owner == 0) return LockOwner::none;
  return owner == get_thread_id() ? LockOwner::this_thread : LockOwner::other_thread;
}

uint64_t get_loader_generation() {
  if (const uint64_t* const adds = load_count) [[likely]]
    return 2 * __atomic_load_n(adds, __ATOMIC_RELAXED) -
           __atomic_load_n(object_count.load(), __ATOMIC_RELAXED);
  search_fields_once();
  uint64_t generation = 0;
  with_object_list([&](const dl_phdr_info& info) { generation = info.dlpi_adds + info.dlpi_subs; });
  return generation;
}

}  // namespace caldgemm::dropin
