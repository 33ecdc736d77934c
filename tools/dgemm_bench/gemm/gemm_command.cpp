#include "tools/dgemm_bench/gemm/gemm_command.hpp"

#include <algorithm>

#include "caldgemm/platform/diagnostics.hpp"
#include "caldgemm/platform/host_memory.hpp"
#include "caldgemm/platform/trace.hpp"
#include "tools/dgemm_bench/gemm/gemm_output.hpp"
#include "tools/dgemm_bench/peers/peers.hpp"

namespace caldgemm::bench {
namespace {

std::string format_shape(const Shape& shape) {
  return fmt::format("{} x {} x {}", shape.m, shape.n, shape.k);
}

// The largest square problem up to 16384 that takes at most 2 s and half of the available memory.
Shape choose_default_shape(const std::vector<DevicePtr>& devices, Precision precision) {
  double flops = 100e9;
  for (const DevicePtr& device : devices) flops += device->get_info().get_nominal_flops(precision);
  GemmCase cube{.shape = {16384, 16384, 16384}, .precision = precision};
  while (cube.shape.m > 256 && (cube.count_flops(cube.shape) > 2 * flops ||
                                2 * cube.bytes() > static_cast<double>(get_available_host_memory()))) {
    cube.shape = {cube.shape.m / 2, cube.shape.n / 2, cube.shape.k / 2};
  }
  return cube.shape;
}

void check_gemm_options(const GemmOptions& options) {
  const GemmCase& p = options.problem;
  if (p.hpl_layout && (p.row_major || p.a_transposed || p.b_transposed))
    throw_error(CALDGEMM_INVALID_ARGUMENT, "--hpl-layout (-L) is column-major and has no transposes");
  if (p.api == Api::fortran && p.row_major)
    throw_error(CALDGEMM_INVALID_ARGUMENT, "--interface fortran has no --row-major");
  for (const MemoryKind memory : options.memories) {
    if (p.api != Api::cpp && p.api != Api::c && (p.api == Api::stream) != (memory == MemoryKind::device))
      throw_error(CALDGEMM_INVALID_ARGUMENT, "--interface {} does not take --memory {}", get_api_name(p.api),
                  get_memory_name(memory));
  }
}

// Compacts the leading dimensions, or a peer that pins its operands would pin the gaps between columns.
template <class T>
AnyHostProduct make_peer_product(const Product<T, OnHost>& whole, const Shape& shape,
                                 const GemmCase& problem) {
  Product<T, OnHost> part = whole.block({0, 0, shape.m, shape.n}).slice(0, shape.k);
  if (problem.hpl_layout) return part;
  part.a.stored.ld = part.a.stored.rows + problem.padding;
  part.b.stored.ld = part.b.stored.rows + problem.padding;
  part.c.ld = part.c.rows + problem.padding;
  return part;
}

class GemmBenchmark {
 public:
  GemmBenchmark(const Context& context, const GemmOptions& options, CaseSensors& sensors)
      : context_(context), options_(options), sensors_(sensors) {}

  // A quick comparison is noisy, so if a peer is faster, both run again and the better time of each counts.
  GemmResult run(const GemmCase& problem) {
    GemmResult result = measure(problem);
    const auto is_faster = [&](const PeerResult<Timing>& peer) {
      return peer.timing && peer.timing->gflops() > 1.05 * result.timing.gflops();
    };
    if (!options_.quick_comparison || result.timing.is_wrong() || result.device_faults > 0 ||
        std::ranges::none_of(result.peers, is_faster))
      return result;
    GemmResult retry = measure(problem);
    if (retry.timing.is_wrong() || retry.device_faults > 0 || retry.timing.seconds < result.timing.seconds)
      std::swap(retry, result);
    for (size_t i = 0; i < result.peers.size(); ++i) {
      const std::optional<Timing>& other = retry.peers[i].timing;
      if (other && other->gflops() > result.peers[i].timing.value_or(Timing()).gflops())
        result.peers[i] = retry.peers[i];
    }
    return result;
  }

 private:
  GemmResult measure(const GemmCase& problem) {
    const std::string name = format_shape(problem.shape);
    progress_.begin(name + ", generating");
    const std::unique_ptr<Operands> operands = make_operands(context_, problem, options_.seed);
    const AnyHostProduct product = operands->get_product();
    const double start = get_time();
    const Statistics before = get_process_counters().get_statistics();
    const auto verifier = make_verifier(product);
    const Timing timing = time_verified(context_, progress_, name, problem.count_flops(problem.shape),
                                        verifier.get(), get_repeat_count(problem), [&] {
                                          return sensors_.sample_during([&] { return operands->multiply(); });
                                        });
    GemmResult result{.problem = problem, .timing = timing, .peers = {}};
    if (problem.precision != Precision::d)
      result.routine = get_prefix(problem.precision) + std::string("gemm");
    result.record_statistics(before, get_process_counters().get_statistics());
    result.readings = sensors_.finish_case(result.device_share * timing.gflops());
    for (const Span& span : options_.stages ? get_traced_spans() : std::vector<Span>()) {
      if (span.start >= start)
        result.stage_seconds[span.track] += (span.end - span.start) / (timing.runs + 1);
    }
    if ((!options_.compare && !options_.quick_comparison) || problem.shape.flops() == 0) return result;

    Caldgemm& engine = get_engine(context_);
    engine.release_workspaces();
    const bool pinned = problem.memory != MemoryKind::pageable;
    const Shape shape = std::visit([](const auto& typed) { return typed.shape(); }, product);
    for (Peer& peer : find_peers(shape, problem.precision, pinned, engine.get_devices(problem.precision))) {
      if (options_.quick_comparison && peer.resident != (problem.memory == MemoryKind::device)) continue;
      if (options_.quick_comparison) peer.variants = {peer.variants.at(peer.default_variant)};
      result.peers.push_back(time_peer(peer, product, problem));
    }
    return result;
  }

