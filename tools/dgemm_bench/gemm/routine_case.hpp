// The routines that `dgemm_bench routines` times, on random square matrices in pageable memory.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "tools/dgemm_bench/gemm/blas_caller.hpp"
#include "tools/dgemm_bench/gemm/verify.hpp"

namespace caldgemm::bench {

class RoutineCase : public Verifier {
 public:
  // Only a call of the full size between prepare() and compute_error() is verified. A Level-3 routine also
  // takes a smaller `shape`, for the leading submatrices.
  virtual void call(const Shape& shape) = 0;
  // Restores what such a smaller call overwrites.
  virtual void restore(const Shape& /*shape*/) {}
};

struct RoutineSetup {
  caldgemm_context* context;  // For Api::c.
  Api api;
  std::string library;  // For the other interfaces.
  int64_t n;
  uint64_t seed = 1;
  int spread = 0;
};

struct BenchRoutine {
  std::string name;
  Precision precision;
  double flops;  // Real operations for order n, in units of n^3.
  double bytes;  // Of host memory, in units of n^2.
  std::function<std::unique_ptr<RoutineCase>(const RoutineSetup&)> create_case;
  // Elements from host to device and back, in units of n^2.
  double uploaded_elements = 1, downloaded_elements = 1;
  bool has_only_fortran_names = false;
};

// For a name in lower case, such as "zherk".
std::optional<BenchRoutine> find_bench_routine(std::string_view name);

// `text` lists names. One without a prefix, such as "herk", stands for those of `precisions` that have it.
// Throws std::invalid_argument with the expected format.
std::vector<BenchRoutine> parse_routine_names(std::string_view text, std::span<const Precision> precisions);

}  // namespace caldgemm::bench
