#include "caldgemm/emulation/certifier.hpp"

#include <algorithm>
#include <utility>

namespace caldgemm::int8 {

Certifier::Certifier(const Layout& layout, void* workspace, const HostResults& results)
    : layout_(layout),
      workspace_(workspace),
      results_(results),
      planes_(get_planes(layout, {}, static_cast<int8_t*>(workspace) + layout.get_magnitudes_offset())),
      a_magnitudes_(planes_.a, {}),
      b_magnitudes_(planes_.b, {}),
      has_norms_(layout.shape.m + layout.shape.n) {}

std::pair<Lines, Lines> Certifier::get_lines(const TaggedProduct& product, const Rect& tile) const {
  Lines a = product.a;
  Lines b = product.b;
  a.norms = static_cast<LineNorms*>(workspace_) + tile.row;
  b.norms = static_cast<LineNorms*>(workspace_) + layout_.shape.m + tile.col;
  if (layout_.shape.k <= max_balanced_terms)
    a.balance = b.balance = static_cast<int8_t*>(workspace_) + layout_.get_balance_offset();
  return {a, b};
}

void Certifier::compute_balance(Stream& stream, const TaggedProduct& product, const Rect& tile) {
  if (std::exchange(has_balance_, true)) return;
  const auto line_count = std::ssize(has_norms_);
  stream.zero(DeviceMatrix<LineNorms>{{workspace_, 0}, line_count, 1, line_count});
  const auto [a, b] = get_lines(product, tile);
  if (a.balance != nullptr) stream.get_int8_kernels()->compute_balance(a, b);
}

void Certifier::compute_norms(Stream& stream, const TaggedProduct& product, const Rect& tile) {
  compute_balance(stream, product, tile);
  const auto [a, b] = get_lines(product, tile);
  for (const Lines& lines : {a, b}) {
    const int64_t first = lines.norms - static_cast<LineNorms*>(workspace_);
    for (const auto [i, count] :
         find_ranges(lines.count, [&](int64_t line) { return !has_norms_[first + line]; })) {
      stream.get_int8_kernels()->compute_norms(lines.select_lines(i, count));
      stream.download(DeviceMatrix<LineNorms>{{workspace_, first + i}, count, 1, count},
                      HostMatrix<LineNorms>{results_.norms + first + i, count, 1, count});
      std::fill_n(has_norms_.begin() + first + i, count, true);
    }
  }
}

bool Certifier::compute_limits(Stream& stream, const TaggedProduct& product, const Rect& part) {
  const auto index = std::ssize(limit_indices_);
  if (index == std::ssize(has_norms_) ||
      !limit_indices_.emplace(Key{part.row, part.col, part.rows, part.cols}, index).second)
    return false;
  Int8Kernels& kernels = *stream.get_int8_kernels();
  const auto [a, b] = get_lines(product, part);
  const Planes<int32_t> sums = planes_.sums.block(0, 0, part.rows, part.cols);
  // A subset of the terms still gives a lower bound.
  const int64_t terms = std::min(a.terms, max_magnitude_terms);
  for (int64_t first = 0; first < terms; first += layout_.depth) {
    const Range slice{first, std::min(layout_.depth, terms - first)};
    kernels.multiply_magnitudes(a_magnitudes_.convert(kernels, a, part.row, slice),
                                b_magnitudes_.convert(kernels, b, part.col, slice), first > 0, sums);
  }
  const DeviceMatrix<RequiredLimits> limits{
      {workspace_, layout_.get_limits_offset() / int64_t{sizeof(RequiredLimits)}}, 1, 1, 1};
  stream.zero(limits);
  kernels.compute_required_limits(sums, a, b, limits.data.address());
  stream.download(limits, HostMatrix<RequiredLimits>{results_.limits + index, 1, 1, 1});
  return true;
}

Certifier::Verdict Certifier::get_verdict(const Rect& part) {
  const auto summarize = [this](int64_t first, int64_t count) {
    const auto [entry, is_new] = summaries_.try_emplace({first, count});
    if (is_new)
      entry->second =
          summarize_lines({results_.norms + first, results_.norms + first + count}, layout_.shape.k);
    return entry->second;
  };
  const std::optional<LineSummary> a = summarize(part.row, part.rows);
  const std::optional<LineSummary> b = summarize(layout_.shape.m + part.col, part.cols);
  if (!a || !b) return {};
  const Certificate certificate{*a, *b, layout_.shape.k, layout_.encoding.precision};
  Verdict verdict{true, certificate.count_moduli()};
  if (const auto found = limit_indices_.find({part.row, part.col, part.rows, part.cols});
      found != limit_indices_.end())
    verdict.from_limits = certificate.count_moduli(results_.limits[found->second], part.area());
  return verdict;
}

}  // namespace caldgemm::int8
