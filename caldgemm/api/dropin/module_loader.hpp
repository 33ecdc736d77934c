// Loads the drop-in's module, and with it the core, when the first call needs it.
#pragma once

#include <atomic>

#include "caldgemm/api/dropin/blas_call.hpp"

namespace caldgemm::dropin {

// Calls of fewer multiplications bypass the module. It is negative until access_module() knows the value.
extern std::atomic<double> min_module_volume;

struct ModuleAccess {
  const Module* module = nullptr;  // Null if the call bypasses it, or if it cannot be loaded.
  bool is_loader_locked = false;
};

// Loads the module if a call of `volume` multiplications needs it. Blocks indefinitely only if `is_required`,
// which means that no other function can serve the call.
ModuleAccess access_module(double volume, bool is_required);

}  // namespace caldgemm::dropin
