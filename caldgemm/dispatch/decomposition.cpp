#include "caldgemm/dispatch/decomposition.hpp"

#include <algorithm>
#include <atomic>

namespace caldgemm {
namespace {

// A step of a decomposition. A complex one has four times the flops.
struct Step {
  double flops = 0;         // LAPACK's count.
  double cpu_flops = 0;     // A GEMM of this many flops takes the CPU as long.
  double device_flops = 0;  // Likewise for a device, which then adds `serial_seconds`.
  double serial_seconds = 0;

  Step operator+(const Step& other) const {
    return {flops + other.flops, cpu_flops + other.cpu_flops, device_flops + other.device_flops,
            serial_seconds + other.serial_seconds};
  }
};

// `count` reflectors of at most `length` elements, applied to `width` vectors.
Step estimate_q_product(int64_t length, int64_t width, int64_t count) {
  const double flops = Shape{2 * length - count, width, count}.flops();
  return {flops, 2 * flops, 1.7 * flops, 1e-6 * static_cast<double>(count)};
}

Step estimate_qr(int64_t rows, int64_t cols) {
  const int64_t order = std::min(rows, cols);
  const double flops = Shape{3 * std::max(rows, cols) - order, order, order}.flops() / 3;
  return {flops, 4 * flops, 3 * flops, 5e-6 * static_cast<double>(order)};
}

Step estimate_square_svd(int64_t order, bool computes_vectors) {
  const double cube = Shape{order, order, order}.flops() / 2;
  const double serial_seconds = 5e-3 + 40e-6 * static_cast<double>(order);
  return computes_vectors ? Step{20.0 / 3 * cube + 2 * cube, 80 * cube, 120 * cube, serial_seconds}
                          : Step{8.0 / 3 * cube, 50 * cube, 120 * cube, serial_seconds};
}

struct Estimate {
  const char* routine;
  Shape shape;  // Empty if an input is.
  Step total;
  double transfer_count;  // Of A.
  UntypedHostMatrix second_operand = {};
};

Estimate estimate(const decomposition::QrFactorization& problem) {
  const auto [precision, data, m, n, ld] = problem.a;
  return {"geqrf", {m, n, std::min(m, n)}, estimate_qr(m, n), 2};
}

Estimate estimate(const decomposition::QGeneration& problem) {
  const Shape shape{problem.a.rows, problem.a.cols, problem.tau.rows};
  return {"orgqr", shape,
          estimate_qr(shape.m, shape.k) + estimate_q_product(shape.m, shape.n - shape.k, shape.k), 1.5};
}

Estimate estimate(const decomposition::QProduct& problem) {
  const Shape shape{problem.a.rows, problem.is_left ? problem.c.cols : problem.c.rows, problem.tau.rows};
  return {"ormqr", shape, estimate_q_product(shape.m, shape.n, shape.k), 1, problem.c};
}

Estimate estimate(const decomposition::LeastSquares& problem) {
  const auto [order, length] = std::minmax(problem.a.rows, problem.a.cols);
  const Shape shape{length, order, problem.b.empty() ? 0 : order + problem.b.cols};
  const Step by_qr = estimate_qr(length, order) + estimate_q_product(length, problem.b.cols, order);
  if (problem.singular_values.empty()) return {"gels", shape, by_qr, 2, problem.b};
  // LAPACK does not form the singular vectors.
  Step svd = estimate_square_svd(order, false);
  svd.device_flops = estimate_square_svd(order, true).device_flops;
  return {"gelsd", shape, by_qr + svd, 1, problem.b};
}

Estimate estimate(const decomposition::Eigenproblem& problem) {
  const int64_t n = problem.a.rows;
  const double cube = Shape{n, n, n}.flops() / 2;
  const Step values{4.0 / 3 * cube, 20 * cube, 55 * cube, 1e-3 + 11e-6 * static_cast<double>(n)};
  const Step vectors = problem.vectors.empty() ? Step{} : Step{10.0 / 3 * cube, 8 * cube, 5 * cube};
  const Step reduction = problem.b.empty() ? Step{} : Step{7.0 / 3 * cube, 4 * cube, 4 * cube};
  // LAPACK computes only the vectors of a range.
  const bool has_all_vectors = !problem.vectors.empty() && problem.range.count == n;
  Step total = values + vectors + reduction;
  if (!has_all_vectors) total.cpu_flops -= vectors.cpu_flops;
  return {
      has_all_vectors ? "syevd" : "syevd values", {n, n, n}, total, has_all_vectors ? 2.0 : 1.0, problem.b};
}

Estimate estimate(const decomposition::Svd& problem) {
  const auto [order, length] = std::minmax(problem.a.rows, problem.a.cols);
  const bool computes_vectors = !problem.u.empty() || !problem.vt.empty();
  Step total = estimate_square_svd(order, computes_vectors);
  const int64_t long_vector_count = problem.a.rows < problem.a.cols ? problem.vt.rows : problem.u.cols;
  if (length > order)
    total = total + estimate_qr(length, order) + estimate_q_product(length, long_vector_count, order);
  return {computes_vectors ? "gesdd" : "gesdd values",
          {length, order, order},
          total,
          computes_vectors ? 3.0 : 1.0};
}

const UntypedHostMatrix& get_matrix_a(const decomposition::Problem& problem) {
  return std::visit([](const auto& typed) -> const UntypedHostMatrix& { return typed.a; }, problem);
}

Estimate estimate_problem(const decomposition::Problem& problem) {
  Estimate result = std::visit([](const auto& typed) { return estimate(typed); }, problem);
  const double factor = result.shape.flops() == 0                               ? 0
                        : is_complex_precision(get_matrix_a(problem).precision) ? 4
                                                                                : 1;
  result.total.flops *= factor;
  result.total.cpu_flops *= factor;
  result.total.device_flops *= factor;
  return result;
}

// The first offloaded call loads the vendor's library. The time of the calls before it pays that off.
std::atomic<double> unpaid_load_seconds = 0.15;

Reason get_reason(decomposition::Status status) {
  constexpr std::array reasons{Reason::offloaded, Reason::no_device, Reason::fault, Reason::unsuitable_input};
  return reasons.at(static_cast<size_t>(status));
}

}  // namespace

double count_decomposition_flops(const decomposition::Problem& problem) {
  return estimate_problem(problem).total.flops;
}

DecompositionOutcome decompose(Caldgemm& engine, const decomposition::Problem& problem,
                               const CallOptions& options) {
  const Estimate estimate = estimate_problem(problem);
  const UntypedHostMatrix& a = get_matrix_a(problem);
  const UntypedHostMatrix& second = estimate.second_operand;
  const Step& total = estimate.total;
  const double load_seconds =
      engine.get_settings().reproducible ? 0 : std::max(0.0, unpaid_load_seconds.load());
  const Cost cost{
      .routine = estimate.routine,
      .shape = estimate.shape,
      .flops = total.device_flops,
      .precision = a.precision,
      .operands = {describe_operand("a", a.get_bytes(), a.empty() ? 0 : estimate.transfer_count, true),
                   describe_operand("b", second.get_bytes(), second.empty() ? 0 : 2, true)},
      .serial_seconds = total.serial_seconds + load_seconds,
      .cpu_flop_ratio = total.flops > 0 ? total.cpu_flops / total.device_flops : 1};

  std::optional<decomposition::Result> result;
  const auto run_on_devices = [&](const WorkPartition& partition) {
    const auto get_priority = [&](const DeviceShare& share) {
      return share.flops / (share.worker->is_busy() && !engine.get_settings().reproducible ? 2 : 1);
    };
    result = solve_on_device(std::ranges::max(partition.devices, {}, get_priority), problem, total.flops);
    // The time of a call that loaded the library says nothing about the next.
    return unpaid_load_seconds.exchange(0) <= 0 && result->status == decomposition::Status::solved;
  };
  const auto finish = [&](const CallOptions& /*recovery_options*/) { (*options.forward)(); };
  const double start = get_time();
  const Reason reason =
      engine.get_dispatcher().run(cost, options, {*options.forward, run_on_devices, finish});
  if (reason == Reason::cpu_faster) unpaid_load_seconds -= get_time() - start;
  if (reason != Reason::offloaded) return {reason};
  if (result->status != decomposition::Status::solved) (*options.forward)();
  return {get_reason(result->status), result->count};
}

}  // namespace caldgemm
