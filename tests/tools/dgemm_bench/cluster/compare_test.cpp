// `dgemm_bench compare`, on edited copies of real results.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/monitor/fake_machine.hpp"

namespace caldgemm::testing {
namespace {

using nlohmann::json;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

class Compare : public ::testing::Test {
 protected:
  // Copies of a real result on two devices, for the hosts n0, n1 and so on.
  std::vector<json> make_results(const std::string& arguments, int host_count) {
    const Outcome run =
        machine_.run("dgemm_bench " + arguments + " --json", R"([{"name": "X"}, {"name": "X"}])");
    std::vector<json> results(host_count, json::parse(run.out));
    for (int i = 0; i < host_count; ++i) results[i]["host"] = "n" + std::to_string(i);
    return results;
  }

  std::vector<json> make_torture_results(int host_count) {
    std::vector<json> results =
        make_results("torture --tile-size 8 --iterations 2 --tolerance 100", host_count);
    for (json& result : results) {
      for (json& device : result["devices"]) {
        device.update({{"gflops", 1000}, {"max_temperature_celsius", 60}, {"mean_power_watts", 600}});
        device["link_bytes_per_second"]["capacity"] = 64e9;
      }
    }
    return results;
  }

  Outcome run_compare(const std::vector<json>& results, const std::string& flags = "--json") {
    for (size_t i = 0; i < results.size(); ++i)
      FakeMachine::write(machine_.root(), {{std::to_string(i) + ".json", results[i].dump()}});
    return machine_.run("dgemm_bench compare *.json " + flags);
  }

  static std::vector<std::string> list_failures(const Outcome& run) {
    std::vector<std::string> failures;
    const json comparison = json::parse(run.out);
    for (const json& finding : comparison["findings"]) {
      if (finding["severity"] == "failure")
        failures.push_back(finding["subject"].get<std::string>() + " " + finding["kind"].get<std::string>());
    }
    return failures;
  }

