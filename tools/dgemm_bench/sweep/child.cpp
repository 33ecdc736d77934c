#include "tools/dgemm_bench/sweep/child.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <fstream>
#include <sstream>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/programs.hpp"

namespace caldgemm::bench {
namespace {

std::vector<std::string> make_command(const Invocation& invocation, const CpuSet& cpus) {
  std::vector<std::string> arguments{"env"};
  for (const auto& [name, value] : invocation.variables)
    arguments.push_back(fmt::format("{}={}", name, value));
  arguments.insert(arguments.end(), {"taskset", "-c", to_string(cpus)});
  arguments.insert(arguments.end(), invocation.arguments.begin(), invocation.arguments.end());
  return arguments;
}

}  // namespace

ChildOutcome run_child(const Invocation& invocation, const CpuSet& cpus, double seconds) {
  constexpr int timeout_status = 124;
  const TemporaryDirectory directory;
  for (const auto& [name, text] : invocation.inputs) std::ofstream(directory.path() / name) << text;
  std::vector<std::string> arguments = make_command(invocation, cpus);
  arguments.insert(arguments.begin(), {"env", "--chdir", directory.path(), "timeout", "--foreground",
                                       "--kill-after=5", fmt::format("{:.2f}", std::max(seconds, 0.01))});

  const std::string output_path = directory.path() / "stdout";
  posix_spawn_file_actions_t actions{};
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output_path.c_str(), O_WRONLY | O_CREAT,
                                   S_IRUSR | S_IWUSR);
  pid_t child = 0;
  const int error = spawn_program(child, arguments, &actions, nullptr);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  rusage usage{};
  if (error != 0 || wait4(child, &status, 0, &usage) != child)
    throw_error(CALDGEMM_SYSTEM_ERROR, "cannot run env: {}", std::strerror(error != 0 ? error : errno));

  ChildOutcome outcome;
  outcome.status = to_shell_status(status);
  outcome.timed_out = outcome.status == timeout_status;
  outcome.peak_bytes = static_cast<double>(usage.ru_maxrss * kibibyte);
  for (const auto& file : std::filesystem::directory_iterator(directory.path())) {
    if (!file.is_regular_file() || invocation.inputs.contains(file.path().filename())) continue;
    std::ostringstream text;
    text << std::ifstream(file.path()).rdbuf();
    outcome.output.insert(file.path().filename() == "stdout" ? 0 : outcome.output.size(), text.str());
  }
  return outcome;
}

std::string format_shell_command(const Invocation& invocation, const CpuSet& cpus) {
  std::string line;
  for (const std::string& argument : make_command(invocation, cpus))
    line.append(line.empty() ? "" : " ").append(quote_for_shell(argument));
  return line;
}

}  // namespace caldgemm::bench
