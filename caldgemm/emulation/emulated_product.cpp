#include "caldgemm/emulation/emulated_product.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <utility>

namespace caldgemm::int8 {
namespace {

constexpr int64_t sampled_lines = 32;
// The product of the magnitudes takes about as long as this many moduli, rounded down.
constexpr int limits_cost = 1;
// After failures, that product is tried on one tile in this many.
constexpr int64_t limits_retry_period = 8;

std::vector<Range> split_at_multiples(const Range& whole, int64_t period) {
  std::vector<Range> ranges;
  for (int64_t at = whole.first, end = at + whole.count; at < end; at += ranges.back().count) {
    ranges.push_back({at, std::min(end - at, period - at % period)});
  }
  return ranges;
}

// Into the fewest ranges of at most `limit`, nearly equal, and of whole GEMM blocks where possible.
std::vector<Range> split_evenly(const Range& whole, int64_t limit) {
  const int64_t edge = std::min(limit, round_up(ceil_div(whole.count, ceil_div(whole.count, limit)), 512));
  std::vector<Range> ranges = split_at_multiples({0, whole.count}, edge);
  for (Range& range : ranges) range.first += whole.first;
  return ranges;
}

// The parts whose lines and products the layout holds at once. A band of A stays cached for all columns of B.
std::vector<Rect> split_tile(const Layout& layout, const Rect& tile) {
  const auto round = [&](int64_t lines) { return round_up(lines, layout.encoding.split); };
  std::vector<Rect> parts;
  for (const Range& band : split_at_multiples({tile.row, tile.rows}, round(layout.a_lines))) {
    for (const Range& cached : split_at_multiples({tile.col, tile.cols}, round(layout.b_lines))) {
      for (const Range& cols : split_evenly(cached, round(layout.tile_cols))) {
        for (const Range& rows : split_evenly(band, round(layout.tile_rows))) {
          parts.push_back({rows.first, cols.first, rows.count, cols.count});
        }
      }
    }
  }
  return parts;
}

Rect get_sample(const Rect& part) {
  return {part.row, part.col, std::min(part.rows, sampled_lines), std::min(part.cols, sampled_lines)};
}

// The product that computes `part` of the tile.
TaggedProduct select_part(const TaggedProduct& product, const Rect& tile, const Rect& part) {
  return product.block({part.row - tile.row, part.col - tile.col, part.rows, part.cols});
}

}  // namespace

EmulatedProduct::EmulatedProduct(const Layout& layout, void* workspace, const HostResults& results,
                                 const Rates& rates, bool only_if_faster)
    : layout_(layout),
      residue_memory_(static_cast<int8_t*>(workspace) + layout.get_residues_offset()),
      rates_(rates),
      min_moduli_(get_min_moduli(layout.encoding.precision)),
      certifier_(layout, workspace, results) {
  Layout slowest = layout;
  for (; only_if_faster && moduli_limit_ > layout.encoding.moduli; --moduli_limit_) {
    slowest.encoding.moduli = moduli_limit_;
    if (is_faster_than_native(slowest, rates)) break;
  }
}

bool EmulatedProduct::needs_limits(const Certifier::Verdict& verdict) const {
  return verdict.is_eligible && !verdict.from_limits && verdict.from_norms > min_moduli_ + limits_cost &&
         moduli_limit_ > layout_.encoding.moduli + limits_cost;
}

bool EmulatedProduct::may_be_certified(const Certifier::Verdict& verdict) const {
  return verdict.get_moduli() <= moduli_limit_ || needs_limits(verdict);
}

void EmulatedProduct::compute_norms(Stream& stream, const TaggedProduct& product, const Rect& tile) {
  certifier_.compute_norms(stream, product, tile);
  const bool expects_uneven = history_.multiplied == 0 || history_.uneven > 0;
  if (!expects_uneven || !needs_limits({true}) || ++history_.limits_credit <= 0) return;
  for (const Rect& part : split_tile(layout_, tile))
    certifier_.compute_limits(stream, select_part(product, tile, part), part);
}

int EmulatedProduct::count_moduli(const Rect& part) {
  const Certifier::Verdict verdict = certifier_.get_verdict(part);
  ++history_.multiplied;
  history_.uneven += verdict.is_eligible && verdict.from_norms > min_moduli_ ? 1 : 0;
  if (verdict.from_limits > moduli_limit_)
    history_.limits_credit = std::max(history_.limits_credit - limits_retry_period, -limits_retry_period);
  if (verdict.get_moduli() > moduli_limit_) return uncertified;
  return std::min(verdict.get_moduli() + layout_.encoding.moduli - min_moduli_, max_moduli);
}

double EmulatedProduct::multiply(Stream& stream, const TaggedProduct& product, const Rect& tile) {
  Int8Kernels& kernels = *stream.get_int8_kernels();
  const std::vector<Rect> all_parts = split_tile(layout_, tile);
  std::map<int, std::vector<Rect>, std::greater<>> parts_by_moduli;
  for (const Rect& part : all_parts) parts_by_moduli[count_moduli(part)].push_back(part);
  if (parts_by_moduli.size() == 1 && parts_by_moduli.contains(uncertified))
    parts_by_moduli[uncertified] = {tile};
  double flops = 0;
  size_t previous_count = all_parts.size();
  for (auto& [moduli, parts] : parts_by_moduli) {
    // For a few parts, one surplus modulus takes less time than converting their lines again.
    const bool allows_surplus = parts.size() <= 2 * std::exchange(previous_count, parts.size());
    if (moduli == uncertified || !select_encoding(kernels, parts, moduli, allows_surplus)) {
      for (const Rect& part : parts) stream.gemm_any(select_part(product, tile, part).native);
      continue;
    }
    std::ranges::stable_sort(parts, {}, [this](const Rect& part) { return part.row / current_->a_lines; });
    for (const Rect& part : parts) {
      for (const Rect& piece : split_tile(*current_, part))
        emulate(kernels, select_part(product, tile, piece), piece);
      flops += select_part(product, tile, part).flops;
    }
  }
  return flops;
}

void EmulatedProduct::compute_sample_norms(Stream& stream, const TaggedProduct& product) {
  certifier_.compute_balance(stream, product, get_whole());
  for (const Rect& part : split_tile(layout_, get_whole()))
    certifier_.compute_norms(stream, product.block(get_sample(part)), get_sample(part));
}

void EmulatedProduct::compute_remaining_norms(Stream& stream, const TaggedProduct& product) {
  std::vector<Rect> uneven_parts;
  for (const Rect& part : split_tile(layout_, get_whole())) {
    const Certifier::Verdict sample = certifier_.get_verdict(get_sample(part));
    if (!may_be_certified(sample)) continue;
    has_all_norms_ = true;
    if (sample.from_norms > min_moduli_ && needs_limits({true})) uneven_parts.push_back(part);
  }
  if (has_all_norms_) certifier_.compute_norms(stream, product, get_whole());
  for (const Rect& part : uneven_parts) certifier_.compute_limits(stream, product.block(part), part);
}

bool EmulatedProduct::compute_missing_limits(Stream& stream, const TaggedProduct& product) {
  std::vector<Rect> undecided = split_tile(layout_, get_whole());
  std::erase_if(undecided, [this](const Rect& part) {
    return !may_be_certified(certifier_.get_verdict(get_sample(part))) ||
           !needs_limits(certifier_.get_verdict(has_all_norms_ ? part : get_sample(part)));
  });
  for (const Rect& part : undecided) {
    const Rect block = has_all_norms_ ? part : get_sample(part);
    certifier_.compute_limits(stream, product.block(block), block);
  }
  return !undecided.empty();
}

double EmulatedProduct::multiply_all(Stream& stream, const TaggedProduct& product) {
  if (has_all_norms_) return multiply(stream, product, get_whole());
  stream.gemm_any(product.native);
  return 0;
}

std::optional<Layout> EmulatedProduct::choose_layout(int moduli, bool allows_strassen) const {
  const std::optional<Layout> plain = refit_layout(layout_, moduli, 1);
  const std::optional<Layout> strassen = allows_strassen ? refit_layout(layout_, moduli, 2) : std::nullopt;
  if (!plain || !strassen) return plain;
  // The prediction assumes the order of a whole product. Tiles in a caller's order need caches of full size.
  if (!has_all_norms_ && (strassen->a_lines < plain->a_lines || strassen->b_lines < plain->b_lines))
    return plain;
  return predicted_seconds(*strassen, rates_) < predicted_seconds(*plain, rates_) ? strassen : plain;
}

bool EmulatedProduct::select_encoding(const Int8Kernels& kernels, const std::vector<Rect>& parts, int moduli,
                                      bool allows_surplus) {
  const bool starts_at_pairs =
      std::ranges::all_of(parts, [](const Rect& part) { return part.row % 2 == 0 && part.col % 2 == 0; });
  if (current_ && (starts_at_pairs || current_->encoding.split == 1)) {
    const int surplus = current_->encoding.moduli - moduli;
    if (surplus == 0 || (surplus == 1 && allows_surplus)) return true;
  }
  const std::optional<Layout> layout = choose_layout(moduli, starts_at_pairs && kernels.supports_strassen());
  if (!layout) return false;
  current_ = layout;
  planes_ = get_planes(*layout, layout->encoding, residue_memory_);
  a_residues_ = {planes_.a, layout->encoding};
  b_residues_ = {planes_.b, layout->encoding};
  return true;
}

// The scales are those of whole lines, so slices of k add up exactly, and the result is rounded once.
void EmulatedProduct::emulate(Int8Kernels& kernels, const TaggedProduct& product, const Rect& part) {
  const Encoding encoding = current_->encoding;
  const auto [a_lines, b_lines] = certifier_.get_lines(product, part);
  const Planes<int8_t> residues =
      planes_.residues.block(0, 0, ceil_div(part.rows, encoding.split), ceil_div(part.cols, encoding.split));
  for (const Range& slice : split_at_multiples({0, product.shape.k}, current_->depth)) {
    const Planes<int8_t> a = a_residues_.convert(kernels, a_lines, part.row, slice);
    const Planes<int8_t> b = b_residues_.convert(kernels, b_lines, part.col, slice);
    for (const auto [first, count] : split_evenly({0, a.rows}, max_terms)) {
      kernels.multiply(a.block(first, 0, count, a.cols), b.block(first, 0, count, b.cols), encoding,
                       slice.first + first > 0, residues, planes_.sums.data);
    }
  }
  kernels.reconstruct(residues, encoding, a_lines.norms, b_lines.norms, product.c);
}

}  // namespace caldgemm::int8
