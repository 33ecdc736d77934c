// A process grid whose processes are threads. Sends are synchronous, as MPI's may be.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <map>
#include <mutex>

#include "caldgemm/comm/grid.hpp"

namespace caldgemm {

class ThreadGrid {
 public:
  ThreadGrid(int rows, int cols) : rows_(rows), cols_(cols) {}

  // Call it on one thread for each rank; ranks are in row-major order. The grid's axes have only their host
  // communicators. An exception of `process` is passed to abort_threads().
  void run_process(int rank, FunctionRef<void(Grid&)> process) noexcept;
  // Call it while handling an exception. All messages throw from then on.
  void abort_threads() noexcept;
  // Once all threads have returned: throws the first exception, if any.
  void rethrow_failure() const;

 private:
  class Endpoint;

  int rows_, cols_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::map<std::pair<int, int>, std::deque<std::span<std::byte>>> in_flight_;  // By sender and receiver.
  std::exception_ptr failure_;
};

}  // namespace caldgemm
