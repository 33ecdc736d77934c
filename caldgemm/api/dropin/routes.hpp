// Finds the function that a caller would have reached without the drop-in, and the width of its integers.
#pragma once

#include <atomic>

#include "caldgemm/api/dropin/blas_call.hpp"

namespace caldgemm::dropin {

struct Route {
  void* function = nullptr;  // Null if no other loaded object defines the symbol.
  CallerWidth width = CallerWidth::unknown;
};

// One exported name. Its route depends on the caller if privately loaded libraries have a BLAS each.
struct Symbol {
  char name[24];  // NOLINT(modernize-avoid-c-arrays): a pointer would need a relocation at load time.
  RoutineId routine;
  Convention convention;
  CallerWidth width;  // Unknown unless the name implies it.
  // Set if the function was loaded at startup: it then serves all callers and is never unloaded.
  std::atomic<void*> permanent_function = nullptr;
  std::atomic<CallerWidth> permanent_width = CallerWidth::unknown;
};

// Does not keep an object loaded or, if the process has the function, wait for the loader's lock.
Route find_caller_route(Symbol& symbol, const void* return_address);

inline Route find_route(Symbol& symbol, const void* return_address) {
  if (void* const function = symbol.permanent_function) return {function, symbol.permanent_width};
  return find_caller_route(symbol, return_address);
}

}  // namespace caldgemm::dropin
