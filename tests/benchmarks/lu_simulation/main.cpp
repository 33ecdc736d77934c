// Simulates Linpack on a cluster, from the kernel times that lu_kernel_benchmark has measured.
#include <fmt/core.h>

#include <cmath>

#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/parse.hpp"
#include "tests/benchmarks/lu_simulation/simulated_steps.hpp"
#include "tools/dgemm_bench/linpack/hpl_dat.hpp"

namespace caldgemm::simulation {
namespace {

struct Parameter {
  double value;
  const char* help;
};

using Parameters = std::map<std::string, Parameter>;

Parameters list_parameters() {
  return {{"gpus", {1, "one for each rank"}},
          {"gpus_per_node", {8, "which share PCIe"}},
          {"gpu_memory", {80 * 0x1p30, "in bytes"}},
          {"n", {0, "the order; this, nb and p are chosen as by --write-hpl-dat if 0"}},
          {"nb", {0, "the block size"}},
          {"p", {0, "the number of process rows"}},
          {"simulated_rows", {0, "fewer than p saves time; 0 for all"}},
          {"port_rate", {25e9, "bytes per second, each way, for each GPU"}},
          {"latency", {5e-6, "seconds for each message"}},
          {"mpi", {0, "1 if messages block the host, as with MPI; 0 for NCCL"}},
          {"tcp", {0, "1 if a send does not wait for its receiver"}}};
}

Parameters parse_parameters(std::span<char*> arguments) {
  Parameters parameters = list_parameters();
  for (const std::string_view argument : arguments) {
    const std::vector<std::string_view> parts = split(argument, '=');
    try {
      if (parts.size() != 2 || !parameters.contains(std::string(parts[0])))
        throw std::invalid_argument("one of the parameters");
      parameters.at(std::string(parts[0])).value = parse_real(parts[1], 0, 1e15);
    } catch (const std::invalid_argument& expected) {
      throw std::invalid_argument(fmt::format("{}: expected {}", argument, expected.what()));
    }
  }
  return parameters;
}

void run_simulation(const KernelTable& kernels, const Parameters& parameters) {
  const auto get_integer = [&](const char* name) { return std::llround(parameters.at(name).value); };
  const int64_t gpu_count = std::max<int64_t>(get_integer("gpus"), 1);
  const int64_t gpus_per_node = std::clamp<int64_t>(get_integer("gpus_per_node"), 1, gpu_count);
  if (gpu_count % gpus_per_node != 0 || gpu_count % std::max<int64_t>(get_integer("p"), 1) != 0)
    throw std::invalid_argument(
        fmt::format("gpus is {}; expected a multiple of gpus_per_node and of p", gpu_count));
  const bench::LinpackHardware hardware{gpu_count / gpus_per_node, gpus_per_node,
                                        bench::estimate_available_memory(get_integer("gpu_memory")),
                                        std::nullopt, kernels.get_constant("nominal_flops")};
  const auto [n, nb, p, q] =
      bench::plan_linpack(hardware, {get_integer("n"), get_integer("nb"), get_integer("p")});
  const std::optional<lu::Plan> plan = bench::make_resident_plan(hardware, {n, nb, p, q});
  if (!plan) throw std::invalid_argument(fmt::format("n is {}, which does not fit gpu_memory", n));

  const int64_t simulated_rows = get_integer("simulated_rows");
  const double seconds = simulate_solve(
      *plan, kernels,
      {static_cast<int>(p), static_cast<int>(q),
       static_cast<int>(simulated_rows > 0 ? std::min(simulated_rows, p) : p),
       static_cast<int>(gpus_per_node), kernels.get_constant("upload_rate"), parameters.at("port_rate").value,
       parameters.at("latency").value, get_integer("mpi") != 0, get_integer("tcp") != 0});
  fmt::print("Simulated: {} x {} grid, N = {}, NB = {}: {:.4g} s, {:.5g} GFLOP/s for each GPU\n", p, q, n, nb,
             seconds, count_linpack_flops(n) / seconds / 1e9 / static_cast<double>(gpu_count));
}

}  // namespace
}  // namespace caldgemm::simulation

int main(int argc, char** argv) try {
  using namespace caldgemm::simulation;
  if (argc < 2 || argv[1][0] == '-') {
    fmt::print("usage: lu_simulation KERNEL_TIMES [NAME=VALUE...]\n");
    for (const auto& [name, parameter] : list_parameters())
      fmt::print("  {:15} {}. Default: {:g}\n", name, parameter.help, parameter.value);
    return 2;
  }
  run_simulation(KernelTable(argv[1]), parse_parameters(std::span(argv, argc).subspan(2)));
  return 0;
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "lu_simulation: %s\n", error.what());
  return 2;
}
