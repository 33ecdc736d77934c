#include "tests/benchmarks/lu_simulation/simulated_steps.hpp"

#include <array>

#include "caldgemm/lapack/getrf/schedule.hpp"

namespace caldgemm::simulation {
namespace {

using lu::Range;

// A panel is timed in this many parts, since an update may begin or end during it.
constexpr int panel_part_count = 8;

// Each step queues what Factorization and its Panels queue, on the same streams and with the same
// dependencies.
class SimulatedSteps : public lu::Steps {
 public:
  SimulatedSteps(const lu::Plan& plan, const KernelTable& kernels, Cluster& cluster, SimulatedRank& rank)
      : plan_(plan),
        kernels_(kernels),
        cluster_(cluster),
        options_(cluster.options),
        rank_(rank),
        rows_(plan.problem.rows.for_process(rank.coordinate.row)),
        cols_(plan.problem.cols.for_process(rank.coordinate.col)),
        upload_stream_(rank.host),
        panel_stream_(rank.host),
        swap_stream_(rank.host),
        gemm_stream_(rank.host),
        writers_(plan.count_blocks()),
        panels_(plan.panel_count),
        buffer_uses_(std::max<int64_t>(plan.panel_buffer_count, 1)) {
    plan_.problem.rows = rows_;
    plan_.problem.cols = cols_;
  }

  void factor_matrix() {
    for (int64_t block = 0; block < plan_.count_blocks(); ++block) {
      const double bytes = static_cast<double>(rows_.count_local(plan_.problem.m)) *
                           count_cols({block, block + 1}) * sizeof(double);
      if (bytes > 0) writers_[block] = upload_stream_.submit([this, bytes] { rank_.upload(bytes); });
    }
    lu::Schedule schedule(plan_, *this);
    for (const lu::Pass& pass : plan_.slabs.front().passes) schedule.run_pass(pass);
    for (SimulatedStream* stream : {&panel_stream_, &gemm_stream_}) stream->record().wait();
  }

  void start_panel(int64_t k) override {
    started_panel_ = k;
    if (!plan_.problem.is_distributed() || !owns_panel(k)) return;
    wait_for_writers({k, k + 1}, panel_stream_);
    panel_stream_.wait(get_buffer_use(k));
    const double width = get_width(k);
    submit_kernel(panel_stream_, kernels_.estimate_time("copy", width, count_panel_rows(k)));
    if (options_.p > 1) return exchange_rows(panel_stream_, width * width / options_.p);
    gemm_stream_.wait(factor_panel(k));
  }

  void finish_panel(int64_t k) override {
    if (!plan_.problem.is_distributed()) return load_panel(k);
    if (owns_panel(k)) (options_.p > 1 ? factor_panel(k) : panel_stream_.record()).wait();
    const int root = cols_.get_owner(plan_.edges[k]);
    rank_.broadcast_pivots(root);
    panel_stream_.wait(get_buffer_use(k));
    const auto bytes = static_cast<int64_t>(count_panel_rows(k) * get_width(k) * sizeof(double));
    if (options_.q > 1)
      submit_messages(panel_stream_, [this, root, bytes] { rank_.broadcast_panel(root, bytes); });
    if (owns_panel(k))
      submit_kernel(panel_stream_, kernels_.estimate_time("copy", get_width(k), count_panel_rows(k)));
    writers_[k] = panels_[k] = panel_stream_.record();
  }

  // In one slab, the panel is still on the device. A single process now factors the panel that it has
  // started.
  void load_panel(int64_t /*k*/) override {
    const int64_t k = started_panel_;
    if (plan_.problem.is_distributed() || panels_[k].stream != nullptr) return;
    wait_for_writers({k, k + 1}, panel_stream_);
    writers_[k] = panels_[k] = factor_panel(k);
  }

  void update_blocks(int64_t k, Range blocks, bool is_lookahead) override {
    SimulatedStream& swap_stream = is_lookahead     ? panel_stream_
                                   : options_.p > 1 ? swap_stream_
                                                    : gemm_stream_;
    const double width = get_width(k);
    const double cols = count_cols(blocks);
    if (cols == 0) return;
    wait_for_writers(blocks, swap_stream);
    swap_stream.wait(panels_[k]);
    KernelTime preparation =
        kernels_.estimate_time("trsm", width, cols) + kernels_.estimate_time("swap", width, cols);
    if (const double p = options_.p; p > 1) {
      // A process row holds 1/P of the pivot rows, and sends each peer 1/P of the rows that it has displaced.
      submit_kernel(swap_stream, kernels_.estimate_time("swap", 2 * width / p, cols));
      exchange_rows(swap_stream, (width / p + width / p / p) * cols);
      preparation = preparation + kernels_.estimate_time("copy", width, cols);
    }
    const SimulatedEvent solve = submit_kernel(swap_stream, preparation);
    const KernelTime gemm = kernels_.estimate_time("gemm", width, (count_panel_rows(k) - width) * cols);
    SimulatedStream& gemm_stream = is_lookahead ? panel_stream_ : gemm_stream_;
    gemm_stream.wait(solve);
    const SimulatedEvent update = submit_kernel(gemm_stream, gemm);
    if (is_lookahead) lookahead_ = update;
    std::fill(writers_.begin() + blocks.first, writers_.begin() + blocks.end, update);
  }

