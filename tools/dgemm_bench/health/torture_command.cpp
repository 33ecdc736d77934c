#include "tools/dgemm_bench/health/torture_command.hpp"

#include <nlohmann/json.hpp>

#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/cluster/cluster_torture.hpp"
#include "tools/dgemm_bench/cluster/mpi_job.hpp"
#include "tools/dgemm_bench/health/gpu_inventory.hpp"
#include "tools/dgemm_bench/output/files.hpp"
#include "tools/dgemm_bench/output/result.hpp"

namespace caldgemm::bench {
namespace {

constexpr double default_torture_seconds = 60;

ExitCode run_torture_command(const CommonOptions& common, TortureOptions options) {
  const Settings settings = common.settings.handle()->resolve();
  if (settings.arithmetic == Arithmetic::int8)
    throw_error(CALDGEMM_INVALID_SETTING, "torture tests native FP64; CALDGEMM_ARITHMETIC is int8");
  if (!options.length.seconds && !options.length.iterations) options.length.seconds = default_torture_seconds;
  if (MpiCommunicator* world = options.is_standalone ? nullptr : join_mpi_job())
    return run_mpi_job(*world, [&] { return run_cluster_torture(*world, common, options); });

  const Selection selection = select_torture_devices(settings);
  const TortureReport report = test_devices(
      settings, selection, {std::ssize(selection.devices), count_gpus(selection.devices)}, options);
  write_result(common, torture_to_json(report), report.devices);
  if (!common.json) print_torture_report(report);
  write_page(common, options.html, make_torture_page(report));
  save_passed_baseline(options.save_baseline, report, report.has_passed());
  if (report.record.hung) std::_Exit(exit_failed);
  return report.has_passed() ? exit_verified : exit_failed;
}

}  // namespace

Command make_torture_command() {
  const auto parsed = std::make_shared<TortureOptions>();
  TortureOptions& options = *parsed;
  return {
      .name = "torture",
      .help =
          "Load all devices, their memory and their links, check each result exactly, and give a verdict. "
          "Under "
          "mpirun or srun: on all hosts at once, and on the network between them",
      .flags =
          {
              {"--duration", "TIME", "Such as 90s, 10m or 2h. Default: 1m",
               [&](const auto& text) { options.length.seconds = parse_seconds(text); }},
              make_integer_flag("--iterations", "Stop each device after N iterations",
                                options.length.iterations, 0),
              make_file_flag("--baseline", "Fail a device that is slower than in this saved run",
                             options.baseline),
              make_output_flag("--save-baseline", "Save the rates, if the run passes", options.save_baseline),
              make_tolerance_flag("Allowed slowdown against an identical device or the baseline",
                                  options.tolerance),
              make_switch_flag("--compare",
                               "Then time each device's bare kernel (cuBLAS on CUDA) on random numbers",
                               options.compare),
              make_expect_gpus_flag(options.expected_gpu_count),
              make_no_mpi_flag(options.is_standalone),
              make_html_flag(options.html),
          },
      .run = [parsed](const CommonOptions& common) { return run_torture_command(common, *parsed); },
      .example = "--duration 10m --expect-gpus 8 --output %h.json"};
}

}  // namespace caldgemm::bench
