// dgemm_bench as a user runs it.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "caldgemm/platform/parse.hpp"
#include "caldgemm/platform/placement.hpp"
#include "tests/support/process.hpp"

namespace caldgemm::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

TEST(Bench, PrintsOneVerifiedObject) {
  const Outcome run = run_shell("dgemm_bench -m 101 -n 67 -k 33 --transb --row-major --pad 3 --json");
  ASSERT_EQ(run.status, 0) << run.err;
  const json result = json::parse(run.out);
  EXPECT_EQ(result["k"], 33);
  EXPECT_EQ(result["verified"], true);
  EXPECT_GT(result["gflops"], 0);
  EXPECT_EQ(run.err, "");
}

TEST(Bench, SweepsSizesAndMemoryKindsWithPeers) {
  const Outcome run = run_shell(
      "dgemm_bench gemm --sizes '16:64, 5X6x7' --memory Ordinary,pinned --devices host --min-size 0 "
      "--device-memory 1M --verify full --compare --repeat 1 --json");
  ASSERT_EQ(run.status, 0) << run.err;
  const auto lines = split(run.out, '\n');
  ASSERT_EQ(lines.size(), 8);
  const json last = json::parse(lines.back());
  EXPECT_EQ(last["n"], 6);
  EXPECT_EQ(last["device_share"], 1);
  EXPECT_EQ(last["peers"][0]["name"], "OpenBLAS");
  EXPECT_EQ(last["peers"][0]["verified"], true);
}

TEST(Bench, SpreadsMagnitudesSoThatEmulationFallsBack) {
  const Outcome run = run_shell(
      "dgemm_bench -m 8 -n 8 -k 256 --spread 40 --devices host --min-size 0 --arithmetic int8 --repeat 0");
  EXPECT_THAT(run.out, HasSubstr("verified, 100% fell back to FP64"));
}

TEST(Bench, GeneratesUnevenDataThatIsEmulated) {
  for (const std::string kind : {"log-normal", "inverse-units", "kernel"}) {
    const json result = json::parse(run_shell("dgemm_bench -m 6 -n 5 -k 512 --devices host --min-size 0 "
                                              "--arithmetic int8 --repeat 0 --json --data " +
                                              kind)
                                        .out);
    EXPECT_EQ(result["data"], kind);
    EXPECT_EQ(result["verified"], true);
    EXPECT_EQ(result["emulated_flops"], 2 * 6 * 5 * 512);
  }
}

TEST(Bench, DoesNotCallAnUncheckedResultVerified) {
  EXPECT_EQ(json::parse(run_shell("dgemm_bench -n 8 --verify none --json").out)["verified"], false);
}

TEST(Bench, ExitsWith2AndTheCauseOnBadUsage) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"dgemm_bench -m -5", "-m"},
      {"dgemm_bench -n 1e3", "-n"},
      {"dgemm_bench --frobnicate", "--frobnicate"},
      {"dgemm_bench frobnicate", "frobnicate"},
      {"dgemm_bench --sizes 4x4", "--sizes"},
      {"dgemm_bench --verify maybe", "--verify"},
      {"dgemm_bench --devices cuda:99", "cuda:99"},
      {"dgemm_bench --devices cpu --memory device -n 4", "--memory device"},
      {"dgemm_bench -n 4000000", "not enough host memory"},
      {"dgemm_bench -n 2000000000000000000", "not enough host memory"},
      {"CALDGEMM_DEVICE_MEMORY=lots dgemm_bench devices", "CALDGEMM_DEVICE_MEMORY"}};
  for (const auto& [command, cause] : cases) {
    const Outcome run = run_shell(command);
    EXPECT_EQ(run.status, 2) << command;
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
}

TEST(Bench, HelpShowsACommandsOwnFlagsAndAnExample) {
  const std::string help = run_shell("dgemm_bench help torture").out;
  EXPECT_THAT(help, ::testing::AllOf(HasSubstr("--baseline"), HasSubstr("Example: dgemm_bench torture --")));
  EXPECT_THAT(help, ::testing::Not(HasSubstr("--min-size")));
  EXPECT_THAT(run_shell("dgemm_bench help").out, HasSubstr("--min-size"));
  EXPECT_THAT(run_shell("dgemm_bench tortue").err, HasSubstr("monitor, torture"));
}

