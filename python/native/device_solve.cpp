#include "python/native/device_solve.hpp"

#include <vector>

#include "caldgemm/device/solver_kernels.hpp"
#include "caldgemm/dispatch/lu.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"

namespace caldgemm::python {
namespace {

// Null unless the dispatcher would use one device for such a system.
DeviceWorker* select_worker(Caldgemm& engine, int64_t order) {
  constexpr int64_t default_min_order = 4096, max_unshared_order = 32768;
  const Settings& settings = engine.get_settings();
  const std::vector<DevicePtr> devices = engine.get_devices();
  // A reproducible result must not depend on whether the device has started.
  if (settings.reproducible || devices.empty() || (!settings.min_size && order < default_min_order) ||
      (devices.size() > 1 && order > max_unshared_order) ||
      !engine.offloads({order, order, ceil_div(order, 3)}))
    return nullptr;
  DeviceWorker* const worker = engine.find_worker(*devices.front());
  return worker->is_started() ? worker : nullptr;
}

class DeviceSystem {
 public:
  DeviceSystem(Device& device, int64_t order, int64_t rhs_count)
      : a_(allocate_matrix<double>(device, order, order, lu::pad_rows(order))),
        b_(allocate_matrix<double>(device, order, rhs_count, a_.ld)),
        buffer_(allocate_matrix<double>(device, order, std::max(order, rhs_count), order)) {}

  static int64_t count_bytes(int64_t order, int64_t rhs_count) {
    return lu::pad_rows(order) * (order + rhs_count + std::max(order, rhs_count)) * int64_t{sizeof(double)};
  }

  // False if the backend cannot transpose.
  bool try_upload(Executor& executor, const HostSystem& system) {
    if (!try_upload_operand(executor, system.a, a_)) return false;
    if (system.b) return try_upload_operand(executor, *system.b, b_);
    const TaskPtr zeroing = launch_command(executor, [&](Stream& stream) { stream.zero<double>(b_); });
    ones_.assign(b_.rows, 1);
    executor.upload(HostMatrix<double>{ones_.data(), 1, b_.rows, 1}, MemoryKind::pageable,
                    DeviceMatrix<double>{b_.data, 1, b_.rows, b_.ld + 1}, zeroing);
    return true;
  }

  int64_t solve(Caldgemm& engine) {
    std::vector<int64_t> pivots(a_.rows);
    return gesv(engine, to_pointer_view<double>(a_), pivots.data(), to_pointer_view<double>(b_)).info;
  }

  bool try_download(Executor& executor, const HostSystem& system) {
    const DeviceMatrix<double> source =
        system.is_x_transposed ? view_buffer(system.x.rows, system.x.cols) : b_;
    if (system.is_x_transposed && !try_transpose(executor, b_, source)) return false;
    executor.download(source, system.x, MemoryKind::pageable, nullptr,
                      {.output_bytes = as_bytes(system.x).span()});
    return true;
  }

  [[nodiscard]] bool has_addresses(Device& device) const {
    return device.get_memory_kind(a_.memory.get(), 1) == MemoryKind::device;
  }

 private:
  [[nodiscard]] DeviceMatrix<double> view_buffer(int64_t rows, int64_t cols) const {
    return {buffer_.data, rows, cols, rows};
  }

  static TaskPtr launch_command(Executor& executor, FunctionRef<void(Stream&)> command) {
    return executor.launch({.stream = executor.get_resources().compute.get(), .track = "lu", .name = "copy"},
                           command);
  }

  static bool try_transpose(Executor& executor, const DeviceMatrix<const double>& from,
                            const DeviceMatrix<double>& to) {
    bool is_supported = false;
    executor.wait(launch_command(executor, [&](Stream& stream) {
      is_supported = stream.get_solver_kernels().try_transpose(from, to);
    }));
    return is_supported;
  }

  bool try_upload_operand(Executor& executor, const Operand<double, OnHost>& from,
                          const DeviceMatrix<double>& to) {
    const DeviceMatrix<double> target = from.transposed ? view_buffer(to.cols, to.rows) : to;
    executor.wait(executor.upload(from.stored, MemoryKind::pageable, target));
    return !from.transposed || try_transpose(executor, target, to);
  }

  OwnedMatrix<double> a_, b_, buffer_;
  std::vector<double> ones_;
};

std::optional<int64_t> solve_on_worker(Caldgemm& engine, DeviceWorker& worker, const HostSystem& system) {
  Device& device = worker.get_device();
  const int64_t order = system.a.rows(), rhs_count = system.b ? system.b->cols() : order;
  // The rest is for the LU's workspace.
  if (DeviceSystem::count_bytes(order, rhs_count) > device.get_available_memory() / 4 * 3)
    return std::nullopt;
  DeviceSystem resident(device, order, rhs_count);
  bool is_copied = resident.has_addresses(device);
  if (is_copied)
    worker.execute([&](Executor& executor) { is_copied = resident.try_upload(executor, system); });
  if (!is_copied) return std::nullopt;
  if (const int64_t info = resident.solve(engine); info != 0) return info;
  prefault(system.x.data, as_bytes(system.x).span());
  worker.execute([&](Executor& executor) { is_copied = resident.try_download(executor, system); });
  return is_copied ? std::optional<int64_t>(0) : std::nullopt;
}

}  // namespace

std::optional<int64_t> try_solve_on_device(Caldgemm& engine, const HostSystem& system) {
  try {
    DeviceWorker* const worker = select_worker(engine, system.a.rows());
    return worker != nullptr ? solve_on_worker(engine, *worker, system) : std::nullopt;
  } catch (const std::exception& error) {
    if (get_current_status() == CALDGEMM_DEVICE_FAILURE) print_recovery_warning(error);
    return std::nullopt;
  }
}

}  // namespace caldgemm::python
