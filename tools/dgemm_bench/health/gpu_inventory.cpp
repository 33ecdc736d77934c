#include "tools/dgemm_bench/health/gpu_inventory.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <set>

#include "caldgemm/monitor/sysfs.hpp"

namespace caldgemm::bench {
namespace {

struct PciGpu {
  std::string address, vendor, description;
  std::string driver;  // Empty if none is bound.
};

// A BMC's VGA controller is from another vendor, except ATI's Rage XL and ES1000. Intel's integrated graphics
// are on bus 0, and a headless server may run them without a driver. Virtual functions belong to guests.
std::optional<PciGpu> read_pci_gpu(const std::filesystem::path& directory) {
  const std::string address = directory.filename();
  const std::string pci_class = read_line(directory / "class");
  const std::string vendor_id = read_line(directory / "vendor"), device_id = read_line(directory / "device");
  std::string vendor;
  if (vendor_id == "0x10de") vendor = "NVIDIA";
  if (vendor_id == "0x1002" && device_id != "0x4752" && device_id != "0x515e") vendor = "AMD";
  if (vendor_id == "0x8086" && !address.starts_with("0000:00:")) vendor = "Intel";
  // A display controller, or a processing accelerator, which is the class of AMD's MI300.
  const bool is_gpu = pci_class.starts_with("0x03") || (pci_class.starts_with("0x12") && vendor == "AMD");
  std::error_code error;
  if (vendor.empty() || !is_gpu || std::filesystem::is_symlink(directory / "physfn", error))
    return std::nullopt;
  return PciGpu{address, vendor, fmt::format("{} GPU (device ID {})", vendor, device_id),
                std::filesystem::read_symlink(directory / "driver", error).filename()};
}

// The variable with which a user, scheduler or container runtime selects GPUs; empty if none is set.
std::string find_visibility_variable() {
  for (const char* variable : {"CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES",
                               "HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ZE_AFFINITY_MASK"}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && std::string_view(value) != "all") return variable;
  }
  return "";
}

// sysfs also shows the GPUs whose device node a container omits, or that a device cgroup denies with EPERM.
bool is_render_node_hidden(const std::filesystem::path& directory) {
  return std::ranges::any_of(
      list_entries(directory / "drm", "renderD"), [](const std::filesystem::path& node) {
        return access(("/dev/dri" / node.filename()).c_str(), R_OK) != 0 && errno != EACCES;
      });
}

Finding diagnose_pci_gpu(const PciGpu& gpu, const char* unused_kind, Severity driver_severity) {
  // nouveau offers neither CUDA nor NVML.
  if (gpu.driver.empty() || gpu.driver == "nouveau") {
    return {
        driver_severity, "no_driver", gpu.address,
        fmt::format("the {} has no {}driver", gpu.description, gpu.driver.empty() ? "" : "compute "),
        "Install or load the vendor's driver, and check the kernel log. To exclude the GPU, name the others "
        "with --devices."};
  }
  return {
      Severity::note, unused_kind, gpu.address,
      fmt::format("the {} is bound to {}, but is not visible to this process", gpu.description, gpu.driver),
      "Unless a container, a scheduler or a virtual machine owns it, check the driver's libraries."};
}

}  // namespace

Flag make_expect_gpus_flag(std::optional<int64_t>& count) {
  return make_integer_flag("--expect-gpus", "Fail if fewer than N GPUs are usable", count, 0, 9999);
}

int64_t count_gpus(const std::vector<DevicePtr>& devices) {
  // Two backends may offer the same GPU.
  std::set<std::string> gpus;
  for (const DevicePtr& device : devices) {
    const DeviceInfo& info = device->get_info();
    if (!info.uses_host_cores) gpus.insert(info.uuid.empty() ? info.id : info.uuid);
  }
  return std::ssize(gpus);
}

void check_gpu_count(int64_t count, std::optional<int64_t> expected_count, Findings& findings) {
  if (count >= expected_count.value_or(0)) return;
  findings.push_back({Severity::failure, "missing_device", "host",
                      fmt::format("{} GPU(s) are usable, and --expect-gpus is {}", count, *expected_count),
                      "See `dgemm_bench devices` for the skipped devices, and check the kernel log."});
}

void check_unused_gpus(const std::vector<DevicePtr>& devices, const Sensors& sensors,
                       const Settings& settings, const char* unused_kind, Severity unused_severity,
                       Findings& findings) {
  const bool selects_all = settings.devices.empty();
  const auto is_all_cuda = [](const DeviceName& name) { return name.backend == "cuda" && !name.index; };
  if (!selects_all && std::ranges::none_of(settings.devices, is_all_cuda)) return;
  const std::string variable = find_visibility_variable();
  const Severity driver_severity = variable.empty() ? Severity::failure : Severity::warning;

  std::set<std::string> handled;
  for (const DevicePtr& device : devices)
    handled.insert(
        {device->get_info().pci_address, sensors.find_sensor(device->get_info())->get_info().pci_address});
  for (const SensorPtr& sensor : sensors.gpus) {
    const SensorInfo& gpu = sensor->get_info();
    if (!handled.insert(gpu.pci_address).second || !selects_all) continue;
    if (!variable.empty() || is_render_node_hidden(get_pci_directory(settings.sysfs, gpu.pci_address))) {
      findings.push_back({Severity::note, unused_kind, gpu.pci_address,
                          fmt::format("{} is not used, and may be hidden by {}", gpu.name,
                                      variable.empty() ? "a container or a scheduler" : variable)});
    } else {
      findings.push_back(
          {unused_severity, unused_kind, gpu.pci_address,
           gpu.name + " is in the machine, but no backend offers it",
           "It needs FP64 and a CUDA or OpenCL driver; `dgemm_bench devices` lists the reason. To "
           "exclude it, name the other devices with --devices."});
    }
  }
  for (const std::filesystem::path& directory : list_entries(get_pci_directory(settings.sysfs, ""), "")) {
    const std::optional<PciGpu> gpu = read_pci_gpu(directory);
    if (gpu && !handled.contains(gpu->address) && (selects_all || gpu->vendor == "NVIDIA"))
      findings.push_back(diagnose_pci_gpu(*gpu, unused_kind, driver_severity));
  }
  for (const SkippedDevice& fault : sensors.driver_faults)
    findings.push_back(
        {driver_severity, "no_driver", fault.id, fault.reason, "Check the kernel log, and reboot."});
}

}  // namespace caldgemm::bench
