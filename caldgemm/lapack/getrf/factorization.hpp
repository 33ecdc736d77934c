// The steps of the LU (schedule.hpp) on a device. Row swaps are not applied left of their panel, so L keeps
// the order that later slabs need.
#pragma once

#include <array>
#include <deque>
#include <functional>

#include "caldgemm/lapack/getrf/panels.hpp"
#include "caldgemm/lapack/getrf/schedule.hpp"

namespace caldgemm::lu {

template <class T>
class Factorization : private Steps {
 public:
  // Allocates the device memory. `log` is as for BlockColumns.
  Factorization(const LuContext& context, const HostMatrix<T>& matrix, CommitLog* log);

  // Returns LAPACK's info, once all tasks are complete. The last slab stays on the device, and is downloaded
  // only if `downloads_last_slab`. `on_step` receives the fraction of the flops that is complete.
  int64_t factor_matrix(bool downloads_last_slab, std::function<void(double)> on_step);
  // Instead of factor_matrix(): runs its first steps, up to about `max_flops`, and downloads nothing.
  void run_first_steps(double max_flops);

  // After factor_matrix(), for a resident matrix: launches the row swaps that give L LAPACK's order.
  void swap_rows_of_l();
  [[nodiscard]] BlockColumns<T>& get_matrix() { return matrix_; }

 private:
  void start_panel(int64_t k) override { panels_->start_panel(k); }
  void finish_panel(int64_t k) override { select_panel(panels_->finish_panel(k)); }
  void load_panel(int64_t k) override { select_panel(panels_->load_panel(k)); }
  void update_blocks(int64_t k, Range blocks, bool is_lookahead) override;
  bool finish_step(int64_t k, const Pass& pass) override;

  void select_panel(Panel<T> panel);
  void subtract_product(Stream& stream, const Product<T, OnDevice>& product, const DeviceMatrix<T>& scratch);
  // Blocks until at most `max_pending` steps are incomplete.
  void wait_for_steps(size_t max_pending);

  const LuContext& context_;
  const Plan& plan_;
  BlockColumns<T> matrix_;
  DeviceMatrix<T> diagonal_;  // Of U, as a row.
  std::unique_ptr<Panels<T>> panels_;
  std::array<Panel<T>, 2> selected_;        // The panels of this step and the next, by parity.
  const Pass* downloading_pass_ = nullptr;  // No later pass needs its panels on the device.
  std::vector<TaskPtr> lookahead_uses_;     // For each panel, its last use outside the trailing updates.
  DeviceMatrix<T> update_scratch_, lookahead_scratch_;  // For the transpose of U.
  std::function<void(double)> on_step_;
  double flops_ = 0, max_flops_ = std::numeric_limits<double>::infinity();
  std::deque<std::pair<TaskPtr, double>> pending_steps_;  // With the value of `flops_` after each.
};

// After Factorization::factor_matrix() on [A|b]: solves U x = y for the local columns. Collective.
template <class T>
void substitute_back(const LuContext& context, BlockColumns<T>& matrix, T* x);

}  // namespace caldgemm::lu
