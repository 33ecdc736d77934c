// The exported symbols. A small call goes directly to the program's BLAS, and a large one to the module.
// Integers are declared with 64 bits and string lengths are included, so any caller's arguments pass
// unchanged.
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <type_traits>

#include "caldgemm/api/dropin/module_loader.hpp"
#include "caldgemm/api/dropin/program_library.hpp"
#include "caldgemm/api/dropin/routes.hpp"

// CALDGEMM_FOR_EACH(F, (x, y)) expands to `F(x), F(y)`, for up to max_parameter_count elements.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are identifiers and lists.
#define CALDGEMM_FOR_EACH(F, list) CALDGEMM_RESCAN_25(CALDGEMM_APPLY(F, CALDGEMM_UNPACK list))
#define CALDGEMM_UNPACK(...) __VA_ARGS__
#define CALDGEMM_APPLY(...) CALDGEMM_APPLY_FIRST(__VA_ARGS__, )
#define CALDGEMM_APPLY_FIRST(F, first, ...) \
  F(first) __VA_OPT__(, CALDGEMM_APPLY_DEFERRED CALDGEMM_UNPACK(())(F, __VA_ARGS__))
#define CALDGEMM_APPLY_DEFERRED() CALDGEMM_APPLY_FIRST
#define CALDGEMM_RESCAN_25(...) \
  CALDGEMM_RESCAN_5(CALDGEMM_RESCAN_5(CALDGEMM_RESCAN_5(CALDGEMM_RESCAN_5(CALDGEMM_RESCAN_5(__VA_ARGS__)))))
#define CALDGEMM_RESCAN_5(...) CALDGEMM_RESCAN(CALDGEMM_RESCAN(CALDGEMM_RESCAN(CALDGEMM_RESCAN(__VA_ARGS__))))
#define CALDGEMM_RESCAN(...) __VA_ARGS__
// NOLINTEND(bugprone-macro-parentheses)

// The reference also makes the linker export a handler that the program defines.
// NOLINTNEXTLINE(readability-identifier-naming): BLAS's name.
extern "C" [[gnu::weak]] CALDGEMM_API void xerbla_(const char* name, const int64_t* index, size_t length);

