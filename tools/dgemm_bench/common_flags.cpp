#include "tools/dgemm_bench/common_flags.hpp"

#include <fmt/core.h>

#include "tools/dgemm_bench/output/files.hpp"

namespace caldgemm::bench {

Flag make_tolerance_flag(std::string_view help, double& tolerance) {
  return {"--tolerance", "PERCENT", fmt::format("{}. Default: {:g}", help, 100 * default_tolerance),
          [&tolerance](const std::string& text) {
            tolerance = parse_real(text.substr(0, text.find_last_not_of("% ") + 1), 0, 100) / 100;
          }};
}

std::vector<Flag> list_command_flags(const Command& command, CommonOptions& common) {
  std::vector<Flag> flags = command.flags;
  if (!command.takes_program) {
    // `monitor` has its own formats and files.
    if (command.name != "monitor")
      flags.insert(flags.begin(),
                   make_output_flag("--output", "Write the JSON to this file; %h is the host, %r the rank",
                                    common.output));
    flags.insert(flags.begin(), make_switch_flag("--json", "Print JSON, one object on a line", common.json));
  }
  return flags;
}

std::vector<Flag> make_setting_flags(CommonOptions& common) {
  std::vector<Flag> flags;
  for (const SettingDeclaration& setting : get_setting_declarations()) {
    const auto store = [&common, &setting](const std::string& text) {
      common.settings.set(std::string(setting.name), text);
      common.variables.emplace_back(setting.get_variable_name(), text);
    };
    const std::string help = fmt::format("{} [{}]", setting.help, setting.get_variable_name());
    flags.push_back({setting.get_flag_name(), std::string(setting.value), help, store});
  }
  return flags;
}

}  // namespace caldgemm::bench
