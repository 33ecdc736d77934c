// The settings. One declaration in settings.cpp gives a setting's API option, variable, flag and help line.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace caldgemm {

// One entry of CALDGEMM_DEVICES. Without an index it means all devices of the backend.
struct DeviceName {
  std::string backend;
  std::optional<int> index;
};

enum class Arithmetic { automatic, native, int8 };

enum class HplMode { solver, hook };

enum class Transport { nccl, mpi_device, mpi_host };

// As CALDGEMM_TRANSPORT names it.
std::string_view get_transport_name(Transport transport);

// An empty member means that the library decides.
struct Settings {
  std::vector<DeviceName> devices;
  std::optional<int64_t> min_size;
  std::optional<int64_t> device_memory;
  std::optional<double> gpu_ratio;
  std::optional<int64_t> tile_size;
  std::optional<int64_t> threads;
  Arithmetic arithmetic = Arithmetic::automatic;
  bool reproducible = false;
  std::optional<double> max_temperature;
  double cooling_time = 60;
  std::string sysfs = "/sys";
  std::string report;
  std::string trace;
  std::optional<HplMode> hpl;
  std::optional<Transport> transport;
  std::string opencl_kernel;
};

struct SettingDeclaration {
  std::string_view name;
  std::string_view value;  // The value's placeholder in the help.
  std::string_view help;
  void (*parse)(Settings&, std::string_view);  // Throws std::invalid_argument with the expected format.

  [[nodiscard]] std::string get_variable_name() const;  // CALDGEMM_MIN_SIZE
  [[nodiscard]] std::string get_flag_name() const;      // --min-size
};

std::span<const SettingDeclaration> get_setting_declarations();

// Values that override environment variables.
class SettingOverrides {
 public:
  // Throws CALDGEMM_INVALID_SETTING for an unknown name or a bad value. An empty value means the default.
  void set(std::string_view name, std::string_view value);
  // The environment with the overrides applied. Throws for an invalid value, naming its variable. Warns once
  // per process of unknown CALDGEMM_ variables.
  [[nodiscard]] Settings resolve() const;

 private:
  std::map<std::string_view, std::string> values_;
};

}  // namespace caldgemm
