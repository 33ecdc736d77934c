#include "caldgemm/lapack/square/device_potrf.hpp"

#include <vector>

#include "caldgemm/device/solver_kernels.hpp"
#include "caldgemm/lapack/square/cholesky_steps.hpp"

namespace caldgemm::lapack {
namespace {

// Halves the columns down to the backend's kernel, so that nearly all flops are in tall products.
template <class T>
void factor_cholesky_panel(DeviceCall<T>& device, SolverKernels& kernels, const Lines& cols) {
  const DeviceTriangle<T> a = device.get_matrix();
  const int64_t leaf_order = kernels.get_max_cholesky_order(precision_of<T>);
  if (cols.count <= leaf_order) {
    const DeviceMatrix<T> leaf = a.block(cols, cols);
    kernels.factor_cholesky(
        SmallCholesky<T>{cols.count, leaf.data, a.lower ? 1 : leaf.ld, a.lower ? leaf.ld : 1});
    return level3(device, make_cholesky_solve(a, make_lines(cols.end(), a.order()), cols));
  }
  const Lines early{cols.first, round_up(cols.count / 2, leaf_order)};
  const Lines late = make_lines(early.end(), cols.end());
  factor_cholesky_panel(device, kernels, early);
  device.gemm(make_cholesky_update(a, make_lines(late.first, a.order()), late, early));
  factor_cholesky_panel(device, kernels, late);
}

}  // namespace

template <class T>
void launch_potrf(DeviceCall<T>& device, CommitLog& log) {
  Executor& executor = device.get_executor();
  DeviceResources& resources = executor.get_resources();
  Stream* const panel_stream = &resources.get_priority_stream(0);
  const DeviceTriangle<T> a = device.get_matrix();
  const auto get_rows = [&](int64_t k) { return make_lines(device.get_block(k).first, a.order()); };
  const auto get_panel = [&](int64_t k) { return a.rect(get_rows(k), device.get_block(k)); };

  std::vector<TaskPtr> uploads(device.count_blocks());
  std::vector<TaskPtr> panels(device.count_blocks());
  for (int64_t k = 0; k < device.count_blocks(); ++k) uploads[k] = device.upload(get_panel(k));
  // Downloads would halve the rate of the uploads, which the early steps wait for.
  if (uploads.back())
    executor.submit({resources.download.get(), "download", "wait", {}, {uploads.back()}},
                    [](Stream& /*stream*/) {});

  // The lookahead's product is never emulated, so an emulated update includes it.
  const int64_t lookahead = device.emulates() ? 0 : 1;
  for (int64_t k = 0; k < device.count_blocks(); ++k) {
    const Lines rows = get_rows(k);
    const Lines cols = device.get_block(k);
    const int64_t early_count = std::max<int64_t>(k - lookahead, 0);
    const Lines early{0, device.get_block(early_count).first};

    // Update, beside the previous panel: A(k:n, k) -= L(k:n, 0:k-1) L(k, 0:k-1)'
    const TaskPtr update =
        device.launch({.block = get_panel(k),
                       .dependencies = {uploads[k], early_count > 0 ? panels[early_count - 1] : nullptr}},
                      [&](Stream& /*stream*/) { device.gemm(make_cholesky_update(a, rows, cols, early)); });

    // Lookahead: A(k:n, k) -= L(k:n, k-1) L(k, k-1)'
    device.launch({panel_stream, "panel", "gemm", get_panel(k), {update}}, [&](Stream& /*stream*/) {
      device.gemm(make_cholesky_update(a, rows, cols, make_lines(early.end(), cols.first)));
    });

    // Panel: A(k:n, k) = L(k:n, k) L(k, k)'
    panels[k] = device.launch({panel_stream, "panel", "factor", get_panel(k)}, [&](Stream& stream) {
      factor_cholesky_panel(device, stream.get_solver_kernels(), cols);
    });
    device.download(a.stored, get_panel(k), panels[k], log);
  }
  resources.compute->wait(panels.back()->event);
}

#define CALDGEMM_INSTANTIATE(T) template void launch_potrf(DeviceCall<T>&, CommitLog&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lapack
