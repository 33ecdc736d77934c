// `dgemm_bench linpack` on the ranks of an MPI job, with the session that the patched HPL uses. All calls but
// the accessors are collective, and so is the destructor.
#pragma once

#include "caldgemm/dispatch/grid_session.hpp"
#include "tools/dgemm_bench/linpack/linpack_run.hpp"

namespace caldgemm::bench {

class ClusterLinpack {
 public:
  ClusterLinpack(MpiCommunicator& world, const Settings& settings);

  // Of the rank that has the least of each resource.
  LinpackHardware describe_hardware();
  // Returns a description of the ranks and the transport.
  std::string start_solver();
  // Empty, after a message, if a node has too little memory. Only the root's result is complete.
  std::optional<LinpackResult> run_case(const LinpackCase& problem, const LinpackPlan& plan,
                                        CaseSensors& sensors);

  [[nodiscard]] bool is_root() const { return world_.get_rank() == 0; }
  [[nodiscard]] Caldgemm& get_engine() { return session_.get_engine(); }

 private:
  // All of x, from the parts that the first process row holds.
  std::vector<double> gather_solution(const LinpackPlan& plan, const std::vector<double>& local_x);

  MpiCommunicator& world_;
  GridSession session_;
  std::unique_ptr<MpiCommunicator> node_;
  Progress progress_;
};

}  // namespace caldgemm::bench
