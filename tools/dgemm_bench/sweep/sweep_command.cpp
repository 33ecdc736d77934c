#include "tools/dgemm_bench/sweep/sweep_command.hpp"

#include <algorithm>
#include <csignal>
#include <random>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "tools/dgemm_bench/interrupt.hpp"
#include "tools/dgemm_bench/sweep/rows.hpp"

namespace caldgemm::bench {
namespace {

struct SweepOptions {
  uint64_t seed = std::random_device()();
  double seconds = 600;
  std::string only;
  std::optional<int64_t> max_size;
  bool list = false;
  std::string python = "python3", xhpl, nvblas;
};

// One of the alternatives has all its words in the label. "cuda" stands for "cuda:0" too.
bool is_selected(const SweepJob& job, const std::string& only) {
  const std::string label = fmt::format(" {} ", job.label());
  const auto has = [&](std::string_view word) {
    return label.find(fmt::format(" {} ", word)) != std::string::npos ||
           label.starts_with(fmt::format(" {}:", word));
  };
  const auto alternatives = split(only, ',');
  return alternatives.empty() || std::ranges::any_of(alternatives, [&](std::string_view arguments) {
           return std::ranges::all_of(split(arguments, ' '), has);
         });
}

struct SweptBackend {
  std::string id;
  double nominal_flops;
  bool is_gpu = false;
};

// Those that --devices names, or the first GPU of each kind and the CPU.
std::vector<SweptBackend> choose_backends(const Settings& settings) {
  Selection selection;
  if (settings.devices.empty()) {
    for (const char* backend : {"cuda", "opencl"}) {
      const std::vector<DevicePtr> found = discover(backend).devices;
      if (!found.empty() && !found.front()->get_info().uses_host_cores)
        selection.devices.push_back(found.front());
    }
  } else {
    selection = select_devices(settings.devices);
  }
  std::vector<SweptBackend> backends;
  for (const DevicePtr& device : selection.devices)
    backends.push_back(
        {device->get_info().id, device->get_info().nominal_flops, !device->get_info().uses_host_cores});
  if (selection.cpu) backends.push_back({"cpu", get_nominal_cpu_flops()});
  return backends;
}

// A square problem of under 0.5 s, with enough memory for the large-k case, which needs the most.
int64_t choose_default_edge(double flops) {
  int64_t edge = 16384;
  while (edge > 256 &&
         (Shape{edge, edge, edge}.flops() > flops / 2 || 128 * edge * edge > get_available_host_memory()))
    edge /= 2;
  return edge;
}

// The programs run in directories of their own. A bare name is looked up as usual.
std::string resolve_program_path(const std::string& path) {
  return path.find('/') == std::string::npos && !std::filesystem::is_regular_file(path)
             ? path
             : std::filesystem::absolute(path).string();
}

class Sweep {
 public:
  explicit Sweep(const SweepOptions& options) : options_(options) { report_.seed = options.seed; }

  std::vector<SweepJob> plan(const Settings& settings) {
    SweepScope scope{"",
                     {static_cast<int>(cpus_.size())},
                     0,
                     options_.seed,
                     bench_,
                     resolve_program_path(options_.python),
                     resolve_program_path(options_.xhpl),
                     resolve_program_path(options_.nvblas)};
    for (const int core_count : {4, 1}) {
      if (core_count < scope.cores.front()) scope.cores.push_back(core_count);
    }
    if (run_child({{scope.python, "-c", "import importlib.util as u; exit(not u.find_spec('numpy'))"}}, cpus_,
                  30)
            .status != 0) {
      report_.notes.push_back(fmt::format("Skipped: NumPy, which {} lacks. See --python.", scope.python));
      scope.python.clear();
    }
    if (!scope.python.empty()) scope.package_path = find_package_path(scope.python);
    if (scope.xhpl.empty()) report_.notes.emplace_back("Skipped: HPL. See --xhpl.");
    std::vector<SweepJob> jobs;
    int delay = 0;
    for (const auto& [id, flops, is_gpu] : choose_backends(settings)) {
      scope.backend = id;
      scope.shares_work_with_cpu = is_gpu;
      scope.edge = options_.max_size.value_or(choose_default_edge(flops));
      for (SweepJob& job : plan_sweep(scope)) {
        job.priority_index += job.priority_index > 0 ? delay : 0;
        if (is_selected(job, options_.only)) jobs.push_back(std::move(job));
      }
      delay = 1;
    }
    if (jobs.empty())
      throw_error(CALDGEMM_INVALID_ARGUMENT, "--only \"{}\" selects nothing; --list shows the jobs",
                  options_.only);
    std::ranges::stable_sort(jobs, {}, &SweepJob::priority_index);
    return jobs;
  }

