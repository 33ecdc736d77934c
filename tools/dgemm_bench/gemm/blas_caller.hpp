// Calls a BLAS routine through the C API, a CBLAS name or a Fortran name, from one list of arguments.
#pragma once

#include <string>

#include "tools/dgemm_bench/command.hpp"

namespace caldgemm::bench {

enum class Api { cpp, c, cblas, fortran, stream };

Flag make_interface_flag(std::initializer_list<Api> allowed, Api& api);
const char* get_api_name(Api api);

// The path of libcaldgemm_blas.
std::string get_drop_in_path();

class BlasCaller {
 public:
  // `context` is for the C API, and `library` holds the CBLAS and Fortran names. Throws if it lacks this one.
  BlasCaller(caldgemm_context* context, Api api, const std::string& routine,
             const std::string& library = get_drop_in_path());

  // Fortran's arguments, by value: sizes as int64_t, and choices as the enums of the C++ API.
  template <class... Arguments>
  void operator()(Layout layout, Arguments... arguments) const {
    if (api_ == Api::c) {
      detail::check(call<caldgemm_status>(context_, layout, detail::to_c_argument(arguments)...));
    } else if (api_ == Api::cblas) {
      call<void>(layout, narrow(detail::to_c_argument(arguments))...);
    } else {
      call_by_address(to_fortran(arguments)...);
    }
  }

  // For LAPACK's routines, which have no layout and no CBLAS names.
  template <class... Arguments>
  void lapack(Arguments... arguments) const {
    api_ == Api::c ? detail::check(call<caldgemm_status>(context_, arguments...))
                   : call_by_address(to_fortran(arguments)...);
  }

 private:
  template <class T>
  static T narrow(T value) {
    return value;
  }
  static int narrow(int64_t size);

  template <class T>
  static auto to_fortran(T value) {
    return narrow(value);
  }
  static char to_fortran(Transpose choice) {
    return choice == Transpose::no ? 'N' : choice == Transpose::yes ? 'T' : 'C';
  }
  static char to_fortran(Uplo choice) { return choice == Uplo::lower ? 'L' : 'U'; }
  static char to_fortran(Side choice) { return choice == Side::left ? 'L' : 'R'; }
  static char to_fortran(Diag choice) { return choice == Diag::unit ? 'U' : 'N'; }

  template <class Result, class... Arguments>
  Result call(Arguments... arguments) const {
    return reinterpret_cast<Result (*)(Arguments...)>(function_)(arguments...);
  }

  template <class... Arguments>
  void call_by_address(const Arguments&... arguments) const {
    const auto address = []<class T>(const T& value) -> const void* {
      if constexpr (std::is_pointer_v<T>) {
        return value;
      } else {
        return &value;
      }
    };
    call<void>(address(arguments)...);
  }

  caldgemm_context* context_;
  Api api_;
  void (*function_)();
};

}  // namespace caldgemm::bench
