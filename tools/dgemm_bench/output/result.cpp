#include "tools/dgemm_bench/output/result.hpp"

#include <fmt/chrono.h>

#include <cerrno>
#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>
#include <utility>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"

namespace caldgemm::bench {

void add_provenance(const CommonOptions& common, Json& result, const std::vector<DevicePtr>& devices) {
  result.update({{"host", get_host_name()},
                 {"time", fmt::format("{:%Y-%m-%dT%H:%M:%S}Z", fmt::gmtime(std::time(nullptr)))},
                 {"version", caldgemm_version()},
                 {"command", common.command},
                 {"command_line", common.command_line},
                 {"cpu_model", read_cpu_info("model name")}});
  result.emplace("gpu_uuids", Json::array());
  for (const DevicePtr& device : devices) {
    if (!device->get_info().uuid.empty()) result["gpu_uuids"].push_back(device->get_info().uuid);
  }
}

void append_to_output(const CommonOptions& common, std::string_view line) {
  if (common.output.empty()) return;
  // The file is truncated only at the first result, so a run that fails to start keeps the previous one.
  static bool has_written = false;
  const bool appends = std::exchange(has_written, true) || is_descriptor_path(common.output);
  std::ofstream file(common.output, appends ? std::ios::app : std::ios::trunc);
  if (!(file << line << '\n' << std::flush))
    throw_error(CALDGEMM_SYSTEM_ERROR, "cannot write {}: {}", common.output, std::strerror(errno));
}

void write_result(const CommonOptions& common, Json result, const std::vector<DevicePtr>& devices) {
  if (!common.json && common.output.empty()) return;
  add_provenance(common, result, devices);
  if (common.json) print_json_line(result);
  append_to_output(common, dump_as_valid_utf8(result));
}

}  // namespace caldgemm::bench
