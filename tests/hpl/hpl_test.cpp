// The patched HPL under mpirun, on this machine alone.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <caldgemm/error.hpp>
#include <csignal>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "caldgemm/dispatch/discovery.hpp"
#include "caldgemm/platform/output_path.hpp"
#include "caldgemm/platform/parse.hpp"
#include "caldgemm/platform/placement.hpp"
#include "hpl-patch/input_file.hpp"
#include "tests/monitor/fake_machine.hpp"
#include "tests/support/process.hpp"

namespace caldgemm::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

// The lists of an HPL.dat, each as words.
struct HplInput {
  std::string ns = "301", nbs = "32", ps = "1", qs = "1";
  int column_major = 0;
  std::string factorizations = "2", broadcasts = "1", depths = "1";
  int swap = 1, l1_plain = 0, u_plain = 0;

  [[nodiscard]] std::string text() const {
    const auto list = [](const std::string& words) {
      return fmt::format("{}\n{}", split(words, ' ').size(), words);
    };
    return fmt::format(
        "\n\nHPL.out\n6\n{}\n{}\n{}\n{}\n{}\n16\n{}\n1\n4\n1\n2\n{}\n{}\n{}\n{}\n64\n{}\n{}\n1\n8\n",
        list(ns), list(nbs), column_major, list(ps), qs, list(factorizations), list(factorizations),
        list(broadcasts), list(depths), swap, l1_plain, u_plain);
  }
};

const std::string on_host = "CALDGEMM_DEVICES=host CALDGEMM_MIN_SIZE=24";

class Hpl : public ::testing::Test {
 protected:
  // The result's `out` is HPL's output file.
  Outcome launch(const std::string& variables, const std::string& arguments,
                 const std::string& launcher = MPIEXEC) {
    // MPI stays in shared memory and on the loopback interface, and its ranks yield the cores when idle.
    Outcome run = run_shell(fmt::format(
        "cd '{}' && rm -f hpccoutf.txt && ln -sfn '" HPCC_DIRECTORY
        "/src' built && OMPI_ALLOW_RUN_AS_ROOT=1 "
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=sm "
        "OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1 "
        "UCX_TLS=self,sm {} timeout 200 '{}' {}",
        scratch_.path().string(), variables, launcher, arguments));
    run.out = read_file(scratch_.path() / "hpccoutf.txt");
    return run;
  }

  void write(const HplInput& input) { std::ofstream(input_file()) << input.text(); }
  [[nodiscard]] std::string input_file() const { return scratch_.path() / "hpccinf.txt"; }

  Outcome run(const HplInput& input, int ranks, const std::string& variables) {
    write(input);
    return launch(variables + " CALDGEMM_REPORT=report%p.json",
                  fmt::format("--bind-to none -n {} built/xhpl", ranks));
  }

  // Over all ranks and runs so far.
  [[nodiscard]] double device_flops() const {
    double flops = 0;
    for (const auto& file : std::filesystem::directory_iterator(scratch_.path())) {
      if (file.path().extension() != ".json") continue;
      flops += nlohmann::json::parse(read_file(file))["device_flops"].get<double>();
    }
    return flops;
  }

  // Stock HPL's residuals are below 0.1 too, at all but the smallest orders.
  static void expect_passes(const Outcome& run, int tests, double below = 0.1) {
    ASSERT_EQ(run.status, 0) << run.err << run.out;
    int passes = 0;
    for (const std::string_view line : split(run.out, '\n')) {
      if (!line.ends_with("PASSED")) continue;
      ++passes;
      EXPECT_LT(std::stod(std::string(line.substr(line.find('=') + 1))), below) << run.out;
    }
    EXPECT_EQ(passes, tests) << run.out;
  }

  ScratchDirectory scratch_;
};

class HplGrid : public Hpl, public ::testing::WithParamInterface<std::tuple<const char*, const char*>> {
 protected:
  const std::string mode = std::get<0>(GetParam());
  const std::string p{std::get<1>(GetParam())[0]}, q{std::get<1>(GetParam())[2]};
  const int ranks = std::stoi(p) * std::stoi(q);
  const std::string variables = on_host + " CALDGEMM_HPL=" + mode;
};

TEST_P(HplGrid, PassesOddOrdersAndOrdersBelowTheBlock) {
  const Outcome outcome = run({.ns = "1 37 128 501", .nbs = "64 53", .ps = p, .qs = q}, ranks, variables);
  expect_passes(outcome, 8, 2);
  EXPECT_THAT(outcome.out, HasSubstr(fmt::format("{} mode, {} rank(s) on 1 x ", mode, ranks)));
  EXPECT_THAT(outcome.out, HasSubstr("native arithmetic"));
  EXPECT_GT(device_flops(), 5e7);
}

