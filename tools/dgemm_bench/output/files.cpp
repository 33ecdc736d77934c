#include "tools/dgemm_bench/output/files.hpp"

#include <algorithm>
#include <filesystem>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"

namespace caldgemm::bench {

Flag make_output_flag(const std::string& name, std::string help, std::string& path) {
  Flag flag = make_file_flag(name, std::move(help), path);
  flag.store = [name, &path, store = flag.store](const std::string& text) {
    store(expand_output_path(text));
    require_writable(name, path);
  };
  flag.is_output = true;
  return flag;
}

void check_file_conflicts(CommonOptions& common) {
  std::vector<FileUse>& files = common.files;
  const Settings settings = common.settings.handle()->resolve();
  files.push_back({"report (CALDGEMM_REPORT)", expand_output_path(settings.report), true});
  files.push_back({"trace (CALDGEMM_TRACE)", expand_output_path(settings.trace), true});
  for (const std::string& path : common.input_files) files.push_back({"the input", path});
  for (const std::string& argument : common.program_arguments) {
    files.push_back({"the program's argument", argument});
    if (const size_t equals = argument.find('='); equals != std::string::npos)
      files.push_back({"the program's argument", argument.substr(equals + 1)});
  }
  for (const char* stream : {"/dev/stdin", "/dev/stdout", "/dev/stderr"})
    files.push_back({"the redirected stream", stream});
  std::erase_if(files, [](const FileUse& file) { return file.path.empty(); });

  for (const FileUse& output : files) {
    for (const FileUse& other : output.is_output ? std::span(files) : std::span<FileUse>()) {
      const bool both_append = is_descriptor_path(output.path) && is_descriptor_path(other.path);
      if (&other == &output || both_append || !is_same_file(output.path, other.path)) continue;
      throw_error(CALDGEMM_INVALID_ARGUMENT,
                  R"({} "{}" and {} "{}" are the same file, which would be overwritten)", output.parameter,
                  output.path, other.parameter, other.path);
    }
  }
}

std::string create_backup(const std::string& path, const CommonOptions& common) {
  namespace fs = std::filesystem;
  std::error_code error;
  if (is_descriptor_path(path) || !fs::is_regular_file(path, error)) return "";
  std::string backup = path + ".bak";
  const auto is_backup = [&](const FileUse& file) { return is_same_file(backup, file.path); };
  for (int index = 1; fs::exists(fs::symlink_status(backup)) || std::ranges::any_of(common.files, is_backup);)
    backup = fmt::format("{}.bak.{}", path, index++);
  if (!fs::copy_file(path, backup, error))
    throw_error(CALDGEMM_INVALID_ARGUMENT, "cannot back up {} to {}: {}", path, backup, error.message());
  return backup;
}

}  // namespace caldgemm::bench
