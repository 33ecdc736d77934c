// The commands that emulated products need of a stream. They queue like its others. Only a backend whose
// handles are addresses can have them.
#pragma once

#include "caldgemm/device/device.hpp"
#include "caldgemm/device/int8_lines.hpp"

namespace caldgemm {

class Int8Kernels : public Interface {
 public:
  using Bytes = int8::Planes<int8_t>;
  using Sums = int8::Planes<int32_t>;

  // Whether multiply() keeps its rate on the many small planes of Strassen's algorithm.
  [[nodiscard]] virtual bool supports_strassen() const = 0;

  // Sets a.balance, which is also b.balance, from int8::get_balance().
  virtual void compute_balance(const int8::Lines& a, const int8::Lines& b) = 0;
  // Merges each line into its entry of lines.norms.
  virtual void compute_norms(const int8::Lines& lines) = 0;
  // The rows of `to` are a multiple of int8::term_step, and those past the lines' ends become 0.
  virtual void convert(const int8::Lines& lines, int8::Encoding encoding, const Bytes& to) = 0;

  // products = transpose(a) * b, or with `adds` products += that.
  virtual void multiply_magnitudes(const Bytes& a, const Bytes& b, bool adds, const Sums& products) = 0;
  // Merges int8::get_required_limit() for each pair of lines into `limits`.
  virtual void compute_required_limits(const Sums& products, const int8::Lines& a, const int8::Lines& b,
                                       int8::RequiredLimits* limits) = 0;

  // As multiply_magnitudes() for each plane, modulo its modulus, with at most int8::max_terms rows. `scratch`
  // holds one plane of `products` as 32-bit sums.
  virtual void multiply(const Bytes& a, const Bytes& b, int8::Encoding encoding, bool adds,
                        const Bytes& products, int32_t* scratch) = 0;
  virtual void reconstruct(const Bytes& products, int8::Encoding encoding, const int8::LineNorms* a,
                           const int8::LineNorms* b, const int8::Output& c) = 0;
};

}  // namespace caldgemm
