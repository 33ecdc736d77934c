// The results of `dgemm_bench linpack` as text, as JSON and on a page.
#pragma once

#include "tools/dgemm_bench/linpack/linpack_run.hpp"

namespace caldgemm::bench {

// `ranks` describes an MPI job, and is empty for one process.
void print_linpack_header(const Caldgemm& engine, const std::string& ranks = "");
void print_linpack_rows(const LinpackResult& result);
Json linpack_to_json(const LinpackResult& result, const Settings& settings);
void add_linpack_to_page(const LinpackResult& result, CaseSensors& page);

}  // namespace caldgemm::bench
