// The device matrices of one decomposition, and the transfers that keep its input recoverable.
#pragma once

#include <list>
#include <span>
#include <vector>

#include "caldgemm/device/decomposition_kernels.hpp"
#include "caldgemm/executor/executor.hpp"

namespace caldgemm::decomposition {

constexpr Band upper_triangle{.max_offset = 0}, lower_triangle{.min_offset = 0};
constexpr Band below_diagonal{.min_offset = 1}, main_diagonal{0, 0};

// A copy of an input that results will overwrite, since a device may fail halfway through their download. A
// background thread makes it while the device computes.
class InputBackup {
 public:
  InputBackup(const UntypedHostMatrix& input, const Band& band);

  void wait() noexcept;
  void restore() noexcept;

 private:
  UntypedHostMatrix input_, copy_;
  Band band_;
  Allocation memory_;
  std::jthread thread_;
};

// Members throw as those of DecompositionKernels do.
class DeviceCall {
 public:
  // `backups` receives those of back_up().
  DeviceCall(Executor& executor, DecompositionKernels& kernels, std::list<InputBackup>& backups)
      : executor_(executor), kernels_(kernels), backups_(backups) {}

  [[nodiscard]] DecompositionKernels& get_kernels() const { return kernels_; }
  [[nodiscard]] Stream& get_stream() const { return *executor_.get_resources().compute; }

  // The memory lives as long as the executor.
  UntypedDeviceMatrix allocate(Precision precision, int64_t rows, int64_t cols);
  // Both access only `band` of the host matrix, and set the rest of the device matrix to zero.
  void upload(const UntypedHostMatrix& from, const UntypedDeviceMatrix& to, const Band& band = {});
  UntypedDeviceMatrix upload(const UntypedHostMatrix& from, const Band& band = {});
  void back_up(const UntypedHostMatrix& input, const Band& band = {}) { backups_.emplace_back(input, band); }

  // Scales a matrix of extreme magnitude by a power of 2, so that sums of squares neither overflow nor
  // underflow. Returns the factor. Throws if the matrix is not finite.
  double normalize(const UntypedDeviceMatrix& matrix);
  UntypedDeviceMatrix make_adjoint(const UntypedDeviceMatrix& matrix);
  UntypedDeviceMatrix make_copy(const UntypedDeviceMatrix& matrix);
  // C = A * B + beta * C, or with A^H.
  void multiply(const UntypedDeviceMatrix& a, bool is_adjoint, const UntypedDeviceMatrix& b,
                const UntypedDeviceMatrix& c, float beta = 0);
  // A real matrix's elements, column by column.
  std::vector<double> read_reals(const UntypedDeviceMatrix& from);
  void write_reals(std::span<const double> values, const UntypedDeviceMatrix& to);
  // Throws unless Q^H Q x = x, within rounding errors, for a fixed vector x.
  void check_orthonormal(const UntypedDeviceMatrix& q);

  // Schedules `band` of `from` for write_results(). `to` may be larger than `from`.
  void add_result(const UntypedDeviceMatrix& from, const UntypedHostMatrix& to, const Band& band = {});
  // Throws unless all results are finite.
  void check_results();
  void write_results();

 private:
  struct PendingResult {
    UntypedDeviceMatrix from;
    UntypedHostMatrix to;
    Band band;
  };

  UntypedHostMatrix allocate_on_host(const UntypedDeviceMatrix& like);
  void queue_download(const PendingResult& result);

  Executor& executor_;
  DecompositionKernels& kernels_;
  std::list<InputBackup>& backups_;
  std::vector<PendingResult> results_;
};

}  // namespace caldgemm::decomposition
