#include "caldgemm/api/dropin/program_library.hpp"

#include <algorithm>
#include <cstdio>
#include <cstring>

#include "caldgemm/api/dropin/loaded_objects.hpp"

namespace caldgemm::dropin {
namespace {

struct CachedLibrary {
  const Symbol* symbol = nullptr;
  const void* function = nullptr;
  uint64_t loader_generation = 0;
  std::optional<BlasLibrary> library;
};

// Protected by with_object_list().
constinit std::array<CachedLibrary, 64> cached_libraries{};
constinit size_t cached_library_count = 0;

BlasLibrary make_library(const Symbol& symbol, const Route& route) {
  const char* const prefix = std::strncmp(symbol.name, "scipy_", 6) == 0 ? "scipy_" : "";
  const char* const suffix = symbol.width == CallerWidth::bits64 ? "_64_" : "_";
  const link_map* const definer = find_object_at(route.function);
  // A CBLAS may have other integers than an unrelated Fortran BLAS in the global scope.
  const bool uses_global_scope =
      symbol.permanent_function != nullptr && symbol.convention == Convention::fortran;
  const auto lookup = [&](const char* base_name) -> void* {
    std::array<char, 64> name{};
    (void)std::snprintf(name.data(), name.size(), "%s%s%s", prefix, base_name, suffix);
    const auto is_definer = [&](const link_map& object) { return is_other_definer(object, name.data()); };
    const link_map* library = uses_global_scope ? find_startup_definer(name.data()) : nullptr;
    if (library == nullptr && definer != nullptr) library = find_in_scope(*definer, is_definer);
    return library != nullptr ? find_function(*library, name.data()) : nullptr;
  };
  BlasLibrary library(route.width == CallerWidth::bits64 ? IntegerWidth::bits64 : IntegerWidth::bits32,
                      lookup);
  // This name is never prefixed, so it is taken from the object that reports the thread count.
  if (const link_map* const openblas = find_object_at(lookup("openblas_get_num_threads")))
    library.launch_threads =
        reinterpret_cast<BlasLibrary::ThreadLauncher*>(find_function(*openblas, "gotoblas_pthread"));
  return library;
}

}  // namespace

std::optional<BlasLibrary> get_program_library(const Symbol& symbol, const Route& route) {
  std::optional<BlasLibrary> library;
  if (route.function == nullptr || route.width == CallerWidth::unknown) return library;
  with_object_list([&](const dl_phdr_info& info) {
    auto* entry = std::ranges::find_if(cached_libraries, [&](const CachedLibrary& cached) {
      return cached.symbol == &symbol && cached.function == route.function;
    });
    const bool is_cached = entry != cached_libraries.end();
    if (!is_cached) entry = &cached_libraries[cached_library_count++ % cached_libraries.size()];
    if (const uint64_t generation = info.dlpi_adds + info.dlpi_subs;
        !is_cached || entry->loader_generation != generation)
      *entry = {&symbol, route.function, generation, make_library(symbol, route)};
    library = entry->library;
  });
  return library;
}

}  // namespace caldgemm::dropin
