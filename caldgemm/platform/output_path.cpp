#include "caldgemm/platform/output_path.hpp"

#include <sys/utsname.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <filesystem>

#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {
namespace {

// MPI launchers come first: under one, SLURM_PROCID is that of the batch script or the launcher's daemon.
std::string get_launcher_rank() {
  for (const char* variable :
       {"OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "PALS_RANKID", "SLURM_PROCID"}) {
    if (const char* rank = std::getenv(variable)) return rank;
  }
  return "0";
}

// weakly_canonical() does not follow a dangling link, but opening it for writing does.
std::filesystem::path resolve_links(const std::string& name) {
  constexpr int max_link_count = 40;
  std::error_code error;
  std::filesystem::path path = std::filesystem::absolute(name);
  for (int i = 0; i < max_link_count && std::filesystem::is_symlink(path, error); ++i)
    path = path.parent_path() / std::filesystem::read_symlink(path, error);
  const std::filesystem::path resolved = std::filesystem::weakly_canonical(path, error);
  return error ? path : resolved;
}

}  // namespace

std::string get_host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string expand_output_path(std::string_view pattern) {
  std::string path;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const std::string_view token = pattern.substr(i, 2);
    if (token == "%p" || token == "%h" || token == "%r") {
      path += token == "%p"   ? std::to_string(getpid())
              : token == "%h" ? get_host_name()
                              : get_launcher_rank();
      ++i;
    } else {
      path += pattern[i];
    }
  }
  return path;
}

bool is_same_file(const std::string& first, const std::string& second) {
  std::error_code error;
  if (!std::filesystem::exists(first, error)) return resolve_links(first) == resolve_links(second);
  return std::filesystem::is_regular_file(first, error) && std::filesystem::equivalent(first, second, error);
}

bool is_descriptor_path(std::string_view path) {
  return path == "/dev/stdout" || path == "/dev/stderr" || path.starts_with("/dev/fd/");
}

void require_writable(std::string_view parameter, const std::string& file) {
  const std::filesystem::path path = std::filesystem::absolute(file);
  std::error_code ignored;
  const bool is_directory = std::filesystem::is_directory(path, ignored);
  const bool exists = std::filesystem::exists(path, ignored);
  if (is_directory || access((exists ? path : path.parent_path() / ".").c_str(), W_OK) != 0) {
    throw_error(CALDGEMM_INVALID_SETTING, "{} is \"{}\", which cannot be written: {}", parameter, file,
                std::strerror(is_directory ? EISDIR : errno));
  }
}

}  // namespace caldgemm
