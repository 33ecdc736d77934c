// `dgemm_bench gemm`: times and verifies products.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/dgemm_bench/gemm/operands.hpp"

namespace caldgemm::bench {

enum class Verification { vector, full, none };

struct GemmOptions {
  GemmCase problem;           // Shape, memory kind and precision are set per case.
  std::vector<Shape> shapes;  // Empty for the default.
  std::vector<MemoryKind> memories{MemoryKind::pageable};
  std::vector<Precision> precisions{Precision::d};
  std::optional<int> repeat;
  Verification verification = Verification::vector;
  bool compare = false;
  bool quick_comparison =
      false;  // Compare with the peers on the same kind of memory only, in one variant each.
  bool stages = false;
  std::string html;
  uint64_t seed = 1;
};

ExitCode run_gemm(const CommonOptions& common, const GemmOptions& options);

Command make_gemm_command();

}  // namespace caldgemm::bench
