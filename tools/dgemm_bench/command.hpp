// Types shared by all dgemm_bench commands. Each command declares its flags as data, and main.cpp lists the
// commands.
#pragma once

#include <caldgemm/caldgemm.hpp>
#include <cstdlib>
#include <functional>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "caldgemm/api/c/boundary.hpp"
#include "caldgemm/platform/parse.hpp"

namespace caldgemm::bench {

enum ExitCode : int { exit_verified = 0, exit_failed = 1, exit_bad_usage = 2 };

constexpr int64_t max_dimension = std::numeric_limits<int64_t>::max() / 4;

struct FileUse {
  std::string parameter, path;
  bool is_output = false;
};

struct CommonOptions {
  Options settings;
  std::vector<std::pair<std::string, std::string>> variables;  // The same settings, for an environment.
  bool json = false;
  std::vector<std::string> program_arguments;  // For a command that takes a program and its arguments.
  std::vector<std::string> input_files;        // For a command that takes files.
  std::string output;                          // The file for the JSON results.
  std::string command, command_line;
  std::vector<FileUse> files;  // All that the command reads or writes.
};

// The drop-in and libclBLAS read their settings from the environment.
inline void export_settings(const CommonOptions& common) {
  for (const auto& [variable, value] : common.variables) setenv(variable.c_str(), value.c_str(), 1);
}

struct Flag {
  std::string name;   // Such as "--repeat" or "-n".
  std::string value;  // The value's placeholder in the help. Empty for a switch.
  std::string help;
  // Throws std::invalid_argument with the expected format, like the parsers in parse.hpp.
  std::function<void(const std::string&)> store;
  std::string excludes = {};          // An earlier flag that cannot be given with this one.
  const std::string* path = nullptr;  // Where a file flag stores its value.
  bool is_output = false;
};

// Each command also gets a flag for each of the library's settings. The flags store into options that `run`
// keeps alive through a shared_ptr.
struct Command {
  std::string name;
  std::string help;
  std::vector<Flag> flags;
  std::function<ExitCode(const CommonOptions&)> run;
  // The first positional argument and all later ones go to CommonOptions::program_arguments. Such a command
  // has no --json.
  bool takes_program = false;
  std::string example = {};  // Arguments for --help to show.
  bool takes_files = false;  // The positional arguments go to CommonOptions::input_files.
};

inline Flag make_switch_flag(std::string name, std::string help, bool& target) {
  return {std::move(name), "", std::move(help), [&target](const std::string&) { target = true; }};
}

// `target` is an integer, or an optional one.
template <class T>
Flag make_integer_flag(std::string name, std::string help, T& target, int64_t min_value,
                       int64_t max_value = max_dimension) {
  return {std::move(name), "N", std::move(help), [&target, min_value, max_value](const std::string& text) {
            target = static_cast<T>(parse_integer(text, min_value, max_value));
          }};
}

inline Flag make_file_flag(std::string name, std::string help, std::string& target) {
  return {std::move(name),
          "FILE",
          std::move(help),
          [&target](const std::string& text) {
            if (text.empty()) throw std::invalid_argument("a file name");
            target = text;
          },
          "",
          &target};
}

template <class T>
using Choices = std::vector<std::pair<std::string_view, T>>;

template <class T>
T parse_choice(std::string_view text, const Choices<T>& choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (to_lower(trim(text)) == name) return choice;
    names.append(names.empty() ? "one of " : ", ").append(name);
  }
  throw std::invalid_argument(names);
}

// The help and the shells' completion show the choices. `target` is a T, or an optional one.
template <class T>
Flag make_choice_flag(std::string name, std::string help, auto& target, Choices<T> choices,
                      std::string excludes = {}) {
  std::string names;
  for (const auto& choice : choices) names.append(names.empty() ? "" : "|").append(choice.first);
  return {std::move(name), names, std::move(help),
          [&target, choices = std::move(choices)](const std::string& text) {
            target = parse_choice<T>(text, choices);
          },
          std::move(excludes)};
}

// Whether an allocation on the device reduces the available host memory.
inline bool allocates_host_memory(const DeviceInfo& device) {
  return device.uses_host_cores || device.shares_host_memory;
}

// For setup and sensors only: timed calls go through the public API.
inline Caldgemm& get_engine(const Context& context) { return context.handle()->engine; }

}  // namespace caldgemm::bench
