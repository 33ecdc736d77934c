// A check of HPL.dat. HPL reads it by line number, and misreads all that follows a blank line or a comment.
#pragma once

#include <string>

#include "caldgemm/platform/settings.hpp"

namespace caldgemm::hpl {

// Throws CALDGEMM_INVALID_ARGUMENT with the first line that should begin with a number and does not.
void check_input_file(const std::string& path);

// Notes a file that HPL reads or writes.
void record_hpl_file(const std::string& path);
// Throws CALDGEMM_INVALID_SETTING if the report or the trace would overwrite one of those.
void require_distinct_exit_files(const Settings& settings);

}  // namespace caldgemm::hpl
