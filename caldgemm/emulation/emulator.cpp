#include "caldgemm/emulation/emulator.hpp"

#include <algorithm>
#include <caldgemm/error.hpp>

#include "caldgemm/emulation/calibration.hpp"
#include "caldgemm/emulation/certificate.hpp"

namespace caldgemm::int8 {
namespace {

// A product that takes fewer seconds natively cannot gain enough to justify a calibration.
constexpr double min_candidate_seconds = 1e-3;
constexpr int64_t min_host_lines = 64 << 10;

}  // namespace

DeviceWork Emulator::gemm(const TaggedProduct& product, Arithmetic arithmetic) {
  return multiply(product, arithmetic, true);
}

DeviceWork Emulator::gemm_within_reserve(const TaggedProduct& product, Arithmetic arithmetic) {
  return multiply(product, arithmetic, false);
}

Emulator::Choice Emulator::choose(const Shape& shape, Arithmetic arithmetic, Precision precision,
                                  bool grows) {
  const bool is_forced = arithmetic == Arithmetic::int8;
  if (shape.flops() == 0 || !is_candidate(shape, arithmetic, precision) ||
      (!is_forced && get_rates(precision) == nullptr))
    return {is_forced, std::nullopt};
  const std::optional<Layout> layout =
      grows ? find_layout(shape, precision) : fit_layout(shape, bytes_, precision);
  return {is_forced || (layout && is_faster_than_native(*layout, *get_rates(precision))), layout};
}

DeviceWork Emulator::multiply(const TaggedProduct& product, Arithmetic arithmetic, bool grows) {
  const double flops = product.flops;
  const auto [requested, layout] =
      choose(flops > 0 ? product.shape : Shape(), arithmetic, product.c.precision, grows);
  if (!requested || !layout || !reserve(layout->bytes())) {
    stream_->gemm_any(product.native);
    return {.flops = flops, .fallback_flops = requested ? flops : 0};
  }
  EmulatedProduct emulation = begin_product(*layout, arithmetic);
  emulation.compute_sample_norms(*stream_, product);
  const auto wait_for_certificate = [&] {
    stream_->synchronize();
    if (emulation.compute_missing_limits(*stream_, product)) stream_->synchronize();
  };
  wait_for_certificate();
  emulation.compute_remaining_norms(*stream_, product);
  wait_for_certificate();
  const double emulated = emulation.multiply_all(*stream_, product);
  return {.flops = flops, .emulated_flops = emulated, .fallback_flops = flops - emulated};
}

bool Emulator::is_candidate(const Shape& shape, Arithmetic arithmetic, Precision precision) const {
  if (arithmetic == Arithmetic::native || !is_certifiable_depth(shape.k)) return false;
  const DeviceInfo& info = device_->get_info();
  const bool is_long_enough =
      !info.uses_host_cores &&
      count_flops(shape, precision) > min_candidate_seconds * info.get_nominal_flops(precision);
  return (arithmetic == Arithmetic::int8 || is_long_enough) && stream_->get_int8_kernels() != nullptr;
}

const Rates* Emulator::get_rates(Precision precision) {
  const Rates*& rates = rates_.at(static_cast<size_t>(precision));
  if (rates == nullptr) rates = calibrate(*device_, *stream_, precision);
  return rates;
}

bool Emulator::reserve(int64_t bytes) {
  if (bytes <= bytes_) return true;
  stream_->synchronize();
  release();
  try {
    workspace_ = device_->allocate(bytes);
    bytes_ = bytes;
  } catch (const Error& error) {
    if (error.status() != CALDGEMM_OUT_OF_MEMORY) throw;
    return false;
  }
  return true;
}

void Emulator::release() {
  workspace_.reset();
  bytes_ = 0;
}

void Emulator::reserve_host_norms(int64_t lines) {
  if (lines <= host_lines_) return;
  const int64_t capacity = std::max(2 * lines, min_host_lines);
  host_results_ = device_->allocate_pinned(capacity * int64_t{sizeof(LineNorms) + sizeof(RequiredLimits)});
  host_lines_ = capacity;
}

EmulatedProduct Emulator::begin_product(const Layout& layout, Arithmetic arithmetic) {
  reserve_host_norms(layout.shape.m + layout.shape.n);
  auto* const norms = static_cast<LineNorms*>(host_results_.get());
  const Rates* const rates = get_cached_rates(layout.encoding.precision);
  return {layout,
          workspace_.get(),
          {norms, reinterpret_cast<RequiredLimits*>(norms + host_lines_)},
          rates != nullptr ? *rates : reference_rates,
          arithmetic == Arithmetic::automatic && rates != nullptr};
}

std::optional<Layout> Emulator::find_layout(const Shape& shape, Precision precision) const {
  const int64_t max_bytes =
      std::min(get_max_retained_bytes(device_->get_info()), device_->get_info().max_allocation);
  // Most products fit the reserved workspace, which saves querying the free memory.
  if (const auto best = fit_layout(shape, max_bytes, precision); best && best->bytes() <= bytes_) return best;
  return fit_layout(shape, std::min(max_bytes, bytes_ + device_->get_available_memory()), precision);
}

}  // namespace caldgemm::int8
