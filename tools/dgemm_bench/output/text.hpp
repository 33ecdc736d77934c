// Escaping of untrusted text for each output format, and formatting of optional measurements.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "caldgemm/monitor/sensor.hpp"

namespace caldgemm::bench {

using Json = nlohmann::ordered_json;

// The first row is the heading.
using Table = std::vector<std::vector<std::string>>;

// Valid UTF-8 without control characters, which a terminal would interpret.
std::string make_printable(std::string_view text);
std::string escape_html(std::string_view text);
// Quoted, and with an apostrophe before what a spreadsheet would take for a formula.
std::string quote_csv_field(std::string_view text);
std::string quote_prometheus_label(std::string_view text);

// Such as "61 C", or "unknown".
std::string format_measurement(Measurement value, std::string_view unit, int decimals = 0);
// A number, or null.
Json to_json_value(Measurement value);
std::string dump_as_valid_utf8(const Json& value);
void print_json_line(const Json& object);
// In aligned columns, followed by a blank line. Prints nothing if there is only the heading.
void print_table(const Table& table);

// The first CPU's value in /proc/cpuinfo; empty if absent.
std::string read_cpu_info(std::string_view key);
// Replaces the file atomically, through a temporary file.
void replace_file(const std::string& path, std::string_view contents);

}  // namespace caldgemm::bench
