// Collects what the certificate needs for the tiles of one product: the norms of each line, once, and where
// those do not suffice, the product of the magnitudes. No call waits for the device, and all commands go to
// one stream. A `tile` is the position in C of the product that is passed with it.
#pragma once

#include <map>
#include <tuple>

#include "caldgemm/emulation/certificate.hpp"
#include "caldgemm/emulation/layout.hpp"
#include "caldgemm/emulation/line_cache.hpp"

namespace caldgemm::int8 {

// Pinned memory for the results: m + n entries of each kind.
struct HostResults {
  LineNorms* norms = nullptr;
  RequiredLimits* limits = nullptr;
};

class Certifier {
 public:
  Certifier(const Layout& layout, void* workspace, const HostResults& results);

  // The rows of A and the columns of B, with their norms and balance in device memory.
  [[nodiscard]] std::pair<Lines, Lines> get_lines(const TaggedProduct& product, const Rect& tile) const;

  // Unless an earlier call has: queues the choice of the balance from these lines, and clears the norms.
  void compute_balance(Stream& stream, const TaggedProduct& product, const Rect& tile);
  // Queues the norms of the tile's new lines, and their download.
  void compute_norms(Stream& stream, const TaggedProduct& product, const Rect& tile);
  // After compute_norms(), for a part whose lines and products the layout holds at once: queues the product
  // of its magnitudes and the download of its RequiredLimits. Returns false if it has them already, or has no
  // free entry in HostResults for them.
  bool compute_limits(Stream& stream, const TaggedProduct& product, const Rect& part);

  // The numbers of moduli that certify a tile, each `uncertified` if none does.
  struct Verdict {
    bool is_eligible = false;  // No line rules out emulation.
    int from_norms = uncertified;
    std::optional<int> from_limits = std::nullopt;  // Empty without compute_limits().

    [[nodiscard]] int get_moduli() const { return std::min(from_norms, from_limits.value_or(uncertified)); }
  };
  // Once the commands that were queued for `part` have finished.
  [[nodiscard]] Verdict get_verdict(const Rect& part);

 private:
  using Key = std::tuple<int64_t, int64_t, int64_t, int64_t>;

  Layout layout_;
  void* workspace_;
  HostResults results_;
  PlaneSet planes_;
  LineCache a_magnitudes_, b_magnitudes_;
  bool has_balance_ = false;
  std::vector<bool> has_norms_;  // For the lines of A, then of B.
  std::map<Key, int64_t> limit_indices_;
  std::map<std::pair<int64_t, int64_t>, std::optional<LineSummary>> summaries_;  // By first line and count.
};

}  // namespace caldgemm::int8
