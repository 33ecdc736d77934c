// A command's JSON results, for --json and --output.
#pragma once

#include "tools/dgemm_bench/command.hpp"
#include "tools/dgemm_bench/output/text.hpp"

namespace caldgemm::bench {

// Adds the host, time, version, command line, CPU model and the UUIDs of `devices` to `result`.
void add_provenance(const CommonOptions& common, Json& result, const std::vector<DevicePtr>& devices);

// Appends one line to the --output file, if there is one.
void append_to_output(const CommonOptions& common, std::string_view line);

// Adds the provenance, prints the result with --json, and appends it to the --output file.
void write_result(const CommonOptions& common, Json result, const std::vector<DevicePtr>& devices);

}  // namespace caldgemm::bench
