#include "caldgemm/lapack/square/device_inverse.hpp"

#include <vector>

#include "caldgemm/device/solver_kernels.hpp"

namespace caldgemm::lapack {
namespace {

// Calls visit(block) for strips of whole columns that cover the triangle, and little else.
template <class T, class Visit>
void for_each_strip(const DeviceCall<T>& device, bool reversed, const Visit& visit) {
  const DeviceTriangle<T> a = device.get_matrix();
  const int64_t width = ceil_div(device.get_block(0).count, 4);
  const int64_t strip_count = ceil_div(a.order(), width);
  for (int64_t i = 0; i < strip_count; ++i) {
    const int64_t first = (reversed ? strip_count - 1 - i : i) * width;
    const int64_t end = std::min(first + width, a.order());
    visit(a.lower ? Rect{first, first, a.order() - first, end - first} : Rect{0, first, end, end - first});
  }
}

template <class T>
void launch_identity(DeviceCall<T>& device, const DeviceMatrix<T>& matrix) {
  Executor& executor = device.get_executor();
  const auto ones = std::make_shared<std::vector<T>>(matrix.cols, T{1});
  executor.retain(ones);
  const TaskPtr zeros = device.launch({.name = "zero"}, [&](Stream& stream) { stream.zero(matrix); });
  executor.upload(HostMatrix<T>{ones->data(), 1, matrix.cols, 1}, MemoryKind::pageable, view_diagonal(matrix),
                  zeros);
}

// Solves Z T = I by block rows, each within the part of T that it depends on. LAPACK's inverses have the same
// residual.
template <class T>
TaskPtr launch_trtri(DeviceCall<T>& device, const DeviceMatrix<T>& z) {
  const DeviceTriangle<T> t = device.get_matrix();
  TaskPtr task;
  for (int64_t k = 0; k < device.count_blocks(); ++k) {
    const Lines rows = device.get_block(k);
    const Lines cols = t.lower ? Lines{0, rows.end()} : make_lines(rows.first, t.order());
    const Rect block{rows.first, cols.first, rows.count, cols.count};
    task = device.launch(
        {.name = "trsm", .block = block, .dependencies = {device.get_executor().get_last_upload()}},
        [&](Stream& /*stream*/) {
          level3(device, make_triangular_call(Routine::trsm, Side::right, t.diagonal(cols).apply(), T{1},
                                              z.block(block)));
        });
  }
  return task;
}

// Solves X L = Z in place, from the last block column.
template <class T>
void launch_getri(DeviceCall<T>& device, const DeviceMatrix<T>& z, CommitLog& log) {
  const DeviceTriangle<T> l{device.get_matrix().stored, true, true};
  const Level3<T, OnDevice> solve = make_triangular_call(Routine::trsm, Side::right, l.apply(), T{1}, z);
  for (int64_t k = device.count_blocks() - 1; k >= 0; --k) {
    const Rect block = solve.rect(device.get_block(k), {0, z.rows});
    const TaskPtr task = device.launch({.name = "trsm", .block = block}, [&](Stream& /*stream*/) {
      compute_level3_block(device, solve, block);
    });
    device.download(z, block, task, log, true);
  }
}

// Overwrites T with Z' Z if it is lower, and otherwise with Z Z'.
template <class T>
TaskPtr launch_lauum(DeviceCall<T>& device, const DeviceMatrix<T>& inverse) {
  const DeviceTriangle<T> x = device.get_matrix();
  const DeviceTriangle<T> z{inverse, x.lower};
  TaskPtr task;
  for (int64_t k = 0; k < device.count_blocks(); ++k) {
    const Lines rows = device.get_block(k);
    const Lines cols{0, rows.end()};
    const Lines terms = make_lines(rows.first, x.order());
    const DeviceMatrix<T> narrow = z.block(terms, rows);
    const DeviceMatrix<T> wide = z.block(terms, cols);
    task = device.launch({.block = x.rect(rows, cols)}, [&](Stream& /*stream*/) {
      x.lower ? device.gemm({T{1}, make_adjoint(narrow), {wide}, T{}, x.block(rows, cols)})
              : device.gemm({T{1}, {wide}, make_adjoint(narrow), T{}, x.block(rows, cols)});
    });
  }
  // Rounding leaves imaginary parts on the diagonal.
  if (!is_complex<T>) return task;
  return device.launch({.name = "copy"}, [&](Stream& stream) {
    stream.get_solver_kernels().copy_triangle(TriangleCopy<T>{x.stored, x.stored, x.lower, true});
  });
}

}  // namespace

template <class T>
DeviceMatrix<T> launch_inverse(DeviceCall<T>& device, InverseLogs& logs) {
  const SquareRoutine routine = device.get_call().routine;
  const DeviceTriangle<T> a = device.get_matrix();
  const DeviceMatrix<T> z = device.get_second_matrix();
  const auto download = [&](const DeviceMatrix<T>& matrix, const TaskPtr& writer, CommitLog& log,
                            bool reversed) {
    for_each_strip(device, reversed,
                   [&](const Rect& strip) { device.download(matrix, strip, writer, log, reversed); });
  };

  launch_identity(device, z);
  if (routine == SquareRoutine::getri) {
    device.upload({0, 0, a.order(), a.order()});
    launch_trtri(device, z);
    launch_getri(device, z, logs.inverse);
    return z;
  }
  for_each_strip(device, false, [&](const Rect& strip) { device.upload(strip); });
  // potri downloads Z too, beside its product: recovery could not continue from a part of the product and T.
  download(z, launch_trtri(device, z), logs.inverse, !a.lower);
  if (routine == SquareRoutine::trtri) return z;
  const TaskPtr product = launch_lauum(device, z);
  // Both downloads write the same elements.
  device.get_executor().wait_all();
  download(a.stored, product, logs.product, false);
  return a.stored;
}

#define CALDGEMM_INSTANTIATE(T) template DeviceMatrix<T> launch_inverse(DeviceCall<T>&, InverseLogs&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lapack
