// A comparison as text, as JSON and as a page.
#pragma once

#include "tools/dgemm_bench/cluster/comparison.hpp"
#include "tools/dgemm_bench/output/html_page.hpp"

namespace caldgemm::bench {

void print_comparison(const Comparison& comparison);
Json comparison_to_json(const Comparison& comparison);
Page make_comparison_page(const Comparison& comparison);

}  // namespace caldgemm::bench