  [[nodiscard]] CpuSet get_job_cpus(const SweepJob& job) const {
    return {cpus_.begin(), cpus_.begin() + job.cores};
  }

  SweepReport run(const std::vector<SweepJob>& jobs) {
    for (const SweepJob& job : jobs) {
      try {
        if (is_interrupted() || get_time() >= deadline_) throw Timeout();
        fmt::print(stderr, "[{:4.0f} s] {}\n", get_time() - deadline_ + options_.seconds, job.label());
        run_job(job);
      } catch (const Timeout&) {
        report_.unfinished.push_back(job.label());
      } catch (const std::exception& error) {
        report_.failures.push_back(fmt::format("{}: {}", job.label(), error.what()));
      }
    }
    return report_;
  }

 private:
  struct Timeout : std::exception {};

  // A build directory has the package in python/.
  std::optional<std::string> find_package_path(const std::string& python) {
    const char* const inherited = std::getenv("PYTHONPATH");
    std::string path =
        fmt::format("{}:{}", (std::filesystem::path(bench_).parent_path() / "../python").string(),
                    inherited != nullptr ? inherited : "");
    const char* const check = "import importlib.util as u; exit(not u.find_spec('caldgemm'))";
    if (run_child({{python, "-c", check}, {{"PYTHONPATH", path}}}, cpus_, 30).status == 0) return path;
    report_.notes.push_back(
        fmt::format("Skipped: the package caldgemm, which {} lacks. See --python.", python));
    return std::nullopt;
  }

  ChildOutcome launch(const Invocation& invocation, const CpuSet& cpus) const {
    return run_child(invocation, cpus, deadline_ - get_time());
  }

  static std::string get_checked_output(const ChildOutcome& outcome, const Invocation& invocation,
                                        const CpuSet& cpus) {
    if (outcome.timed_out || is_interrupted()) throw Timeout();
    if (outcome.status != 0)
      throw_error(CALDGEMM_DEVICE_FAILURE, "status {} from {}", outcome.status,
                  format_shell_command(invocation, cpus));
    return outcome.output;
  }

  std::string run_bench(std::vector<std::string> arguments, const CpuSet& cpus) const {
    arguments.insert(arguments.begin(), bench_);
    arguments.emplace_back("--json");
    return get_checked_output(launch({arguments}, cpus), {arguments}, cpus);
  }

  MachineCeilings get_ceilings(const SweepJob& job) {
    const std::string name = fmt::format("{} {}-core", job.backend, job.cores);
    const auto known =
        std::ranges::find(report_.ceilings, name, &std::pair<std::string, MachineCeilings>::first);
    if (known != report_.ceilings.end()) return known->second;
    if (!hosts_.contains(job.cores)) {
      const int64_t n =
          std::min<int64_t>(job.cores > 4 ? 2560 : 1280, options_.max_size.value_or(max_dimension));
      hosts_[job.cores] = {run_bench({"devices", "--devices", "cpu"}, get_job_cpus(job)),
                           run_bench({"gemm", "--devices", "cpu", "--repeat", "3", "-n", std::to_string(n)},
                                     get_job_cpus(job))};
    }
    MachineCeilings ceilings;
    read_host_ceilings(hosts_[job.cores].first, hosts_[job.cores].second, ceilings);
    if (job.backend != "cpu") {
      if (!devices_.contains(job.backend))
        devices_[job.backend] = run_bench({"devices", "--devices", job.backend}, cpus_);
      read_device_ceilings(devices_[job.backend], ceilings);
      // Such a device has only the job's cores.
      if (!ceilings.link) ceilings.device_flops *= job.cores / static_cast<double>(cpus_.size());
    }
    return report_.ceilings.emplace_back(name, ceilings).second;
  }

  void run_job(const SweepJob& job) {
    const MachineCeilings ceilings = get_ceilings(job);
    const CpuSet cpus = get_job_cpus(job);
    const ChildOutcome ours = launch(job.ours, cpus);
    std::vector<SweepRow> rows = read_rows(job, ours.output, ceilings);
    if (job.peer && ours.status == 0) add_peer(job, ours, ceilings, rows);
    for (const SweepRow& row : rows) {
      if (!row.verified && !ours.timed_out)
        report_.failures.push_back(fmt::format("{}: {} is wrong", row.job, row.problem));
      if (row.verified && std::max(row.peer_rate, row.roofline) > 0) report_.rows.push_back(row);
    }
    get_checked_output(ours, job.ours, cpus);
    if (rows.empty())
      throw_error(CALDGEMM_DEVICE_FAILURE, "no result from {}", format_shell_command(job.ours, cpus));
  }

