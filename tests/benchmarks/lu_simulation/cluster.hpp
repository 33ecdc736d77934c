// A cluster on SimGrid: each rank's streams and links, and the collective operations between ranks. It has no
// data, and its calls take simulated time. The switch has no contention.
#pragma once

#include <deque>
#include <functional>
#include <simgrid/s4u.hpp>

#include "caldgemm/comm/grid.hpp"
#include "tests/benchmarks/lu_simulation/kernel_table.hpp"

namespace caldgemm::simulation {

namespace s4u = simgrid::s4u;

struct ClusterOptions {
  int p = 1, q = 1;
  // The process rows that are simulated. The others are assumed to keep pace with them.
  int simulated_rows = 1;
  int ranks_per_node = 8;  // Consecutive ranks are in one process column.
  double pcie_rate = 0, port_rate = 0, latency = 0;
  bool blocks_host = false;    // As MPI does. NCCL's calls are commands of a stream.
  bool buffers_sends = false;  // As TCP does for small messages: a send does not wait for its receiver.
};

class SimulatedStream;

// Complete once its stream has run `command_count` commands. The default one is complete.
struct SimulatedEvent {
  SimulatedStream* stream = nullptr;
  int64_t command_count = 0;

  bool operator==(const SimulatedEvent&) const = default;
  [[nodiscard]] bool is_complete() const;
  // Blocks the calling actor.
  void wait() const;
};

// An actor that runs commands in order.
class SimulatedStream : public Interface {
 public:
  explicit SimulatedStream(s4u::Host* host);

  SimulatedEvent submit(std::function<void()> command);
  void wait(const SimulatedEvent& event);
  [[nodiscard]] SimulatedEvent record() { return {this, completed_count_ + std::ssize(commands_)}; }

 private:
  friend SimulatedEvent;

  std::deque<std::function<void()>> commands_;
  int64_t completed_count_ = 0;
  s4u::SemaphorePtr has_commands_ = s4u::Semaphore::create(0);
  std::multimap<int64_t, s4u::SemaphorePtr> waiters_;  // By the count of commands that they wait for.
};

class Cluster;

class SimulatedRank : public Interface {
 public:
  SimulatedRank(Cluster& cluster, GridCoordinate position, s4u::NetZone& zone);

  // These block the calling actor.
  void run_update(double seconds);
  // At a higher priority than the updates.
  void run_kernel(const KernelTime& time);
  void upload(double bytes) const;
  void wait_for_column() const;
  // Each rank of the process column sends and receives `bytes_per_peer` to and from each other one.
  void exchange_in_column(double bytes_per_peer) const;
  void broadcast_pivots(int root) const;
  void broadcast_panel(int root, int64_t bytes) const;

  GridCoordinate coordinate;
  s4u::Host* host;  // Behind its PCIe link.

 private:
  void send_to_column(int col, int64_t bytes) const;

  Cluster& cluster_;
  s4u::Host* network_host_;  // The same, behind its network port too.
  s4u::SemaphorePtr has_pivots_ = s4u::Semaphore::create(0), has_first_chunk_ = s4u::Semaphore::create(0),
                    has_last_chunk_ = s4u::Semaphore::create(0);
  bool is_updating_ = false;
  double update_delay_ = 0;
};

class Cluster : public Interface {
 public:
  explicit Cluster(const ClusterOptions& cluster_options);

  [[nodiscard]] int get_node(GridCoordinate coordinate) const {
    return (coordinate.col * options.p + coordinate.row) / options.ranks_per_node;
  }
  // Of Communicator::reduce_maximum() in a process column.
  [[nodiscard]] double estimate_reduction_seconds(double bytes) const;

  ClusterOptions options;
  std::deque<SimulatedRank> ranks;  // In row-major order.
  s4u::Host* memory = nullptr;      // The source of all uploads.
  std::vector<s4u::BarrierPtr> row_barriers, column_barriers;
};

}  // namespace caldgemm::simulation
