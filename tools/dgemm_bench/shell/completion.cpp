#include "tools/dgemm_bench/shell/completion.hpp"

#include <algorithm>

#include "tools/dgemm_bench/common_flags.hpp"

namespace caldgemm::bench {
namespace {

constexpr const char* complete_files = ":files\n";
constexpr const char* complete_programs = ":programs\n";

std::string format_candidate(std::string_view prefix, std::string_view word, std::string_view help = "") {
  return word.starts_with(prefix) ? std::string(word).append("\t").append(help).append("\n") : "";
}

// Of flags or of commands.
template <class Named>
std::string complete_name(const std::vector<Named>& entries, std::string_view prefix) {
  std::string lines;
  for (const Named& entry : entries) lines += format_candidate(prefix, entry.name, entry.help);
  return lines;
}

std::string complete_value(const Flag& flag, std::string_view prefix) {
  if (flag.value == "FILE" || flag.value == "DIRECTORY") return complete_files;
  std::string lines;
  if (const auto choices = split(flag.value, '|'); choices.size() > 1) {
    for (const std::string_view choice : choices) lines += format_candidate(prefix, choice);
  }
  return lines;
}

// `preceding` holds the complete arguments after the command's name.
std::string complete_command(const Command& command, std::span<const std::string> preceding,
                             std::string_view prefix) {
  CommonOptions unused;
  std::vector<Flag> flags = list_command_flags(command, unused);
  std::ranges::move(make_setting_flags(unused), std::back_inserter(flags));
  flags.push_back({"--help", "", "List the flags", {}});

  for (size_t i = 0; i < preceding.size(); ++i) {
    if (command.takes_program && preceding[i] == "--")
      return i + 1 == preceding.size() ? complete_programs : complete_files;
    if (command.takes_program && !preceding[i].starts_with('-')) return complete_files;
    const auto flag = std::ranges::find(flags, preceding[i], &Flag::name);
    const bool takes_value = flag != flags.end() && !flag->value.empty();
    if (takes_value && ++i == preceding.size()) return complete_value(*flag, prefix);
  }
  if (command.takes_files && !prefix.starts_with('-')) return complete_files;
  return command.takes_program && !prefix.starts_with('-') ? complete_programs : complete_name(flags, prefix);
}

}  // namespace

std::string list_completions(const std::vector<Command>& commands, std::span<const std::string> typed) {
  if (typed.empty()) return "";
  const std::string& prefix = typed.back();
  const std::span preceding = typed.first(typed.size() - 1);
  if (typed.front().starts_with('-')) {
    return complete_command(commands.front(), preceding, prefix) +
           (preceding.empty() ? format_candidate(prefix, "--version", "Print the version") : "");
  }
  if (preceding.empty()) return complete_name(commands, prefix);
  const auto command = std::ranges::find(commands, preceding.front(), &Command::name);
  return command == commands.end() ? "" : complete_command(*command, preceding.subspan(1), prefix);
}

}  // namespace caldgemm::bench
