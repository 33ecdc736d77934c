#include "backends/opencl/solver.hpp"

#include <algorithm>
#include <cstring>

namespace caldgemm::opencl {
namespace {

// Each column's launch rewrites the rest of its leaf, so wider leaves cost more than the products they save.
constexpr int64_t max_leaf_width = 16;
// A leaf in registers gives each work-item this many doubles. A narrower one would need more launches, for
// the products between the leaves, than it saves.
constexpr int64_t register_elements = 96, min_register_leaf_width = 4;
constexpr int64_t columns_per_swap_group = 8;

int64_t choose_fan_in(const Target& target) {
  int64_t fan_in = target.cpu ? 8 : 16;
  while (fan_in * fan_in > target.max_group_size) fan_in /= 2;
  return fan_in;
}

int64_t count_register_rows(int64_t width, Precision precision) {
  return register_elements / (precision == Precision::z ? 2 : 1) / width;
}

cl_int to_cl_int(int64_t value) { return static_cast<cl_int>(value); }

}  // namespace

OpenclSolver::OpenclSolver(ContextPtr context, Queue& queue)
    : context_(std::move(context)),
      queue_(queue),
      fan_in_(choose_fan_in(context_->get_hardware().target)),
      items_(fan_in_ * fan_in_) {}

// 0 if no leaf fits in registers, and on CPUs, whose compilers need seconds for that kernel.
int64_t OpenclSolver::get_max_register_leaf_width(int64_t rows, Precision precision) const {
  if (context_->get_hardware().target.cpu || items_ < max_leaf_width) return 0;
  for (int64_t width = max_leaf_width; width >= min_register_leaf_width; width /= 2) {
    if (rows <= count_register_rows(width, precision) * items_) return width;
  }
  return 0;
}

int64_t OpenclSolver::get_max_leaf_width(int64_t rows, Precision precision) {
  const int64_t register_width = get_max_register_leaf_width(rows, precision);
  return register_width > 0 ? register_width : std::min(max_leaf_width, items_);
}

void OpenclSolver::factor_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf, Buffer<Pivot> pivots) {
  std::visit([&](const auto& panel) { launch_leaf(panel, leaf, pivots); }, tagged);
}

template <class T>
void OpenclSolver::launch_leaf(const DeviceMatrix<T>& panel, const Rect& leaf, Buffer<Pivot> pivots) {
  const auto launch = [&](Kernel& kernel, int64_t groups, auto... more) {
    kernel.launch(queue_, {groups, 1}, items_, panel.data, panel.ld, to_cl_int(panel.cols),
                  to_cl_int(leaf.row), to_cl_int(leaf.col), to_cl_int(leaf.rows), to_cl_int(leaf.cols),
                  pivots, more...);
  };
  if (const int64_t width = get_max_register_leaf_width(leaf.rows, precision_of<T>); leaf.cols <= width) {
    return launch(
        *context_->get_kernel(real_name<T>,
                              {{"COMPLEX", is_complex<T>},
                               {"FAN_IN", fan_in_},
                               {"LEAF", width},
                               {"ROWS", count_register_rows(width, precision_of<T>)}},
                              {"scalar.cl", "pivots.cl", "prescale.cl", "factor_leaf.cl"}, "factor_leaf"),
        1);
  }
  // Two of the kernel's SharedPivotBuffer.
  if (!pivot_buffers_)
    pivot_buffers_ =
        context_->allocate(2 * (items_ + 1) * (max_leaf_width + 2) * int64_t{sizeof(Complex<double>)});
  const KernelPtr kernel = context_->get_kernel(
      real_name<T>, {{"COMPLEX", is_complex<T>}, {"FAN_IN", fan_in_}, {"LEAF", max_leaf_width}},
      {"scalar.cl", "pivots.cl", "prescale.cl", "factor_column.cl"}, "factor_column");
  for (int64_t column = -1; column < leaf.cols; ++column) {
    if (column + 1 < leaf.cols) queue_.omit_next_event();
    launch(*kernel, std::min(ceil_div(leaf.rows, items_), items_), to_cl_int(column),
           Buffer<std::byte>{pivot_buffers_.get(), 0});
  }
}

