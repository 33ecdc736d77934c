// A process grid of threads, with each of the ways in which messages can travel between devices.
#pragma once

#include <functional>

#include "caldgemm/comm/grid.hpp"

namespace caldgemm::testing {

// The last two need devices with addresses, and `direct` needs those of the host.
enum class TestTransport { staged, shared_memory, peer_copies, direct };

// Runs `process` for each coordinate concurrently. If one throws, the others' calls do too, and this rethrows
// the first. With a `delay_seed`, each exchange starts late at random, and orders its peers at random.
void run_on_grid(int rows, int cols, TestTransport transport, std::optional<uint64_t> delay_seed,
                 const std::function<void(Grid&)>& process);

}  // namespace caldgemm::testing