TEST_P(HplGrid, PassesColumnMajorWithABudgetSmallerThanTheMatrix) {
  expect_passes(run({.ns = "901", .nbs = "48", .ps = p, .qs = q, .column_major = 1}, ranks,
                    variables + " CALDGEMM_DEVICE_MEMORY=1M CALDGEMM_TRANSPORT=MPI-host"),
                1);
  EXPECT_GT(device_flops(), 3e8);
}

INSTANTIATE_TEST_SUITE_P(On, HplGrid,
                         ::testing::Combine(::testing::Values("solver", "hook"),
                                            ::testing::Values("1x1", "1x3", "3x1", "2x2")),
                         [](const auto& info) {
                           return fmt::format("{}_{}", std::get<0>(info.param), std::get<1>(info.param));
                         });

TEST_F(Hpl, HooksEachVariantOfHplsAlgorithm) {
  for (int forms = 0; forms < 4; ++forms) {
    HplInput input{.ns = "150", .nbs = "40", .ps = "2", .qs = "2", .swap = forms % 3};
    input.l1_plain = forms / 2;
    input.u_plain = forms % 2;
    (forms % 2 == 0 ? input.factorizations : input.broadcasts) = forms == 3 ? "3 4 5" : "0 1 2";
    input.depths = forms == 0 ? "0" : forms == 1 ? "1" : "2";
    expect_passes(run(input, 4, "CALDGEMM_HPL=hook CALDGEMM_DEVICES=host CALDGEMM_MIN_SIZE=12"),
                  forms % 2 == 0 ? 9 : 3);
  }
}

// Wide enough that the swaps and copies are cut into slices.
TEST_F(Hpl, RunsHplsOwnAlgorithmAndBlasWithNoDevice) {
  if (count_cores(get_process_cpus()) < 2) GTEST_SKIP() << "one core";
  for (const int u_plain : {0, 1}) {
    write({.ns = "2400", .nbs = "800", .ps = "2", .u_plain = u_plain});
    const Outcome outcome = launch("CALDGEMM_DEVICES=cpu", "--bind-to core -n 2 built/xhpl");
    expect_passes(outcome, 1);
    EXPECT_THAT(outcome.out, HasSubstr("hook mode, 2 rank(s) on no device"));
  }
}

TEST_F(Hpl, SaysThatAnEmulatedFigureIsNotForSubmission) {
  const Outcome outcome = run({.ns = "100"}, 1, on_host + " CALDGEMM_ARITHMETIC=int8");
  expect_passes(outcome, 1);
  EXPECT_THAT(outcome.out, HasSubstr("int8 arithmetic (emulated FP64, not for TOP500 submission)"));
}

TEST_F(Hpl, SolvesOnSeveralGridsThatLeaveRanksIdle) {
  const Outcome outcome = run({.ns = "301 100 400", .ps = "1 2 1", .qs = "1 1 3"}, 3, on_host);
  expect_passes(outcome, 9);
  EXPECT_THAT(outcome.out, HasSubstr("solver mode"));
  EXPECT_THAT(outcome.out, HasSubstr("not used: PFACT"));
  EXPECT_THAT(outcome.out, HasSubstr("transport mpi-device"));
  EXPECT_THAT(outcome.out, ContainsRegex("broadcast +[0-9.]+ +[0-9.]+%.*Slowest +rank . on .*, host:0"));
  EXPECT_THAT(outcome.err, HasSubstr("2 of 3 ranks are idle"));
}

// Between nodes, too, MPI carries everything.
TEST_F(Hpl, SolvesWhereTheRanksCannotShareMemory) {
  write({.ns = "301", .ps = "2 1", .qs = "2 4"});
  expect_passes(launch(on_host + " CALDGEMM_TRANSPORT=mpi-host",
                       "--bind-to none -n 4 prlimit --fsize=50000000 built/xhpl"),
                2);
}

TEST_F(Hpl, ExitsWith1OnAnInjectedNan) {
  for (const char* mode : {"solver", "hook"}) {
    const Outcome outcome =
        run({.ns = "301", .nbs = "64", .qs = "2"}, 2, on_host + " TEST_CORRUPTION=nan CALDGEMM_HPL=" + mode);
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("FAILED"));
  }
}

TEST_F(Hpl, GivesLapacksInfoForASingularMatrix) {
  const Outcome outcome = run({.ps = "2", .qs = "2"}, 4, on_host + " TEST_CORRUPTION=zero");
  EXPECT_EQ(outcome.status, 1) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("Error code returned by solve is 6,"));
}

