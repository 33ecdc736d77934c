#include "caldgemm/platform/settings.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/parse.hpp"

namespace caldgemm {
namespace {

constexpr int64_t max_setting_value = int64_t{1} << 40;

std::vector<DeviceName> parse_devices(std::string_view text) {
  const auto make_format_error = [] { return std::invalid_argument("a list such as cpu,cuda:0,opencl:1"); };
  std::vector<DeviceName> names;
  for (const std::string_view entry : split(text, ',')) {
    const size_t colon = entry.find(':');
    DeviceName name{to_lower(trim(entry.substr(0, colon))), std::nullopt};
    const auto is_letter = [](char c) { return c >= 'a' && c <= 'z'; };
    if (name.backend.empty() || !std::ranges::all_of(name.backend, is_letter)) throw make_format_error();
    if (colon != std::string_view::npos) {
      try {
        name.index = static_cast<int>(parse_integer(entry.substr(colon + 1), 0, 9999));
      } catch (const std::invalid_argument&) {
        throw make_format_error();
      }
    }
    names.push_back(name);
  }
  if (names.empty()) throw make_format_error();
  return names;
}

Arithmetic parse_arithmetic(std::string_view text) {
  if (to_lower(text) == "native") return Arithmetic::native;
  if (to_lower(text) == "int8") return Arithmetic::int8;
  throw std::invalid_argument("auto, native or int8");
}

HplMode parse_hpl_mode(std::string_view text) {
  if (to_lower(text) == "solver") return HplMode::solver;
  if (to_lower(text) == "hook") return HplMode::hook;
  throw std::invalid_argument("solver or hook");
}

Transport parse_transport(std::string_view text) {
  for (const Transport transport : {Transport::nccl, Transport::mpi_device, Transport::mpi_host}) {
    if (to_lower(text) == get_transport_name(transport)) return transport;
  }
  throw std::invalid_argument("auto, nccl, mpi-device or mpi-host");
}

std::string parse_kernel_variant(std::string_view text) {
  std::string name = to_lower(text);
  if (name == "tensor" || name == "portable" || name == "vector") return name;
  throw std::invalid_argument("auto, tensor, portable or vector");
}

double parse_celsius(std::string_view text) {
  if (text.ends_with('C') || text.ends_with('c')) text.remove_suffix(1);
  if (constexpr std::string_view degree = "°"; text.ends_with(degree)) text.remove_suffix(degree.size());
  return parse_real(text, 1, 150);
}

using Text = std::string_view;

constexpr auto declarations = std::to_array<SettingDeclaration>({
    {"devices", "LIST", "Devices to use: cpu, host, cuda[:i], opencl[:i]. Default: cpu and each FP64 GPU",
     [](Settings& s, Text text) { s.devices = parse_devices(text); }},
    {"min_size", "N", "Calls with cbrt(m*n*k) below N stay on the CPU. Default: from measured rates",
     [](Settings& s, Text text) { s.min_size = parse_integer(text, 0, max_setting_value); }},
    {"device_memory", "SIZE", "Memory budget per device, such as 512M or 8G. Default: allocated on demand",
     [](Settings& s, Text text) { s.device_memory = parse_bytes(text, 64 * kibibyte); }},
    {"gpu_ratio", "SHARE", "Fixed share of the work for the devices, from 0 to 1. Default: adaptive",
     [](Settings& s, Text text) { s.gpu_ratio = parse_real(text, 0, 1); }},
    {"tile_size", "N", "Largest edge of a tile of C. Default: from the shape and the memory",
     [](Settings& s, Text text) { s.tile_size = parse_integer(text, 1, 1 << 20); }},
    {"threads", "N", "Staging threads per device. Default: its share of the NUMA-local cores",
     [](Settings& s, Text text) { s.threads = parse_integer(text, 0, 1024); }},
    {"arithmetic", "KIND", "How devices multiply: native, int8 (certified emulation), or auto: the faster",
     [](Settings& s, Text text) { s.arithmetic = parse_arithmetic(text); }},
    {"opencl_kernel", "KIND", "The GEMM variant to try first: tensor, portable or vector. Default: by device",
     [](Settings& s, Text text) { s.opencl_kernel = parse_kernel_variant(text); }},
    {"reproducible", "0|1", "The same call on the same machine gives the same bits. Default: 0",
     [](Settings& s, Text text) { s.reproducible = parse_boolean(text); }},
    {"hpl", "MODE",
     "In the patched HPL: solver (our LU) or hook (HPL's). Default: solver if there is a device",
     [](Settings& s, Text text) { s.hpl = parse_hpl_mode(text); }},
    {"transport", "KIND",
     "Between the GPUs of MPI ranks: nccl, mpi-device or mpi-host. Default: the first that works",
     [](Settings& s, Text text) { s.transport = parse_transport(text); }},
    {"max_temperature", "CELSIUS",
     "A device at this temperature gets no work until it has cooled. Default: none",
     [](Settings& s, Text text) { s.max_temperature = parse_celsius(text); }},
    {"cooling_time", "TIME",
     "How long a call may wait for a hot device; with 0, overheating is an error. Default: 60s",
     [](Settings& s, Text text) { s.cooling_time = parse_seconds(text); }},
    {"sysfs", "DIRECTORY", "Where sysfs is mounted, for the sensors. Default: /sys",
     [](Settings& s, Text text) { s.sysfs = text; }},
    {"report", "FILE", "Write a JSON summary at exit; %p, %h, %r are process id, host, rank",
     [](Settings& s, Text text) { s.report = text; }},
    {"trace", "FILE", "Write a timeline for Perfetto at exit; %p, %h, %r are process id, host, rank",
     [](Settings& s, Text text) { s.trace = text; }},
});

void apply(const SettingDeclaration& setting, std::string_view value, Settings& settings) {
  value = trim(value);
  if (value.empty() || (to_lower(value) == "auto" && setting.value != "FILE")) return;
  try {
    setting.parse(settings, value);
  } catch (const std::invalid_argument& expected) {
    throw_error(CALDGEMM_INVALID_SETTING, "{} ({}) is \"{}\"; expected {}", setting.name,
                setting.get_variable_name(), value, expected.what());
  }
}

// Levenshtein distance.
size_t compute_edit_distance(std::string_view first, std::string_view second) {
  std::vector<size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char c : first) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t substitution = diagonal + (c == second[j - 1] ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({substitution, row[j] + 1, row[j - 1] + 1}));
    }
  }
  return row.back();
}

