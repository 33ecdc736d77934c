// One product on INT8 units, tile by tile, each with the moduli that its certificate requires. No call waits
// for the device. A `tile` is the position in C of the product that is passed with it.
#pragma once

#include <vector>

#include "caldgemm/emulation/certifier.hpp"

namespace caldgemm::int8 {

class EmulatedProduct {
 public:
  // `workspace` is device memory for the layout. `rates` choose between encodings, and with `only_if_faster`
  // also limit the number of moduli.
  EmulatedProduct(const Layout& layout, void* workspace, const HostResults& results, const Rates& rates,
                  bool only_if_faster);

  // Queues what the tile's certificate needs, and its download. Always on the same stream.
  void compute_norms(Stream& stream, const TaggedProduct& product, const Rect& tile);
  // Once compute_norms() has finished for this tile and all earlier ones: queues the product, natively where
  // there is no certificate. Always on the same stream. Returns the flops that are emulated.
  double multiply(Stream& stream, const TaggedProduct& product, const Rect& tile);

  // The three steps of a whole product. The stream must have run each before the next is taken. The first
  // examines a few lines of each part, and the second the others, unless those rule out every part.
  void compute_sample_norms(Stream& stream, const TaggedProduct& product);
  void compute_remaining_norms(Stream& stream, const TaggedProduct& product);
  double multiply_all(Stream& stream, const TaggedProduct& product);
  // An optional step after the first or the second, which decides the samples or parts that their norms leave
  // undecided. Returns whether it has queued anything.
  bool compute_missing_limits(Stream& stream, const TaggedProduct& product);

 private:
  [[nodiscard]] Rect get_whole() const { return {0, 0, layout_.shape.m, layout_.shape.n}; }
  // Whether the product of the magnitudes could certify the part with fewer moduli, enough to repay its time.
  [[nodiscard]] bool needs_limits(const Certifier::Verdict& verdict) const;
  [[nodiscard]] bool may_be_certified(const Certifier::Verdict& verdict) const;
  [[nodiscard]] std::optional<Layout> choose_layout(int moduli, bool allows_strassen) const;
  // The moduli to use for `part`, or `uncertified`. Updates the history.
  int count_moduli(const Rect& part);
  // Changes the encoding unless the current one is valid for the parts. False if none fits the workspace.
  bool select_encoding(const Int8Kernels& kernels, const std::vector<Rect>& parts, int moduli,
                       bool allows_surplus);
  void emulate(Int8Kernels& kernels, const TaggedProduct& product, const Rect& part);

  Layout layout_;
  int8_t* residue_memory_;
  Rates rates_;
  int min_moduli_, moduli_limit_ = max_moduli;
  Certifier certifier_;
  bool has_all_norms_ = false;

  // For compute_norms(), which must decide on the product of the magnitudes before it knows the norms.
  struct History {
    int64_t multiplied = 0, uneven = 0;  // Parts; uneven ones are not certified by their norms alone.
    int64_t limits_credit = 8;           // Falls with each such product that certifies nothing.
  } history_;

  std::optional<Layout> current_;  // The encoding and the sizes of the cached residues.
  PlaneSet planes_;
  LineCache a_residues_, b_residues_;
};

}  // namespace caldgemm::int8
