// The order of the LU's steps on each process. It depends only on the plan, so all processes send their
// messages in one global order, and a simulation can run it without a matrix.
#pragma once

#include "caldgemm/lapack/getrf/plan.hpp"

namespace caldgemm::lu {

// Each call queues its commands and returns, but blocks for host messages. All processes make the same calls.
class Steps : public Interface {
 public:
  // Block column k has had all its updates. Queues the part of its factorisation that needs no reductions.
  virtual void start_panel(int64_t k) = 0;
  // P(k) A(k:m, k) = L(k:m, k) U(k, k), with one reduction for each pivot, and the broadcast of the factors.
  virtual void finish_panel(int64_t k) = 0;
  // Provides a panel that an earlier pass has factored.
  virtual void load_panel(int64_t k) = 0;
  // Panel k's row swaps, TRSM and GEMM on `blocks`, which lie in one segment. A lookahead has high priority.
  virtual void update_blocks(int64_t k, Range blocks, bool is_lookahead) = 0;
  // All of panel k's updates in `pass` are queued. Returns false to end the pass.
  virtual bool finish_step(int64_t k, const Pass& pass) = 0;
};

// A right-looking LU with a lookahead of one panel. The device works through the queued parts of update k
// while the host exchanges the rows of the next part, and then factors and broadcasts panel k + 1.
class Schedule {
 public:
  Schedule(const Plan& plan, Steps& steps) : plan_(plan), steps_(steps) {}

  // Call it for each pass of each slab, in order.
  void run_pass(const Pass& pass) {
    const Range blocks = pass.blocks;
    for (int64_t k = pass.panels.first; k < pass.panels.end; ++k) {
      if (!blocks.contains(k)) {
        steps_.load_panel(k);
      } else if (finished_panel_ != k) {
        if (started_panel_ != k) steps_.start_panel(k);
        steps_.finish_panel(k);
      }

      // Lookahead: A(k+1:m, k+1) -= L(k+1:m, k) U(k, k+1)
      const bool has_lookahead = blocks.contains(k + 1) && k + 1 < plan_.panel_count;
      if (has_lookahead) {
        steps_.update_blocks(k, {k + 1, k + 2}, true);
        steps_.start_panel(started_panel_ = k + 1);
        if (k + 1 < pass.panels.end && plan_.precedes_update(k + 1))
          steps_.finish_panel(finished_panel_ = k + 1);
      }
      // Trailing update: A(k+1:m, k+2:n) -= L(k+1:m, k) U(k, k+2:n)
      for (const Range part :
           plan_.split_update({std::max(blocks.first, has_lookahead ? k + 2 : k + 1), blocks.end}))
        steps_.update_blocks(k, part, false);
      if (!steps_.finish_step(k, pass)) return;
    }
  }

 private:
  const Plan& plan_;
  Steps& steps_;
  int64_t started_panel_ = -1, finished_panel_ = -1;
};

}  // namespace caldgemm::lu
