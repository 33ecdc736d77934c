// Symbol lookup in the loaded ELF objects. dlsym, dladdr and dlopen would block for as long as another thread
// runs a constructor, and a handle would keep its object loaded.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>

#include "caldgemm/platform/function_ref.hpp"

namespace caldgemm::dropin {

using ElfSymbol = ElfW(Sym);
using ObjectPredicate = FunctionRef<bool(const link_map&)>;

template <class T>
const T* to_pointer(uintptr_t address) {
  return reinterpret_cast<const T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF stores addresses.
}

// No object is loaded or unloaded while `body` runs. It must not call dlopen, dlsym or a BLAS. All functions
// below must be called from such a body.
void with_object_list(FunctionRef<void(const dl_phdr_info&)> body);

// The first object in load order that satisfies `predicate`, or null.
const link_map* find_object(ObjectPredicate predicate);
// Likewise among `root` and its dependencies, in the loader's breadth-first order.
const link_map* find_in_scope(const link_map& root, ObjectPredicate predicate);
const link_map* find_object_at(const void* address);
const link_map* find_loader_object();
const link_map* find_own_object();

// The program, the preloaded library or the argument of the dlopen call that loaded `object`.
const link_map& get_scope_root(const link_map& object);
bool is_loaded_before(const link_map& first, const link_map& second);

// Each is null unless `object` itself defines `name`.
const ElfSymbol* find_definition(const link_map& object, const char* name);
void* find_function(const link_map& object, const char* name);
// Whether `object` defines `name` and is not the drop-in.
bool is_other_definer(const link_map& object, const char* name);
// The next definer after the drop-in among the objects loaded at startup, which are global and never
// unloaded.
const link_map* find_startup_definer(const char* name);

// The address of the first relocation of `object` against a symbol that satisfies `predicate`, or 0.
uintptr_t find_import(const link_map& object, FunctionRef<bool(const char* name, uintptr_t slot)> predicate);
// The global offset table entry through which `object` calls `name`, or 0.
uintptr_t find_import_slot(const link_map& object, const char* name);
// The executable segment of `object` that contains `address`, or its last one if `address` is null.
std::span<const uint8_t> find_code_segment(const link_map& object, const void* address);

}  // namespace caldgemm::dropin
