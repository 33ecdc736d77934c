// How a routine describes a call to the dispatcher, and the reasons for the dispatcher's decisions.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "caldgemm/device/matrix.hpp"
#include "caldgemm/platform/function_ref.hpp"

namespace caldgemm {

class DeviceWorker;
namespace int8 {
struct Rates;
}

// Why a call ran where it did. Only the drop-in reports the last two.
enum class Reason {
  offloaded,
  too_small,
  below_min_size,
  cpu_faster,
  not_worth_starting,
  starting,
  no_device,
  forked,
  fault,
  unsuitable_input,
  directed_rounding,
  flush_to_zero,
  loader_locked,
  unusable_setting,
  invalid_argument,
  unknown_width,
};

struct CallOptions {
  // If set, it runs the untouched call on the program's BLAS, and counts the CPU's flops itself.
  const FunctionRef<void()>* forward = nullptr;
  // The caller cannot report an error: any fault is recovered from, whatever the settings.
  bool must_succeed = false;
  bool is_part = false;      // Of another call, which has been counted and checked.
  bool is_cpu_only = false;  // After a fault that a device would repeat.

  [[nodiscard]] CallOptions for_part() const { return {nullptr, must_succeed, true, is_cpu_only}; }
};

struct OperandCost {
  const char* name = nullptr;
  const void* address = nullptr;  // Null if the operand is not accessed.
  int64_t span_bytes = 0;
  double transferred_bytes = 0;   // In both directions together.
  bool is_always_staged = false;  // Even in pinned memory.
};

template <class T>
OperandCost describe_operand(const char* name, const HostMatrix<T>& matrix, double transfer_count = 1,
                             bool is_always_staged = false) {
  if (transfer_count == 0) return {name};
  return {name, matrix.data, as_bytes(matrix).span(),
          transfer_count * static_cast<double>(matrix.rows) * static_cast<double>(matrix.cols) * sizeof(T),
          is_always_staged};
}

// Which operands may be in device memory.
enum class DeviceOperands { none, all_or_none, any };

struct Cost {
  std::string_view routine;
  Shape shape;       // A product with about the same flops. CALDGEMM_MIN_SIZE applies to it.
  double flops = 0;  // Real operations.
  Precision precision = Precision::d;
  std::array<OperandCost, 3> operands = {};
  double serial_seconds = 0;  // On a device, for the steps that depend on each other.
  double cpu_flop_ratio = 1;  // The CPU's time relative to that of a GEMM of `flops`.
  DeviceOperands device_operands = DeviceOperands::none;
  bool may_split_k = false;
  // If set, the call runs there, as a collective call must.
  DeviceWorker* required_worker = nullptr;
  // If set: a device's compute time with emulated products, given its rates and its link's bytes per second.
  std::optional<FunctionRef<double(DeviceWorker&, const int8::Rates&, double)>> estimate_emulation =
      std::nullopt;
};

}  // namespace caldgemm
