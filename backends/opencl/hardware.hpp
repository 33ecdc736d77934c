// The properties of OpenCL devices. Querying them creates no context.
#pragma once

#include <CL/opencl.hpp>
#include <caldgemm/error.hpp>

#include "caldgemm/device/device.hpp"
#include "kernels/opencl/gemm_config.hpp"

namespace caldgemm::opencl {

// An Error that keeps OpenCL's code for it.
class OpenclError : public Error {
 public:
  OpenclError(cl_int code, const std::string& message);
  [[nodiscard]] cl_int code() const noexcept { return code_; }

 private:
  cl_int code_;
};

// Throws an OpenclError that names the device and the call.
void check_result(cl_int result, std::string_view id, std::string_view call);

struct Hardware {
  Hardware(cl::Device handle, const std::string& id);

  cl::Device device;
  DeviceInfo info;
  Target target;
  std::string identity;  // Device, platform and driver: what compiled kernels and tuning results depend on.
  std::string unusable;  // Why it cannot run the kernels; empty if it can.
  bool reports_free_memory = false;
  bool divides_floats_exactly = false;  // With -cl-fp32-correctly-rounded-divide-sqrt.
};

struct Inventory {
  std::vector<Hardware> devices;
  std::vector<SkippedDevice> skipped;
};

// Numbered in the loader's order, but with PoCL's last. Querying PoCL's devices starts a thread on each core,
// so that is done only `with_pocl`.
Inventory list_hardware(bool with_pocl);

}  // namespace caldgemm::opencl
