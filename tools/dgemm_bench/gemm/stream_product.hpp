// A product on copies of its operands in the buffers of the stream API, on the context's first device.
#pragma once

#include <caldgemm/stream.hpp>

#include "caldgemm/device/matrix.hpp"

namespace caldgemm::bench {

class StreamProduct {
 public:
  // Each operand starts `offset` elements into its buffer.
  StreamProduct(const Context& context, const HostProduct& product, int64_t offset);

  // Returns the time of the product alone, and keeps the host's C up to date.
  double multiply();

 private:
  HostProduct product_;
  int64_t offset_;
  streams::Device device_;
  streams::Buffer<double> a_, b_, c_;
  streams::Stream stream_;
};

}  // namespace caldgemm::bench
