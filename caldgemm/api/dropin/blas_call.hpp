// The interface between the preloaded library and its module.
#pragma once

#include <caldgemm/caldgemm.h>

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "caldgemm/cpu/blas_library.hpp"
#include "caldgemm/dispatch/routine_table.hpp"

namespace caldgemm {
class Caldgemm;
}

namespace caldgemm::dropin {

// Fortran passes addresses. CBLAS passes a layout first, and numbers by value.
enum class Convention { fortran, cblas };
enum class CallerWidth { unknown, bits32, bits64 };

// A call of fewer multiplications cannot amortise the latency of a device.
constexpr double min_gainful_volume = 1 << 24;

union Argument {
  void* pointer;
  int64_t integer;  // The upper half is undefined unless the caller's integers have 64 bits.
  float real32;
  double real64;
};

// A call with its arguments as the program passed them.
struct BlasCall {
  RoutineId routine;
  Convention convention;
  CallerWidth width;
  // With room for CBLAS's layout or Fortran's string lengths.
  std::array<Argument, max_parameter_count + 4> arguments;
  // The program's own routine. Null if there is none.
  void* function = nullptr;
  // A constructor or destructor is running. Device runtimes load libraries, so they would deadlock.
  bool is_loader_locked = false;
  // The caller's own BLAS and LAPACK, for the CPU's part of the work. Null if there is none.
  const BlasLibrary* library = nullptr;
  // Passes the call to the program's own BLAS. Empty if there is none.
  std::optional<FunctionRef<void()>> forward = std::nullopt;
};

// By default the operands are untouched, and the preloaded library forwards the call. It does so outside the
// module, since the program's xerbla may throw, jump or exit.
struct CallResult {
  bool is_complete = false;
  // For xerbla, if there is no BLAS to report it.
  int invalid_argument_index = 0;
  const char* routine_name = nullptr;
};

class CallStatistics;

struct Module {
  // Called once. Returns the volume below which calls may bypass the module, or nothing after a failure.
  std::optional<double> (*initialize)();
  CallResult (*handle_call)(const BlasCall& call);
  // For the Python package. The engine is null before initialize() has finished, and with an invalid setting.
  CallStatistics* statistics;
  const std::atomic<Caldgemm*>* engine;
};

}  // namespace caldgemm::dropin

extern "C" CALDGEMM_API const caldgemm::dropin::Module caldgemm_dropin_v1;
