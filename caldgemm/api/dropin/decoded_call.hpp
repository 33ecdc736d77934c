// What a handler of the routine table works with: a call's arguments by name, and the way to run it.
#pragma once

#include <vector>

#include "caldgemm/api/dropin/blas_call.hpp"
#include "caldgemm/cpu/unaligned.hpp"
#include "caldgemm/dispatch/arguments.hpp"
#include "caldgemm/dispatch/caldgemm.hpp"

namespace caldgemm::dropin {

// The matrices and scalars that a call reads, as bytes.
using InputList = std::array<HostMatrix<const std::byte>, 5>;

template <class... T>
InputList list_inputs(const HostMatrix<T>&... matrices) {
  return {as_bytes<const T, OnHost>(matrices)...};
}

// A call whose arguments are valid.
struct Problem {
  double flops = 0;
  InputList inputs;  // Scanned if the caller flushes subnormal numbers.
  // Passes the options to the dispatcher. It may throw only before it has written an operand; the call is
  // then forwarded. It is skipped if the state of the process rules out the devices.
  FunctionRef<Reason(Caldgemm&, const CallOptions&)> run;
  bool is_safe_to_forward = true;  // False for the calls that OpenBLAS is known to get wrong.
};

// Parameters are named as in the call's row of the routine table. A failed check throws
// CALDGEMM_INVALID_ARGUMENT, and the program's own routine then gets the call and reports it.
class DecodedCall {
 public:
  // The width of the call's integers must be known.
  DecodedCall(const BlasCall& call, FunctionRef<void(const Problem&)> run) : call_(call), run_(run) {}

  [[nodiscard]] RoutineId get_routine() const { return call_.routine; }
  [[nodiscard]] const RoutineInfo& get_info() const { return get_routine_info(call_.routine); }
  [[nodiscard]] bool has_parameter(std::string_view name) const {
    return get_info().get_argument_index(name) != 0;
  }
  // Such a call is forwarded, and reaches no handler.
  [[nodiscard]] bool is_workspace_query() const;

  // Calls the program's own routine with lwork = -1 and the other arguments unchanged, which must be valid.
  // Throws if the program has none.
  void query_workspace() const;

  // These check nothing.
  [[nodiscard]] caldgemm_layout get_layout() const;
  // The CBLAS constant for `side`, `uplo`, `diag` or `trans*`; an invalid one for an invalid letter.
  [[nodiscard]] int get_option(std::string_view name) const;
  [[nodiscard]] int64_t get_integer(std::string_view name, int64_t index = 0) const;
  // A Fortran array, widened.
  [[nodiscard]] std::vector<int64_t> get_integers(std::string_view name, int64_t count) const;
  template <class T>
  [[nodiscard]] T* get_pointer(std::string_view name) const {
    return static_cast<T*>(get_argument(name).pointer);
  }
  template <class T>
  [[nodiscard]] T get_scalar(std::string_view name) const {
    const Argument& argument = get_argument(name);
    const bool is_by_value = !is_complex<T> && call_.convention == Convention::cblas;
    return load_unaligned(static_cast<const T*>(is_by_value ? &argument : argument.pointer));
  }

  // A Fortran character in upper case, which must be one of `letters`.
  [[nodiscard]] char get_letter(const char* name, std::string_view letters) const;
  // An integer that must be at least `min_value`.
  [[nodiscard]] int64_t get_size(const char* name, int64_t min_value = 0) const;
  // The matrix `name` with its leading dimension "ld" + `name`, which must be at least max(rows, 1).
  template <class T>
  [[nodiscard]] HostMatrix<T> get_matrix(const char* name, int64_t rows, int64_t cols) const {
    const HostMatrix<T> matrix{get_pointer<T>(name), rows, cols, get_integer(std::string("ld") + name)};
    ArgumentChecker(call_.routine).check_matrix(matrix, name, true);
    return matrix;
  }
  void require(bool is_valid, const char* name) const;

  // In the caller's width.
  void store_integer(std::string_view name, int64_t value, int64_t index = 0) const;

  // Runs or forwards the call, and counts it. A handler ends with this.
  void run(const Problem& problem) const { run_(problem); }

 private:
  [[nodiscard]] const Argument& get_argument(std::string_view name) const;

  const BlasCall& call_;
  FunctionRef<void(const Problem&)> run_;
};

// Stores LAPACK's `info` for an argument that a handler rejected, and returns what xerbla needs.
CallResult record_invalid_argument(const BlasCall& call, const Error& error);

// NOLINTBEGIN(readability-redundant-declaration): a handler serves several routines.
#define CALDGEMM_DECLARE_HANDLER(routine, prefix, library, parameters, volume, handler) \
  void handler(const DecodedCall& call);
CALDGEMM_FOR_EACH_ROUTINE(CALDGEMM_DECLARE_HANDLER)
// NOLINTEND(readability-redundant-declaration)

}  // namespace caldgemm::dropin