namespace caldgemm::dropin {
namespace {

template <Precision precision>
using RealType = std::conditional_t<is_single_precision(precision), float, double>;

enum class CblasKind { integer, pointer, real };

constexpr CblasKind get_cblas_kind(std::string_view name, Precision precision) {
  if (name == "alpha" || name == "beta")
    return is_complex_precision(precision) ? CblasKind::pointer : CblasKind::real;
  if (name.starts_with("real_")) return CblasKind::real;
  return name == "a" || name == "b" || name == "c" ? CblasKind::pointer : CblasKind::integer;
}

template <CblasKind kind, Precision precision>
using CblasParameter = std::conditional_t<kind == CblasKind::real, RealType<precision>,
                                          std::conditional_t<kind == CblasKind::pointer, void*, int64_t>>;

Argument to_argument(void* pointer) { return {.pointer = pointer}; }
Argument to_argument(int64_t integer) { return {.integer = integer}; }
Argument to_argument(float real) { return {.real32 = real}; }
Argument to_argument(double real) { return {.real64 = real}; }

// The lower half serves either width: a size that it understates only keeps its call on the CPU.
double read_size(void* size) { return *static_cast<const int32_t*>(size); }
double read_size(int64_t size) { return static_cast<int32_t>(size); }
bool is_left(void* side) { return (*static_cast<const char*>(side) | ' ') == 'l'; }
bool is_left(int64_t side) { return static_cast<int32_t>(side) == CALDGEMM_LEFT; }

template <Precision precision>
bool is_zero(auto scalar) {
  if constexpr (std::is_pointer_v<decltype(scalar)>) {
    const auto* const parts = static_cast<const RealType<precision>*>(scalar);
    return parts[0] == 0 && (!is_complex_precision(precision) || parts[1] == 0);
  } else {
    return scalar == 0;
  }
}

// A call of this volume enters the module in any precision.
constexpr double unconditional_volume = 2 * min_gainful_volume;

// The `volume` column of the routine table.
double get_volume(auto m, auto n, auto k) { return read_size(m) * read_size(n) * read_size(k); }
double get_sided_volume(auto side, auto m, auto n) { return get_volume(m, n, is_left(side) ? m : n); }
double get_triangle_volume(auto order, auto breadth) {
  return read_size(order) * (read_size(order) + 1) / 2 * read_size(breadth);
}
double get_sided_triangle_volume(auto side, auto m, auto n) {
  return is_left(side) ? get_triangle_volume(m, n) : get_triangle_volume(n, m);
}
double get_lu_volume(auto m, auto n) { return get_volume(m, n, read_size(m) < read_size(n) ? m : n); }
// Some releases of OpenBLAS read A and B in small products even if alpha is 0, so those go to the module.
template <Precision precision>
double get_gemm_volume(auto m, auto n, auto k, auto alpha) {
  return is_zero<precision>(alpha) ? unconditional_volume + get_volume(m, n, k) : get_volume(m, n, k);
}
// Only a long copy whose elements lie on different pages gains from threads. No other is even counted.
double get_copy_volume(auto n, auto incx, auto incy) {
  const bool is_scattered = read_size(n) >= 4096 && (read_size(incx) >= 512 || read_size(incy) >= 512);
  return is_scattered ? unconditional_volume : -std::numeric_limits<double>::infinity();
}

void report_invalid_argument(std::string_view lower_case, int64_t index) {
  std::array<char, 16> name{"      "};
  for (size_t i = 0; i < lower_case.size(); ++i)
    name[i] = lower_case[i] >= 'a' ? static_cast<char>(lower_case[i] - ' ') : lower_case[i];
  if (xerbla_ != nullptr) return xerbla_(name.data(), &index, std::string_view(name.data()).size());
  (void)std::fprintf(stderr, " ** On entry to %s parameter number %d had an illegal value\n", name.data(),
                     static_cast<int>(index));
}

void run_call(const Symbol& symbol, const Route& route, double volume, BlasCall call) {
  if (const ModuleAccess access = access_module(volume, !call.forward); access.module != nullptr) {
    const std::optional<BlasLibrary> library = get_program_library(symbol, route);
    call.library = library ? &*library : nullptr;
    call.is_loader_locked = access.is_loader_locked;
    const CallResult result = access.module->handle_call(call);
    if (result.invalid_argument_index != 0)
      return report_invalid_argument(result.routine_name, result.invalid_argument_index);
    if (result.is_complete) return;
  }
  if (call.forward) return (*call.forward)();
  // The loader would have ended the program too, and BLAS has no status to return.
  (void)std::fprintf(stderr, "caldgemm: undefined symbol %s: no BLAS library can be loaded\n", symbol.name);
  std::_Exit(127);
}

template <class... Types>
[[gnu::noinline]] void enter_module(Types... arguments, const Symbol& symbol, Route route, double volume) {
  const auto forward = [&] { reinterpret_cast<void (*)(Types...)>(route.function)(arguments...); };
  BlasCall call{symbol.routine, symbol.convention, route.width, {to_argument(arguments)...}, route.function};
  if (route.function != nullptr) call.forward = forward;
  run_call(symbol, route, volume, call);
}

// One call serves both targets, and the program's BLAS ignores its last arguments. With those it is no tail
// call, which would store to the slots of the hidden string lengths; callers in C do not provide them.
template <Precision precision, class... Types>
[[gnu::always_inline]] inline void route_call(Symbol& symbol, const void* return_address, double volume,
                                              Types... arguments) {
  // In multiplications of doubles, by their time on a CPU.
  volume *= (is_complex_precision(precision) ? 4 : 1) * (is_single_precision(precision) ? 0.5 : 1);
  const Route route = find_route(symbol, return_address);
  auto* target = &enter_module<Types...>;
  if (route.function != nullptr && volume < min_module_volume.load(std::memory_order_relaxed)) [[likely]]
    target = reinterpret_cast<decltype(target)>(route.function);
  target(arguments..., symbol, route, volume);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses, readability-identifier-naming): parameter lists, and BLAS's names.

// A symbol appends its identity to the arguments, and calls the entry that all names of its routine and
// convention share. BLAS's entries are inlined, since a second copy of the arguments would slow its smallest
// calls by a quarter.
#define CALDGEMM_SYMBOL(name, width, routine, convention, declarations, arguments)                         \
  extern "C" CALDGEMM_API void name declarations {                                                         \
    static constinit Symbol symbol{#name, RoutineId::routine, Convention::convention, CallerWidth::width}; \
    enter_##convention##_##routine(CALDGEMM_UNPACK arguments, symbol, __builtin_return_address(0));        \
  }

// The wheels of SciPy and NumPy call the names that start with scipy_.
#define CALDGEMM_SYMBOLS_fortran(routine, ...)                      \
  CALDGEMM_SYMBOL(routine##_, unknown, routine, __VA_ARGS__)        \
  CALDGEMM_SYMBOL(routine##_64_, bits64, routine, __VA_ARGS__)      \
  CALDGEMM_SYMBOL(scipy_##routine##_, bits32, routine, __VA_ARGS__) \
  CALDGEMM_SYMBOL(scipy_##routine##_64_, bits64, routine, __VA_ARGS__)

#define CALDGEMM_SYMBOLS_cblas(routine, ...)                           \
  CALDGEMM_SYMBOL(cblas_##routine, unknown, routine, __VA_ARGS__)      \
  CALDGEMM_SYMBOL(cblas_##routine##_64, bits64, routine, __VA_ARGS__)  \
  CALDGEMM_SYMBOL(cblas_##routine##64_, bits64, routine, __VA_ARGS__)  \
  CALDGEMM_SYMBOL(scipy_cblas_##routine, bits32, routine, __VA_ARGS__) \
  CALDGEMM_SYMBOL(scipy_cblas_##routine##64_, bits64, routine, __VA_ARGS__)

#define CALDGEMM_ENTRY(inlining, routine, convention, volume, declarations, arguments) \
  [[gnu::inlining]] static inline void enter_##convention##_##routine(                 \
      CALDGEMM_UNPACK declarations, Symbol& symbol, const void* return_address) {      \
    route_call<precision>(symbol, return_address, volume, CALDGEMM_UNPACK arguments);  \
  }                                                                                    \
  CALDGEMM_SYMBOLS_##convention(routine, convention, declarations, arguments)

// No routine has more than four string arguments, whose lengths follow the declared parameters.
#define CALDGEMM_FORTRAN_PARAMETER(name) void* name
#define CALDGEMM_EXPORT_FORTRAN(inlining, routine, parameters, volume)                         \
  CALDGEMM_ENTRY(inlining, routine, fortran, volume,                                           \
                 (CALDGEMM_FOR_EACH(CALDGEMM_FORTRAN_PARAMETER, parameters), int64_t length_1, \
                  int64_t length_2, int64_t length_3, int64_t length_4),                       \
                 (CALDGEMM_UNPACK parameters, length_1, length_2, length_3, length_4))

#define CALDGEMM_EXPORT_LAPACK(...) CALDGEMM_EXPORT_FORTRAN(noinline, __VA_ARGS__)

#define CALDGEMM_CBLAS_PARAMETER(name) CblasParameter<get_cblas_kind(#name, precision), precision> name
#define CALDGEMM_EXPORT_BLAS(routine, parameters, volume)                                   \
  CALDGEMM_EXPORT_FORTRAN(always_inline, routine, parameters, volume)                       \
  CALDGEMM_ENTRY(always_inline, routine, cblas, volume,                                     \
                 (int64_t layout, CALDGEMM_FOR_EACH(CALDGEMM_CBLAS_PARAMETER, parameters)), \
                 (layout, CALDGEMM_UNPACK parameters))

#define CALDGEMM_EXPORT_ROUTINE(routine, prefix, library, parameters, volume, handler) \
  namespace routine {                                                                  \
  constexpr Precision precision = Precision::prefix;                                   \
  CALDGEMM_EXPORT_##library(routine, parameters, volume)                               \
  }

CALDGEMM_FOR_EACH_ROUTINE(CALDGEMM_EXPORT_ROUTINE)
// NOLINTEND(bugprone-macro-parentheses, readability-identifier-naming)

}  // namespace caldgemm::dropin
