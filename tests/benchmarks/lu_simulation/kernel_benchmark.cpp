// Times the LU's kernels on the first device of CALDGEMM_DEVICES, and prints the table that lu_simulation
// reads.
#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <future>
#include <map>
#include <random>

#include "caldgemm/blas/level3/stream_target.hpp"
#include "caldgemm/blas/level3/trsm.hpp"
#include "caldgemm/dispatch/discovery.hpp"
#include "caldgemm/lapack/getrf/panels.hpp"
#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/clock.hpp"

namespace caldgemm::simulation {
namespace {

constexpr double min_timed_seconds = 0.01, sustained_seconds = 0.06;

// The leaves of a process column, without the reductions.
class UnreducedPivoting : public lu::Pivoting<double> {
 public:
  int64_t get_max_leaf_width(Stream& /*stream*/, int64_t /*rows*/) override {
    return max_distributed_leaf_width;
  }
  void factor_leaf(Stream& stream, const DeviceMatrix<double>& columns, const Rect& leaf) override {
    stream.get_solver_kernels().factor_distributed_leaf(
        columns, leaf,
        [](int64_t /*row*/, int64_t candidate, std::span<std::byte> /*elements*/) { return candidate; });
  }
};

class KernelBenchmark {
 public:
  explicit KernelBenchmark(Device& device)
      : device_(device),
        edge_(device.get_info().uses_host_cores ? 1024 : 16384),
        source_(allocate_matrix<double>(device, edge_, edge_, edge_)),
        scratch_(allocate_matrix<double>(device, edge_, edge_, edge_)),
        trailing_(allocate_matrix<double>(device, edge_, edge_, edge_)),
        pivots_(allocate_matrix<Pivot>(device, edge_, 1, edge_)),
        stream_(device.create_stream(Priority::high)),
        update_stream_(device.create_stream(Priority::normal)) {}

  void run() {
    measure_upload();
    for (const int64_t width : {edge_ / 64, edge_ / 16, edge_ / 4}) {
      measure_swaps_and_copies(width);
      for (const int64_t cols : {int64_t{1}, edge_ / 16, edge_}) {
        measure_kernel("trsm", width, cols, true, [&] {
          StreamTarget<double> solver(*stream_);
          trsm(solver, Side::left, {{source_.block(0, 0, width, width)}, true, true}, 1.0,
               scratch_.block(0, 0, width, cols));
        });
      }
      lu::LocalPivoting<double> pivoting(pivots_.data);
      measure_panels("panel", width, pivoting);
    }
    UnreducedPivoting pivoting;
    for (const int64_t width : {edge_ / 64, edge_ / 16, edge_ / 8})
      measure_panels("distributed_panel", width, pivoting);
    measure_updates(edge_, 3, 6, sustained_seconds);
    for (const int64_t order : {edge_ / 4, edge_ / 16}) measure_updates(order, 1, 1, min_timed_seconds);
  }

 private:
  using Command = std::function<void()>;

  // Seconds for each call, over at least `min_seconds`.
  static double time_command(Stream& stream, double min_seconds, const Command& command) {
    const double start = get_time();
    int64_t count = 0;
    for (int64_t batch = 1; count == 0 || get_time() - start < min_seconds; batch = ceil_div(count, 2)) {
      for (int64_t i = 0; i < batch; ++i, ++count) command();
      stream.synchronize();
    }
    return (get_time() - start) / static_cast<double>(count);
  }

  // Fills the matrices with random numbers, on which a GPU draws its full power.
  void measure_upload() {
    const int64_t cols = edge_ / 32;
    const int64_t bytes = edge_ * cols * int64_t{sizeof(double)};
    const Allocation memory = device_.allocate_pinned(bytes);
    const HostMatrix<double> values{static_cast<double*>(memory.get()), edge_, cols, edge_};
    generate_linpack(values, edge_);
    const double seconds = time_command(*stream_, min_timed_seconds, [&] {
      for (int64_t first = 0; first < edge_; first += cols)
        stream_->upload(values, source_.block(0, first, edge_, cols));
    });
    stream_->copy(source_, trailing_);
    stream_->synchronize();
    fmt::print("# {}\nnominal_flops {:.4g}\nupload_rate {:.4g}\n", device_.get_info().name,
               device_.get_info().nominal_flops,
               static_cast<double>(edge_ * edge_) * sizeof(double) / seconds);
    fmt::print(
        "# kernel, width, size; seconds alone, seconds during an update, seconds by which it delays that "
        "update\n");
  }

