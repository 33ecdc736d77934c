#include "hpl-patch/session.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "caldgemm/lapack/linpack.hpp"
#include "caldgemm/platform/clock.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/version.hpp"
#include "hpl-patch/input_file.hpp"

namespace caldgemm::hpl {
namespace {

// Ranks in different modes would deadlock, and launchers do not always forward environment variables.
HplMode agree_on_mode(Communicator& world, std::optional<HplMode> setting, const Selection& selection) {
  const std::string requested = select_first_text(world, !setting                     ? ""
                                                         : setting == HplMode::solver ? "solver"
                                                                                      : "hook");
  if (requested == "hook") return HplMode::hook;
  require_device_on_all_ranks(world, selection, "Exclude their hosts, or set CALDGEMM_HPL=hook");
  const bool has_devices = sum_over_ranks(world, static_cast<double>(selection.devices.size())) > 0;
  return has_devices || !requested.empty() ? HplMode::solver : HplMode::hook;
}

}  // namespace

Session::Session(MpiCommunicator& world, std::FILE* output) : world_(world), output_(output) {
  Settings settings = SettingOverrides().resolve();
  // TOP500's rules ask for double precision throughout.
  if (settings.arithmetic == Arithmetic::automatic) settings.arithmetic = Arithmetic::native;
  require_distinct_exit_files(settings);
  const Selection selection = select_devices(settings.devices);
  mode_ = agree_on_mode(world, settings.hpl, selection);
  rank_.emplace(world, std::move(settings), selection);
}

// Loading the device's libraries is no part of a solve.
void Session::start_devices() {
  mode_ == HplMode::solver ? rank_->start_solver() : warm_up_gemm();
  write_output(format_summary() + "\n\n");
  const std::string warning = rank_->collect_warning();
  if (world_.get_rank() == 0 && !warning.empty()) print_warning(warning);
}

void Session::warm_up_gemm() {
  constexpr int64_t order = 4096, k = 1024;
  get_engine().warm_up();
  if (!offloads({order, order, k}) || rank_->get_resources().device->get_info().uses_host_cores) return;
  const Allocation memory = allocate_host(order * (order + k) * int64_t{sizeof(double)});
  const HostMatrix<double> all{static_cast<double*>(memory.get()), order, order + k, order};
  generate_linpack(all, order);
  const HostMatrix<double> panel = all.block(0, order, order, k);
  get_engine().gemm({-1, {panel}, {panel, true}, 1, all.block(0, 0, order, order)});
}

std::string Session::format_summary() {
  const std::string ranks = rank_->describe_ranks();
  const bool emulates =
      sum_over_ranks(world_, get_linpack_arithmetic(get_engine().get_settings()) == "native" ? 0 : 1) > 0;
  return fmt::format(
      "caldgemm {}: {} mode, {}, {}; {}", get_library_version(), mode_ == HplMode::solver ? "solver" : "hook",
      ranks, emulates ? fmt::format("int8 arithmetic ({})", emulation_notice) : "native arithmetic",
      mode_ == HplMode::solver ? "not used: PFACT, NBMIN, NDIV, RFACT, BCAST, DEPTH, SWAP, L1, U, EQUIL"
                               : "all of HPL's choices apply");
}

void Session::write_output(const std::string& text) const {
  if (world_.get_rank() != 0) return;
  fmt::print(output_, "{}", text);
  (void)std::fflush(output_);
}

void* Session::allocate_matrix(std::unique_ptr<MpiCommunicator> members, int64_t bytes) {
  const int idle_count = world_.get_size() - members->get_size();
  const bool is_new_size = !members_ || members_->get_size() != members->get_size();
  if (is_new_size && idle_count > 0 && members->get_rank() == 0) {
    print_warning(fmt::format("{} of {} ranks are idle, since P x Q in HPL.dat is {}", idle_count,
                              world_.get_size(), members->get_size()));
  }
  members_ = std::move(members);
  phase_table_.clear();
  return rank_->allocate_matrix(*members_, bytes);
}

void Session::prepare_generation(GridCoordinate coordinate, const HostMatrix<double>& local) {
  if (mode_ == HplMode::hook) return;
  // HPL has printed the result by now.
  write_output(std::exchange(phase_table_, ""));
  // Connecting devices is slow. A rank that was idle has an older grid than the others.
  const std::vector<GridCoordinate> coordinates = members_->all_gather(coordinate);
  if (sum_over_ranks(*members_, std::exchange(coordinates_, coordinates) != coordinates ? 1 : 0) > 0)
    rank_->create_grid(*members_, coordinate);
  const Rect size{0, 0, local.rows, local.cols};
  if (std::exchange(preloaded_shape_, size) != size) preload_lu_kernels(get_engine(), local);
}

std::optional<int64_t> Session::solve_system(const DistributedSystem& system) {
  n_ = system.n;
  started_at_ = reported_at_ = get_time();
  if (mode_ == HplMode::hook) return std::nullopt;
  const LuOutcome outcome =
      rank_->solve_system(system, {.progress = [this](double fraction) { report_progress(fraction); }});
  if (world_.get_rank() == 0 && !outcome.ranks.empty()) phase_table_ = lu::format_phase_table(outcome.ranks);
  return outcome.info;
}

void Session::report_column(int64_t column) {
  report_progress(1 - std::pow(1 - static_cast<double>(column) / static_cast<double>(n_), 3));
}

// Every two seconds at first, and less often as the run goes on.
void Session::report_progress(double fraction) {
  const double seconds = get_time() - started_at_;
  if (world_.get_rank() != 0 || fraction <= 0 ||
      get_time() - reported_at_ < std::clamp(seconds / 8, 2.0, 60.0))
    return;
  reported_at_ = get_time();
  print_warning(fmt::format("N = {}, {}", n_, describe_progress(n_, fraction, seconds)));
}

}  // namespace caldgemm::hpl
