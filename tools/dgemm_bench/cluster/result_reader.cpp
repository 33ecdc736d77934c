#include "tools/dgemm_bench/cluster/result_reader.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <nlohmann/json.hpp>

#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm::bench {
namespace {

// Not `Json`: the linker could choose the unoptimised copies of that type's functions.
using InputJson = nlohmann::json;
using JsonType = InputJson::value_t;

// Null if `key` is absent or null. Throws if its value has another type than `type`.
const InputJson* find_member(const InputJson& object, const char* key, JsonType type) {
  if (!object.is_object())
    throw_error(CALDGEMM_INVALID_ARGUMENT, "has a JSON {} where an object is expected", object.type_name());
  const auto member = object.find(key);
  if (member == object.end() || member->is_null()) return nullptr;
  if (member->type() == type || (type == JsonType::number_float && member->is_number())) return &*member;
  throw_error(CALDGEMM_INVALID_ARGUMENT, R"(has "{}" of type {}; expected {})", key, member->type_name(),
              InputJson(type).type_name());
}

const InputJson& get_member(const InputJson& object, const char* key, JsonType type) {
  static const InputJson empty_object = InputJson::object();
  const InputJson* member = find_member(object, key, type);
  return member != nullptr ? *member : empty_object;
}

std::string get_string(const InputJson& object, const char* key) {
  const InputJson* member = find_member(object, key, JsonType::string);
  return member != nullptr ? member->get<std::string>() : "";
}

Measurement get_number(const InputJson& object, const char* key) {
  const InputJson* member = find_member(object, key, JsonType::number_float);
  if (member == nullptr) return std::nullopt;
  const auto value = member->get<double>();
  if (value < 0) throw_error(CALDGEMM_INVALID_ARGUMENT, R"(has "{}" of {}; expected at least 0)", key, value);
  return value;
}

void append_distinct(std::string& list, const std::string& item) {
  if (list.find(item) == std::string::npos) list += (list.empty() ? "" : " + ") + item;
}

class ResultParser {
 public:
  explicit ResultParser(const InputJson& result)
      : result_(result),
        record_{get_string(result, "host"), get_string(result, "command"), get_string(result, "cpu_model")} {
    if (record_.host.empty() || record_.command.empty()) {
      throw_error(CALDGEMM_INVALID_ARGUMENT,
                  R"(has no "host" or no "command"; expected the --output of dgemm_bench 0.4.0 or later)");
    }
  }

  ResultRecord parse() {
    read_findings();
    for (const InputJson& device : get_member(result_, "devices", JsonType::array)) read_device(device);
    record_.components.push_back({"", "", record_.gpu_model.empty() ? record_.cpu_model : record_.gpu_model});
    if (record_.command == "torture") {
      read_torture();
    } else if (record_.command == "devices") {
      require_member("devices", JsonType::array);
    } else {
      read_benchmark();
    }
    return std::move(record_);
  }

 private:
  void require_member(const char* key, JsonType type) const {
    if (find_member(result_, key, type) == nullptr)
      throw_error(CALDGEMM_INVALID_ARGUMENT, R"(is from {}, and has no "{}" to compare)", record_.command,
                  key);
  }

  static void add_sample(Component& component, Metric metric, std::string quantity, Measurement value) {
    if (value)
      component.samples.push_back({metric, std::move(quantity), *value / (metric == Metric::link ? 1e9 : 1)});
  }

  static void add_sensor_samples(Component& device, const InputJson& summary, const std::string& load) {
    add_sample(device, Metric::temperature, "temperature in " + load,
               get_number(summary, "max_temperature_celsius"));
    add_sample(device, Metric::power, "power in " + load, get_number(summary, "mean_power_watts"));
  }

  void add_failure(const char* kind, const std::string& subject, std::string text) {
    record_.findings.push_back({Severity::failure, kind, subject, std::move(text)});
  }

  void read_findings() {
    for (const InputJson& finding : get_member(result_, "findings", JsonType::array)) {
      const std::string name = get_string(finding, "severity");
      const Severity severity = name == "note"      ? Severity::note
                                : name == "warning" ? Severity::warning
                                                    : Severity::failure;
      record_.findings.push_back({severity, get_string(finding, "kind"), get_string(finding, "subject"),
                                  get_string(finding, "text"), get_string(finding, "advice")});
    }
  }

