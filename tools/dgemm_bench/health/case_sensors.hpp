// Sensor sampling and the --html page for benchmarks that time a sequence of cases.
#pragma once

#include <utility>

#include "tools/dgemm_bench/health/sensor_recorder.hpp"

namespace caldgemm::bench {

// Sensor summaries for the timed calls of one case.
struct CaseReadings {
  std::vector<SensorSummary> devices;
  Measurement gflops_per_watt;
  // Only of Linpack: the watts behind that figure, and the parts of the machine that it leaves out.
  std::vector<std::pair<std::string, double>> power_parts = {};
  std::vector<std::string> excluded_parts = {};

  // Prints nothing if there are no readings.
  void print() const;
  void add_to(Json& object) const;
};

class CaseSensors {
 public:
  CaseSensors(Caldgemm& engine, const std::vector<DevicePtr>& devices);

  // Wraps each timed library call.
  template <class Call>
  double sample_during(const Call& call) {
    if (!std::exchange(in_case_, true)) recorder_.reset();
    recorder_.begin_load();
    const double seconds = call();
    recorder_.end_load();
    return seconds;
  }

  // Ends a case. `device_gflops` is the part of its rate that the devices gave.
  CaseReadings finish_case(double device_gflops);

  // A row of the page's table, and a point of its plot of rate by size.
  void add_result(const std::string& implementation, const std::string& problem, double size, double gflops,
                  const std::string& verdict, const CaseReadings& readings = {});
  void write(const CommonOptions& common, const std::string& path, const char* size_label, bool failed);

 private:
  SensorRecorder recorder_;
  bool in_case_ = false;
  Table device_table_{{"Device", "Name"}},
      results_{{"Case", "Implementation", "GFLOP/s", "Result", "GFLOPS/W", "Sensors"}};
  Chart by_size_{"GFLOP/s by size", "", true}, over_time_{"GFLOP/s of each case, when it ended"};
};

}  // namespace caldgemm::bench
