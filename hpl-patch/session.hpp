// The state of one rank from the start of a patched HPL to its end: its mode, its current test and its
// output.
#pragma once

#include <cstdio>

#include "caldgemm/dispatch/grid_session.hpp"

namespace caldgemm::hpl {

class Session {
 public:
  // Collective. Rank 0 writes to `output`.
  Session(MpiCommunicator& world, std::FILE* output);
  // Collective. Starts the device, loads its kernels, selects the transport and writes the summary line.
  void start_devices();

  [[nodiscard]] Caldgemm& get_engine() { return rank_->get_engine(); }
  // Whether hook mode sends a product of this shape to the engine.
  [[nodiscard]] bool offloads(const Shape& shape) {
    return rank_->get_resources().device && get_engine().offloads(shape);
  }
  [[nodiscard]] bool owns_cores() const { return rank_->get_resources().owns_cores; }

  // Begins a test on the ranks `members`. Returns as GridSession::allocate_matrix().
  [[nodiscard]] void* allocate_matrix(std::unique_ptr<MpiCommunicator> members, int64_t bytes);
  // Collective in the test. HPL generates this rank's part of [A|b] before it starts its timer, and again for
  // its check.
  void prepare_generation(GridCoordinate coordinate, const HostMatrix<double>& local);

  // Collective in the test. Returns LAPACK's info, or nothing in hook mode, where HPL's own solver runs next.
  std::optional<int64_t> solve_system(const DistributedSystem& system);
  // HPL's own solver has reached `column`.
  void report_column(int64_t column);

 private:
  void warm_up_gemm();
  [[nodiscard]] std::string format_summary();
  void write_output(const std::string& text) const;
  void report_progress(double fraction);

  MpiCommunicator& world_;
  std::FILE* output_;
  std::optional<GridSession> rank_;
  HplMode mode_ = HplMode::hook;
  std::unique_ptr<MpiCommunicator> members_;
  std::vector<GridCoordinate> coordinates_;  // Of each rank in the session's grid.
  std::string phase_table_;                  // Of the test, once it is solved.
  int64_t n_ = 0;
  Rect preloaded_shape_;
  double started_at_ = 0, reported_at_ = 0;
};

}  // namespace caldgemm::hpl