TEST_F(Hpl, SkipsAMatrixThatTheNodeCannotHold) {
  const Outcome outcome = run({.ns = "9000000 100", .qs = "2"}, 2, on_host);
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("not enough host memory"));
  EXPECT_THAT(outcome.out, HasSubstr("PASSED"));
}

TEST_F(Hpl, EndsAllRanksWithTheCauseWhenOneFails) {
  write({.ns = "3000", .nbs = "512", .qs = "2"});
  // The memory budget fails in the solver, and the others at the start.
  const std::map<std::string, std::string> causes{
      {"CALDGEMM_HPL=fast", "rank 1 on .*expected solver or hook"},
      {"CALDGEMM_TRANSPORT=nccl", "rank . on .*nccl, which fails on .*host:0 is not a CUDA device"},
      {"CALDGEMM_DEVICE_MEMORY=64K", "rank . on .*memory"}};
  for (const auto& [setting, cause] : causes) {
    const Outcome outcome =
        launch(on_host, "--bind-to none -n 1 built/xhpl : -n 1 env " + setting + " built/xhpl");
    EXPECT_EQ(outcome.status, 1) << outcome.err;
    EXPECT_THAT(outcome.err, ContainsRegex(cause));
  }
}

TEST_F(Hpl, EndsAllRanksWhenOneIsKilled) {
  const Outcome outcome = run({.ps = "2"}, 2, on_host + " TEST_CORRUPTION=kill");
  EXPECT_EQ(outcome.status, 128 + SIGKILL) << outcome.err;
}

TEST_F(Hpl, RefusesAReportOrTraceThatWouldOverwriteItsFiles) {
  write({});
  for (const char* setting : {" CALDGEMM_REPORT=./hpccinf.txt", " CALDGEMM_TRACE=hpccoutf.txt"}) {
    const Outcome outcome = launch(on_host + setting, "--bind-to none -n 1 built/xhpl");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("would overwrite HPL's file hpcc"));
    EXPECT_EQ(read_file(input_file()), HplInput().text());
  }
}

// HPC Challenge reads another file, so this calls the check directly.
TEST_F(Hpl, NamesAMissingInputFile) {
  const std::filesystem::path previous_directory = std::filesystem::current_path();
  std::filesystem::current_path(scratch_.path());
  EXPECT_THAT([] { hpl::check_input_file("HPL.dat"); },
              ::testing::ThrowsMessage<Error>(ContainsRegex("cannot open /.*/HPL.dat; .*--write-hpl-dat")));
  std::filesystem::current_path(previous_directory);
}

TEST_F(Hpl, AgreesOnAModeThatOnlyOneRankWasGiven) {
  write({.qs = "2"});
  const Outcome outcome =
      launch(on_host, "--bind-to none -n 1 built/xhpl : -n 1 env CALDGEMM_HPL=Hook built/xhpl");
  expect_passes(outcome, 1);
  EXPECT_THAT(outcome.out, HasSubstr("hook mode"));
}

TEST_F(Hpl, StopsAndNamesTheHostOfARankWithoutADevice) {
  write({.qs = "2"});
  const std::string ranks = "--bind-to none -n 1 built/xhpl : -n 1 env CALDGEMM_DEVICES=cpu built/xhpl";
  for (const char* mode : {"", " CALDGEMM_HPL=solver"}) {
    const Outcome outcome = launch(on_host + mode, ranks);
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr(fmt::format("rank 1 on {}: no usable device", get_host_name())));
    EXPECT_THAT(outcome.out, Not(HasSubstr("PASSED")));
  }
  const Outcome hooked = launch(on_host + " CALDGEMM_HPL=hook", ranks);
  expect_passes(hooked, 1);
  EXPECT_THAT(hooked.out, HasSubstr("(1 with none)"));
}

TEST_F(Hpl, NamesABlankLineOrACommentInItsInput) {
  for (const std::string line : {"", "# block sizes"}) {
    std::string text = HplInput().text();
    text.insert(text.find("301\n") + 4, line + "\n");
    std::ofstream(input_file()) << text;
    const Outcome outcome = launch(on_host, "--bind-to none -n 1 built/xhpl");
    EXPECT_EQ(outcome.status, 1);
    EXPECT_THAT(outcome.err, HasSubstr("line 7 of hpccinf.txt is \"" + line + '"'));
  }
}

// The same installation, with an HPL that MPICH's compiler built.
class HplOnMpich : public Hpl {
 protected:
  void SetUp() override {
    if (run_shell("command -v mpicc.mpich").status != 0) GTEST_SKIP() << "MPICH is not installed";
    write({.ns = "101", .ps = "1 2", .qs = "2 1"});
  }
  Outcome launch_with_mpich(const std::string& variables) {
    return launch(variables, "-launcher fork -hosts 127.0.0.1 -n 2 '" HPCC_DIRECTORY "/mpich/xhpl'",
                  "mpiexec.mpich");
  }
};

