// The module's entry points: they pass each call to one engine for the process, and count it.
#include <algorithm>
#include <cstdlib>
#include <limits>
#include <new>

#include "caldgemm/api/dropin/call_statistics.hpp"
#include "caldgemm/api/dropin/decoded_call.hpp"
#include "caldgemm/api/dropin/underflow.hpp"
#include "caldgemm/platform/call_guard.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/exit_files.hpp"

namespace caldgemm::dropin {
namespace {

#define CALDGEMM_HANDLER_ADDRESS(routine, precision, library, parameters, volume, handler) &(handler),
constexpr std::array handlers{CALDGEMM_FOR_EACH_ROUTINE(CALDGEMM_HANDLER_ADDRESS)};

// Never destroyed: programs call BLAS from their exit handlers.
Caldgemm* engine = nullptr;
constinit std::atomic<Caldgemm*> published_engine = nullptr;
constinit CallStatistics process_statistics{};
CallStatistics* file_statistics = nullptr;
bool has_invalid_setting = false;

// Reference CBLAS calls the Fortran names, and reference LAPACK calls BLAS, so calls can be nested.
struct ThreadState {
  bool is_in_forwarded_blas = false;
  double flops = 0, seconds = 0;  // Of all calls that this thread has counted.
};
thread_local constinit ThreadState thread_state;

void count_call(RoutineId routine, Reason reason, double flops = 0, double seconds = 0) {
  thread_state.flops += flops;
  thread_state.seconds += seconds;
  process_statistics.add_call(routine, reason, flops, seconds);
  if (file_statistics != nullptr) file_statistics->add_call(routine, reason, flops, seconds);
}

void warn_of_fallback(const std::exception& error) {
  (void)std::fprintf(stderr, "caldgemm: %s; all calls go to the program's BLAS\n", error.what());
}

Settings read_settings() {
  try {
    const Settings settings = SettingOverrides().resolve();
    request_exit_files(settings);
    return settings;
  } catch (const Error& error) {
    warn_of_fallback(error);
    has_invalid_setting = true;
    return {};
  }
}

std::optional<double> initialize_module() noexcept {
  // If memory ran out while the core was loaded, it has no emergency pool, and throwing would terminate.
  void* volatile const probe = std::malloc(1 << 17);
  if (probe == nullptr) {
    warn_of_fallback(std::bad_alloc());
    return std::nullopt;
  }
  std::free(probe);
  const MaskedExceptions masked;
  // fork() must wait for the active calls before the preloaded library's handler blocks their lookups.
  update_process_handlers();
  try {
    engine = new Caldgemm(read_settings(), [] { return select_devices(engine->get_settings().devices); });
    const char* const directory = std::getenv(statistics_variable);
    if (directory != nullptr && *directory != 0) file_statistics = CallStatistics::create_file_in(directory);
  } catch (const std::exception& error) {
    warn_of_fallback(error);
    return std::nullopt;
  }
  if (!has_invalid_setting) published_engine = engine;
  const Settings& settings = engine->get_settings();
  if (file_statistics != nullptr || !settings.report.empty()) return std::numeric_limits<double>::lowest();
  // A multiplication of floats counts half.
  return settings.min_size ? get_min_size_flops(settings) / 4 : min_gainful_volume;
}

// Arithmetic also detects modes that were set in the vector unit alone, which fegetround() does not read.
bool is_rounding_to_nearest() {
  const volatile double one = 1, tiny = 0x1p-60;
  return one + tiny == one - tiny;
}

bool is_flushing_subnormals() {
  const volatile double min_normal = std::numeric_limits<double>::min();
  const volatile double subnormal = min_normal / 2;
  return subnormal == 0;
}

// Devices round to nearest and keep subnormal numbers, whatever the caller's modes.
std::optional<Reason> find_reason_to_bypass_devices(const BlasCall& call, const Problem& problem) {
  if (has_invalid_setting) return Reason::unusable_setting;
  if (call.is_loader_locked) return Reason::loader_locked;
  if (!is_rounding_to_nearest()) return Reason::directed_rounding;
  if (!is_flushing_subnormals()) return std::nullopt;
  // Reading the operands must be cheap beside the call itself.
  constexpr double min_flops_to_scan = 1e10;
  const bool is_worth_scanning =
      engine->get_settings().min_size ? problem.flops > 0 : problem.flops >= min_flops_to_scan;
  return is_worth_scanning && is_safe_from_underflow(problem.inputs, get_routine_info(call.routine).precision)
             ? std::nullopt
             : std::optional(Reason::flush_to_zero);
}

void run_and_count(const BlasCall& call, const Problem& problem, CallGuard& guard) {
  const ThreadState before = thread_state;
  const auto get_own_flops = [&] {
    return std::max(0.0, problem.flops - (thread_state.flops - before.flops));
  };
  const auto forward = [&] {
    // The BLAS calls of a forwarded LAPACK routine may still be offloaded.
    const ScopedBlasLibrary outside_engine(nullptr);
    thread_state.is_in_forwarded_blas = !get_routine_info(call.routine).is_lapack;
    guard.run_with_caller_traps(*call.forward);
    thread_state.is_in_forwarded_blas = before.is_in_forwarded_blas;
    engine->get_counters().add_cpu(get_own_flops());
  };
  const double start = get_time();
  std::optional<Reason> reason = find_reason_to_bypass_devices(call, problem);
  if (reason && call.forward) {
    engine->get_counters().add_call();
    forward();
  } else {
    const ScopedBlasLibrary library(call.library);
    const FunctionRef<void()> forward_ref = forward;
    const CallOptions options{.forward = call.forward && problem.is_safe_to_forward ? &forward_ref : nullptr,
                              .must_succeed = true,
                              .is_cpu_only = reason.has_value()};
    reason = reason.value_or(problem.run(*engine, options));
  }
  count_call(call.routine, *reason, get_own_flops(),
             std::max(0.0, get_time() - start - (thread_state.seconds - before.seconds)));
}

CallResult handle_call(const BlasCall& call) {
  // The engine's CPU work must not reenter the engine.
  if (call.forward && (thread_state.is_in_forwarded_blas || ScopedBlasLibrary::get_current() != nullptr))
    return {};
  // exit() and fork() need the loader's lock, so they must not wait for a call that holds it.
  CallGuard guard(call.is_loader_locked ? CallGuard::Kind::wait : CallGuard::Kind::work);
  if (call.width == CallerWidth::unknown) {
    count_call(call.routine, Reason::unknown_width);
    return {};
  }
  try {
    const auto run = [&](const Problem& problem) { run_and_count(call, problem, guard); };
    const DecodedCall decoded(call, run);
    if (decoded.is_workspace_query()) return {};
    handlers.at(static_cast<size_t>(call.routine))(decoded);
    return {.is_complete = true};
  } catch (const Error& error) {
    // With CallOptions::must_succeed, the engine throws only before it has written an operand.
    const bool is_invalid = error.status() == CALDGEMM_INVALID_ARGUMENT;
    count_call(call.routine, is_invalid ? Reason::invalid_argument : Reason::fault);
    return is_invalid && !call.forward ? record_invalid_argument(call, error) : CallResult{};
  } catch (const std::exception&) {
    count_call(call.routine, Reason::fault);
    return {};
  }
}

}  // namespace
}  // namespace caldgemm::dropin

const caldgemm::dropin::Module caldgemm_dropin_v1{
    caldgemm::dropin::initialize_module, caldgemm::dropin::handle_call, &caldgemm::dropin::process_statistics,
    &caldgemm::dropin::published_engine};
