#include "caldgemm/api/dropin/loaded_objects.hpp"

#include <pthread.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace caldgemm::dropin {
namespace {

// fork() does not reset the lock of dl_iterate_phdr, so it waits until no thread is in with_object_list().
pthread_mutex_t fork_mutex = PTHREAD_MUTEX_INITIALIZER;
void lock_fork_mutex() { pthread_mutex_lock(&fork_mutex); }
void unlock_fork_mutex() { pthread_mutex_unlock(&fork_mutex); }

// First, so that fork() locks it after the other handlers have run.
[[gnu::constructor(101)]] void register_fork_handlers() {
  pthread_atfork(lock_fork_mutex, unlock_fork_mutex, unlock_fork_mutex);
}

// Stops when `visitor` returns true.
void visit_program_headers(FunctionRef<bool(const dl_phdr_info&)> visitor) {
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t /*size*/, void* data) {
        return static_cast<int>((*static_cast<decltype(visitor)*>(data))(*info));
      },
      &visitor);
}

// Calls `visitor` with each loadable segment and its object's dynamic section, until it returns true.
void visit_segments(
    FunctionRef<bool(std::span<const uint8_t>, bool executable, const void* dynamic)> visitor) {
  visit_program_headers([&](const dl_phdr_info& info) {
    const std::span headers(info.dlpi_phdr, info.dlpi_phnum);
    const auto dynamic = std::ranges::find(headers, PT_DYNAMIC, &ElfW(Phdr)::p_type);
    return dynamic != headers.end() && std::ranges::any_of(headers, [&](const auto& header) {
             return header.p_type == PT_LOAD &&
                    visitor({to_pointer<uint8_t>(info.dlpi_addr + header.p_vaddr), header.p_memsz},
                            (header.p_flags & PF_X) != 0,
                            to_pointer<void>(info.dlpi_addr + dynamic->p_vaddr));
           });
  });
}

bool contains_address(std::span<const uint8_t> segment, const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(segment.data()) < segment.size();
}

uintptr_t get_dynamic_value(const link_map& object, int64_t tag) {
  for (const ElfW(Dyn)* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return entry->d_un.d_val;
  }
  return 0;
}

// The loader relocates these entries only where the dynamic section is writable.
template <class T>
const T* get_dynamic_table(const link_map& object, int64_t tag) {
  const uintptr_t value = get_dynamic_value(object, tag);
  return to_pointer<T>(value != 0 && value < object.l_addr ? value + object.l_addr : value);
}

// Whether a DT_NEEDED entry `name` refers to `object`.
bool has_name(const link_map& object, const char* name) {
  const char* const slash = std::strrchr(object.l_name, '/');
  if (std::strcmp(object.l_name, name) == 0 || (slash != nullptr && std::strcmp(slash + 1, name) == 0))
    return true;
  const uintptr_t soname = get_dynamic_value(object, DT_SONAME);
  return soname != 0 && std::strcmp(get_dynamic_table<char>(object, DT_STRTAB) + soname, name) == 0;
}

bool any_dependency(const link_map& object, FunctionRef<bool(const char*)> predicate) {
  const char* const strings = get_dynamic_table<char>(object, DT_STRTAB);
  for (const ElfW(Dyn)* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == DT_NEEDED && predicate(strings + entry->d_un.d_val)) return true;
  }
  return false;
}

// The indices [first, end) of the dynamic symbols that may have this name.
std::pair<uint32_t, uint32_t> get_hash_chain(const link_map& object, const char* name) {
  const auto* const table = get_dynamic_table<uint32_t>(object, DT_GNU_HASH);
  if (table == nullptr) {
    const auto* const sysv_table = get_dynamic_table<uint32_t>(object, DT_HASH);
    return {0, sysv_table != nullptr ? sysv_table[1] : 0};
  }
  const uint32_t bucket_count = table[0], first_hashed = table[1], bloom_size = table[2];
  if (bucket_count == 0) return {};
  uint32_t hash = 5381;
  for (; *name != 0; ++name) hash = hash * 33 + static_cast<uint8_t>(*name);
  const uint32_t* const buckets = table + 4 + bloom_size * (sizeof(ElfW(Addr)) / sizeof(uint32_t));
  const uint32_t first = buckets[hash % bucket_count];
  if (first == 0) return {};
  uint32_t last = first;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
  return {first, last + 1};
}

// The program and the preloaded libraries precede the loader in the list.
bool is_loaded_at_startup(const link_map& object) {
  const link_map* const loader = find_loader_object();
  return loader != nullptr && is_loaded_before(get_scope_root(object), *loader);
}

}  // namespace

void with_object_list(FunctionRef<void(const dl_phdr_info&)> body) {
  lock_fork_mutex();
  visit_program_headers([&](const dl_phdr_info& info) {
    body(info);
    return true;
  });
  unlock_fork_mutex();
}

const link_map* find_object(ObjectPredicate predicate) {
  const link_map* object = _r_debug.r_map;
  while (object != nullptr && !predicate(*object)) object = object->l_next;
  return object;
}

