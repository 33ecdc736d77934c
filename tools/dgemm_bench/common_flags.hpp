// The flags and texts common to all commands, for --help, the manual page and shell completion.
#pragma once

#include <string_view>

#include "tools/dgemm_bench/command.hpp"

namespace caldgemm::bench {

constexpr std::string_view program_summary =
    "Benchmarks and checks caldgemm and the machine that it runs on.";
constexpr std::string_view default_command_note =
    "With no command, it runs gemm, and also takes the common flags of the original dgemm_bench.";
constexpr std::string_view exit_status_note =
    "0 done and verified, 1 a failed check or a device fault, 2 bad usage or an unusable setting.";

constexpr double default_tolerance = 0.1;
// Takes a percentage, and stores it as a fraction.
Flag make_tolerance_flag(std::string_view help, double& tolerance);

// The command's own flags, and --json if it supports that.
std::vector<Flag> list_command_flags(const Command& command, CommonOptions& common);
// One for each of the library's settings. All commands take them.
std::vector<Flag> make_setting_flags(CommonOptions& common);

}  // namespace caldgemm::bench
