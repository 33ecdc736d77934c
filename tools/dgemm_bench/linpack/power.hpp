// The mean power of a Linpack run over all of its ranks: the GPUs' sensors, and RAPL for the CPUs and memory.
#pragma once

#include "caldgemm/comm/communicator.hpp"
#include "tools/dgemm_bench/health/case_sensors.hpp"

namespace caldgemm::bench {

class PowerMeter {
 public:
  // `sysfs` is where that file system is mounted.
  PowerMeter(CaseSensors& sensors, std::string sysfs) : sensors_(sensors), sysfs_(std::move(sysfs)) {}

  // Wraps each timed call of one case, and returns its result.
  double sample_during(const std::function<double()>& call);

  // Collective. `devices` are those that this rank has used. A part of the machine whose power is unknown on
  // one host is left out on all, and there is no efficiency without the part that computes.
  CaseReadings finish_case(Communicator& world, Communicator& node, const std::vector<DevicePtr>& devices,
                           double gflops);

 private:
  CaseSensors& sensors_;
  std::string sysfs_;
  // Of this host. An energy is NaN once one of its counters could not be read.
  double seconds_ = 0, cpu_joules_ = 0, memory_joules_ = 0;
};

}  // namespace caldgemm::bench
