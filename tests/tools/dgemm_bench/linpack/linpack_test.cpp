// HPL's matrix and residual, and `dgemm_bench linpack`. tests/hpl compares them with HPL's own.
#include "caldgemm/lapack/linpack.hpp"

#include <gmock/gmock.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "caldgemm/platform/parse.hpp"
#include "tests/monitor/fake_machine.hpp"

namespace caldgemm::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;

// [A|b] by the recurrence itself, one step at a time.
std::vector<double> generate_reference_system(int64_t n) {
  std::vector<double> elements(n * (n + 1));
  uint64_t state = linpack_seed;
  for (double& element : elements) {
    state = state * 6364136223846793005U + 1;
    element = 0.5 - std::ldexp(static_cast<double>(state), -64);
  }
  return elements;
}

TEST(LinpackMatrix, EachShareHoldsItsElementsOfTheSequence) {
  constexpr int64_t n = 53;
  const std::vector<double> whole = generate_reference_system(n);
  for (const int64_t nb : {1, 7, 64}) {
    for (int process_index = 0; process_index < 6; ++process_index) {
      const BlockCyclic rows{nb, 3, process_index % 3};
      const BlockCyclic cols{nb, 2, process_index / 3};
      const int64_t ld = rows.count_local(n) + 1;
      std::vector<double> expected(ld * cols.count_local(n + 1), 9);
      std::vector<double> share = expected;
      generate_linpack({share.data(), ld - 1, cols.count_local(n + 1), ld}, n, rows, cols);
      for (int64_t index = 0; index < std::ssize(whole); ++index) {
        if (rows.get_owner(index % n) != rows.process || cols.get_owner(index / n) != cols.process) continue;
        expected[rows.count_local(index % n) + cols.count_local(index / n) * ld] = whole[index];
      }
      EXPECT_EQ(share, expected) << "nb " << nb << ", process " << process_index;
    }
  }
}

TEST(LinpackMatrix, ResidualFollowsHplsFormula) {
  constexpr int64_t n = 600;
  const std::vector<double> system = generate_reference_system(n);
  std::vector<double> x(n, -1);
  x[5] = 3;
  double residual = 0;
  double a_norm = 0;
  double b_norm = 0;
  for (int64_t i = 0; i < n; ++i) {
    double difference = system[i + n * n];
    double row_sum = 0;
    b_norm = std::max(b_norm, std::abs(difference));
    for (int64_t j = 0; j < n; ++j) {
      difference -= system[i + j * n] * x[j];
      row_sum += std::abs(system[i + j * n]);
    }
    residual = std::max(residual, std::abs(difference));
    a_norm = std::max(a_norm, row_sum);
  }
  EXPECT_NEAR(compute_linpack_residual(x) * 0x1p-53 * n, residual / (a_norm * 3 + b_norm), 1e-12);
  for (const double poison : {NAN, INFINITY}) {
    x[n - 1] = poison;
    EXPECT_GT(compute_linpack_residual(x), linpack_threshold);
  }
}

TEST(LinpackBench, PrintsOneVerifiedObject) {
  const Outcome run = run_shell("dgemm_bench linpack -n 301 --repeat 1 --json");
  ASSERT_EQ(run.status, 0) << run.err;
  const json result = json::parse(run.out);
  EXPECT_EQ(result["verified"], true);
  EXPECT_GT(result["gflops"], 0);
  EXPECT_LT(result["residual"], 0.1);
  EXPECT_EQ(result["arithmetic"], "native");
}

TEST(LinpackBench, SweepsOrdersAndMemoryKindsWithPeers) {
  const Outcome run = run_shell(
      "dgemm_bench linpack --sizes 1,50:100 --memory ordinary,pinned --devices host --repeat 1 --compare "
      "--json");
  ASSERT_EQ(run.status, 0) << run.err;
  const auto lines = split(run.out, '\n');
  ASSERT_EQ(lines.size(), 6);
  const json last = json::parse(lines.back());
  EXPECT_EQ(last["n"], 100);
  EXPECT_EQ(last["peers"][0]["verified"], true);
}

TEST(LinpackBench, ReportsTheActualMemoryKind) {
  const Outcome run = run_shell("dgemm_bench linpack -n 50 --memory pinned --devices cpu --repeat 1 --json");
  ASSERT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(json::parse(run.out)["memory"], "ordinary");
}

TEST(LinpackBench, SizesHplDatFromTheMemoryAndTheNodes) {
  const ScratchDirectory scratch;
  const std::string file = (scratch.path() / "HPL.dat").string();
  const Outcome run = run_shell(
      "dgemm_bench linpack --devices host --device-memory 64M --nodes 12 --json --write-hpl-dat " + file);
  ASSERT_EQ(run.status, 0) << run.err;
  const json plan = json::parse(run.out);
  EXPECT_EQ(plan["p"], 3);
  EXPECT_EQ(plan["q"], 4);
  const double n = plan["n"];
  EXPECT_THAT(n * n * 8 / 12 / (64 << 20), ::testing::AllOf(::testing::Gt(0.2), ::testing::Lt(1)));
  EXPECT_THAT(read_file(file), HasSubstr("\n" + plan["n"].dump() + " "));
  EXPECT_THAT(run_shell("dgemm_bench linpack --devices cpu --nodes 12 --write-hpl-dat " + file).out,
              HasSubstr("a 3 x 4 grid"));
}

