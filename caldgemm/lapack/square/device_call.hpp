// One SquareCall on one device that holds its whole matrix: the workspace, the transfers and the arithmetic.
// The calling thread launches the commands, and a background thread polls the transfers.
#pragma once

#include <deque>

#include "caldgemm/blas/level3/level3.hpp"
#include "caldgemm/executor/device_worker.hpp"
#include "caldgemm/lapack/square/square_call.hpp"

namespace caldgemm::lapack {

// The width of the block columns, which is one dimension of nearly all products.
int64_t choose_block_width(SquareRoutine routine, int64_t order, bool emulates, const Settings& settings);
// A device's compute time for a factorisation or inversion of `flops` with emulated products.
double estimate_emulated_seconds(SquareRoutine routine, Precision precision, int64_t order, double flops,
                                 const int8::Rates& rates, const Settings& settings);

// It is a target of level3() within launch().
template <class T>
class DeviceCall {
 public:
  // With `is_resident`, the call's operands are in device memory, and upload() and download() do nothing.
  DeviceCall(Executor& executor, const DeviceShare& share, const SquareCall<T>& call, bool is_resident)
      : executor_(executor), share_(share), call_(call), is_resident_(is_resident) {}

  // False if the memory is unavailable for a matrix in host memory.
  [[nodiscard]] bool try_reserve_workspace(const Settings& settings);

  [[nodiscard]] Executor& get_executor() const { return executor_; }
  [[nodiscard]] const SquareCall<T>& get_call() const { return call_; }
  [[nodiscard]] bool emulates() const { return emulates_; }
  // The copy of A, and for an inversion a second matrix of its size.
  [[nodiscard]] DeviceTriangle<T> get_matrix() const;
  [[nodiscard]] DeviceMatrix<T> get_second_matrix() const;
  [[nodiscard]] int64_t count_blocks() const { return ceil_div(call_.a.order(), width_); }
  [[nodiscard]] Lines get_block(int64_t index) const {
    return make_lines(index * width_, std::min((index + 1) * width_, call_.a.order()));
  }

  // These access only the elements of A that the routine may.
  TaskPtr upload(const Rect& block);
  TaskPtr download(const DeviceMatrix<T>& matrix, const Rect& block, const TaskPtr& writer, CommitLog& log,
                   bool reversed = false);

  // Without a stream in `spec`, it uses the compute stream. Waits for earlier tasks and for a hot device.
  TaskPtr launch(TaskSpec spec, FunctionRef<void(Stream&)> commands);
  void gemm(const Product<T, OnDevice>& product);
  [[nodiscard]] bool is_leaf(const Level3<T, OnDevice>& call) const;
  void compute_leaf(const Level3<T, OnDevice>& call);

 private:
  [[nodiscard]] DeviceMatrix<T> view_workspace(const Allocation& memory) const;
  [[nodiscard]] Band get_band(const Rect& block) const;
  void reserve_emulation(const Settings& settings);

  Executor& executor_;
  const DeviceShare& share_;
  const SquareCall<T>& call_;
  bool is_resident_, emulates_ = false;
  int64_t width_ = 1;
  Stream* stream_ = nullptr;  // Of the current launch().
  std::deque<TaskPtr> pending_tasks_;
};

}  // namespace caldgemm::lapack