  FakeMachine machine_;
};

TEST_F(Compare, NamesEachKindOfOutlier) {
  std::vector<json> results = make_torture_results(9);
  EXPECT_EQ(run_compare(results).status, 0);
  results[0]["devices"][0].update({{"gflops", 1500}, {"max_temperature_celsius", 30}});
  results[0]["devices"][1]["gflops"] = 901;
  results[1]["devices"][1]["gflops"] = 899;
  results[2]["devices"][0]["link_bytes_per_second"]["capacity"] = 32e9;
  results[3]["devices"][0]["max_temperature_celsius"] = 67;
  results[4]["devices"][1]["mean_power_watts"] = 700;
  results[5]["devices"][1]["wrong_iterations"] = 1;
  results[6]["devices"].erase(1);
  results[7]["verdict"] = "interrupted";
  for (json& device : results[8]["devices"]) device.update({{"name", "another model"}, {"gflops", 10}});
  const Outcome run = run_compare(results);
  EXPECT_EQ(run.status, 1) << run.err;
  EXPECT_THAT(list_failures(run),
              UnorderedElementsAre("n1 test:1 rate_outlier", "n2 test:0 link_outlier",
                                   "n3 test:0 temperature_outlier", "n4 test:1 power_outlier",
                                   "n5 test:1 wrong_result", "n6 missing_device", "n7 verdict"));
  const json comparison = json::parse(run.out);
  EXPECT_EQ(comparison["hosts"][0]["host"], "n1");
  EXPECT_EQ(comparison["hosts"][1]["relative_rate"], 0.901);
  EXPECT_EQ(comparison["devices"].back()["gflops"], 1500);
  EXPECT_THAT(run_compare(results, "--tolerance 20%").out, Not(HasSubstr("rate_outlier")));
}

TEST_F(Compare, AttributesSlowPathsToAPortWherePossible) {
  std::vector<json> results = make_torture_results(6);
  for (json& receiver : results) {
    for (const json& sender : results) {
      const bool has_slow_port = sender["host"] == "n2" || receiver["host"] == "n2";
      if (&sender != &receiver)
        receiver["network_bytes_per_second"][sender["host"].get<std::string>()] = has_slow_port ? 1e9 : 25e9;
    }
  }
  results[4]["network_bytes_per_second"]["n0"] = 12e9;
  const Outcome run = run_compare(results);
  EXPECT_THAT(list_failures(run),
              ElementsAre("n2 network_outlier", "n2 network_outlier", "n0 network_outlier"));
  EXPECT_THAT(run.out, HasSubstr("network to n4: 12 GB/s is 52% below the median of 25"));
}

TEST_F(Compare, ComparesBenchmarksCaseByCase) {
  for (const char* arguments : {"gemm -n 16", "linpack -n 16 --repeat 1"}) {
    std::vector<json> results = make_results(arguments, 4);
    results[1]["gflops"] = results[1]["gflops"].get<double>() / 2;
    results[2].update({{"n", 8}, {"gflops", results[1]["gflops"]}});
    results[3]["verified"] = false;
    const Outcome run = run_compare(results);
    EXPECT_THAT(list_failures(run),
                ElementsAre(::testing::ContainsRegex("^n1 .*rate_outlier"), "n3 wrong_result"));
    EXPECT_THAT(run.out, HasSubstr("no_peer"));
  }
}

TEST_F(Compare, ReadsResultsAsOtherToolsSaveThem) {
  const std::vector<json> results = make_results("devices --quick", 2);
  FakeMachine::write(machine_.root(),
                     {{"array.json", json(results).dump(2)},
                      {"lines.json", "\xEF\xBB\xBF" + results[0].dump() + "\r\n\r\n" + results[1].dump()}});
  const Outcome run = run_compare({});
  EXPECT_EQ(run.status, 0) << run.err;
  EXPECT_EQ(json::parse(run.out)["result_count"], 4);
}

TEST_F(Compare, NamesEachDamagedFileAndComparesTheRest) {
  std::vector<json> results = make_torture_results(4);
  const std::string valid = results[0].dump();
  results[2]["devices"][0]["gflops"] = "fast";
  results[3].erase("host");
  FakeMachine::write(machine_.root(),
                     {{"empty.json", ""}, {"text.json", valid + "\nPASSED"}, {"directory.json/file", ""}});
  ASSERT_EQ(machine_.run("printf %s '" + valid.substr(0, 40) + "' >short.json").status, 0);
  const Outcome run = run_compare(results, "absent");
  EXPECT_EQ(run.status, 2);
  EXPECT_THAT(run.out, HasSubstr("0 of 2 host(s) with an outlier or a failure, and 7 damaged file(s)"));
  for (const char* message :
       {R"(2.json: result 1 has "gflops" of type string)", R"(3.json: result 1 has no "host")",
        "empty.json: is empty", "text.json: result 2 is not JSON", "short.json: result 1 is truncated",
        "directory.json: cannot be read: Is a directory", "absent: cannot be read: No such file"})
    EXPECT_THAT(run.err, HasSubstr(message));
  EXPECT_THAT(run_compare({}, "--html 0.json").err, HasSubstr("are the same file"));
}

TEST_F(Compare, WritesAPageInWhichNamesStayText) {
  std::vector<json> results = make_torture_results(3);
  results[1]["host"] = "<script>";
  results[1]["devices"][0]["gflops"] = 500;
  EXPECT_EQ(run_compare(results, "--html page").status, 1);
  const std::string page = read_file(machine_.root() / "page");
  for (const char* expected :
       {"&lt;script&gt; test:0", "bar outlier", "<code>dgemm_bench devices</code>", "2.json --html page"})
    EXPECT_THAT(page, HasSubstr(expected));
  EXPECT_THAT(page, Not(::testing::AnyOf(HasSubstr("<script"), HasSubstr("`"))));
}

}  // namespace
}  // namespace caldgemm::testing
