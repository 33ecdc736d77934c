// caldgemm._native. python/caldgemm/_native.pyi documents its functions.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "caldgemm/api/dropin/blas_call.hpp"
#include "caldgemm/api/dropin/call_statistics.hpp"
#include "caldgemm/api/dropin/loaded_objects.hpp"
#include "caldgemm/dispatch/lu.hpp"
#include "caldgemm/platform/call_guard.hpp"
#include "caldgemm/platform/counters.hpp"
#include "caldgemm/platform/shared_library.hpp"
#include "caldgemm/platform/version.hpp"
#include "python/native/device_solve.hpp"
#include "python/native/rebinding.hpp"
#include "python/native/strided_copy.hpp"

namespace caldgemm::python {
namespace {

namespace nb = nanobind;
using RealMatrix = nb::ndarray<const double, nb::ndim<2>, nb::device::cpu>;

nb::tuple get_layout(const nb::ndarray<nb::ro, nb::ndim<2>>& matrix) {
  return nb::make_tuple(reinterpret_cast<uintptr_t>(matrix.data()), matrix.stride(0), matrix.stride(1));
}

void copy_matrix(const nb::ndarray<nb::ndim<2>, nb::device::cpu>& target,
                 const nb::ndarray<nb::ro, nb::ndim<2>, nb::device::cpu>& source, int64_t min_offset,
                 int64_t max_offset) {
  const nb::gil_scoped_release without_gil;
  const CallGuard guard;
  copy_strided(
      {static_cast<const std::byte*>(source.data()), source.stride(0), source.stride(1),
       static_cast<std::byte*>(target.data()), target.stride(1), static_cast<int64_t>(target.shape(0)),
       static_cast<int64_t>(target.shape(1)), min_offset, max_offset},
      target.itemsize());
}

const dropin::Module& load_dropin_module() {
  static const auto* const module =
      SharedLibrary(get_module_path("dropin")).function<const dropin::Module>("caldgemm_dropin_v1");
  return *module;
}

std::string format_calls() { return load_dropin_module().statistics->format_calls(); }

// `matrix` has a unit stride. A single column counts as column-major.
Operand<double, OnHost> view_operand(const RealMatrix& matrix) {
  const auto rows = static_cast<int64_t>(matrix.shape(0)), cols = static_cast<int64_t>(matrix.shape(1));
  if ((rows == 1 || matrix.stride(0) == 1) && (cols == 1 || matrix.stride(1) >= rows))
    return {{matrix.data(), rows, cols, cols > 1 ? matrix.stride(1) : rows}};
  return {{matrix.data(), cols, rows, std::max(matrix.stride(0), cols)}, true};
}

std::optional<int64_t> try_solve(const RealMatrix& a, const std::optional<RealMatrix>& b,
                                 const RealMatrix& x) {
  const dropin::Module& module = load_dropin_module();
  const nb::gil_scoped_release without_gil;
  const CallGuard guard;
  Caldgemm* const engine = *module.engine;
  if (engine == nullptr) return std::nullopt;
  const auto [stored, is_transposed, is_conjugated] = view_operand(x);
  const HostSystem system{view_operand(a),
                          b ? std::optional(view_operand(*b)) : std::nullopt,
                          {const_cast<double*>(stored.data), stored.rows, stored.cols, stored.ld},
                          is_transposed};
  const double start = get_time();
  const std::optional<int64_t> info = try_solve_on_device(*engine, system);
  const int64_t order = system.a.rows();
  const double flops = count_lu_flops(order, order, static_cast<int64_t>(x.shape(1)), Precision::d);
  if (info) module.statistics->add_call(RoutineId::dgesv, Reason::offloaded, flops, get_time() - start);
  return info;
}

std::map<std::string, double> get_flop_counts() {
  std::map<std::string, double> counts{{"cpu", get_process_counters().get_statistics().cpu_flops}};
  for (const auto& [id, work] : get_process_counters().get_device_totals()) counts[id] = work.flops;
  return counts;
}

}  // namespace
}  // namespace caldgemm::python

NB_MODULE(_native, module) {
  using namespace caldgemm::python;
  module.def("get_version", caldgemm::get_library_version);
  module.def("get_layout", get_layout);
  module.def("copy_matrix", copy_matrix);
  module.def("try_solve", try_solve, nb::arg(), nb::arg().none(), nb::arg());
  module.def("format_calls", format_calls);
  module.def("get_flop_counts", get_flop_counts);
  module.def("rebind_imports", [](uintptr_t handle) {
    return rebind_imports(const_cast<void*>(caldgemm::dropin::to_pointer<void>(handle)));
  });
  module.def("restore_imports", restore_imports);
}
