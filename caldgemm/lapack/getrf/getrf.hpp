// LU factorisation with partial pivoting on the devices of one or several processes, and the solves on it.
// The dispatcher chooses the devices and the arithmetic. Pivot indices are LAPACK's, counted from 1.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "caldgemm/executor/device_worker.hpp"
#include "caldgemm/lapack/getrf/phase_times.hpp"
#include "caldgemm/lapack/getrf/plan.hpp"

namespace caldgemm {

struct LuOptions {
  // The maximum panel width, which is the k of the updates. The same on all processes.
  std::optional<int64_t> depth = std::nullopt;
  // Called on the caller's thread with the fraction of the flops that is complete. It must not use the
  // engine.
  std::function<void(double)> progress = nullptr;
  // For getrf and gesv in host memory: after any failure, the CPU continues from the committed columns.
  bool survives_faults = false;
  bool measures_phases = false;  // For Result::ranks.
  // For Limits::is_time_sliced. By default, if any two processes share a GPU.
  std::optional<bool> is_time_sliced = std::nullopt;
};

namespace lu {

struct Result {
  int64_t info = 0;            // LAPACK's: 0, or the first column, counted from 1, whose pivot is zero.
  int64_t depth = 0;           // The maximum panel width; 0 if the CPU did the work.
  int64_t slabs = 1;           // More than 1 if the matrix did not fit the device.
  std::string device = "cpu";  // Or the devices' ids, separated by commas.
  double emulated_flops = 0, fallback_flops = 0;  // Of this process's updates.
  std::vector<RankTimes> ranks = {};              // For each device of this process.
};

struct Call {
  DeviceShare share;
  Problem problem;
  LuOptions options = {};
  // For reproducible results: the plan uses this many bytes, whatever is free.
  std::optional<int64_t> fixed_memory = std::nullopt;
  bool is_counted = true;
  // Further devices, which precede `share` in the context. Only for a single process with a matrix in host
  // memory.
  std::vector<DeviceShare> other_shares = {};
  std::vector<Allocation>* retained_memory =
      nullptr;  // If set, it keeps the device memory alive after the call.
};

// The state of a matrix in host memory, as finish_on_host() takes it.
struct Checkpoint {
  int64_t column_count = 0;
  std::vector<int64_t> edges;
};

// If the device has too little memory for any plan, these return nothing and leave the matrix unmodified. On
// a grid of several processes that is an error.

// For A in host memory. finish_on_host() completes the result from `checkpoint`: after a return, and with
// `survives_faults` after any exception.
template <class T>
std::optional<Result> factor_host_matrix(const Call& call, const HostMatrix<T>& a, int64_t* pivots,
                                         Checkpoint& checkpoint);

// For A and B in device memory. Also solves A X = B, unless B is empty or A is singular.
template <class T>
std::optional<Result> solve_resident_system(const Call& call, const HostMatrix<T>& a, int64_t* pivots,
                                            const HostMatrix<T>& b);

// Collective. `local` is this process's part of [A|b], and is left undefined. Unless A is singular, `x`
// receives an element for each local column of A.
template <class T>
std::optional<Result> solve_on_grid(const Call& call, const Grid& grid, const HostMatrix<T>& local, T* x);

// Loads the kernels that an LU needs during its upload, by factoring `a` that far. `a` is not modified.
template <class T>
void preload_kernels(const Call& call, const HostMatrix<T>& a);

}  // namespace lu
}  // namespace caldgemm
