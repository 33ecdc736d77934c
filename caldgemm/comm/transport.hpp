// How messages get from one rank's device to another's under MPI.
#pragma once

#include "caldgemm/comm/device_communicator.hpp"
#include "caldgemm/platform/settings.hpp"

namespace caldgemm {

// Collective. The `requested` transport, or without one the first of nccl, mpi-device and mpi-host, that
// passes a check on all ranks. The lowest rank with a request decides. If that transport fails, all ranks
// throw, with the host and the cause. `shares_device` means that another rank uses `device` too.
Transport select_transport(Communicator& world, Device& device, std::optional<Transport> requested,
                           bool shares_device);

// Collective. Null for mpi-host and for a single rank. Each rank sends test messages to the others, since the
// transports connect on first use. If any rank fails, all throw.
std::shared_ptr<DeviceCommunicator> connect_devices(Transport transport, Communicator& host, Device& device);

}  // namespace caldgemm
