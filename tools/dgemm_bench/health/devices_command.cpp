#include "tools/dgemm_bench/health/devices_command.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <nlohmann/json.hpp>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/device/generated_kernels.hpp"
#include "caldgemm/monitor/sysfs.hpp"
#include "caldgemm/platform/cgroup.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/health/diagnosis.hpp"
#include "tools/dgemm_bench/health/gpu_inventory.hpp"
#include "tools/dgemm_bench/health/monitor_formats.hpp"
#include "tools/dgemm_bench/output/result.hpp"

namespace caldgemm::bench {
namespace {

constexpr double kernel_trial_seconds = 0.25;

// Builds and tests generated kernels. A device without a working kernel moves to the skipped list.
std::map<std::string, KernelStatus> check_kernels(Selection& selection) {
  std::map<std::string, KernelStatus> statuses;
  std::erase_if(selection.devices, [&](const DevicePtr& device) {
    try {
      if (auto* kernels = get_generated_kernels(*device))
        statuses[device->get_info().id] = kernels->check_kernels();
      return false;
    } catch (const Error& error) {
      selection.skipped.push_back({device->get_info().id, error.what()});
      return true;
    }
  });
  return statuses;
}

HostFacts query_host_facts(const Selection& selection, const std::string& sysfs) {
  HostFacts host{get_process_cpus(), read_cpus(std::filesystem::path(sysfs) / "devices/system/cpu/online")};
  host.cores = count_cores(host.allowed);
  host.gpus = std::ranges::count_if(
      selection.devices, [](const DevicePtr& device) { return !device->get_info().uses_host_cores; });
  if (rlimit limit{}; getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
    host.memlock = limit.rlim_cur;
  host.blas_kernel = load_openblas().function<const char*()>("openblas_get_corename")();
  host.blas_kernel_forced = std::getenv("OPENBLAS_CORETYPE") != nullptr;
  host.cpu_flags = read_cpu_info("flags");
  return host;
}

Measurement to_giga(Measurement value) { return value ? Measurement(*value / 1e9) : std::nullopt; }

class DeviceReport {
 public:
  DeviceReport(Caldgemm& engine, bool should_measure)
      : engine_(engine),
        should_measure_(should_measure),
        selection_(engine.get_selection()),
        kernels_(check_kernels(selection_)),
        host_(query_host_facts(selection_, engine.get_settings().sysfs)) {}

  ExitCode run(const CommonOptions& common, std::optional<int64_t> expected_gpu_count) {
    // First, while no driver's threads are busy.
    if (should_measure_) host_.copy_rate = measure_host_copy();
    describe_host();
    for (const DevicePtr& device : selection_.devices) {
      const DeviceFacts facts = measure_device(*device);
      describe_device(facts);
      diagnose_device(facts, host_, engine_.get_settings().sysfs, findings_);
    }
    describe_skipped();
    check_unused_gpus(selection_.devices, engine_.get_sensors(), engine_.get_settings(), "unused_gpu",
                      Severity::warning, findings_);
    check_gpu_count(count_gpus(selection_.devices), expected_gpu_count, findings_);
    diagnose_host(host_, findings_);
    object_["findings"] = findings_to_json(findings_);
    write_result(common, object_, selection_.devices);
    if (!common.json) {
      fmt::print("{}\n{}", text_, findings_.empty() ? "No problems found.\n" : "");
      print_findings(findings_);
    }
    return has_failure(findings_) ? exit_failed : exit_verified;
  }

 private:
  DeviceFacts measure_device(Device& device) {
    DeviceFacts facts{device.get_info()};
    try {
      if (should_measure_ && facts.info.has_fp64)
        facts.flops = measure_kernel(device, kernel_trial_seconds, engine_.get_temperature_guard(device));
      if (should_measure_ && !facts.info.uses_host_cores)
        host_.link_rates += facts.link.emplace(measure_link(device)).up;
    } catch (const Error& error) {
      const bool is_out_of_memory = error.status() == CALDGEMM_OUT_OF_MEMORY;
      findings_.push_back({is_out_of_memory ? Severity::warning : Severity::failure, "not_measured",
                           facts.info.id, error.what(),
                           is_out_of_memory
                               ? "Stop the other users of the device."
                               : "Check its cooling and the kernel log, and run `dgemm_bench torture`."});
    }
    facts.reading = engine_.get_sensors().find_sensor(facts.info)->read(Detail::all);
    return facts;
  }

  void append_line(std::string_view subject, const std::string& line) {
    text_ += fmt::format("{:9} {}\n", subject, make_printable(line));
  }

  void describe_host() {
    const Measurement temperature = engine_.get_sensors().cpu->read(Detail::temperature).temperature;
    object_["cpu"] = {{"shares_work", selection_.cpu},
                      {"blas", describe_cpu_blas()},
                      {"cpus", to_string(host_.allowed)},
                      {"cores", host_.cores},
                      {"thread_limit", get_cpu_limit()},
                      {"copy_bytes_per_second", to_json_value(host_.copy_rate)},
                      {"temperature_celsius", to_json_value(temperature)}};
    object_["devices"] = Json::array();
    const Measurement quota = read_cpu_quota();
    if (quota) object_["cpu"]["quota"] = *quota;
    append_line("cpu", fmt::format("{} core(s), CPU set {}; {}{}", host_.cores, to_string(host_.allowed),
                                   describe_cpu_blas(), selection_.cpu ? "" : "; for small calls only"));
    append_line(
        "", fmt::format("{}temperature {}",
                        should_measure_ ? fmt::format("copies {}; ",
                                                      format_measurement(to_giga(host_.copy_rate), "GB/s", 1))
                                        : "",
                        format_measurement(temperature, "C")));
    if (quota) append_line("", fmt::format("limited by a cgroup quota of {:g} CPU(s)", *quota));
  }

  void describe_device(const DeviceFacts& facts) {
    const auto& [info, reading, flops, link] = facts;
    const std::string local_cpus = to_string(get_local_cpus(info.pci_address));
    Json entry = {{"id", info.id},
                  {"name", info.name},
                  {"pci_address", info.pci_address},
                  {"uuid", info.uuid},
                  {"shares_host_memory", info.shares_host_memory},
                  {"has_fp64", info.has_fp64},
                  {"memory_bytes", info.memory},
                  {"nominal_gflops", info.nominal_flops / 1e9},
                  {"kernel_gflops", to_json_value(to_giga(flops))},
                  {"cpus", local_cpus},
                  {"sensors", reading_to_json(reading)}};
    append_line(info.id,
                fmt::format("{}, {:.1f} GiB, nominally {:.0f} GFLOP/s{}{}, threads on CPUs {}", info.name,
                            static_cast<double>(info.memory) / gibibyte, info.nominal_flops / 1e9,
                            info.pci_address.empty() ? "" : ", PCI ", info.pci_address, local_cpus));
    if (!info.uuid.empty()) append_line("", "UUID " + info.uuid);
    if (!info.has_fp64) append_line("", "no FP64: it serves only the single-precision routines");
    if (info.shares_host_memory) append_line("", "integrated: its memory is part of the host's");
    if (const auto status = kernels_.find(info.id); status != kernels_.end()) {
      const auto& [in_use, rejected] = status->second;
      entry.update({{"kernel", in_use}, {"rejected_kernels", rejected}});
      append_line("", "kernel: " + in_use);
      for (const std::string& reason : rejected) append_line("", "rejected: " + reason);
    }
    if (flops)
      append_line("", fmt::format("DGEMM kernel: {:.0f} GFLOP/s, {:.0f}% of nominal", *flops / 1e9,
                                  100 * *flops / info.nominal_flops));
    if (link) {
      entry["link_bytes_per_second"] = link_to_json(*link);
      entry["link_bytes_per_second"]["capacity"] = to_json_value(get_link_capacity(reading));
      append_line("", describe(*link));
    }
    if (get_link_capacity(reading)) {
      append_line("",
                  fmt::format("{}, capacity {}", describe_link(reading.link_generation, reading.link_width),
                              format_measurement(to_giga(get_link_capacity(reading)), "GB/s", 1)));
    }
    if (!info.pci_address.empty()) {
      append_line("", fmt::format("temperature {}; power {}, limit {}; clock {}",
                                  format_measurement(reading.temperature, "C"),
                                  format_measurement(reading.power, "W"),
                                  format_measurement(reading.power_limit, "W"),
                                  format_measurement(reading.clock, "MHz")));
    }
    object_["devices"].push_back(entry);
  }

  void describe_skipped() {
    for (const auto& [key, list] :
         {std::pair{"skipped", selection_.skipped}, {"skipped_sensors", engine_.get_sensors().skipped}}) {
      object_[key] = Json::array();
      for (const auto& [id, reason] : list) {
        object_[key].push_back({{"id", id}, {"reason", reason}});
        append_line(id, "skipped: " + reason);
      }
    }
  }

  Caldgemm& engine_;
  bool should_measure_;
  Selection selection_;
  std::map<std::string, KernelStatus> kernels_;
  HostFacts host_;
  Findings findings_;
  Json object_;
  std::string text_;
};

}  // namespace

Command make_devices_command() {
  const auto quick = std::make_shared<bool>(false);
  const auto expected_gpu_count = std::make_shared<std::optional<int64_t>>();
  return {.name = "devices",
          .help = "List and measure the devices, and diagnose performance problems",
          .flags = {make_switch_flag("--quick", "Skip the measurements", *quick),
                    make_expect_gpus_flag(*expected_gpu_count)},
          .run =
              [quick, expected_gpu_count](const CommonOptions& common) {
                const Context context(common.settings);
                return DeviceReport(get_engine(context), !*quick).run(common, *expected_gpu_count);
              },
          .example = "--expect-gpus 8"};
}

}  // namespace caldgemm::bench
