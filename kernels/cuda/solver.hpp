// Launches the kernels behind SolverKernels, which specifies them. All pointers are to device memory.
#pragma once

#include <driver_types.h>

#include <cstdint>

#include "caldgemm/device/precision.hpp"

namespace caldgemm::cuda {

struct LeafArguments {
  Precision precision;
  void* panel;
  int64_t ld, panel_cols;
  int row, col, rows, cols;
  int32_t* pivots;
  void* mailbox;  // Of mailbox_bytes, zero at first, and used by one stream only.
  uint32_t tag;   // The leaf uses `cols` tags from this one. None is 0 or is still in the mailbox.
};

constexpr int64_t mailbox_bytes = 512 << 10;

struct LeafLimits {
  // Those that a leaf may use. 0 without cooperative launches: one block then factors each column.
  int multiprocessors = 0;
  int cluster_size = 0;  // In blocks. 0 if the GPU or the loaded code has no clusters.
};

int get_leaf_width(int64_t rows, Precision precision, const LeafLimits& limits);
// Loading a kernel at its first launch would wait for all that is queued, such as the upload of the matrix.
// Sets LeafLimits::cluster_size.
cudaError_t load_leaf_kernels(int& cluster_size);
cudaError_t launch_factor_leaf(const LeafArguments& leaf, const LeafLimits& limits, cudaStream_t stream);

constexpr int max_column_leaf_width = 32;
constexpr int64_t column_scratch_bytes = 2 << 10;

// In mapped host memory. For each column of a distributed leaf, the host requests its elimination with the
// row that takes the displaced one. The kernel replies with its candidate for the next column, or exits with
// column_timeout if the request is late. Each message has a new tag in its upper half, and the row in the
// lower.
struct ColumnMailbox {
  alignas(64) unsigned long long request;
  alignas(64) unsigned long long reply;
  unsigned long long timeout;  // Apart from the reply, which the host may not have read yet.
};
constexpr int column_timeout = -1;

__host__ __device__ inline unsigned long long make_column_message(uint32_t tag, int row) {
  return static_cast<unsigned long long>(tag) << 32 | static_cast<uint32_t>(row);
}

struct ColumnArguments {
  double* panel;
  int64_t ld;
  int panel_rows, panel_cols, row, col, cols;
  ColumnMailbox* mailbox;
  double* elements;  // In mapped host memory: the pivot row of a request, and the candidate of a reply.
  void* scratch;     // Of column_scratch_bytes, zero at first.
  int first_column;  // Within the leaf. -1 only searches the first.
  uint32_t first_tag;
};

cudaError_t launch_distributed_leaf(const ColumnArguments& leaf, const LeafLimits& limits,
                                    cudaStream_t stream);

struct SwapArguments {
  Precision precision;
  void* matrix;
  int64_t ld, cols;
  const int32_t* pivots;
  int first, count;  // No more than max_swaps.
  void* plan;        // Of plan_bytes.
};

constexpr int64_t max_swaps = 64 << 10, plan_bytes = max_swaps * 2 * sizeof(int32_t);

cudaError_t launch_swap_rows(const SwapArguments& swaps, int multiprocessors, cudaStream_t stream);

// A scalar of any precision.
struct ScalarArgument {
  double real, imag;
};

// The triangle is lower. Negative steps make an upper one so.
struct TriangleArguments {
  Precision precision;
  bool solves;
  int order;
  int64_t count;
  bool unit, conjugated;
  ScalarArgument alpha;
  const void* t;
  int64_t t_row_step, t_col_step;
  void* b;
  int64_t b_row_step, b_col_step;
};

// The largest, which shared memory limits.
constexpr int get_triangle_order(int64_t element_size) { return element_size > 8 ? 64 : 128; }

cudaError_t launch_small_triangle(const TriangleArguments& call, cudaStream_t stream);

// The order is limited as for a triangle.
struct CholeskyArguments {
  Precision precision;
  int order;
  void* a;
  int64_t row_step, col_step;
};

cudaError_t launch_small_cholesky(const CholeskyArguments& call, cudaStream_t stream);

struct TriangleCopyArguments {
  Precision precision;
  int order;
  bool lower, hermitian, mirrors;
  ScalarArgument beta;
  const void* from;
  void* to;
  int64_t from_ld, to_ld;
};

cudaError_t launch_copy_triangle(const TriangleCopyArguments& copy, cudaStream_t stream);

// `from` is rows x cols, with fewer than two million rows.
struct TransposeArguments {
  const double* from;
  double* to;
  int64_t rows, cols, from_ld, to_ld;
};

cudaError_t launch_transpose(const TransposeArguments& matrices, cudaStream_t stream);

}  // namespace caldgemm::cuda
