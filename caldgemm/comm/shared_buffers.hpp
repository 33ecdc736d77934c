// Pinned memory that the ranks of a node share, so that one device can upload what another has downloaded. An
// MPI copy between them would be far slower than their PCIe links.
#pragma once

#include <map>

#include "caldgemm/comm/grid.hpp"
#include "caldgemm/comm/mpi_module.hpp"

namespace caldgemm {

class SharedBuffers {
 public:
  // Collective, and so is the destructor. A node has no buffers if it has one rank, or if MPI cannot allocate
  // a shared window. If all of its ranks use `common_device`, the buffers are in that device's memory where
  // possible.
  SharedBuffers(MpiCommunicator& world, Device* common_device);

  // Collective over `world`. `device` may be null. Apart from the constructor, since a rank that fails here
  // must abort the job without running the destructor.
  void pin_for_device(Communicator& world, Device* device);

  // Collective over `axis`. Gives it the buffers if all of its ranks are on this node.
  void assign_buffers(GridAxis& axis) const;

 private:
  int world_rank_;
  int64_t device_buffer_bytes_ = 0;
  std::unique_ptr<MpiCommunicator> node_;
  Allocation window_, pinned_;
  std::map<int, std::byte*> buffers_;  // By the rank in `world`.
};

}  // namespace caldgemm
