// GEMM's cost and algorithms, for the dispatcher.
#include "caldgemm/blas/gemm/hybrid_gemm.hpp"
#include "caldgemm/blas/gemm/workspace_plan.hpp"
#include "caldgemm/dispatch/caldgemm.hpp"
#include "caldgemm/emulation/certificate.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm {
namespace {

// A new allocation has no pages yet. The staging threads share each chunk, so all would wait for each page
// fault in turn; here each core faults in its own part. The time of a few writes tells whether that is
// needed.
template <class T>
void prefault_output(const HostMatrix<T>& c) {
  constexpr int64_t min_elements = 4 << 20, probe_count = 8, elements_per_page = 4096 / sizeof(T);
  constexpr double max_write_seconds = 500e-9;
  const int64_t element_count = c.rows * c.cols;
  if (element_count < min_elements) return;
  const auto touch = [&](int64_t index) {
    *reinterpret_cast<volatile char*>(&c(index % c.rows, index / c.rows)) = 0;
  };
  int64_t fault_count = 0;
  for (int64_t i = 1; i <= probe_count; ++i)
    fault_count +=
        measure_seconds([&] { touch(element_count / (probe_count + 1) * i); }) > max_write_seconds ? 1 : 0;
  if (fault_count <= probe_count / 2) return;
  parallel_for(element_count, min_elements / 2, [&](int64_t first, int64_t count) {
    for (int64_t index = first; index < first + count; index += elements_per_page) touch(index);
  });
}

template <class T>
Cost describe_cost(const Product<T, OnHost>& product) {
  // In elements. Each worker that shares k has a copy of C.
  constexpr int64_t max_split_k_area = 4 << 20;
  const auto [m, n, k] = product.shape();
  const double flops = count_flops(product);
  const double read_count = flops > 0 ? 1 : 0;
  return {.routine = "gemm",
          .shape = product.shape(),
          .flops = flops,
          .precision = precision_of<T>,
          .operands = {describe_operand("a", product.a.stored, read_count),
                       describe_operand("b", product.b.stored, read_count),
                       describe_operand("c", product.c, product.c.empty() ? 0 : 1, product.beta != T{})},
          .device_operands = DeviceOperands::any,
          .may_split_k = k / 8 >= std::max(m, n) && m * n <= max_split_k_area};
}

// Computes slices of C until the devices have started, and dispatches the rest. The built-in kernel leaves a
// core to the starting thread, which would otherwise delay one of the BLAS's threads, and with it all.
template <class T>
Reason multiply_during_start(Caldgemm& engine, const Product<T, OnHost>& product, double cpu_seconds,
                             const CallOptions& options) {
  constexpr double slice_seconds = 0.05;
  constexpr int64_t min_slice_extent = 768;
  const auto [m, n, k] = product.shape();
  const int64_t extent = std::max(m, n);
  const auto get_slice = [&, by_columns = n >= m](int64_t first, int64_t count) {
    return product.block(by_columns ? Rect{0, first, product.c.rows, count}
                                    : Rect{first, 0, count, product.c.cols});
  };
  const auto preferred_extent =
      static_cast<int64_t>(static_cast<double>(extent) * std::min(slice_seconds / cpu_seconds, 1.0));
  const int64_t step = get_balanced_edge(extent, std::max(preferred_extent, min_slice_extent));
  const int thread_count = std::min(get_cpu_thread_count(), get_cpu_limit() - 1);
  for (int64_t first = 0; first < extent; first += step) {
    if (!engine.get_device_set().is_starting()) {
      const Reason reason = engine.gemm(get_slice(first, extent - first), options.for_part());
      return 2 * first < extent ? reason : Reason::starting;
    }
    const Product<T, OnHost> slice = get_slice(first, std::min(step, extent - first));
    thread_count > 1 && thread_count + 1 >= get_cpu_limit() && is_builtin_gemm_vectorized()
        ? builtin_gemm(slice, thread_count)
        : cpu_gemm(slice);
    engine.get_counters().add_cpu(count_flops(slice));
  }
  return Reason::starting;
}

}  // namespace

template <class T>
Reason Caldgemm::gemm(const Product<T, OnHost>& product, const CallOptions& options) {
  Cost cost = describe_cost(product);
  const auto estimate_emulation = [&](DeviceWorker& worker, const int8::Rates& rates, double link_rate) {
    Device& device = worker.get_device();
    return estimate_emulated_gemm(describe_gemm(product, device),
                                  get_plan_limits(device.get_info(), settings_), rates, link_rate);
  };
  if (int8::is_certifiable_depth(cost.shape.k)) cost.estimate_emulation = estimate_emulation;
  CommitLog log;
  const auto run_on_devices = [&](const WorkPartition& partition) {
    if (product.beta == T{} && !partition.is_resident) prefault_output(product.c);
    hybrid_gemm(product, partition, settings_, counters_, log);
    return true;
  };
  const auto finish = [&](const CallOptions& part_options) {
    log.for_each_uncommitted({0, 0, product.c.rows, product.c.cols}, false,
                             [&](const Rect& block) { gemm(product.block(block), part_options); });
  };
  return dispatcher_.run(
      cost, options,
      {[&] { run_gemm_on_cpu(product, counters_); }, run_on_devices, finish,
       [&](double cpu_seconds) { return multiply_during_start(*this, product, cpu_seconds, options); }});
}

bool Caldgemm::offloads(const Shape& shape) {
  const auto [m, n, k] = shape;
  return dispatcher_.would_offload(
      describe_cost(HostProduct{1, {{nullptr, m, k, m}}, {{nullptr, k, n, k}}, 1, {nullptr, m, n, m}}));
}

#define CALDGEMM_INSTANTIATE(T) template Reason Caldgemm::gemm(const Product<T, OnHost>&, const CallOptions&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