const link_map* find_in_scope(const link_map& root, ObjectPredicate predicate) {
  std::array<const link_map*, 512> queue{&root};
  auto* end = queue.begin() + 1;
  for (auto* next = queue.begin(); next != end; ++next) {
    if (predicate(**next)) return *next;
    any_dependency(**next, [&](const char* name) {
      const link_map* const dependency =
          find_object([&](const link_map& other) { return has_name(other, name); });
      if (dependency != nullptr && std::find(queue.begin(), end, dependency) == end) *end++ = dependency;
      return end == queue.end();
    });
    if (end == queue.end()) break;
  }
  return nullptr;
}

const link_map* find_object_at(const void* address) {
  const link_map* found = nullptr;
  visit_segments([&](std::span<const uint8_t> segment, bool /*executable*/, const void* dynamic) {
    if (contains_address(segment, address))
      found = find_object([&](const link_map& object) { return object.l_ld == dynamic; });
    return found != nullptr;
  });
  return found;
}

const link_map* find_loader_object() { return find_object_at(to_pointer<void>(_r_debug.r_brk)); }

const link_map* find_own_object() { return find_object_at(&fork_mutex); }

const link_map& get_scope_root(const link_map& object) {
  const link_map* const parent = find_object([&](const link_map& other) {
    return &other == &object ||
           any_dependency(other, [&](const char* name) { return has_name(object, name); });
  });
  return parent == &object ? *parent : get_scope_root(*parent);
}

bool is_loaded_before(const link_map& first, const link_map& second) {
  return find_object([&](const link_map& object) { return &object == &first || &object == &second; }) !=
         &second;
}

const ElfSymbol* find_definition(const link_map& object, const char* name) {
  constexpr uint16_t hidden_version = 0x8000;
  const auto* const symbols = get_dynamic_table<ElfSymbol>(object, DT_SYMTAB);
  const auto* const versions = get_dynamic_table<uint16_t>(object, DT_VERSYM);
  const char* const strings = get_dynamic_table<char>(object, DT_STRTAB);
  for (auto [index, end] = get_hash_chain(object, name); index < end; ++index) {
    if (symbols[index].st_shndx != SHN_UNDEF && std::strcmp(strings + symbols[index].st_name, name) == 0 &&
        (versions == nullptr || (versions[index] & hidden_version) == 0))
      return &symbols[index];
  }
  return nullptr;
}

void* find_function(const link_map& object, const char* name) {
  const ElfSymbol* const symbol = find_definition(object, name);
  if (symbol == nullptr) return nullptr;
  void* const address = const_cast<void*>(to_pointer<void>(object.l_addr + symbol->st_value));
  if (ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC) return address;
  return reinterpret_cast<void* (*)(uint64_t)>(address)(getauxval(AT_HWCAP));
}

bool is_other_definer(const link_map& object, const char* name) {
  return find_definition(object, name) != nullptr && &object != find_own_object();
}

// An object that precedes the drop-in in the global scope has already had the call.
const link_map* find_startup_definer(const char* name) {
  const link_map* const own_object = find_own_object();
  const bool is_global = own_object != nullptr && is_loaded_at_startup(*own_object);
  return find_object([&](const link_map& object) {
    return is_other_definer(object, name) && (!is_global || is_loaded_before(*own_object, object)) &&
           is_loaded_at_startup(object);
  });
}

uintptr_t find_import(const link_map& object, FunctionRef<bool(const char* name, uintptr_t slot)> predicate) {
  const auto* const symbols = get_dynamic_table<ElfSymbol>(object, DT_SYMTAB);
  const char* const strings = get_dynamic_table<char>(object, DT_STRTAB);
  for (const auto& [table_tag, size_tag] :
       {std::pair(DT_JMPREL, DT_PLTRELSZ), std::pair(DT_RELA, DT_RELASZ)}) {
    for (const auto& relocation : std::span(get_dynamic_table<ElfW(Rela)>(object, table_tag),
                                            get_dynamic_value(object, size_tag) / sizeof(ElfW(Rela)))) {
      const size_t index = ELF64_R_SYM(relocation.r_info);
      const uintptr_t slot = object.l_addr + relocation.r_offset;
      if (index != 0 && predicate(strings + symbols[index].st_name, slot)) return slot;
    }
  }
  return 0;
}

uintptr_t find_import_slot(const link_map& object, const char* name) {
  return find_import(object, [&](const char* other, uintptr_t) { return std::strcmp(other, name) == 0; });
}

std::span<const uint8_t> find_code_segment(const link_map& object, const void* address) {
  std::span<const uint8_t> found;
  visit_segments([&](std::span<const uint8_t> segment, bool executable, const void* dynamic) {
    if (executable && dynamic == object.l_ld && (address == nullptr || contains_address(segment, address)))
      found = segment;
    return false;
  });
  return found;
}

}  // namespace caldgemm::dropin