void OpenclSolver::factor_distributed_leaf(const Tagged<DeviceMatrix>& tagged, const Rect& leaf,
                                           SelectPivot select_pivot) {
  const auto& panel = require_double(tagged, "factor_distributed_leaf");
  std::vector<double> record(panel.cols + 1);
  const std::span bytes = std::as_writable_bytes(std::span(record));
  const Allocation device_record = context_->allocate(std::ssize(bytes));
  const auto launch = [&](const char* name, int64_t groups, int64_t column, int64_t target, auto... more) {
    context_
        ->get_kernel("double", {{"COMPLEX", 0}, {"FAN_IN", fan_in_}},
                     {"scalar.cl", "pivots.cl", "distributed_leaf.cl"}, name)
        ->launch(queue_, {groups, 1}, items_, panel.data, panel.ld, to_cl_int(panel.rows),
                 to_cl_int(leaf.col), to_cl_int(leaf.col + leaf.cols), to_cl_int(leaf.row + column),
                 to_cl_int(leaf.col + column), to_cl_int(target), Buffer<double>{device_record.get(), 0},
                 more...);
  };
  auto* const handle = static_cast<cl_mem>(device_record.get());
  launch("find_candidate", 1, -1, 0, to_cl_int(panel.cols));
  for (int64_t column = 0; column < leaf.cols; ++column) {
    queue_.enqueue("clEnqueueReadBuffer", clEnqueueReadBuffer, handle, CL_TRUE, 0, bytes.size(),
                   bytes.data());
    cl_int candidate = 0;
    std::memcpy(&candidate, &record.back(), sizeof candidate);
    const int64_t target =
        select_pivot(leaf.row + column, candidate, bytes.first(panel.cols * sizeof(double)));
    queue_.enqueue("clEnqueueWriteBuffer", clEnqueueWriteBuffer, handle, CL_TRUE, 0, bytes.size(),
                   bytes.data());
    launch("eliminate_column", ceil_div(leaf.rows, items_), column, target);
    launch("find_candidate", 1, column, target, to_cl_int(panel.cols));
  }
}

void OpenclSolver::swap_rows(const Tagged<DeviceMatrix>& tagged, Buffer<const Pivot> pivots, int64_t first,
                             int64_t count) {
  const auto launch = [&]<class T>(const DeviceMatrix<T>& matrix) {
    const KernelPtr kernel = context_->get_kernel(
        real_name<T>, {{"COMPLEX", is_complex<T>}, {"ITEMS", items_}, {"COLUMNS", columns_per_swap_group}},
        {"scalar.cl", "swap_rows.cl"}, "swap_rows");
    for (int64_t done = 0; done < count; done += items_) {
      kernel->launch(queue_, {ceil_div(matrix.cols, columns_per_swap_group), 1}, items_, matrix.data,
                     matrix.ld, matrix.cols, pivots, to_cl_int(first + done),
                     to_cl_int(std::min(items_, count - done)));
    }
  };
  std::visit(launch, tagged);
}

// The kernel holds the whole matrix in local memory, of which any device has 32 KiB.
int64_t OpenclSolver::get_max_cholesky_order(Precision precision) {
  return std::min<int64_t>(get_max_triangle_order(precision), 32);
}

void OpenclSolver::factor_cholesky(const Tagged<SmallCholesky>& tagged) {
  const auto launch = [&]<class T>(const SmallCholesky<T>& call) {
    const int64_t order = get_max_cholesky_order(precision_of<T>);
    context_
        ->get_kernel(real_name<T>, {{"COMPLEX", is_complex<T>}, {"ORDER", order}},
                     {"scalar.cl", "small_cholesky.cl"}, "small_cholesky")
        ->launch(queue_, {1, 1}, order, to_cl_int(call.order), call.a, call.row_step, call.col_step);
  };
  std::visit(launch, tagged);
}

}  // namespace caldgemm::opencl
