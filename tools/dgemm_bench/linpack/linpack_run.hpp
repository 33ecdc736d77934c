// One case of `dgemm_bench linpack`: our solver and the peers, each on HPL's system.
#pragma once

#include "caldgemm/dispatch/lu.hpp"
#include "tools/dgemm_bench/command.hpp"
#include "tools/dgemm_bench/health/case_sensors.hpp"
#include "tools/dgemm_bench/linpack/hpl_dat.hpp"
#include "tools/dgemm_bench/output/progress.hpp"
#include "tools/dgemm_bench/peers/peers.hpp"

namespace caldgemm::bench {

struct LinpackCase {
  int64_t n = 0;
  MemoryKind memory = MemoryKind::pinned;
  std::optional<int64_t> depth, repeat;
  bool compare = false;
};

struct SolveTiming {
  int64_t n = 0;
  double seconds = 0;  // The median of the runs.
  int64_t runs = 0;
  double residual = 0;  // The maximum over the runs.

  std::vector<double> run_seconds = {};

  void add_run(double run_time, double run_residual);
  [[nodiscard]] double gflops() const;
  [[nodiscard]] bool verified() const;
};

struct LinpackResult {
  MemoryKind memory = MemoryKind::pageable;  // Pageable if pinning failed.
  SolveTiming timing;
  LuOutcome outcome;
  std::vector<PeerResult<SolveTiming>> peers;
  CaseReadings readings;
  std::vector<DevicePtr> devices;  // Those that one process has used.
  // Of an MPI job.
  std::optional<LinpackPlan> grid;
  std::vector<std::string> gpu_uuids;
};

// Columns start on cache lines.
constexpr int64_t get_linpack_ld(int64_t rows) { return round_up(rows, 8); }

// For LuOptions::progress, of a solve that starts now.
std::function<void(double)> make_progress_callback(Progress& progress, int64_t n);

// Bytes of [A|b] of order n.
double count_linpack_bytes(int64_t n);

LinpackResult run_linpack_case(const Context& context, const LinpackCase& problem, Progress& progress,
                               CaseSensors& sensors);

}  // namespace caldgemm::bench