  void read_device(const InputJson& entry) {
    const std::string id = get_string(entry, "id");
    const std::string backend = id.substr(0, id.find(':'));
    Component& device = record_.components.emplace_back(
        Component{id, get_string(entry, "uuid"), fmt::format("{} ({})", get_string(entry, "name"), backend)});
    if (backend == "host") {
      device.model = record_.cpu_model;
    } else {
      // A benchmark lists its UUIDs apart from its devices.
      const InputJson& uuids = get_member(result_, "gpu_uuids", JsonType::array);
      if (!entry.contains("uuid") && record_.gpus.size() < uuids.size())
        device.uuid = uuids[record_.gpus.size()].get<std::string>();
      record_.gpus.push_back(device.uuid.empty() ? id : device.uuid);
      append_distinct(record_.gpu_model, device.model);
    }
    add_sample(device, Metric::rate, "rate in torture", get_number(entry, "gflops"));
    add_sample(device, Metric::rate, "rate of the kernel", get_number(entry, "kernel_gflops"));
    add_sensor_samples(device, entry, "torture");
    const InputJson& link = get_member(entry, "link_bytes_per_second", JsonType::object);
    add_sample(device, Metric::link, "link to the device", get_number(link, "up"));
    add_sample(device, Metric::link, "link to the host", get_number(link, "down"));
    add_sample(device, Metric::link, "link capacity", get_number(link, "capacity"));
    // The power of `devices` is one sample between two loads, so only its limit is comparable.
    const InputJson& sensors = get_member(entry, "sensors", JsonType::object);
    add_sample(device, Metric::temperature, "temperature", get_number(sensors, "temperature_celsius"));
    add_sample(device, Metric::power, "power limit", get_number(sensors, "power_limit_watts"));
    if (const Measurement count = get_number(sensors, "ecc_uncorrected"); count > 0.0)
      add_failure("ecc", id, fmt::format("{} uncorrected ECC error(s)", *count));
    if (const Measurement count = get_number(entry, "wrong_iterations"); count > 0.0)
      add_failure("wrong_result", id, fmt::format("{} wrong iteration(s)", *count));
  }

  void read_torture() {
    require_member("verdict", JsonType::string);
    const std::string verdict = get_string(result_, "verdict");
    if (verdict != "passed" && !has_failure(record_.findings))
      add_failure("verdict", "host", fmt::format(R"(the verdict of torture is "{}")", verdict));
    const InputJson& links = get_member(result_, "network_bytes_per_second", JsonType::object);
    for (auto link = links.begin(); link != links.end(); ++link)
      record_.links.emplace_back(link.key(), get_number(links, link.key().c_str()).value_or(0) / 1e9);
  }

  // Such as "gemm m=4096 n=4096 k=1024 NN column pinned api".
  [[nodiscard]] std::string describe_case() const {
    std::string text = record_.command;
    for (const char* key : {"m", "n", "k", "count", "ranks"}) {
      if (const Measurement value = get_number(result_, key)) text += fmt::format(" {}={}", key, *value);
    }
    for (const char* key :
         {"routine", "data", "precision", "transposes", "layout", "memory", "interface", "arithmetic"}) {
      if (const std::string value = get_string(result_, key); !value.empty()) text += " " + value;
    }
    return text;
  }

  void read_benchmark() {
    require_member("gflops", JsonType::number_float);
    const std::string load = describe_case();
    std::vector<Component>& components = record_.components;
    // The rate of a run on one device is that device's.
    add_sample(components.size() == 2 ? components.front() : components.back(), Metric::rate,
               "rate in " + load, get_number(result_, "gflops"));
    for (const InputJson& summary : get_member(result_, "sensors", JsonType::array)) {
      const auto device = std::ranges::find(components, get_string(summary, "id"), &Component::id);
      if (device != components.end()) add_sensor_samples(*device, summary, load);
    }
    // "verified" is also false for a product that was not checked.
    const InputJson* verified = find_member(result_, "verified", JsonType::boolean);
    const bool was_checked = result_.contains("error_over_bound") || result_.contains("residual");
    if (was_checked && verified != nullptr && !verified->get<bool>())
      add_failure("wrong_result", "host", "wrong result in " + load);
    if (get_number(result_, "device_faults") > 0.0)
      add_failure("device_fault", "host", "a device failed in " + load);
  }

  const InputJson& result_;
  ResultRecord record_;
};

void read_value(const InputJson& value, std::vector<ResultRecord>& records) {
  // The output of `torture` on several hosts holds the result of each.
  const InputJson* results = value.is_array() ? &value : find_member(value, "results", JsonType::array);
  if (results == nullptr) return records.push_back(ResultParser(value).parse());
  for (const InputJson& result : *results) records.push_back(ResultParser(result).parse());
}

}  // namespace

void read_results(std::istream& input, std::vector<ResultRecord>& records) {
  const size_t first_index = records.size();
  std::string cause;
  try {
    for (InputJson value; (input >> std::ws).good();) {
      input >> value;
      read_value(value, records);
    }
  } catch (const InputJson::parse_error& error) {
    cause = input.eof() ? "is truncated" : fmt::format("is not JSON in UTF-8: see its byte {}", error.byte);
  } catch (const InputJson::exception& error) {
    cause = fmt::format("is damaged: {}", error.what());
  } catch (const Error& error) {
    cause = error.what();
  }
  if (!cause.empty())
    throw_error(CALDGEMM_INVALID_ARGUMENT, "result {} {}", records.size() - first_index + 1, cause);
  if (!input.eof()) throw_error(CALDGEMM_INVALID_ARGUMENT, "cannot be read: {}", std::strerror(errno));
  if (records.size() == first_index) throw_error(CALDGEMM_INVALID_ARGUMENT, "is empty");
}

}  // namespace caldgemm::bench
