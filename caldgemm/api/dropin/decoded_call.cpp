#include "caldgemm/api/dropin/decoded_call.hpp"

#include <algorithm>
#include <stdexcept>
#include <tuple>

namespace caldgemm::dropin {
namespace {

char to_upper_case(char letter) {
  return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - ' ') : letter;
}

int64_t load_integer(const void* array, int64_t index, CallerWidth width) {
  return width == CallerWidth::bits64 ? load_unaligned(static_cast<const int64_t*>(array) + index)
                                      : load_unaligned(static_cast<const int32_t*>(array) + index);
}

}  // namespace

const Argument& DecodedCall::get_argument(std::string_view name) const {
  const int index = get_info().get_argument_index(name);
  if (index == 0)
    throw std::logic_error(std::string(get_info().name) + " has no parameter " + std::string(name));
  return call_.arguments.at(call_.convention == Convention::cblas ? index : index - 1);
}

bool DecodedCall::is_workspace_query() const {
  const auto is_query = [this](const char* name) { return has_parameter(name) && get_integer(name) == -1; };
  return get_info().is_lapack && std::ranges::any_of(std::array{"lwork", "lrwork", "liwork"}, is_query);
}

void DecodedCall::query_workspace() const {
  if (call_.function == nullptr)
    throw std::runtime_error(std::string(get_info().name) + " needs a LAPACK library");
  int64_t lwork = -1;
  auto arguments = call_.arguments;
  arguments.at(get_info().get_argument_index("lwork") - 1).pointer = &lwork;
  // A routine ignores the arguments after its own.
  std::apply([&](auto... all) { reinterpret_cast<void (*)(decltype(all)...)>(call_.function)(all...); },
             arguments);
}

caldgemm_layout DecodedCall::get_layout() const {
  return call_.convention == Convention::cblas ? static_cast<int32_t>(call_.arguments[0].integer)
                                               : CALDGEMM_COL_MAJOR;
}

int DecodedCall::get_option(std::string_view name) const {
  if (call_.convention == Convention::cblas) return static_cast<int32_t>(get_argument(name).integer);
  // Fortran's `letters` stand for consecutive constants from `first`.
  const auto decode = [&](std::string_view letters, int first) {
    const size_t index = letters.find(to_upper_case(*get_pointer<const char>(name)));
    return index == std::string_view::npos ? 0 : first + static_cast<int>(index);
  };
  if (name == "side") return decode("LR", CALDGEMM_LEFT);
  if (name == "uplo") return decode("UL", CALDGEMM_UPPER);
  return name == "diag" ? decode("NU", CALDGEMM_NON_UNIT) : decode("NTC", CALDGEMM_NO_TRANS);
}

int64_t DecodedCall::get_integer(std::string_view name, int64_t index) const {
  const Argument& argument = get_argument(name);
  const void* const address = call_.convention == Convention::cblas ? &argument : argument.pointer;
  return load_integer(address, index, call_.width);
}

std::vector<int64_t> DecodedCall::get_integers(std::string_view name, int64_t count) const {
  const void* const address = get_argument(name).pointer;
  std::vector<int64_t> integers(count);
  for (int64_t i = 0; i < count; ++i) integers[i] = load_integer(address, i, call_.width);
  return integers;
}

char DecodedCall::get_letter(const char* name, std::string_view letters) const {
  const char letter = to_upper_case(*get_pointer<const char>(name));
  require(letters.find(letter) != std::string_view::npos, name);
  return letter;
}

int64_t DecodedCall::get_size(const char* name, int64_t min_value) const {
  const int64_t size = get_integer(name);
  require(size >= min_value, name);
  return size;
}

void DecodedCall::require(bool is_valid, const char* name) const {
  if (!is_valid) ArgumentChecker(call_.routine).throw_invalid(name, "has an illegal value");
}

void DecodedCall::store_integer(std::string_view name, int64_t value, int64_t index) const {
  if (call_.width == CallerWidth::bits64) {
    store_unaligned(get_pointer<int64_t>(name) + index, value);
  } else {
    store_unaligned(get_pointer<int32_t>(name) + index, static_cast<int32_t>(value));
  }
}

CallResult record_invalid_argument(const BlasCall& call, const Error& error) {
  const int index = error.argument_index() + (call.convention == Convention::cblas ? 1 : 0);
  const RoutineInfo& info = get_routine_info(call.routine);
  if (const int info_index = info.get_argument_index("info"); info_index != 0 && info_index != index)
    DecodedCall(call, [](const Problem& /*problem*/) {}).store_integer("info", -index);
  return {.invalid_argument_index = index, .routine_name = info.name.data()};
}

}  // namespace caldgemm::dropin