  void launch_update(int64_t order, int64_t width) {
    const bool is_transposed = order >= lu::min_transposing_m && width >= lu::min_transposing_k;
    const DeviceMatrix<double> u =
        is_transposed ? source_.block(0, width, order, width) : source_.block(0, 0, width, order);
    update_stream_->gemm<double>({-1,
                                  {source_.block(0, 0, order, width)},
                                  {u, is_transposed},
                                  1,
                                  trailing_.block(0, 0, order, order)});
  }

  // A GPU's clock oscillates for a second after it reaches the power limit. So the first rounds of the
  // largest products do not count, and the widths alternate.
  void measure_updates(int64_t order, int warm_up_rounds, int timed_rounds, double round_seconds) {
    std::map<int64_t, double> seconds;
    for (int round = -warm_up_rounds; round < timed_rounds; ++round) {
      for (int64_t width = edge_ / 64; width <= edge_ / 4; width *= 2) {
        const double sample =
            time_command(*update_stream_, round_seconds, [&] { launch_update(order, width); });
        if (round >= 0) seconds[width] += sample / timed_rounds;
      }
    }
    for (const auto& [width, mean] : seconds) fmt::print("gemm {} {} {:.4g}\n", width, order * order, mean);
  }

  void measure_swaps_and_copies(int64_t width) {
    std::mt19937 random(width);
    std::vector<Pivot> pivots(width);
    for (int64_t i = 0; i < width; ++i) pivots[i] = static_cast<Pivot>(i + random() % (edge_ - i));
    stream_->upload(lu::view_packed(pivots.data(), width), pivots_.block(0, 0, width, 1));
    for (const int64_t size : {edge_ / 16, edge_}) {
      measure_kernel("swap", width, size, false, [&] {
        stream_->get_solver_kernels().swap_rows(scratch_.block(0, 0, edge_, size), pivots_.data, 0, width);
      });
      measure_kernel("copy", width, size, false, [&] {
        stream_->copy(source_.block(0, 0, size, width), scratch_.block(0, 0, size, width));
      });
    }
  }

  void measure_panels(const char* name, int64_t width, lu::Pivoting<double>& pivoting) {
    for (const int64_t rows : {edge_ / 4, edge_, 4 * edge_}) {
      measure_kernel(name, width, rows, true, [&] {
        lu::factor_panel_recursively(*stream_, DeviceMatrix<double>{scratch_.data, rows, width, rows},
                                     {0, 0, rows, width}, pivoting);
      });
    }
  }

  // A kernel that is bound by latency is slower during an update, but delays it by less than its own time.
  void measure_kernel(const char* name, int64_t width, int64_t size, bool is_latency_bound,
                      const Command& command) {
    stream_->copy(source_, scratch_);
    time_command(*stream_, 0, command);
    fmt::print("{} {} {} {:.4g}", name, width, size, time_command(*stream_, min_timed_seconds, command));
    if (is_latency_bound) {
      const auto [seconds, delay] = time_during_update(width, command);
      fmt::print(" {:.4g} {:.4g}", seconds, delay);
    }
    fmt::print("\n");
    (void)std::fflush(stdout);
  }

  std::pair<double, double> time_during_update(int64_t width, const Command& command) {
    const int64_t order = width > edge_ / 16 ? edge_ / 2 : edge_;
    const double update_seconds =
        time_command(*update_stream_, min_timed_seconds, [&] { launch_update(order, width); });
    std::atomic<bool> is_finished = false;
    const double start = get_time();
    launch_update(order, width);
    auto update_count = std::async(std::launch::async, [&] {
      double count = 1;
      for (; !is_finished; ++count) {
        const EventPtr previous = update_stream_->record();
        launch_update(order, width);
        previous->wait();
      }
      update_stream_->synchronize();
      return count;
    });
    double call_count = 0;
    const double seconds = time_command(*stream_, 2 * min_timed_seconds, [&] {
      command();
      ++call_count;
    });
    is_finished = true;
    const double undisturbed_seconds = update_count.get() * update_seconds;
    return {seconds,
            std::clamp((get_time() - start - undisturbed_seconds) / call_count, seconds / 100, seconds)};
  }

  Device& device_;
  int64_t edge_;
  OwnedMatrix<double> source_, scratch_, trailing_;
  OwnedMatrix<Pivot> pivots_;
  std::unique_ptr<Stream> stream_, update_stream_;
};

}  // namespace
}  // namespace caldgemm::simulation

int main() try {
  using namespace caldgemm;
  const Selection selection = select_devices(SettingOverrides().resolve().devices);
  if (selection.devices.empty()) throw std::invalid_argument("there is no device; set CALDGEMM_DEVICES");
  simulation::KernelBenchmark(*selection.devices.front()).run();
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "lu_kernel_benchmark: %s\n", error.what());
  return 1;
}