  void add_peer(const SweepJob& job, const ChildOutcome& ours, const MachineCeilings& ceilings,
                std::vector<SweepRow>& rows) {
    const ChildOutcome peer = launch(*job.peer, get_job_cpus(job));
    const std::vector<SweepRow> others =
        read_rows(job, get_checked_output(peer, *job.peer, get_job_cpus(job)), ceilings);
    for (size_t i = 0; i < std::min(rows.size(), others.size()); ++i) {
      if (!others[i].verified) continue;
      rows[i].peer = job.peer_name;
      rows[i].peer_rate = others[i].rate;
    }
    if (job.topic != "growth" || rows.empty() || others.empty()) return;
    const auto get_overhead_mebibytes = [](const ChildOutcome& outcome, const std::vector<SweepRow>& cases) {
      return (outcome.peak_bytes - std::ranges::max(cases, {}, &SweepRow::operand_bytes).operand_bytes) /
             mebibyte;
    };
    report_.notes.push_back(
        fmt::format("{}: {:.0f} MiB of host memory beyond the operands, and {:.0f} for a tenth of the work.",
                    job.label(), get_overhead_mebibytes(ours, rows), get_overhead_mebibytes(peer, others)));
  }

  const SweepOptions& options_;
  double deadline_ = get_time() + options_.seconds;
  CpuSet cpus_ = get_process_cpus();
  std::string bench_ = std::filesystem::read_symlink("/proc/self/exe");
  // Cached output of the ceiling measurements, by core count and by backend.
  std::map<int, std::pair<std::string, std::string>> hosts_;
  std::map<std::string, std::string> devices_;
  SweepReport report_;
};

// Each job is a process that runs in a temporary directory.
void export_per_process_file(const char* variable, const std::string& pattern) {
  if (pattern.empty()) return;
  if (pattern.find("%p") == std::string::npos) {
    throw_error(CALDGEMM_INVALID_SETTING, R"(sweep: {} is "{}", which each job would overwrite; add %p)",
                variable, pattern);
  }
  setenv(variable, std::filesystem::absolute(pattern).c_str(), 1);
}

ExitCode run_sweep(const CommonOptions& common, const SweepOptions& options) {
  export_settings(common);
  // An ignored SIGCHLD would lose the programs' statuses.
  (void)std::signal(SIGCHLD, SIG_DFL);
  Sweep sweep(options);
  const Settings settings = SettingOverrides().resolve();
  export_per_process_file("CALDGEMM_REPORT", settings.report);
  export_per_process_file("CALDGEMM_TRACE", settings.trace);
  const std::vector<SweepJob> jobs = sweep.plan(settings);
  fmt::print(stderr, "Seed {}, {} jobs\n", options.seed, jobs.size());
  if (options.list) {
    for (const SweepJob& job : jobs)
      fmt::print("# {}\n{}\n", job.label(), format_shell_command(job.ours, sweep.get_job_cpus(job)));
    return exit_verified;
  }
  install_interrupt_handler();
  const SweepReport report = sweep.run(jobs);
  print_sweep(report, common);
  return report.failures.empty() && !report.rows.empty() ? exit_verified : exit_failed;
}

}  // namespace

Command make_sweep_command() {
  const auto parsed = std::make_shared<SweepOptions>();
  SweepOptions& options = *parsed;
  return {
      .name = "sweep",
      .help = "Time every interface on each backend against its peer and the roofline, slowest first",
      .flags =
          {make_integer_flag("--seed", "Of the sizes and the matrices. Default: random", options.seed, 0),
           {"--time", "TIME", "Stop after this long, such as 90s or 5m. Default: 10m",
            [&](const auto& text) { options.seconds = parse_seconds(text); }},
           {"--only", "WORDS", "Only the jobs with these words, such as 'cuda 1-core' or 'hpl,numpy'",
            [&](const auto& text) { options.only = to_lower(text); }},
           make_switch_flag("--list", "Print the jobs and their commands, and run none", options.list),
           make_integer_flag("--largest",
                             "The largest cube, which scales all cases. Default: from the backend's speed",
                             options.max_size, 16, 1 << 20),
           make_file_flag("--xhpl", "A patched HPL to run", options.xhpl),
           make_file_flag("--python", "A Python that has NumPy. Default: python3", options.python),
           make_file_flag("--nvblas", "NVBLAS, as a peer of the Level-3 routines; set NVBLAS_CONFIG_FILE too",
                          options.nvblas)},
      .run = [parsed](const CommonOptions& common) { return run_sweep(common, *parsed); },
      .example = "--only 'cuda 1-core,numpy' --time 2m"};
}

}  // namespace caldgemm::bench
