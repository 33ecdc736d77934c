// dgemm_bench on an OpenCL device, with and without the faults that faults.cpp injects.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <set>

#include "tests/support/process.hpp"

namespace caldgemm::testing {
namespace {

using nlohmann::json;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class OpenclBench : public ::testing::Test {
 protected:
  void SetUp() override {
    const Outcome listed = run_shell("dgemm_bench devices --devices opencl:0 --json");
    if (listed.status != 0) GTEST_SKIP() << listed.err;
    variant = json::parse(listed.out)["devices"].at(0)["kernel"];
    variant.resize(variant.find(' '));
  }

  // With an empty cache of ours. PoCL keeps its own, so that it compiles each kernel once in all tests.
  [[nodiscard]] Outcome run(const std::string& variables, const std::string& arguments) const {
    return run_shell(fmt::format(
        R"(POCL_CACHE_DIR="${{XDG_CACHE_HOME:-$HOME/.cache}}/pocl/kcache" XDG_CACHE_HOME={0} FAULT_SOURCES={0}/sources )"
        "LD_PRELOAD='{1}' CALDGEMM_DEVICES=opencl:0 {2} dgemm_bench {3} --min-size 0 --json",
        scratch.path().string(), OPENCL_FAULTS, variables, arguments));
  }

  [[nodiscard]] json run_and_parse(const std::string& variables, const std::string& arguments) const {
    const Outcome outcome = run(variables, arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return json::parse(outcome.out);
  }

  [[nodiscard]] size_t get_compiled_bytes() const { return read_file(scratch.path() / "sources").size(); }

  ScratchDirectory scratch;
  std::string variant;  // The device's default.
};

TEST_F(OpenclBench, UsesADeviceWithoutFp64ForSinglePrecision) {
  EXPECT_EQ(run_and_parse("FAULT_HIDE=cl_khr_fp64", "devices")["devices"][0]["has_fp64"], false);
  const json result = run_and_parse("FAULT_HIDE=cl_khr_fp64", "gemm --precision s -n 32 --repeat 0");
  EXPECT_EQ(result["verified"], true);
  EXPECT_EQ(result["device_share"], 1);
}

TEST_F(OpenclBench, ForwardsToTheProgramsBlasOnADeviceWithoutFp64) {
  const Outcome outcome =
      run_shell(fmt::format("LD_PRELOAD='{}' FAULT_HIDE=cl_khr_fp64 FAULT_RENAME=1 CUDA_VISIBLE_DEVICES= "
                            "dgemm_bench run --min-size 0 -- blas_program 100 1",
                            OPENCL_FAULTS));
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("cpu: no usable device"));
}

TEST_F(OpenclBench, UsesNoCpuDeviceAndNoGpuTwiceByDefault) {
  const json found = run_and_parse("FAULT_RENAME=1 CALDGEMM_DEVICES=", "devices");
  std::set<std::string> addresses{""};
  for (const json& device : found["devices"])
    EXPECT_TRUE(addresses.insert(device["pci_address"]).second) << found;
  EXPECT_THAT(found.dump(), HasSubstr("opencl:0"));
}

TEST_F(OpenclBench, FallsBackFromAVariantThatDoesNotBuildOrIsWrong) {
  if (variant == "portable") GTEST_SKIP() << "the device has one variant";
  for (const auto& [fault, reason] :
       {std::pair("FAULT_BUILD", "injected fault"), {"FAULT_RESULT", "self-test"}}) {
    const std::string variables = fmt::format("{}=gemm_{}.cl", fault, variant);
    const json device = run_and_parse(variables, "devices")["devices"].at(0);
    EXPECT_THAT(device["kernel"], StartsWith("portable"));
    EXPECT_THAT(device["rejected_kernels"].at(0), AllOf(StartsWith(variant), HasSubstr(reason)));
    const json product = run_and_parse(variables, "-m 100 -n 70 -k 50 --repeat 0");
    EXPECT_EQ(product["verified"], true);
    EXPECT_EQ(product["device_share"], 1);
  }
}

TEST_F(OpenclBench, SkipsADeviceWithNoCorrectKernelAndComputesOnTheCpu) {
  const json found = run_and_parse("FAULT_RESULT=gemm_", "devices");
  EXPECT_TRUE(found["devices"].empty());
  EXPECT_THAT(found["skipped"].at(0)["reason"], HasSubstr("wrong result in the self-test"));
  const Outcome product = run("FAULT_RESULT=gemm_", "-n 64 --repeat 1");
  EXPECT_EQ(product.status, 1);
  EXPECT_THAT(product.err, HasSubstr("no GEMM kernel works"));
  EXPECT_EQ(json::parse(product.out)["verified"], true);
}

TEST_F(OpenclBench, CompilesNothingOnASecondStartUnlessTheCacheIsDamaged) {
  const auto multiply = [&] { EXPECT_EQ(run_and_parse("", "-n 64 --repeat 0")["verified"], true); };
  multiply();
  const size_t first = get_compiled_bytes();
  EXPECT_GT(first, 0);
  multiply();
  EXPECT_EQ(get_compiled_bytes(), first);
  ASSERT_EQ(run_shell(fmt::format("truncate -s -9 {}/caldgemm/*/*.bin", scratch.path().string())).status, 0);
  multiply();
  multiply();
  EXPECT_EQ(get_compiled_bytes(), 2 * first);
}

TEST_F(OpenclBench, UsesTheTunedKernelUnlessItIsIncorrect) {
  const json tuned = run_and_parse("", "tune --seconds 0 --opencl-kernel " + variant)["devices"].at(0);
  EXPECT_EQ(tuned["best"]["verified"], true);
  EXPECT_EQ(json::parse(read_file(tuned["file"].get<std::string>()))["format"], 1);
  EXPECT_EQ(run_and_parse("", "devices")["devices"].at(0)["kernel"],
            tuned["best"]["kernel"].get<std::string>() + " (tuned)");
  const Outcome wrong = run("FAULT_RESULT=gemm_", "tune --seconds 0");
  EXPECT_EQ(wrong.status, 1);
  EXPECT_THAT(wrong.err, HasSubstr("no kernel works"));
}

TEST_F(OpenclBench, TimesOperandsOnTheDeviceBesideClblast) {
  const Outcome outcome = run_shell(
      "dgemm_bench -m 40 -n 30 -k 20 --row-major --memory device --devices opencl:0 --device-memory 1M "
      "--compare --repeat 0 --json");
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const json result = json::parse(outcome.out);
  EXPECT_EQ(result["verified"], true);
  EXPECT_EQ(result["device_share"], 1);
  const json peer = result["peers"].at(0);
  if (!peer.contains("verified")) GTEST_SKIP() << peer["note"];
  EXPECT_EQ(peer["name"], "CLBlast");
  EXPECT_EQ(peer["verified"], true);
}

TEST_F(OpenclBench, SharesACallWithOtherBackendsAndTheCpu) {
  const std::string other = run_shell("dgemm_bench devices --devices cuda").status == 0 ? "cuda:0" : "host";
  const std::string report = scratch.path() / "report.json";
  const Outcome outcome =
      run_shell(fmt::format("dgemm_bench -n 600 --devices cpu,opencl:0,{} --min-size 0 --gpu-ratio 0.8 "
                            "--tile-size 100 --reproducible 1 --repeat 0 --report {}",
                            other, report));
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const json work = json::parse(read_file(report));
  EXPECT_GT(work["cpu_flops"], 0);
  for (const int device : {0, 1}) EXPECT_GT(work["devices"].at(device)["flops"], 0);
}

TEST(OpenclBenchUsage, NamesTheCauseWhenThereIsNothingToTune) {
  const Outcome outcome = run_shell("dgemm_bench tune --devices cpu");
  EXPECT_EQ(outcome.status, 2);
  EXPECT_THAT(outcome.err, HasSubstr("--devices opencl"));
}

}  // namespace
}  // namespace caldgemm::testing
