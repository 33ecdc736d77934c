// Output files: conflicts, backups, name patterns and provenance.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "caldgemm/platform/output_path.hpp"
#include "caldgemm/platform/parse.hpp"
#include "tests/monitor/fake_machine.hpp"

namespace caldgemm::testing {
namespace {

using ::testing::HasSubstr;

TEST(OutputFiles, NeverOverwriteAnInputOrEachOther) {
  const FakeMachine machine;
  ASSERT_EQ(machine.run("echo original >f && ln f hard && ln -s f soft && ln -s new dangling && ln -s . here")
                .status,
            0);
  for (const char* command :
       {"dgemm_bench torture --baseline f --html f",
        "dgemm_bench torture --baseline hard --save-baseline ./f",
        "dgemm_bench torture --save-baseline new --html here/new",
        "dgemm_bench monitor --textfile new --html dangling",
        "CALDGEMM_TRACE=soft dgemm_bench torture --baseline f",
        "dgemm_bench gemm --report new --trace \"$PWD/new\"",
        "CALDGEMM_REPORT=f dgemm_bench linpack --write-hpl-dat soft",
        "dgemm_bench routines --peer f --output hard", "dgemm_bench devices --output %r --report %r",
        "dgemm_bench run --report f cat soft", "dgemm_bench gemm --html f >>f"}) {
    const Outcome outcome = machine.run(command);
    EXPECT_EQ(outcome.status, 2) << command;
    EXPECT_THAT(outcome.err, HasSubstr("are the same file")) << command;
    EXPECT_EQ(read_file(machine.root() / "f"), "original\n") << command;
    EXPECT_FALSE(exists(machine.root() / "new")) << command;
  }
  EXPECT_THAT(machine.run("dgemm_bench sweep --python false --report r.json").err, HasSubstr("add %p"));
  EXPECT_EQ(machine.run("dgemm_bench -n 8 --html /dev/null --output /dev/null").status, 0);
  EXPECT_THAT(machine.run("dgemm_bench -n 8 --report /dev/stdout").out,
              ::testing::AllOf(HasSubstr("verified"), HasSubstr("cpu_flops")));
}

TEST(OutputFiles, WriteHplDatKeepsEachReplacedFile) {
  const FakeMachine machine;
  const Outcome outcome = machine.run(
      "echo original >HPL.dat && dgemm_bench linpack -n 111 --write-hpl-dat HPL.dat && "
      "dgemm_bench linpack -n 222 --write-hpl-dat HPL.dat --report HPL.dat.bak.1");
  EXPECT_THAT(outcome.out, HasSubstr("as HPL.dat.bak."));
  EXPECT_EQ(read_file(machine.root() / "HPL.dat.bak"), "original\n");
  EXPECT_THAT(read_file(machine.root() / "HPL.dat.bak.2"), HasSubstr("\n111 "));
  EXPECT_THAT(read_file(machine.root() / "HPL.dat"), HasSubstr("\n222 "));
}

TEST(OutputFiles, ExpandHostAndRankAndRecordProvenance) {
  const FakeMachine machine;
  const Outcome outcome = machine.run("OMPI_COMM_WORLD_RANK=7 dgemm_bench --sizes 4,8 --output %h-%r.json");
  EXPECT_THAT(outcome.out, HasSubstr("steady ms")) << outcome.err;
  const std::string text = read_file(machine.root() / (get_host_name() + "-7.json"));
  ASSERT_EQ(split(text, '\n').size(), 2);
  const auto result = nlohmann::json::parse(split(text, '\n').back());
  EXPECT_EQ(result["n"], 8);
  EXPECT_EQ(result["command_line"], "dgemm_bench --sizes 4,8 --output '%h-%r.json'");
  for (const char* key : {"host", "time", "version", "cpu_model", "gpu_uuids"})
    EXPECT_TRUE(result.contains(key));
}

}  // namespace
}  // namespace caldgemm::testing
