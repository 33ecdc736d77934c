// Only this file includes CLI11, which is slow to compile.
#include "tools/dgemm_bench/command_line.hpp"

#include <fmt/core.h>

#include <CLI/CLI.hpp>

#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/common_flags.hpp"
#include "tools/dgemm_bench/output/files.hpp"

namespace caldgemm::bench {
namespace {

CLI::Option* declare_flag(CLI::App& app, const Flag& flag) {
  const auto store_checked = [flag](const std::string& text) {
    try {
      flag.store(text);
    } catch (const std::invalid_argument& expected) {
      throw_error(CALDGEMM_INVALID_ARGUMENT, "{} is \"{}\"; expected {}", flag.name, text, expected.what());
    }
  };
  const auto set_switch = [store_checked] { store_checked(""); };
  CLI::Option* option =
      flag.value.empty()
          ? app.add_flag_callback(flag.name, set_switch, flag.help)
          : app.add_option_function<std::string>(flag.name, store_checked, flag.help)->type_name(flag.value);
  return flag.excludes.empty() ? option : option->excludes(app.get_option(flag.excludes));
}

void declare_command(CLI::App& app, const Command& command, CommonOptions& common) {
  if (command.takes_program) {
    app.add_option("program", common.program_arguments, "A program and its arguments")->required();
    app.positionals_at_end();
  }
  if (command.takes_files)
    app.add_option("files", common.input_files, "The files to read")->type_name("FILE")->required();
  for (const Flag& flag : list_command_flags(command, common)) declare_flag(app, flag);
  for (const Flag& flag : make_setting_flags(common)) declare_flag(app, flag)->group("");
  app.footer(
      fmt::format("Example: dgemm_bench {} {}\nFor settings such as --devices, see dgemm_bench --help.",
                  command.name, command.example));
}

std::string format_main_footer(CommonOptions& common) {
  std::string text = "Settings, which each command takes:\n";
  for (const Flag& flag : make_setting_flags(common))
    text += fmt::format("  {:27} {}\n", flag.name + " " + flag.value, flag.help);
  return fmt::format("{}\n{}\nExit status: {}", text, default_command_note, exit_status_note);
}

}  // namespace

ExitCode run_command_line(const std::vector<Command>& commands, const std::vector<std::string>& arguments,
                          const std::string& command_line) {
  CLI::App app(std::string(program_summary), "dgemm_bench");
  app.set_version_flag("--version", caldgemm_version());
  app.require_subcommand(1);
  CommonOptions common;
  common.command_line = command_line;
  app.footer(format_main_footer(common));
  std::string names;
  // A benchmark stops at the temperature limit, since waiting would distort its timings.
  common.settings.set("cooling_time", "0");
  for (const Command& command : commands) {
    declare_command(*app.add_subcommand(command.name, command.help), command, common);
    names += (names.empty() ? "" : ", ") + command.name;
  }
  try {
    app.parse(std::vector(arguments.rbegin(), arguments.rend()));
  } catch (const CLI::ParseError& error) {
    if (app.get_subcommands().empty() && error.get_exit_code() != 0) {
      throw_error(CALDGEMM_INVALID_ARGUMENT, "there is no command \"{}\"; expected one of {}",
                  arguments.front(), names);
    }
    return app.exit(error) == 0 ? exit_verified : exit_bad_usage;
  }
  common.command = app.get_subcommands().front()->get_name();
  const Command& command = *std::ranges::find(commands, common.command, &Command::name);
  for (const Flag& flag : list_command_flags(command, common)) {
    if (flag.path != nullptr) common.files.push_back({flag.name, *flag.path, flag.is_output});
  }
  check_file_conflicts(common);
  return command.run(common);
}

}  // namespace caldgemm::bench