TEST_F(HplOnMpich, Solves) {
  const Outcome outcome = launch_with_mpich(on_host);
  expect_passes(outcome, 2);
  EXPECT_THAT(outcome.out, HasSubstr("solver mode, 2 rank(s)"));
}

TEST_F(HplOnMpich, NamesItsMpiIfTheInstallationHasNoModuleForIt) {
  const std::filesystem::path libraries = scratch_.path() / "lib";
  ASSERT_EQ(run_shell(fmt::format("cp -RL '" HPL_PREFIX "/lib' '{}'", libraries.string())).status, 0);
  ASSERT_TRUE(std::filesystem::remove(libraries / "caldgemm/mpi_mpich.so"));
  const Outcome outcome = launch_with_mpich(on_host + " LD_LIBRARY_PATH=" + libraries.string());
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, ContainsRegex("program uses .*MPICH.*mpi_mpich.so does not exist"));
}

// As MIG slices do.
TEST_F(Hpl, DistinguishesDevicesAtOnePciAddressByUuid) {
  const Outcome outcome =
      run({.qs = "2"}, 2,
          R"(LD_LIBRARY_PATH="$TEST_PROGRAMS/../lib" CALDGEMM_DEVICES=test TEST_DEVICES=')"
          R"([{"pci_address": "0000:01:00.0", "uuid": "a"}, {"pci_address": "0000:01:00.0", "uuid": "b"}]')");
  expect_passes(outcome, 1);
  EXPECT_THAT(outcome.out, HasSubstr("2 rank(s) on 2 x test device"));
}

TEST_F(Hpl, GivesEachRankOfANodeItsOwnDevice) {
  if (discover("opencl").devices.empty()) GTEST_SKIP() << "no OpenCL device";
  const std::string two = "CALDGEMM_DEVICES=host,opencl:0 CALDGEMM_HPL=hook CALDGEMM_MIN_SIZE=1000";
  const Outcome outcome = run({.qs = "3"}, 3, two);
  expect_passes(outcome, 1);
  EXPECT_THAT(outcome.out, ContainsRegex("3 rank.s. on 1 x .*.host. and 1 x .*.opencl.,"));
  EXPECT_THAT(run({}, 1, two).err, HasSubstr("start one rank for each device"));
}

TEST_F(Hpl, WarnsOfARankBoundToTooFewCores) {
  if (count_cores(get_process_cpus()) < 2) GTEST_SKIP() << "one core";
  write({});
  EXPECT_THAT(launch(on_host, "--bind-to core -n 1 built/xhpl").err, HasSubstr("--bind-to none"));
  if (get_process_cpus() != get_allowed_cpus()) return;
  EXPECT_THAT(launch(on_host, "--bind-to none -n 1 built/xhpl").err, Not(HasSubstr("--bind-to none")));
}

TEST_F(Hpl, SubmitsNoWorkToADeviceAboveItsTemperatureLimit) {
  FakeMachine machine;
  const std::filesystem::path chip = machine.add_amd_gpu("0000:01:00.0", 95);
  // The test device is only in the build tree.
  const std::string limited =
      R"(LD_LIBRARY_PATH="$TEST_PROGRAMS/../lib" TEST_DEVICES='[{"pci_address": "0000:01:00.0"}]' )"
      "CALDGEMM_DEVICES=test CALDGEMM_MIN_SIZE=24 CALDGEMM_MAX_TEMPERATURE=80 CALDGEMM_COOLING_TIME=0.2s "
      "CALDGEMM_SYSFS=" +
      machine.sysfs();
  expect_passes(run({}, 1, limited + " CALDGEMM_HPL=hook"), 1);
  EXPECT_EQ(device_flops(), 0);
  const Outcome overheated = run({.qs = "2"}, 2, limited);
  EXPECT_NE(overheated.status, 0);
  EXPECT_THAT(overheated.err, HasSubstr("CALDGEMM_MAX_TEMPERATURE"));

  FakeMachine::write(chip, {{"temp1_input", "50000"}});
  expect_passes(run({.qs = "2"}, 2, limited), 1);
  EXPECT_GT(device_flops(), 0);
}

TEST_F(Hpl, AllOfHpccRunsAnInputThatDgemmBenchWrote) {
  ASSERT_EQ(run_shell("dgemm_bench linpack --devices host --device-memory 1M --write-hpl-dat " + input_file())
                .status,
            0);
  const Outcome outcome = launch(on_host, "--bind-to none -n 1 built/hpcc");
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, HasSubstr("solver mode"));
  EXPECT_THAT(outcome.out, HasSubstr("Success=1"));
}

}  // namespace
}  // namespace caldgemm::testing