  bool finish_step(int64_t k, const lu::Pass& pass) override {
    if (plan_.problem.is_distributed()) {
      gemm_stream_.wait(panels_[k]);
      gemm_stream_.wait(lookahead_);
      get_buffer_use(k) = gemm_stream_.record();
    }
    pending_steps_.push_back(gemm_stream_.record());
    const size_t max_pending = get_width(k) > 1024 ? 1 : 3;
    for (; !pass.uses_buffered_panels && pending_steps_.size() > max_pending; pending_steps_.pop_front())
      pending_steps_.front().wait();
    return true;
  }

 private:
  [[nodiscard]] bool owns_panel(int64_t k) const { return cols_.get_owner(plan_.edges[k]) == cols_.process; }
  [[nodiscard]] double get_width(int64_t k) const { return static_cast<double>(plan_.get_columns(k).size()); }
  [[nodiscard]] double count_cols(Range blocks) const {
    return static_cast<double>(cols_.count_local(plan_.edges[blocks.end]) -
                               cols_.count_local(plan_.edges[blocks.first]));
  }
  // The diagonal block, and the local rows below it.
  [[nodiscard]] double count_panel_rows(int64_t k) const {
    return get_width(k) +
           static_cast<double>(rows_.count_local(plan_.problem.m) - plan_.get_top_rows(k, rows_.process).end);
  }
  SimulatedEvent& get_buffer_use(int64_t k) { return buffer_uses_[k % buffer_uses_.size()]; }

  // The host waits for an upload, and the stream for a kernel.
  void wait_for_writers(Range blocks, SimulatedStream& stream) {
    for (int64_t j = blocks.first; j < blocks.end; ++j) {
      if (j > blocks.first && writers_[j] == writers_[j - 1]) continue;
      writers_[j].stream == &upload_stream_ ? writers_[j].wait() : stream.wait(writers_[j]);
    }
  }

  SimulatedEvent submit_kernel(SimulatedStream& stream, const KernelTime& time) {
    if (&stream == &gemm_stream_) return stream.submit([this, time] { rank_.run_update(time.alone); });
    return stream.submit([this, time] { rank_.run_kernel(time); });
  }

  void submit_messages(SimulatedStream& stream, std::function<void()> messages) const {
    const SimulatedEvent completion = stream.submit(std::move(messages));
    if (options_.blocks_host) completion.wait();
  }

  // All exchanges of a process column pass through one buffer.
  void exchange_rows(SimulatedStream& stream, double elements_per_peer) {
    stream.wait(last_exchange_);
    submit_messages(
        stream, [this, elements_per_peer] { rank_.exchange_in_column(elements_per_peer * sizeof(double)); });
    last_exchange_ = stream.record();
  }

  SimulatedEvent factor_panel(int64_t k) {
    const double width = get_width(k);
    const double reductions =
        width * cluster_.estimate_reduction_seconds(sizeof(RecordKey) + width * sizeof(double));
    const KernelTime time =
        kernels_.estimate_time(options_.p > 1 ? "distributed_panel" : "panel", width, count_panel_rows(k)) +
        KernelTime{reductions, reductions, 0};
    return panel_stream_.submit([this, time] {
      for (int part = 0; part < panel_part_count; ++part) {
        rank_.run_kernel(time * (1.0 / panel_part_count));
        rank_.wait_for_column();
      }
    });
  }

  lu::Plan plan_;  // With this rank's coordinate.
  const KernelTable& kernels_;
  const Cluster& cluster_;
  const ClusterOptions& options_;
  SimulatedRank& rank_;
  BlockCyclic rows_, cols_;
  SimulatedStream upload_stream_, panel_stream_, swap_stream_, gemm_stream_;
  std::vector<SimulatedEvent> writers_, panels_, buffer_uses_;
  std::deque<SimulatedEvent> pending_steps_;
  SimulatedEvent lookahead_, last_exchange_;
  int64_t started_panel_ = 0;
};

// Its steps are serial: a reduction in the process rows, a gather, a TRSM, a broadcast, and a product that
// reads a block column, which is half of a copy's traffic.
double estimate_back_substitution_seconds(const lu::Plan& plan, const KernelTable& kernels,
                                          const ClusterOptions& options) {
  const int message_count = (options.q > 1 ? 1 : 0) + (options.p > 1 ? 2 : 0);
  double seconds = 0;
  for (int64_t k = 0; k < plan.panel_count; ++k) {
    const auto width = static_cast<double>(plan.get_columns(k).size());
    seconds +=
        message_count * (options.latency + width * sizeof(double) / options.port_rate) +
        kernels.estimate_time("trsm", width, 1).alone +
        kernels.estimate_time("copy", width, static_cast<double>(plan.get_top_rows(k, 0).first)).alone / 2;
  }
  return seconds;
}

}  // namespace

double simulate_solve(const lu::Plan& plan, const KernelTable& kernels, const ClusterOptions& options) {
  const s4u::Engine engine("lu_simulation");
  xbt_log_control_set("xbt_cfg.threshold:warning");
  // Links deliver their stated rate and latency, with no model of TCP.
  for (const char* setting : {"network/model:CM02", "network/crosstraffic:0", "network/TCP-gamma:1e18"})
    s4u::Engine::set_config(setting);
  Cluster cluster(options);
  std::deque<SimulatedSteps> ranks;
  size_t finished_count = 0;
  for (SimulatedRank& rank : cluster.ranks) {
    s4u::Actor::create("host", rank.host, [&, steps = &ranks.emplace_back(plan, kernels, cluster, rank)] {
      steps->factor_matrix();
      ++finished_count;
    });
  }
  engine.run();
  if (finished_count < ranks.size()) throw std::logic_error("the simulated ranks have deadlocked");
  return s4u::Engine::get_clock() + estimate_back_substitution_seconds(plan, kernels, options);
}

}  // namespace caldgemm::simulation
