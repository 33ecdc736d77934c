// `torture` and `linpack` under mpirun, on hosts that are network namespaces.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/monitor/fake_machine.hpp"

namespace caldgemm::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

class MpiJob : public ::testing::Test {
 protected:
  void SetUp() override {
    if (launch_on_hosts("1gbit", 1, "true").status == 77) GTEST_SKIP() << "no network namespaces";
  }

  // `command` is for a shell on each rank. The file HOST.devices describes a host's test devices.
  Outcome launch_on_hosts(const std::string& link_rates, int rank_count, const std::string& command) {
    FakeMachine::write(machine_.root(),
                       {{"rank.sh", "export TEST_DEVICES=\"$(cat \"$(hostname).devices\")\"\n" + command}});
    return machine_.run(
        fmt::format("timeout 100 '" NAMESPACE_HOSTS "' '{}' -n {} sh rank.sh", link_rates, rank_count), "[]");
  }

  void set_devices(const std::vector<std::string>& devices_by_host) {
    for (size_t i = 0; i < devices_by_host.size(); ++i)
      FakeMachine::write(machine_.root(), {{fmt::format("node{}.devices", i + 1), devices_by_host[i]}});
  }

  FakeMachine machine_;
};

TEST_F(MpiJob, TortureNamesTheSlowLinkTheSlowDeviceAndTheHostThatCannotStart) {
  set_devices({R"([{"flops": 2e6}])", R"([{"flops": 2e6}])", R"([{"flops": 1e5}])", "[]"});
  const Outcome run =
      launch_on_hosts("160mbit 10mbit 160mbit 160mbit", 4,
                      "dgemm_bench torture --tile-size 8 --iterations 4 --tolerance 75 --output %h.json");
  EXPECT_EQ(run.status, 1) << run.err;
  // The files of the hosts give the same comparison.
  for (const std::string& text :
       {run.out, machine_.run("dgemm_bench compare node*.json --tolerance 75").out}) {
    for (const char* expected : {"node2: network port, sending", "node2: network port, receiving",
                                 "node3 test:0: rate in torture", "not_started", "of 4 host(s)"})
      EXPECT_THAT(text, HasSubstr(expected));
  }
}

TEST_F(MpiJob, TortureTestsEachDeviceOnceAndPrintsOneObject) {
  set_devices({"[{}, {}]", "[{}, {}]"});
  const Outcome run = launch_on_hosts("80mbit 80mbit", 4,
                                      "dgemm_bench torture --tile-size 8 --iterations 2 --tolerance 100 "
                                      "--json --output all.json --html page --save-baseline rates");
  ASSERT_EQ(run.status, 0) << run.err;
  const json comparison = json::parse(run.out);
  EXPECT_EQ(comparison["results"].size(), 2);
  EXPECT_EQ(comparison["devices"].size(), 4);
  EXPECT_EQ(read_file(machine_.root() / "all.json"), run.out);
  EXPECT_THAT(read_file(machine_.root() / "page"), HasSubstr("PASSED: 0 of 2 host(s)"));
  EXPECT_THAT(read_file(machine_.root() / "rates"), HasSubstr("node1"));
  EXPECT_EQ(machine_.run("dgemm_bench compare all.json --tolerance 100").status, 0);
}

TEST_F(MpiJob, LinpackSolvesAcrossHostsAndCountsEachSensorOnce) {
  const std::string devices = R"([{"pci_address": "0000:3b:00.0", "flops": 5e4, "memory": 1e7}])";
  set_devices({devices, devices});
  machine_.add_nvidia_gpu({{"bus", "59"}, {"milliwatts", "100000"}});
  const Outcome run = launch_on_hosts("80mbit 80mbit", 4, "dgemm_bench linpack -n 53 --nb 8 --json");
  ASSERT_EQ(run.status, 0) << run.err;
  const json result = json::parse(run.out);
  EXPECT_EQ(result["verified"], true);
  EXPECT_EQ(result["p"], 2);
  EXPECT_EQ(result["phases"].at(1)["host"], "node2");
  EXPECT_EQ(result["power_watts"]["gpus"], 200);
}

TEST_F(MpiJob, LinpackNamesBadUsageOnceAndAFailingRanksHost) {
  set_devices({"[{}]", R"([{"fail_at": 3}])"});
  const Outcome usage = launch_on_hosts("80mbit 80mbit", 2, "dgemm_bench linpack --grid 2X2");
  EXPECT_EQ(usage.status, 2);
  EXPECT_THAT(usage.err, HasSubstr("--grid is 2x2, but there are 2 rank(s)"));
  EXPECT_EQ(usage.err.find("--grid is"), usage.err.rfind("--grid is"));
  const Outcome fault = launch_on_hosts("80mbit 80mbit", 2, "dgemm_bench linpack -n 53");
  EXPECT_EQ(fault.status, 1);
  EXPECT_THAT(fault.err, HasSubstr("rank 1 on node2: "));
}

TEST(MpiLauncher, LoadsMpichUnderItsLauncher) {
  if (run_shell("command -v mpirun.mpich").status != 0) GTEST_SKIP() << "no MPICH";
  const Outcome run = run_shell(
      "UCX_TLS=self,sm timeout 100 mpirun.mpich -n 2 dgemm_bench linpack --devices host --sizes 1,70 --grid "
      "2x1");
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_THAT(run.out, ::testing::AllOf(HasSubstr("2 rank(s) on"), HasSubstr("PASSED; 2 x 1 grid"),
                                        HasSubstr("broadcast")));
}

TEST(MpiLauncher, RunsEachRankAloneWithNoMpiOrNoPmi) {
  const std::string command = " dgemm_bench torture --devices host --tile-size 8 --iterations 1";
  EXPECT_EQ(run_shell("OMPI_COMM_WORLD_SIZE=2" + command + " --no-mpi").status, 0);
  const Outcome run = run_shell("SLURM_STEP_NUM_TASKS=2" + command);
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(run.err, HasSubstr("--mpi=pmix"));
}

}  // namespace
}  // namespace caldgemm::testing
