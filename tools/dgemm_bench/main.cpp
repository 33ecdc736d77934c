// dgemm_bench's list of commands, and its exit status.
#include <cstdio>

#include "tools/dgemm_bench/blas/blas_command.hpp"
#include "tools/dgemm_bench/cluster/compare_command.hpp"
#include "tools/dgemm_bench/command_line.hpp"
#include "tools/dgemm_bench/gemm/batch_command.hpp"
#include "tools/dgemm_bench/gemm/gemm_command.hpp"
#include "tools/dgemm_bench/gemm/legacy_flags.hpp"
#include "tools/dgemm_bench/gemm/routine_command.hpp"
#include "tools/dgemm_bench/health/devices_command.hpp"
#include "tools/dgemm_bench/health/monitor_command.hpp"
#include "tools/dgemm_bench/health/torture_command.hpp"
#include "tools/dgemm_bench/linpack/linpack_command.hpp"
#include "tools/dgemm_bench/programs.hpp"
#include "tools/dgemm_bench/run_command.hpp"
#include "tools/dgemm_bench/shell/completion.hpp"
#include "tools/dgemm_bench/shell/manual.hpp"
#include "tools/dgemm_bench/sweep/sweep_command.hpp"
#include "tools/dgemm_bench/tune_command.hpp"

namespace caldgemm::bench {
namespace {

ExitCode run_arguments(std::vector<std::string> arguments) {
  const std::vector<Command> commands{
      make_gemm_command(),    make_linpack_command(), make_batch_command(),   make_routine_command(),
      make_sweep_command(),   make_blas_command(),    make_devices_command(), make_monitor_command(),
      make_torture_command(), make_compare_command(), make_tune_command(),    make_run_command(),
  };
  // The build runs --manual, and the shells run --complete.
  if (!arguments.empty() && (arguments.front() == "--manual" || arguments.front() == "--complete")) {
    const std::string text = arguments.front() == "--manual"
                                 ? format_manual_page(commands)
                                 : list_completions(commands, std::span(arguments).subspan(1));
    return std::fputs(text.c_str(), stdout) < 0 ? exit_failed : exit_verified;
  }
  std::string command_line = "dgemm_bench";
  for (const std::string& argument : arguments) command_line += " " + quote_for_shell(argument);
  if (!arguments.empty() && arguments.front() == "help") {
    arguments.erase(arguments.begin());
    arguments.emplace_back("--help");
  }
  const auto is_command_or_help = [](const std::string& argument) {
    return !argument.starts_with('-') || argument == "--help" || argument == "--version";
  };
  if (arguments.empty() || !is_command_or_help(arguments.front())) {
    arguments = translate_legacy_flags(arguments, make_gemm_command());
  }
  return run_command_line(commands, arguments, command_line);
}

}  // namespace
}  // namespace caldgemm::bench

int main(int argc, char** argv) {
  using namespace caldgemm::bench;
  // Line buffering, so that a pipe receives each result immediately.
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    return run_arguments({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "dgemm_bench: %s\n", error.what());
    const auto* library_error = dynamic_cast<const caldgemm::Error*>(&error);
    const bool is_fault = library_error == nullptr || library_error->status() == CALDGEMM_DEVICE_FAILURE ||
                          library_error->status() == CALDGEMM_SYSTEM_ERROR ||
                          library_error->status() == CALDGEMM_TOO_HOT;
    return is_fault ? exit_failed : exit_bad_usage;
  }
}
