// Measures the network between each two hosts in both directions, and checks each word that arrives.
#pragma once

#include "caldgemm/comm/communicator.hpp"

namespace caldgemm::bench {

// Of the transfers from `sender` to this host.
struct LinkResult {
  std::string sender;
  double bytes_per_second = 0;
  int64_t word_count = 0, wrong_word_count = 0;  // Of 64 bits each.
};

// Collective, with one rank for each host. It takes as many rounds as there are hosts, and in each round all
// hosts transfer at once, in pairs. A pair that has not finished after two minutes ends the job.
std::vector<LinkResult> check_links(Communicator& hosts, const std::string& host_name);

}  // namespace caldgemm::bench