TEST(Bench, ShowsTheCpuSetThatItWasGiven) {
  const std::string cpu = std::to_string(get_process_cpus().back());
  const json found =
      json::parse(run_shell("taskset -c " + cpu + " dgemm_bench devices --devices host --json").out);
  EXPECT_EQ(found["cpu"]["cpus"], cpu);
  EXPECT_EQ(found["devices"][0]["cpus"], cpu);
}

TEST(Bench, WritesTheReportAndTheTraceAtExit) {
  const ScratchDirectory scratch;
  const Outcome run =
      run_shell("cd " + scratch.path().string() +
                " && CALDGEMM_REPORT=r%p.json CALDGEMM_TRACE=t.json dgemm_bench -n 100 --repeat 1"
                " --devices host --min-size 0 --gpu-ratio 0.5 >/dev/null && cat r[0-9]*.json");
  ASSERT_EQ(run.status, 0) << run.err;
  const json report = json::parse(run.out);
  EXPECT_EQ(report["device_flops"], 2e6);
  EXPECT_EQ(report["cpu_flops"], 2e6);
  std::set<std::string> names;
  const json trace = json::parse(read_file(scratch.path() / "t.json"));
  for (const json& event : trace["traceEvents"]) {
    if (event["ph"] == "X" && event["dur"] >= 0) names.insert(event["name"]);
  }
  EXPECT_THAT(names, ::testing::ElementsAre("divide", "download", "gemm", "merge", "upload"));
}

TEST(Routines, AreVerifiedInEachPrecision) {
  for (const auto& [command, line_count] :
       {std::pair("routines --routines gemm,symm,hemm,syrk,herk,syr2k,her2k,trmm,trsm --interface cblas", 24),
        std::pair("routines --routines getrf,getrs,getri,potrf,potrs,potri,posv,trtrs,trtri", 27),
        std::pair("gemm --transa --row-major --verify full", 3)}) {
    const Outcome run =
        run_shell(std::string("dgemm_bench ") + command +
                  " --precision s,C,z --sizes 21 --repeat 0 --devices host --min-size 0 --compare --json");
    ASSERT_EQ(run.status, 0) << run.err << run.out;
    const auto lines = split(run.out, '\n');
    ASSERT_EQ(std::ssize(lines), line_count);
    EXPECT_EQ(json::parse(lines.back())["precision"], "z");
    for (const std::string_view line : lines) {
      const json result = json::parse(line);
      EXPECT_EQ(result["verified"], true) << line;
      EXPECT_EQ(result["peers"].back()["verified"], true) << line;
      EXPECT_EQ(result["device_share"], 1) << line;
    }
  }
}

TEST(Routines, DecompositionsAreVerified) {
  const Outcome run = run_shell(
      "TEST_DEVICES=[{}] dgemm_bench routines --devices test --min-size 0 --sizes 21 --repeat 0 --compare "
      "--json "
      "--routines sgeqrf,zungqr,dormqr,cgels,dgelsd,ssyev,zheevd,dsyevr,chegvd,dsygvx,zgesdd,sgesvd");
  ASSERT_EQ(run.status, 0) << run.err << run.out;
  const auto lines = split(run.out, '\n');
  ASSERT_EQ(lines.size(), 12);
  for (const std::string_view line : lines) {
    const json result = json::parse(line);
    EXPECT_EQ(result["verified"], true) << line;
    EXPECT_EQ(result["peers"][0]["verified"], true) << line;
    EXPECT_EQ(result["device_share"], 1) << line;
  }
}

TEST(Routines, AreVerifiedThroughEachInterface) {
  for (const std::string interface : {"c", "CBLAS", "fortran"}) {
    const Outcome run = run_shell(
        "dgemm_bench routines --routines dgemm,dsymm,DSYRK,dsyr2k,dtrmm,dtrsm,dgesv --sizes 70 --repeat 1 "
        "--devices host --min-size 0 --compare --json --interface " +
        interface);
    ASSERT_EQ(run.status, 0) << run.err;
    const auto lines = split(run.out, '\n');
    ASSERT_EQ(lines.size(), 7);
    for (const std::string_view line : lines) {
      const json result = json::parse(line);
      EXPECT_EQ(result["verified"], true) << line;
      EXPECT_EQ(result["peers"][0]["verified"], true) << line;
      EXPECT_GT(result["device_share"], 0) << line;
    }
  }
}

}  // namespace
}  // namespace caldgemm::testing
