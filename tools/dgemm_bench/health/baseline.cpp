#include "tools/dgemm_bench/health/baseline.hpp"

#include <cstring>
#include <fstream>
#include <nlohmann/json.hpp>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/output_path.hpp"

namespace caldgemm::bench {
namespace {

constexpr const char* baseline_format = "caldgemm torture baseline";
// Increment this when the format changes, or when a change of the load makes rates incomparable.
constexpr int baseline_version = 1;
constexpr size_t max_baseline_bytes = 1 << 20;

struct BaselineEntry {
  std::string id, model;
  int64_t tile_edge;
  double gflops;
};

[[noreturn]] void reject_baseline(const std::string& path, const std::string& cause) {
  throw_error(CALDGEMM_INVALID_ARGUMENT, "the baseline {} {}", path, make_printable(cause));
}

Json parse_baseline(const std::string& path) {
  std::ifstream file(path);
  std::string text(max_baseline_bytes, '\0');
  file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad())
    reject_baseline(path, fmt::format("cannot be read: {}", std::strerror(errno)));
  if (!file.eof()) reject_baseline(path, "exceeds 1 MiB");
  text = trim(std::string_view(text).substr(0, file.gcount()));
  if (text.empty()) reject_baseline(path, "is empty");
  try {
    return Json::parse(text);
  } catch (const Json::parse_error& error) {
    reject_baseline(path, error.byte > text.size()
                              ? fmt::format("is truncated: it ends after {} bytes", text.size())
                              : fmt::format("is not JSON in UTF-8: see byte {}", error.byte));
  }
}

std::vector<BaselineEntry> read_baseline(const std::string& path) {
  try {
    const Json file = parse_baseline(path);
    if (!file.contains("format") || file["format"] != baseline_format)
      reject_baseline(path, "was not written by torture --save-baseline");
    if (const auto version = file.at("version").get<double>(); version != baseline_version) {
      reject_baseline(path,
                      fmt::format("has format version {}, and this program reads version {}; save it again",
                                  version, baseline_version));
    }
    std::vector<BaselineEntry> entries;
    for (const Json& device : file.at("devices")) {
      entries.push_back({device.at("id"), device.at("model"), device.at("tile_edge"), device.at("gflops")});
      if (entries.back().gflops <= 0) reject_baseline(path, "has a rate that is not positive");
    }
    return entries;
  } catch (const Json::exception& error) {
    reject_baseline(path, fmt::format("is damaged: {}", error.what()));
  }
}

}  // namespace

void save_baseline(const std::string& path, const std::vector<DeviceRun>& runs) {
  Json file = {
      {"format", baseline_format}, {"version", baseline_version}, {"host", make_printable(get_host_name())}};
  for (const DeviceRun& run : runs) {
    file["devices"].push_back({{"id", run.info.id},
                               {"model", make_printable(run.model())},
                               {"tile_edge", run.shape.m},
                               {"gflops", to_json_value(run.gflops)}});
  }
  replace_file(path, file.dump(2) + '\n');
}

int64_t apply_baseline(const std::string& path, std::vector<DeviceRun>& runs) {
  const std::vector<BaselineEntry> entries = read_baseline(path);
  for (DeviceRun& run : runs) {
    const BaselineEntry* match = nullptr;
    for (const BaselineEntry& entry : entries) {
      if (entry.model == make_printable(run.model()) && (match == nullptr || entry.id == run.info.id))
        match = &entry;
    }
    if (match == nullptr) {
      reject_baseline(path, fmt::format("is from other hardware: it has no \"{}\", which {} is", run.model(),
                                        run.info.id));
    }
    if (match->tile_edge != run.shape.m && !run.error) {
      reject_baseline(path, fmt::format("was measured on tiles of {}, and {} would use {}; give it the same "
                                        "--tile-size and as much free memory",
                                        match->tile_edge, run.info.id, run.shape.m));
    }
    run.baseline_gflops = match->gflops;
  }
  return std::ssize(entries);
}

}  // namespace caldgemm::bench
