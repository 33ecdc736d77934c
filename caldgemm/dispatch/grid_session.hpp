// One rank of an MPI job that solves Linpack systems: its device and cores, its engine, its transport, its
// process grid and the memory of its matrix. If a call throws on any rank, end the job with
// abort_with_cause(), and do not destroy the session: that is collective.
#pragma once

#include "caldgemm/comm/node_resources.hpp"
#include "caldgemm/comm/shared_buffers.hpp"
#include "caldgemm/dispatch/lu.hpp"

namespace caldgemm {

// Collective. If only some ranks have a device, the first without one throws, with `advice` in the message.
// The others return, and must then make a collective call.
void require_device_on_all_ranks(Communicator& world, const Selection& selection, std::string_view advice);

class GridSession {
 public:
  // Collective. Each rank keeps one device of `selection`, and the process may be bound to a part of its
  // cores.
  GridSession(MpiCommunicator& world, Settings settings, Selection selection);

  // Collective, before any grid. Loads the LU's kernels and selects the transport.
  void start_solver();
  // Collective. Such as "4 rank(s) on 4 x NVIDIA H100 (cuda), transport nccl".
  [[nodiscard]] std::string describe_ranks() const;
  // Collective. About a launch that leaves cores or devices idle; empty if there is nothing to say.
  [[nodiscard]] std::string collect_warning() const { return select_first_text(world_, resources_.warning); }

  [[nodiscard]] Caldgemm& get_engine() { return *engine_; }
  [[nodiscard]] const RankResources& get_resources() const { return resources_; }

  // The rest are collective over `members`, the ranks that solve.
  // Pinned if the device allows, and valid until the next call. Null, after a message, if the node's ranks
  // together need more than it has.
  [[nodiscard]] void* allocate_matrix(MpiCommunicator& members, int64_t bytes);
  // Replaces the grid, and connects its devices. Call it before starting a timer.
  void create_grid(MpiCommunicator& members, GridCoordinate coordinate);
  // The outcome has the times of all members.
  LuOutcome solve_system(const DistributedSystem& system, LuOptions options);

 private:
  MpiCommunicator& world_;
  RankResources resources_;
  std::optional<Transport> transport_;
  std::optional<SharedBuffers> shared_buffers_;
  std::array<std::unique_ptr<MpiCommunicator>, 3> communicators_;
  std::optional<Grid> grid_;
  std::optional<Caldgemm> engine_;  // Its streams drain before the buffers and the communicators are freed.
  Allocation matrix_;
  int64_t capacity_ = 0;
};

}  // namespace caldgemm