// A name that extends or shortens a setting's, such as NUM_THREADS or MEMORY, is nearest to that setting.
std::string find_nearest_variable(const std::string& name) {
  const auto get_distance = [&](const SettingDeclaration& setting) {
    const bool overlaps =
        setting.name.find(name) != std::string::npos || name.find(setting.name) != std::string::npos;
    return std::pair(!overlaps, compute_edit_distance(name, setting.name));
  };
  return std::ranges::min(declarations, {}, get_distance).get_variable_name();
}

void warn_of_unknown_variables() {
  constexpr std::string_view prefix = "CALDGEMM_";
  // `dgemm_bench run` sets the first. The others locate an installation, as for CMake's find_package.
  constexpr std::array<std::string_view, 3> other_variables{"CALDGEMM_TALLY", "CALDGEMM_ROOT",
                                                            "CALDGEMM_DIR"};
  static std::atomic<bool> has_warned = false;
  std::vector<std::string> unknown;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) {
    const std::string_view assignment = *entry, variable = assignment.substr(0, assignment.find('='));
    if (variable.starts_with(prefix) && std::ranges::count(other_variables, variable) == 0 &&
        std::ranges::count(declarations, variable, &SettingDeclaration::get_variable_name) == 0)
      unknown.emplace_back(variable);
  }
  if (unknown.empty() || has_warned.exchange(true)) return;
  for (const std::string& variable : unknown) {
    print_warning(fmt::format("ignoring the unknown variable {}; the nearest setting is {}", variable,
                              find_nearest_variable(to_lower(variable.substr(prefix.size())))));
  }
}

}  // namespace

std::string_view get_transport_name(Transport transport) {
  return transport == Transport::nccl         ? "nccl"
         : transport == Transport::mpi_device ? "mpi-device"
                                              : "mpi-host";
}

std::string SettingDeclaration::get_variable_name() const {
  std::string text = "CALDGEMM_";
  for (const char c : name) text += c == '_' ? c : static_cast<char>(c - 'a' + 'A');
  return text;
}

std::string SettingDeclaration::get_flag_name() const {
  std::string text = "--" + std::string(name);
  std::ranges::replace(text, '_', '-');
  return text;
}

std::span<const SettingDeclaration> get_setting_declarations() { return declarations; }

void SettingOverrides::set(std::string_view name, std::string_view value) {
  std::string normalized_name = to_lower(trim(name));
  std::ranges::replace(normalized_name, '-', '_');
  std::string valid_names;
  for (const SettingDeclaration& setting : declarations) {
    if (normalized_name == setting.name || normalized_name == to_lower(setting.get_variable_name())) {
      Settings validated;
      apply(setting, value, validated);
      values_[setting.name] = value;
      return;
    }
    valid_names += fmt::format("{}{}", valid_names.empty() ? "" : ", ", setting.name);
  }
  throw_error(CALDGEMM_INVALID_SETTING, "there is no setting \"{}\"; the settings are {}", name, valid_names);
}

Settings SettingOverrides::resolve() const {
  warn_of_unknown_variables();
  Settings settings;
  for (const SettingDeclaration& setting : declarations) {
    if (const auto found = values_.find(setting.name); found != values_.end()) {
      apply(setting, found->second, settings);
    } else if (const char* value = std::getenv(setting.get_variable_name().c_str())) {
      apply(setting, value, settings);
    }
  }
  return settings;
}

}  // namespace caldgemm
