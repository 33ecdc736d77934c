// What the sweep runs. A pure function of the seed and of the machine's size.
#pragma once

#include <optional>

#include "tools/dgemm_bench/sweep/child.hpp"

namespace caldgemm::bench {

// How a job's program prints its results.
enum class ResultFormat { products, linpack, clblas, hpl, named_cases };

struct SweepJob {
  std::string backend;
  int cores = 1;
  std::string interface, topic;
  int priority_index = 0;  // Lower values run first, so that a short sweep has broad coverage.
  ResultFormat format = ResultFormat::products;
  Invocation ours = {};
  // For a program that cannot time its peer itself: another that prints as many results.
  std::optional<Invocation> peer = std::nullopt;
  std::string peer_name = {};

  // The text that --only matches.
  [[nodiscard]] std::string label() const;
};

struct SweepScope {
  std::string backend;     // As CALDGEMM_DEVICES names it.
  std::vector<int> cores;  // The counts, the largest first.
  int64_t edge = 0;        // Of the largest cube.
  uint64_t seed = 0;
  std::string bench, python, xhpl, nvblas;  // Paths; empty if absent.
  std::optional<std::string> package_path =
      {};                             // The PYTHONPATH with which `python` imports caldgemm, if any does.
  bool shares_work_with_cpu = false;  // The backend has cores of its own, so the CPU may share its calls.
};

std::vector<SweepJob> plan_sweep(const SweepScope& scope);

}  // namespace caldgemm::bench
