// Emulated products on one stream: whether to try, and the memory that is kept from one to the next.
#pragma once

#include "caldgemm/emulation/emulated_product.hpp"
#include "caldgemm/platform/counters.hpp"
#include "caldgemm/platform/settings.hpp"

namespace caldgemm::int8 {

// Whether a product is emulated depends on the memory that is free, so reproducible calls stay native.
inline Arithmetic get_arithmetic(const Settings& settings) {
  return settings.reproducible ? Arithmetic::native : settings.arithmetic;
}

// Workspaces that together exceed this are freed after a call, since other processes may need the memory.
// Allocating them again takes longer than the conversions that spare bytes would save.
inline int64_t get_max_retained_bytes(const DeviceInfo& device) { return device.memory / 4; }

// For the thread that feeds the stream. Destroy it only once the stream has drained.
class Emulator {
 public:
  Emulator(Device& device, Stream& stream) : device_(&device), stream_(&stream) {}

  // As Stream::gemm, but where it tries emulation it waits until the stream has run up to this product's
  // certificate. Returns the flops, with those that are emulated and those that fell back.
  DeviceWork gemm(const TaggedProduct& product, Arithmetic arithmetic);
  // The same, with no more memory than it holds.
  DeviceWork gemm_within_reserve(const TaggedProduct& product, Arithmetic arithmetic);

  struct Choice {
    bool requested = false;        // The product is meant for emulation.
    std::optional<Layout> layout;  // Empty if the memory is too small for that.
  };
  // What gemm_within_reserve() would do, for a caller that cannot wait for the norms.
  [[nodiscard]] Choice choose_within_reserve(const Shape& shape, Arithmetic arithmetic, Precision precision) {
    return choose(shape, arithmetic, precision, false);
  }
  // Within the memory that it holds or could reserve, and within get_max_retained_bytes().
  [[nodiscard]] std::optional<Layout> find_layout(const Shape& shape, Precision precision) const;

  // Whether the device and the shape allow emulation, and for `auto` whether the product justifies a
  // calibration.
  [[nodiscard]] bool is_candidate(const Shape& shape, Arithmetic arithmetic,
                                  Precision precision = Precision::d) const;
  // Null if they cannot be measured.
  [[nodiscard]] const Rates* get_rates(Precision precision = Precision::d);
  // Null until get_rates() has been called.
  [[nodiscard]] const Rates* get_cached_rates(Precision precision = Precision::d) const {
    return rates_.at(static_cast<size_t>(precision));
  }

  [[nodiscard]] int64_t get_reserved_bytes() const { return bytes_; }
  // False if the memory cannot be allocated. The stream drains before any is freed.
  [[nodiscard]] bool reserve(int64_t bytes);
  // Only while no command uses the memory.
  void release();
  // Pins host memory for the norms of products with that m + n now, since pinning may wait for the device.
  void reserve_host_norms(int64_t lines);
  // For a layout whose bytes are reserved. One product at a time. With `auto`, a tile that needs too many
  // moduli to be faster runs natively.
  [[nodiscard]] EmulatedProduct begin_product(const Layout& layout, Arithmetic arithmetic);

 private:
  DeviceWork multiply(const TaggedProduct& product, Arithmetic arithmetic, bool grows);
  Choice choose(const Shape& shape, Arithmetic arithmetic, Precision precision, bool grows);

  Device* device_;
  Stream* stream_;
  std::array<const Rates*, 4> rates_{};  // By precision.
  Allocation workspace_, host_results_;
  int64_t bytes_ = 0, host_lines_ = 0;
};

}  // namespace caldgemm::int8
