#include "hpl-patch/input_file.hpp"

#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"

namespace caldgemm::hpl {
namespace {

// Only rank 0 opens HPL's files. Another rank's report would overwrite the input too.
std::vector<std::string> hpl_files{"HPL.dat"};

}  // namespace

void record_hpl_file(const std::string& path) { hpl_files.push_back(path); }

void require_distinct_exit_files(const Settings& settings) {
  for (const auto& [name, pattern] : {std::pair("report (CALDGEMM_REPORT)", settings.report),
                                      std::pair("trace (CALDGEMM_TRACE)", settings.trace)}) {
    for (const std::string& file : hpl_files) {
      if (!pattern.empty() && is_same_file(expand_output_path(pattern), file))
        throw_error(CALDGEMM_INVALID_SETTING, "{} is \"{}\", which would overwrite HPL's file {}", name,
                    pattern, file);
    }
  }
}

void check_input_file(const std::string& path) {
  // Two lines of free text and the output file's name come first.
  constexpr int first_numeric_line = 4, line_count = 31;
  std::ifstream file(path);
  // HPC Challenge has defaults for a missing hpccinf.txt.
  if (!file && path != "HPL.dat") return;
  if (!file) {
    throw_error(CALDGEMM_INVALID_ARGUMENT,
                "cannot open {}; `dgemm_bench linpack --write-hpl-dat HPL.dat` writes one",
                std::filesystem::absolute(path).string());
  }
  std::string line;
  for (int number = 1; number <= line_count; ++number) {
    if (!std::getline(file, line))
      throw_error(CALDGEMM_INVALID_ARGUMENT, "{} has {} lines; expected {}", path, number - 1, line_count);
    double value = 0;
    if (number < first_numeric_line || std::istringstream(line) >> value) continue;
    throw_error(
        CALDGEMM_INVALID_ARGUMENT,
        "line {} of {} is \"{}\"; expected a number. HPL reads the file by line number, so it must have "
        "no blank lines or comment lines",
        number, path, line);
  }
}

}  // namespace caldgemm::hpl
