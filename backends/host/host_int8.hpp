// The kernels of emulated products as plain loops, queued on a HostStream. They are slow, and let tests
// run the emulation without a GPU.
#pragma once

#include "caldgemm/device/int8_kernels.hpp"

namespace caldgemm {

class HostStream;

class HostInt8Kernels : public Int8Kernels {
 public:
  explicit HostInt8Kernels(HostStream& stream) : stream_(&stream) {}

  [[nodiscard]] bool supports_strassen() const override { return true; }
  void compute_balance(const int8::Lines& a, const int8::Lines& b) override;
  void compute_norms(const int8::Lines& lines) override;
  void convert(const int8::Lines& lines, int8::Encoding encoding, const Bytes& to) override;
  void multiply_magnitudes(const Bytes& a, const Bytes& b, bool adds, const Sums& products) override;
  void compute_required_limits(const Sums& products, const int8::Lines& a, const int8::Lines& b,
                               int8::RequiredLimits* limits) override;
  void multiply(const Bytes& a, const Bytes& b, int8::Encoding encoding, bool adds, const Bytes& products,
                int32_t* scratch) override;
  void reconstruct(const Bytes& products, int8::Encoding encoding, const int8::LineNorms* a,
                   const int8::LineNorms* b, const int8::Output& c) override;

 private:
  HostStream* stream_;
};

}  // namespace caldgemm
