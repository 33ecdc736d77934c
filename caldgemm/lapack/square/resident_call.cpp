#include "caldgemm/lapack/square/resident_call.hpp"

#include <numeric>
#include <vector>

#include "caldgemm/device/solver_kernels.hpp"
#include "caldgemm/lapack/permutation.hpp"
#include "caldgemm/lapack/square/device_inverse.hpp"
#include "caldgemm/lapack/square/device_potrf.hpp"

namespace caldgemm::lapack {
namespace {

template <class T>
void store_triangle(Stream& stream, const DeviceMatrix<T>& from, const DeviceTriangle<T>& to) {
  const int64_t skipped = to.unit ? 1 : 0;
  const Rect block = to.rect(make_lines(skipped, to.order()), {0, to.order() - skipped});
  if (block.area() > 0)
    stream.get_solver_kernels().copy_triangle(
        TriangleCopy<T>{from.block(block), to.stored.block(block), to.lower});
}

// Element i is the row of B that becomes row i of P B, or with `reversed` of P' B.
std::vector<Pivot> list_source_rows(std::span<const int64_t> pivots, bool reversed) {
  std::vector<Pivot> rows(pivots.size());
  std::iota(rows.begin(), rows.end(), 0);
  swap_rows(HostMatrix<Pivot>{rows.data(), std::ssize(rows), 1, std::ssize(rows)}, pivots, reversed);
  return rows;
}

// The kernel takes only forward swaps with later rows, which can express any permutation.
template <class T>
void permute_device_rows(Executor& executor, const DeviceMatrix<T>& b, const std::vector<Pivot>& sources) {
  const auto swaps = std::make_shared<std::vector<Pivot>>(sources);
  executor.retain(swaps);
  for (Pivot i = 0; i < b.rows; ++i) {
    // An earlier swap has moved a row above i to the position that it stores.
    for (Pivot& row = (*swaps)[i]; row < i;) row = (*swaps)[row];
  }
  const auto pivots = allocate_matrix<Pivot>(executor.get_device(), b.rows, 1, b.rows);
  executor.retain(pivots.memory);
  Stream& stream = *executor.get_resources().compute;
  stream.upload(HostMatrix<Pivot>{swaps->data(), b.rows, 1, b.rows}, pivots);
  stream.get_solver_kernels().swap_rows(b, pivots.data, 0, b.rows);
}

// Blocks until the compute stream has drained.
template <class T>
HostMatrix<T> download_diagonal(Executor& executor, const DeviceMatrix<T>& matrix) {
  const auto elements = std::make_shared<std::vector<T>>(matrix.cols);
  executor.retain(elements);
  const HostMatrix<T> diagonal{elements->data(), 1, matrix.cols, 1};
  executor.get_resources().compute->download(view_diagonal(matrix), diagonal);
  executor.get_resources().compute->synchronize();
  return diagonal;
}

template <class T>
void launch_resident_solves(DeviceCall<T>& device) {
  const SquareCall<T>& call = device.get_call();
  const DeviceMatrix<T> b = as_device_memory(call.b);
  const bool swaps_last = call.operation != Operation::none;
  const auto swap = [&] {
    if (!call.pivots.empty())
      permute_device_rows(device.get_executor(), b, list_source_rows(call.pivots, swaps_last));
  };
  if (!swaps_last) swap();
  for (const auto& t : call.list_solves()) {
    if (!t) continue;
    const Triangle<T, OnDevice> triangle{
        {as_device_memory(t->op.stored), t->op.transposed, t->op.conjugated}, t->lower, t->unit};
    device.launch({.name = "trsm"}, [&](Stream& /*stream*/) {
      level3(device, make_triangular_call(Routine::trsm, Side::left, triangle, T{1}, b));
    });
  }
  if (swaps_last) swap();
}

}  // namespace

// The algorithms overwrite the other triangle, so they run on a copy.
template <class T>
int64_t run_resident_call(DeviceCall<T>& device) {
  Executor& executor = device.get_executor();
  Stream& stream = *executor.get_resources().compute;
  const SquareCall<T>& call = device.get_call();
  const DeviceTriangle<T> a{as_device_memory(call.a.stored), call.a.lower, call.a.unit};
  executor.get_device().synchronize_application();
  int64_t info = call.checks_singularity() ? find_zero_pivot(download_diagonal(executor, a.stored)) : 0;
  if (info != 0) return info;

  InverseLogs logs;
  if (call.factors() || call.inverts()) stream.copy(a.stored, device.get_matrix().stored);
  if (call.factors()) {
    launch_potrf(device, logs.inverse);
    store_triangle(stream, device.get_matrix().stored, a);
    info = find_nonpositive_pivot(download_diagonal(executor, a.stored));
  } else if (call.routine == SquareRoutine::getri) {
    const DeviceMatrix<T> x = launch_inverse(device, logs);
    const std::vector<Pivot> columns = list_source_rows(call.pivots, false);
    for (int64_t j = 0; j < x.cols; ++j)
      stream.copy(x.block(0, j, x.rows, 1), a.stored.block(0, columns[j], x.rows, 1));
  } else if (call.inverts()) {
    store_triangle(stream, launch_inverse(device, logs), a);
  }
  if (info == 0 && !call.b.empty()) launch_resident_solves(device);
  stream.synchronize();
  return info;
}

#define CALDGEMM_INSTANTIATE(T) template int64_t run_resident_call(DeviceCall<T>&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lapack
