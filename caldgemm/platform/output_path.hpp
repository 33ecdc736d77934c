// The names of output files.
#pragma once

#include <string>
#include <string_view>

namespace caldgemm {

std::string get_host_name();

// Replaces %p with the process id, %h with the host name and %r with the launcher's rank, or 0.
std::string expand_output_path(std::string_view pattern);

// Whether writing to one path would change the regular file at the other, which need not exist yet. It
// resolves relative paths, hard links and symbolic links, also dangling ones.
bool is_same_file(const std::string& first, const std::string& second);

// Whether `path` names an open descriptor, such as /dev/stdout. Writers append to those, since truncating a
// redirected stream would lose its earlier output.
bool is_descriptor_path(std::string_view path);

// Throws CALDGEMM_INVALID_SETTING, naming `parameter`, unless the file can be created or replaced.
void require_writable(std::string_view parameter, const std::string& file);

}  // namespace caldgemm
