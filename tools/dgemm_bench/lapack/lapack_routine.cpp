#include "tools/dgemm_bench/lapack/lapack_routine.hpp"

#include <algorithm>
#include <bit>
#include <tuple>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm::bench {

std::string get_lapack_name(Precision precision, std::string stem) {
  if (is_complex_precision(precision) && stem.starts_with("sy")) stem.replace(0, 2, "he");
  if (is_complex_precision(precision) && stem.starts_with("or")) stem.replace(0, 2, "un");
  return get_prefix(precision) + stem;
}

LapackRoutine::LapackRoutine(const SharedLibrary& library, Precision precision, const std::string& stem,
                             const LapackArguments& arguments)
    : info_(&routine_table.at(
          std::ranges::find(routine_table, get_lapack_name(precision, stem), &RoutineInfo::name) -
          routine_table.begin())),
      function_(library.function<void()>((std::string(info_->name) + '_').c_str())) {
  const int64_t n = std::get<int64_t>(arguments.at("n"));
  const int64_t m = arguments.contains("m") ? std::get<int64_t>(arguments.at("m")) : n;
  // Room for isuppz, ifail or a scalar.
  const int64_t stride = 16 * (n + 1);
  const int parameter_count = info_->get_argument_index("info");
  auto* const zeros =
      static_cast<std::byte*>(memory_.emplace_back(allocate_host(stride * parameter_count)).get());
  // The lengths of the strings follow.
  addresses_.fill(std::bit_cast<void*>(size_t{1}));
  for (int i = 0; i < parameter_count; ++i) addresses_.at(i) = zeros + i * stride;
  for (const auto& [name, value] : arguments) {
    if (has_parameter(name)) set_argument(name, value);
  }
  allocate_workspaces(std::min(m, n), std::max(m, n));
}

void LapackRoutine::set_argument(const std::string& name, const LapackArguments::mapped_type& value) {
  if (const auto* matrix = std::get_if<UntypedHostMatrix>(&value)) {
    addresses_.at(info_->get_argument_index(name) - 1) = matrix->data;
    if (has_parameter("ld" + name))
      *get_argument("ld" + name) = static_cast<int32_t>(std::max<int64_t>(matrix->ld, 1));
  } else if (const auto* letter = std::get_if<char>(&value)) {
    *get_argument<char>(name) = *letter;
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    *get_argument(name) = static_cast<int32_t>(*integer);
  } else if (is_single_precision(info_->precision)) {
    *get_argument<float>(name) = static_cast<float>(std::get<double>(value));
  } else {
    *get_argument<double>(name) = std::get<double>(value);
  }
}

void LapackRoutine::allocate_workspaces(int64_t min_size, int64_t max_size) {
  *get_argument("lwork") = -1;
  call();
  // A float may have been rounded down.
  const auto read_real = [&](const char* name) {
    return is_single_precision(info_->precision) ? *get_argument<float>(name) * (1 + 0x1p-23)
                                                 : *get_argument<double>(name);
  };
  const auto allocate = [&](const std::string& name, double count, int64_t element_size) {
    const auto bytes = static_cast<int64_t>(count) * element_size;
    addresses_.at(info_->get_argument_index(name) - 1) = memory_.emplace_back(allocate_host(bytes)).get();
    if (!has_parameter("l" + name)) return;
    if (count > INT32_MAX)
      throw_error(CALDGEMM_INVALID_ARGUMENT, "{}: l{} is {}, which exceeds LAPACK's 32-bit integers",
                  info_->name, name, count);
    *get_argument("l" + name) = static_cast<int32_t>(count);
  };
  allocate("work", read_real("work"), get_element_size(info_->precision));
  if (has_parameter("iwork"))
    allocate("iwork", std::max<double>(*get_argument("iwork"), 8.0 * static_cast<double>(min_size)),
             sizeof(int32_t));
  if (!has_parameter("rwork")) return;
  // No routine needs more than gesdd, unless its query says so.
  const int64_t gesdd_count = has_parameter("lrwork") ? 0 : (3 * min_size + 2 * max_size + 7) * min_size;
  allocate("rwork", std::max(read_real("rwork"), static_cast<double>(gesdd_count)),
           get_element_size(info_->precision) / 2);
}

int64_t LapackRoutine::call() {
  std::apply([&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(function_)(all...); },
             addresses_);
  return *get_argument("info");
}

}  // namespace caldgemm::bench