TEST(LinpackBench, SizesHplDatForTheHardwareThatTheFlagsDescribe) {
  const auto write_plan = [](const std::string& flags) {
    return json::parse(FakeMachine()
                           .run("dgemm_bench linpack --json --write-hpl-dat HPL.dat --gpus-per-node 8 "
                                "--gpu-memory '80 GiB' " +
                                flags)
                           .out);
  };
  const json plan = write_plan("--nodes 2 --gpu-gflops 1000");
  EXPECT_EQ(plan["ranks"], 16);
  EXPECT_THAT(plan["matrix_bytes_per_rank"].get<double>() / 0x1p30,
              ::testing::AllOf(::testing::Gt(56), ::testing::Lt(72)));
  EXPECT_NEAR(plan["expected_seconds"].get<double>(), count_linpack_flops(plan["n"]) / 16e12, 1e-6);
  EXPECT_EQ(plan["out_of_core"], false);
  EXPECT_LT(write_plan("--host-memory 256G")["host_bytes_per_node"], 0.85 * 256 * 0x1p30);
  const json fixed = write_plan("-n 400000 --grid 4x2 --nb 512");
  EXPECT_EQ(fixed["p"], 4);
  EXPECT_EQ(fixed["nb"], 512);
  EXPECT_EQ(fixed["out_of_core"], true);
}

// The counter of the CPUs falls, so that each update counts as a wrap. That of the memory is unreadable.
TEST(LinpackBench, AddsTheEnergyOfTheCpusAndNamesWhatItLeavesOut) {
  const FakeMachine machine;
  FakeMachine::write(machine.root() / "sys/class/powercap",
                     {{"intel-rapl:0/name", "package-0"},
                      {"intel-rapl:0/energy_uj", "900000000"},
                      {"intel-rapl:0/max_energy_range_uj", "1000000000"},
                      {"intel-rapl:0:0/name", "dram"},
                      {"intel-rapl:1/name", "psys"},
                      {"intel-rapl:1/energy_uj", "5"}});
  const Outcome run = machine.run(
      "(cd sys/class/powercap/intel-rapl:0; energy=900000000; while echo $((energy -= 1)) >new; do mv new "
      "energy_uj; sleep 0.02; done) & "
      "dgemm_bench linpack -n 48 --repeat 1 --json; kill $!",
      R"([{"flops": 1e5}])");
  const json result = json::parse(run.out);
  const double watts = result["power_watts"]["cpus"];
  EXPECT_GT(watts * result["seconds"].get<double>(), 100);
  EXPECT_DOUBLE_EQ(result["gflops_per_watt"].get<double>(), result["gflops"].get<double>() / watts);
  EXPECT_THAT(result["power_excludes"].dump(), HasSubstr(R"("memory","network")"));
}

TEST(LinpackBench, CountsAnIntegratedGpusMemoryOnce) {
  const auto get_matrix_bytes = [](const std::string& shares_host_memory) {
    const Outcome run = FakeMachine().run(
        "dgemm_bench linpack --json --write-hpl-dat HPL.dat",
        R"([{"memory": 1e15, "uses_host_cores": false, "shares_host_memory": )" + shares_host_memory + "}]");
    return 8 * std::pow(json::parse(run.out)["n"].get<double>(), 2);
  };
  EXPECT_LT(get_matrix_bytes("true"), 0.75 * get_matrix_bytes("false"));
}

TEST(LinpackBench, ExitsWith2AndTheCauseOnBadUsage) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {"-n 0", "-n"},
      {"--sizes 4x5x6", "--sizes"},
      {"--nodes 4", "--write-hpl-dat"},
      {"--grid 2x2", "mpirun"},
      {"--grid 4", "PxQ"},
      {"--write-hpl-dat /dev/null --devices cpu --gpus-per-node 8", "--gpu-memory"},
      {"--write-hpl-dat /dev/null --devices cpu --grid 2x2", "1 rank(s)"},
      {"--write-hpl-dat /dev/null/HPL.dat", "cannot write"},
      {"-n 4 --devices cpu --memory device", "--memory device"},
      {"-n 2000000000000000000", "not enough host memory"}};
  for (const auto& [flags, cause] : cases) {
    const Outcome run = run_shell("dgemm_bench linpack " + flags);
    EXPECT_EQ(run.status, 2) << flags;
    EXPECT_THAT(run.err, HasSubstr(cause));
  }
}

}  // namespace
}  // namespace caldgemm::testing
