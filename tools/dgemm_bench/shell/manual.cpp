#include "tools/dgemm_bench/shell/manual.hpp"

#include <fmt/core.h>

#include "tools/dgemm_bench/common_flags.hpp"

namespace caldgemm::bench {
namespace {

// Prevents a line from being read as a roff request, and keeps hyphens as ASCII minus signs.
std::string escape_roff(std::string_view text) {
  std::string escaped = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\':
        escaped += "\\e";
        break;
      case '-':
        escaped += "\\-";
        break;
      case '|':  // A list of choices may be longer than a line.
        escaped += "|\\:";
        break;
      case '\n':
        escaped += ' ';
        break;
      default:
        escaped += c;
    }
  }
  return escaped;
}

std::string format_roff_list(const std::vector<Flag>& flags) {
  std::string list;
  for (const Flag& flag : flags) {
    list += fmt::format(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}{}\n", escape_roff(flag.name), escape_roff(flag.value),
                        escape_roff(flag.help),
                        flag.excludes.empty() ? "" : escape_roff(". Not with " + flag.excludes));
  }
  return list;
}

// The first line tells man the encoding.
constexpr std::string_view page_template = R"(.\" -*- coding: UTF-8 -*-
.TH DGEMM_BENCH 1 "" "caldgemm {version}" "User Commands"
.nh
.ad l
.SH NAME
dgemm_bench \- hybrid CPU and GPU DGEMM and Linpack benchmark
.SH SYNOPSIS
\fBdgemm_bench\fR [\fIcommand\fR] [\fIflags\fR] [\fIsettings\fR]
.br
\fBdgemm_bench\fR [\fIcommand\fR] \fB\-\-help\fR
.br
\fBdgemm_bench \-\-version\fR
.SH DESCRIPTION
{summary}
{default_command}
.SH COMMANDS
{commands}.SH SETTINGS
Each command takes these. A flag overrides the environment variable in brackets.
{settings}.SH EXIT STATUS
{exit_status}
.SH SEE ALSO
The manual in \fIshare/doc/caldgemm\fR, below the prefix of the installation.
)";

}  // namespace

std::string format_manual_page(const std::vector<Command>& commands) {
  CommonOptions unused;
  std::string sections;
  for (const Command& command : commands) {
    sections += fmt::format(".SS {}{}\n{}\n{}", command.name,
                            command.takes_program ? R"( \-\- \fIprogram arguments\fR)"
                            : command.takes_files ? R"( \fIFILE\fR...)"
                                                  : "",
                            escape_roff(command.help), format_roff_list(list_command_flags(command, unused)));
  }
  return fmt::format(page_template, fmt::arg("version", caldgemm_version()),
                     fmt::arg("summary", escape_roff(program_summary)),
                     fmt::arg("default_command", escape_roff(default_command_note)),
                     fmt::arg("commands", sections),
                     fmt::arg("settings", format_roff_list(make_setting_flags(unused))),
                     fmt::arg("exit_status", escape_roff(exit_status_note)));
}

}  // namespace caldgemm::bench