  [[nodiscard]] std::optional<int> get_repeat_count(const GemmCase& problem) const {
    if (options_.repeat || !options_.quick_comparison) return options_.repeat;
    return problem.bytes() < 8 * mebibyte ? 15 : problem.bytes() < 128 * mebibyte ? 5 : 3;
  }

  [[nodiscard]] std::unique_ptr<Verifier> make_verifier(const AnyHostProduct& product) const {
    if (options_.verification == Verification::none) return nullptr;
    const auto make_typed_verifier = [this](const auto& typed) {
      return options_.verification == Verification::full ? make_full_verifier(typed)
                                                         : make_vector_verifier(typed, ~options_.seed);
    };
    return std::visit(make_typed_verifier, product);
  }

  PeerResult<Timing> time_peer(const Peer& peer, const AnyHostProduct& whole, const GemmCase& problem) {
    const AnyHostProduct product =
        std::visit([&](const auto& typed) { return make_peer_product(typed, peer.part, problem); }, whole);
    const auto verifier = make_verifier(product);
    // Large cases take the peers seconds for each variant.
    const bool slow =
        problem.count_flops(problem.shape) > (options_.quick_comparison && !peer.resident ? 5e9 : 1e12);
    const std::optional<int> repeat = slow ? 1 : get_repeat_count(problem);
    PeerResult<Timing> best{peer.name, "", std::nullopt};
    for (const Variant& variant : peer.variants) {
      try {
        const Timing timing =
            time_verified(context_, progress_, peer.name, problem.count_flops(peer.part), verifier.get(),
                          repeat, [&] { return variant.multiply(product); });
        if (!best.timing || timing.seconds < best.timing->seconds) best = {peer.name, variant.note, timing};
      } catch (const Error& error) {
        if (error.status() == CALDGEMM_TOO_HOT) throw;
        if (!best.timing) best.note = error.what();
      }
    }
    if (peer.part.flops() < problem.shape.flops())
      best.note += fmt::format("{}on {}", best.note.empty() ? "" : ", ", format_shape(peer.part));
    return best;
  }

  const Context& context_;
  const GemmOptions& options_;
  CaseSensors& sensors_;
  Progress progress_;
};

void append_cases(const Context& context, const GemmOptions& options, Precision precision,
                  std::vector<GemmCase>& cases) {
  const Shape default_shape = choose_default_shape(get_engine(context).get_devices(precision), precision);
  for (const Shape& shape : options.shapes.empty() ? std::vector{default_shape} : options.shapes) {
    for (const MemoryKind memory : options.memories) {
      GemmCase& problem = cases.emplace_back(options.problem);
      problem.shape = shape;
      problem.memory = memory;
      problem.precision = precision;
      const double copy_of_c = static_cast<double>(shape.m) * static_cast<double>(shape.n) *
                               static_cast<double>(get_element_size(precision));
      const bool is_stored_twice =
          memory == MemoryKind::device && allocates_host_memory(get_operand_device(context)->get_info());
      require_host_memory((is_stored_twice ? 2 : 1) * problem.bytes() +
                              (options.verification == Verification::full ? copy_of_c : 0),
                          format_shape(shape));
    }
  }
}

}  // namespace

ExitCode run_gemm(const CommonOptions& common, const GemmOptions& options) {
  check_gemm_options(options);
  export_settings(common);
  if (options.stages) enable_trace();
  const Context context(common.settings);
  const std::vector<DevicePtr> devices = get_engine(context).get_devices(Precision::s);
  std::vector<GemmCase> cases;
  for (const Precision precision : options.precisions) append_cases(context, options, precision, cases);

  const std::vector<DeviceSummary> summaries = print_results_header(context, common.json, options.compare);
  CaseSensors sensors(get_engine(context), devices);
  GemmBenchmark benchmark(context, options, sensors);
  ExitCode code = exit_verified;
  for (const GemmCase& problem : cases) {
    const GemmResult result = benchmark.run(problem);
    if (!print_result(result, summaries, common)) code = exit_failed;
    add_to_page(result, sensors);
  }
  sensors.write(common, options.html, "cube root of m · n · k", code != exit_verified);
  return code;
}

}  // namespace caldgemm::bench
