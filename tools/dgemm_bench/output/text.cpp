#include "tools/dgemm_bench/output/text.hpp"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"
#include "caldgemm/platform/parse.hpp"

namespace caldgemm::bench {
namespace {

std::string escape(std::string_view text, const std::map<char, std::string_view>& escapes) {
  std::string result;
  for (const char& c : make_printable(text))
    result += escapes.contains(c) ? escapes.at(c) : std::string_view(&c, 1);
  return result;
}

}  // namespace

std::string dump_as_valid_utf8(const Json& value) {
  return value.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string make_printable(std::string_view text) {
  auto valid = Json::parse(dump_as_valid_utf8(text)).get<std::string>();
  std::ranges::replace_if(
      valid, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, ' ');
  return valid;
}

std::string escape_html(std::string_view text) {
  return escape(text, {{'&', "&amp;"}, {'<', "&lt;"}, {'>', "&gt;"}, {'"', "&quot;"}, {'\'', "&#39;"}});
}

std::string quote_csv_field(std::string_view text) {
  const std::string field = escape(text, {{'"', "\"\""}});
  return fmt::format("\"{}{}\"", trim(field).find_first_of("=+-@") == 0 ? "'" : "", field);
}

std::string quote_prometheus_label(std::string_view text) {
  return fmt::format("\"{}\"", escape(text, {{'"', "\\\""}, {'\\', "\\\\"}}));
}

std::string format_measurement(Measurement value, std::string_view unit, int decimals) {
  return value ? fmt::format("{:.{}f}{}{}", *value, decimals, unit.empty() ? "" : " ", unit) : "unknown";
}

Json to_json_value(Measurement value) { return value ? Json(*value) : Json(); }

void print_json_line(const Json& object) { fmt::print("{}\n", dump_as_valid_utf8(object)); }

void print_table(const Table& table) {
  if (table.size() < 2) return;
  std::vector<size_t> widths(table.front().size());
  for (const auto& row : table) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const auto& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i)
      line += fmt::format("{:{}}", make_printable(row[i]), widths[i] + 2);
    fmt::print("{}\n", line.substr(0, line.find_last_not_of(' ') + 1));
  }
  fmt::print("\n");
}

std::string read_cpu_info(std::string_view key) {
  std::ifstream file("/proc/cpuinfo");
  for (std::string name, value; std::getline(file, name, ':') && std::getline(file, value);) {
    if (trim(name) == key) return std::string(trim(value));
  }
  return "";
}

void replace_file(const std::string& path, std::string_view contents) {
  namespace fs = std::filesystem;
  // Renaming would destroy a link, or a device such as /dev/stdout.
  const fs::file_status status = fs::symlink_status(path);
  const bool in_place = fs::exists(status) && !fs::is_regular_file(status);
  const std::string written = in_place ? path : fmt::format("{}.{}.tmp", path, getpid());
  if (!(std::ofstream(written, is_descriptor_path(path) ? std::ios::app : std::ios::trunc)
        << contents << std::flush)) {
    const std::string cause = std::strerror(errno);
    if (!in_place) (void)std::remove(written.c_str());
    throw_error(CALDGEMM_SYSTEM_ERROR, "cannot write {}: {}", path, cause);
  }
  if (!in_place) fs::rename(written, path);
}

}  // namespace caldgemm::bench
