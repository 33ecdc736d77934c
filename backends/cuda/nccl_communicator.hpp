// The DeviceCommunicator on NCCL, which is loaded at run time.
#pragma once

#include "backends/cuda/context.hpp"
#include "caldgemm/comm/device_communicator.hpp"

namespace caldgemm::cuda {

// As Device::create_vendor_communicator().
std::shared_ptr<DeviceCommunicator> make_nccl_communicator(ContextPtr context, Communicator& host);

}  // namespace caldgemm::cuda
