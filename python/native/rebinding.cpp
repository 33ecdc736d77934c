#include "python/native/rebinding.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <set>
#include <vector>

#include "caldgemm/api/dropin/loaded_objects.hpp"

namespace caldgemm::python {
namespace {

struct LoadedObject {
  std::string path;
  uintptr_t base;
  std::vector<ElfW(Phdr)> headers;
  std::shared_ptr<void> handle;
  std::map<uintptr_t, void*> original_values;  // By the address of the slot.
};

struct RebindingState {
  std::set<std::string> visited_paths;
  std::vector<LoadedObject> rebound_objects;
};

// Never destroyed: closing a handle during exit() could unload a library that is in use.
RebindingState& get_rebinding_state() {
  static auto* const state = new RebindingState();
  return *state;
}

std::vector<LoadedObject> list_new_objects() {
  std::vector<LoadedObject> objects;
  const auto add_object = [](dl_phdr_info* info, size_t /*size*/, void* data) {
    if (get_rebinding_state().visited_paths.insert(info->dlpi_name).second) {
      static_cast<std::vector<LoadedObject>*>(data)->push_back(
          {info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phdr + info->dlpi_phnum}, {}, {}});
    }
    return 0;
  };
  dl_iterate_phdr(add_object, &objects);
  return objects;
}

const link_map& get_link_map(void* handle) {
  link_map* map = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return *map;
}

// Returns false if the slot cannot be made writable. Other threads may be calling through it.
bool write_slot(const LoadedObject& object, uintptr_t slot, void* value) {
  const auto page_size = static_cast<uintptr_t>(getpagesize());
  bool is_in_data = false, is_protected = false;
  for (const ElfW(Phdr) & header : object.headers) {
    const uintptr_t start = object.base + header.p_vaddr, end = start + header.p_memsz;
    is_in_data |= header.p_type == PT_LOAD && (header.p_flags & PF_W) != 0 && slot >= start && slot < end;
    // The loader rounds both ends of this segment down.
    is_protected |= header.p_type == PT_GNU_RELRO && slot / page_size >= start / page_size &&
                    slot / page_size < end / page_size;
  }
  void* const page = const_cast<void*>(dropin::to_pointer<void>(slot - slot % page_size));
  if (!is_in_data || (is_protected && mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0)) return false;
  std::atomic_ref(*const_cast<void**>(dropin::to_pointer<void*>(slot))).store(value);
  if (is_protected) mprotect(page, page_size, PROT_READ);
  return true;
}

}  // namespace

std::map<std::string, bool> rebind_imports(void* dropin_handle) {
  const link_map& replacements = get_link_map(dropin_handle);
  std::map<std::string, bool> is_reached;
  for (LoadedObject& object : list_new_objects()) {
    // This waits until another thread has relocated the object, and keeps it loaded.
    void* const handle = dlopen(object.path.empty() ? nullptr : object.path.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) continue;
    object.handle = {handle, dlclose};
    const link_map& map = get_link_map(handle);
    if (&map == &replacements || map.l_addr != object.base) continue;
    const auto fails_to_rebind = [&](const char* name, uintptr_t slot) {
      void* const replacement = dropin::find_function(replacements, name);
      // An undefined weak symbol stays null.
      if (replacement == nullptr || *dropin::to_pointer<void*>(slot) == nullptr) return false;
      object.original_values.emplace(slot, *dropin::to_pointer<void*>(slot));
      return !write_slot(object, slot, replacement);
    };
    const bool has_failed = dropin::find_import(map, fails_to_rebind) != 0;
    const bool has_imports = !object.original_values.empty();
    if (has_imports || dropin::find_definition(map, "dgemm_") != nullptr)
      is_reached[object.path] = has_imports && !has_failed;
    if (has_imports) get_rebinding_state().rebound_objects.push_back(std::move(object));
  }
  return is_reached;
}

void restore_imports() {
  RebindingState& state = get_rebinding_state();
  for (const LoadedObject& object : state.rebound_objects) {
    for (const auto& [slot, value] : object.original_values) write_slot(object, slot, value);
  }
  state = {};
}

}  // namespace caldgemm::python
