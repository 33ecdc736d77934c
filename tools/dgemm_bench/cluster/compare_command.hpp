// `dgemm_bench compare`: one verdict from the results of many hosts.
#pragma once

#include "tools/dgemm_bench/command.hpp"

namespace caldgemm::bench {

Command make_compare_command();

}  // namespace caldgemm::bench
