// Calls a LAPACK routine of the routine table in any precision, with named arguments and 32-bit integers.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "caldgemm/device/device.hpp"
#include "caldgemm/device/untyped_matrix.hpp"
#include "caldgemm/dispatch/routine_table.hpp"
#include "caldgemm/platform/shared_library.hpp"

namespace caldgemm::bench {

// A matrix also supplies its leading dimension. Names that a routine lacks are ignored.
using LapackArguments = std::map<std::string, std::variant<char, int64_t, double, UntypedHostMatrix>>;

// For the real `stem` "syevd" and Precision::z, "zheevd".
std::string get_lapack_name(Precision precision, std::string stem);

class LapackRoutine {
 public:
  // Queries and allocates the workspaces. Any other missing argument is an array of zeros.
  LapackRoutine(const SharedLibrary& library, Precision precision, const std::string& stem,
                const LapackArguments& arguments);

  // Returns `info`.
  int64_t call();
  // An argument that is no matrix.
  template <class T = int32_t>
  [[nodiscard]] T* get_argument(std::string_view name) const {
    return static_cast<T*>(addresses_.at(info_->get_argument_index(name) - 1));
  }

 private:
  [[nodiscard]] bool has_parameter(std::string_view name) const {
    return info_->get_argument_index(name) != 0;
  }
  void set_argument(const std::string& name, const LapackArguments::mapped_type& value);
  void allocate_workspaces(int64_t min_size, int64_t max_size);

  const RoutineInfo* info_;
  void (*function_)();
  std::array<void*, max_parameter_count + 4> addresses_{};
  std::vector<Allocation> memory_;
};

}  // namespace caldgemm::bench
