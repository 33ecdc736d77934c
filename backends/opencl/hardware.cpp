#include "backends/opencl/hardware.hpp"

#include <algorithm>
#include <map>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/platform/call_guard.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/parse.hpp"
#include "caldgemm/platform/process_local.hpp"
#include "caldgemm/platform/thread.hpp"

namespace caldgemm::opencl {
namespace {

// From cl_nv_device_attribute_query, but not in Khronos's headers.
constexpr cl_device_info nv_pci_bus = 0x4008, nv_pci_slot = 0x4009, nv_pci_domain = 0x400A;

std::string describe_error(cl_int result) {
  const std::map<cl_int, const char*> causes{{CL_DEVICE_NOT_AVAILABLE, "the device is not available"},
                                             {CL_COMPILER_NOT_AVAILABLE, "there is no compiler"},
                                             {CL_MEM_OBJECT_ALLOCATION_FAILURE, "out of device memory"},
                                             {CL_OUT_OF_RESOURCES, "a fault, or out of resources"},
                                             {CL_OUT_OF_HOST_MEMORY, "out of host memory"},
                                             {CL_INVALID_WORK_GROUP_SIZE, "the work-group is too large"}};
  const auto cause = causes.find(result);
  return fmt::format("OpenCL error {}{}", result,
                     cause == causes.end() ? "" : fmt::format(" ({})", cause->second));
}

// Zero or empty if the query fails.
template <class T>
T query_device(const cl::Device& device, cl_device_info what) {
  T value{};
  return device.getInfo(what, &value) == CL_SUCCESS ? value : T{};
}

bool has_extension(const cl::Device& device, std::string_view name) {
  const auto extensions = query_device<std::string>(device, CL_DEVICE_EXTENSIONS);
  return std::ranges::count(split(extensions, ' '), name) > 0;
}

std::string query_pci_address(const cl::Device& device) {
  std::array<cl_uint, 4> address{};  // Domain, bus, device and function.
  if (has_extension(device, "cl_khr_pci_bus_info")) {
    address = query_device<decltype(address)>(device, CL_DEVICE_PCI_BUS_INFO_KHR);
  } else if (has_extension(device, "cl_nv_device_attribute_query")) {
    const auto slot = query_device<cl_uint>(device, nv_pci_slot);
    address = {query_device<cl_uint>(device, nv_pci_domain), query_device<cl_uint>(device, nv_pci_bus),
               slot / 8, slot % 8};
  } else if (has_extension(device, "cl_amd_device_attribute_query")) {
    // cl_device_topology_amd ends with bus, device and function.
    const auto topology = query_device<std::array<cl_uchar, 24>>(device, CL_DEVICE_TOPOLOGY_AMD);
    address = {0, topology[21], topology[22], topology[23]};
  }
  if (address == decltype(address){}) return "";
  return fmt::format("{:04x}:{:02x}:{:02x}.{:x}", address[0], address[1], address[2], address[3]);
}

Target query_target(const cl::Device& device) {
  const auto item_limits = query_device<std::vector<size_t>>(device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  Target target{
      // A simulator reports every type.
      .cpu = (query_device<cl_device_type>(device, CL_DEVICE_TYPE) &
              (CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU)) == CL_DEVICE_TYPE_CPU,
      .compute_units = std::max(query_device<cl_uint>(device, CL_DEVICE_MAX_COMPUTE_UNITS), 1U),
      .max_group_size =
          static_cast<int64_t>(std::min(query_device<size_t>(device, CL_DEVICE_MAX_WORK_GROUP_SIZE),
                                        item_limits.empty() ? 1 : item_limits[0])),
      .local_memory = static_cast<int64_t>(query_device<cl_ulong>(device, CL_DEVICE_LOCAL_MEM_SIZE)),
      .vector_bytes = static_cast<int>(query_device<cl_uint>(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT) *
                                       sizeof(float))};
  if (has_extension(device, "cl_nv_device_attribute_query")) {
    target.compute_capability =
        static_cast<int>(10 * query_device<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                         query_device<cl_uint>(device, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV));
  }
  return target;
}

// OpenCL does not report how many lanes a compute unit has. A high estimate ensures that the device is
// used and measured.
double estimate_nominal_flops(const cl::Device& device, const Target& target, Precision precision) {
  const bool is_single = is_single_precision(precision);
  if (target.cpu) return get_nominal_cpu_flops() * (is_single ? 2 : 1);
  const int capability = target.compute_capability;
  const bool full_rate = capability == 0 || capability % 10 == 0;
  const double lanes = is_single || capability == 90 ? 128 : full_rate && capability <= 100 ? 64 : 4;
  const double megahertz = std::max(query_device<cl_uint>(device, CL_DEVICE_MAX_CLOCK_FREQUENCY), 100U);
  return 2 * lanes * static_cast<double>(target.compute_units) * megahertz * 1e6;
}

std::string get_unusable_reason(const cl::Device& device) {
  const auto version = query_device<std::string>(device, CL_DEVICE_VERSION);
  if (version.starts_with("OpenCL 1.0") || version.starts_with("OpenCL 1.1"))
    return "is older than OpenCL 1.2";
  if (query_device<cl_bool>(device, CL_DEVICE_AVAILABLE) == CL_FALSE) return "is not available";
  if (query_device<cl_bool>(device, CL_DEVICE_COMPILER_AVAILABLE) == CL_FALSE) return "has no compiler";
  return "";
}

// The Khronos loader splits this list at its colons, in the environment itself, so the program's children
// would find only the first driver.
std::vector<cl::Platform> list_platforms() {
  char* const drivers = std::getenv("OCL_ICD_FILENAMES");
  const std::string before = drivers != nullptr ? drivers : "";
  std::vector<cl::Platform> platforms;
  cl::Platform::get(&platforms);
  if (drivers != nullptr && before != drivers) before.copy(drivers, before.size());
  return platforms;
}

}  // namespace

OpenclError::OpenclError(cl_int code, const std::string& message)
    : Error(code == CL_MEM_OBJECT_ALLOCATION_FAILURE || code == CL_OUT_OF_HOST_MEMORY
                ? CALDGEMM_OUT_OF_MEMORY
                : CALDGEMM_DEVICE_FAILURE,
            message),
      code_(code) {}

void check_result(cl_int result, std::string_view id, std::string_view call) {
  if (result != CL_SUCCESS)
    throw OpenclError(result, fmt::format("{}: {} failed: {}", id, call, describe_error(result)));
}

Hardware::Hardware(cl::Device handle, const std::string& id)
    : device(std::move(handle)),
      target(query_target(device)),
      unusable(get_unusable_reason(device)),
      reports_free_memory(has_extension(device, "cl_amd_device_attribute_query")),
      divides_floats_exactly((query_device<cl_device_fp_config>(device, CL_DEVICE_SINGLE_FP_CONFIG) &
                              CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0) {
  info = {
      .id = id,
      .name = std::string(trim(query_device<std::string>(device, CL_DEVICE_NAME))),
      .pci_address = query_pci_address(device),
      .memory = static_cast<int64_t>(query_device<cl_ulong>(device, CL_DEVICE_GLOBAL_MEM_SIZE)),
      .max_allocation = static_cast<int64_t>(query_device<cl_ulong>(device, CL_DEVICE_MAX_MEM_ALLOC_SIZE)),
      .nominal_flops = estimate_nominal_flops(device, target, Precision::d),
      .uses_host_cores = target.cpu,
      .shares_host_memory =
          !target.cpu && query_device<cl_bool>(device, CL_DEVICE_HOST_UNIFIED_MEMORY) == CL_TRUE,
      .nominal_fp32_flops = estimate_nominal_flops(device, target, Precision::s),
      .has_fp64 = has_extension(device, "cl_khr_fp64")};
  if (!info.has_fp64) info.nominal_flops = 0;
  if (has_extension(device, "cl_khr_device_uuid"))
    info.uuid =
        format_uuid(query_device<std::array<std::byte, CL_UUID_SIZE_KHR>>(device, CL_DEVICE_UUID_KHR));
  // A failed query or a driver without UUIDs gives zeros, which would make all of its devices one.
  if (info.uuid.find_first_not_of("0-") == std::string::npos) info.uuid.clear();
  const cl::Platform platform(query_device<cl_platform_id>(device, CL_DEVICE_PLATFORM));
  identity = fmt::format(
      "{}; {}; {}; driver {}", info.name, query_device<std::string>(device, CL_DEVICE_VERSION),
      platform.getInfo<CL_PLATFORM_VERSION>(), query_device<std::string>(device, CL_DRIVER_VERSION));
}

Inventory list_hardware(bool with_pocl) {
  static const int first_generation = get_fork_generation();
  if (get_fork_generation() != first_generation)
    return {{}, {{"opencl", "the runtime was initialised before fork()"}}};
  // Drivers start threads when they are loaded or queried.
  const ThreadCreationScope scope;
  std::vector<cl::Platform> platforms = list_platforms();
  const auto is_pocl = [](const cl::Platform& platform) {
    return platform.getInfo<CL_PLATFORM_NAME>() == "Portable Computing Language";
  };
  std::ranges::stable_partition(platforms, std::not_fn(is_pocl));
  Inventory found;
  for (const cl::Platform& platform : platforms) {
    if (!with_pocl && is_pocl(platform)) {
      found.skipped.push_back({"opencl", "PoCL's devices are used only when named"});
      break;
    }
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    for (const cl::Device& device : devices) {
      found.devices.emplace_back(device, fmt::format("opencl:{}", found.devices.size()));
    }
  }
  update_process_handlers();
  if (found.devices.empty() && found.skipped.empty()) {
    found.skipped.push_back(
        {"opencl", platforms.empty() ? "no platform is installed" : "no platform has a device"});
  }
  return found;
}

}  // namespace caldgemm::opencl
