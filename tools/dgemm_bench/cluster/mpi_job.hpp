// Joins the MPI job of mpirun or srun. dgemm_bench links no MPI, and loads the library that suits the
// launcher.
#pragma once

#include "caldgemm/comm/mpi_module.hpp"
#include "tools/dgemm_bench/command.hpp"

namespace caldgemm::bench {

Flag make_no_mpi_flag(bool& is_standalone);

// Null unless a launcher has started several ranks. Otherwise initialises MPI, and returns MPI_COMM_WORLD.
MpiCommunicator* join_mpi_job();

// An exception of `work` ends all ranks, with its rank, host and cause.
ExitCode call_or_abort(MpiCommunicator& world, const std::function<ExitCode()>& work);

// The same, and then finalises MPI. Only rank 0 returns a failure, so that the
// launcher reports it once.
ExitCode run_mpi_job(MpiCommunicator& world, const std::function<ExitCode()>& work);

// Collective. The lowest rank that passes the same `key` as the caller.
int find_first_rank(Communicator& communicator, const std::string& key);

// Collective. Sends `text` to rank `destination`, and returns the non-empty texts that the caller received.
std::vector<std::string> gather_texts(Communicator& communicator, int destination, std::string text);

}  // namespace caldgemm::bench
