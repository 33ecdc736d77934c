// The interface of the modules mpi_openmpi, mpi_mpich and mpi_other, which are backends/mpi built for each
// ABI.
#pragma once

#include "caldgemm/comm/communicator.hpp"

namespace caldgemm {

// An MPI_Comm of any ABI: a pointer, or an int in the low bits. The calling conventions of x86-64, AArch64
// and POWER pass both in one integer register.
using MpiHandle = void*;

// MPI's errors are fatal, unless the program has changed their handler.
class MpiCommunicator : public Communicator {
 public:
  using Communicator::Communicator;

  // Borrows another communicator of the same MPI.
  [[nodiscard]] virtual std::unique_ptr<MpiCommunicator> wrap_handle(MpiHandle handle) = 0;
  // Collective. The ranks that pass the same `color`, in the order of their `key`.
  [[nodiscard]] virtual std::unique_ptr<MpiCommunicator> split(int color, int key) = 0;
  // Collective. The ranks that can share memory with the caller.
  [[nodiscard]] virtual std::unique_ptr<MpiCommunicator> split_by_node() = 0;
  // Collective on a node, and so is freeing the result. Page-aligned memory that all ranks map; null on all
  // of them if it is not available.
  [[nodiscard]] virtual Allocation allocate_shared(int64_t bytes) = 0;
  // Ends all ranks with exit status 1.
  virtual void abort_job() = 0;

  // MPI spins while it waits. With this, exchange() and broadcast() leave the core to others instead.
  bool sleeps_while_waiting = false;
};

// MPI_COMM_WORLD, once the program has initialised MPI. Throws CALDGEMM_SYSTEM_ERROR if this installation has
// no module for that MPI.
MpiCommunicator& load_mpi_world();

// Prints the rank, its host and `cause`, and ends all ranks. `world` is null if it has not been loaded.
[[noreturn]] void abort_with_cause(MpiCommunicator* world, std::string_view cause) noexcept;

}  // namespace caldgemm

// A module's one entry point: MPI_COMM_WORLD, which is never destroyed. The number changes with the
// interface.
extern "C" __attribute__((visibility("default"))) caldgemm::MpiCommunicator* caldgemm_get_mpi_world_v2();
