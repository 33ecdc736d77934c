#include "caldgemm/cpu/blend.hpp"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace caldgemm {
namespace {

constexpr int64_t line_bytes = 64;
// A hardware prefetcher follows one page, so a core keeps more reads in flight on several pages at once.
constexpr int64_t max_run_bytes = 4096;
constexpr size_t runs_per_group = 4;
// In a shorter column, the bytes before the first cache line boundary cost more than alignment gains.
constexpr int64_t min_aligned_column_bytes = 1024;

struct Run {
  const std::byte* from = nullptr;
  std::byte* to = nullptr;
  int64_t bytes = 0;
};
using RunGroup = std::array<Run, runs_per_group>;

int64_t count_bytes_to_boundary(const std::byte* address) {
  return static_cast<int64_t>(-reinterpret_cast<uintptr_t>(address) % line_bytes);
}

// The operations on one cache line, and on any number of elements. memcpy allows any alignment.
struct Copy {
  [[gnu::always_inline]] static void apply_to_line(const std::byte* from, std::byte* to) {
    std::memcpy(to, from, line_bytes);
  }
  [[gnu::always_inline]] static void apply(const std::byte* from, std::byte* to, int64_t bytes) {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }
};

struct NonTemporalCopy : Copy {
#ifdef __SSE2__
  [[gnu::always_inline]] static void apply_to_line(const std::byte* from, std::byte* to) {
    for (int i = 0; i < 4; ++i)
      _mm_stream_si128(reinterpret_cast<__m128i*>(to) + i,
                       _mm_loadu_si128(reinterpret_cast<const __m128i*>(from) + i));
  }
#endif
};

template <class T>
struct ScaledSum {
  T beta;

  [[gnu::always_inline]] void apply_to_line(const std::byte* from, std::byte* to) const {
    if constexpr (is_complex<T>) {
      apply(from, to, line_bytes);
    } else {
      using Line [[gnu::vector_size(line_bytes), gnu::aligned(1), gnu::may_alias]] = T;
      *reinterpret_cast<Line*>(to) =
          *reinterpret_cast<const Line*>(from) + beta * *reinterpret_cast<Line*>(to);
    }
  }
  [[gnu::always_inline]] void apply(const std::byte* from, std::byte* to, int64_t bytes) const {
    for (int64_t i = 0; i < bytes; i += sizeof(T)) {
      T source;
      T target;
      std::memcpy(&source, from + i, sizeof(T));
      std::memcpy(&target, to + i, sizeof(T));
      target = source + beta * target;
      std::memcpy(to + i, &target, sizeof(T));
    }
  }
};

// Splits a range of a blend into runs. It applies the operation itself before a column's first line boundary.
template <class Operation>
class RunSplitter {
 public:
  RunSplitter(const Blend& blend, const Operation& operation, int64_t first, int64_t count)
      : blend_(blend), operation_(operation), remaining_(count) {
    const auto& [from, to, element_size, beta, band, non_temporal] = blend;
    const bool is_whole = band.min_offset <= -to.cols && band.max_offset >= to.rows;
    const bool is_contiguous = is_whole && from.ld == to.rows && to.ld == to.rows;
    rows_ = is_contiguous ? to.rows * to.cols : to.rows;
    if (is_contiguous) blend_.band = {};
    row_ = first % rows_;
    col_ = first / rows_;
  }

  // Past the end, its runs are empty.
  RunGroup take_group() {
    RunGroup group;
    for (Run& run : group) {
      while (column_.bytes == 0 && remaining_ > 0) open_column();
      run = {column_.from, column_.to, std::min(column_.bytes, step_)};
      advance(run.bytes);
    }
    return group;
  }

 private:
  void open_column() {
    const int64_t size = blend_.element_size;
    const int64_t count = std::min(rows_ - row_, remaining_);
    const int64_t first = std::max(row_, (col_ + blend_.band.min_offset) * size);
    const int64_t end = std::min(row_ + count, (col_ + blend_.band.max_offset + 1) * size);
    if (first < end) column_ = {&blend_.from(first, col_), &blend_.to(first, col_), end - first};
    remaining_ -= count;
    row_ = 0;
    ++col_;
    step_ = max_run_bytes;
    if (column_.bytes < min_aligned_column_bytes) return;
    const int64_t head = round_down(count_bytes_to_boundary(column_.to), size);
    operation_.apply(column_.from, column_.to, head);
    advance(head);
    step_ = round_up(ceil_div(column_.bytes, ceil_div(column_.bytes, max_run_bytes)), line_bytes);
  }

  void advance(int64_t bytes) { column_ = {column_.from + bytes, column_.to + bytes, column_.bytes - bytes}; }

  Blend blend_;
  Operation operation_;
  int64_t remaining_, rows_ = 0, row_ = 0, col_ = 0, step_ = 0;
  Run column_;
};

// Interleaves the lines of the runs, and prefetches those of the next group.
template <class Operation>
[[gnu::always_inline]] inline void blend_group(const Operation operation, const RunGroup& runs,
                                               const RunGroup& next) {
  const int64_t max_bytes = std::ranges::max(runs, {}, &Run::bytes).bytes;
  for (int64_t i = 0; i + line_bytes <= max_bytes; i += line_bytes) {
    for (size_t r = 0; r < runs_per_group; ++r) {
      if (i < next[r].bytes) {
        __builtin_prefetch(next[r].from + i, 0, 2);
        if (!std::is_same_v<Operation, NonTemporalCopy>) __builtin_prefetch(next[r].to + i, 0, 2);
      }
      if (i + line_bytes <= runs[r].bytes) operation.apply_to_line(runs[r].from + i, runs[r].to + i);
    }
  }
  for (const Run& run : runs) {
    const int64_t done = round_down(run.bytes, line_bytes);
    operation.apply(run.from + done, run.to + done, run.bytes - done);
  }
}

template <class Operation>
[[gnu::always_inline]] inline void blend_range(const Blend& blend, const Operation operation, int64_t first,
                                               int64_t count) {
  const auto is_aligned = [](const Run& run) {
    return run.bytes == 0 || count_bytes_to_boundary(run.to) == 0;
  };
  RunSplitter splitter(blend, operation, first, count);
  for (RunGroup next = splitter.take_group(); next.front().bytes > 0;) {
    const RunGroup runs = std::exchange(next, splitter.take_group());
    if constexpr (!std::is_same_v<Operation, Copy>) {
      blend_group(operation, runs, next);
    } else if (blend.non_temporal && std::ranges::all_of(runs, is_aligned)) {
      blend_group(NonTemporalCopy(), runs, next);
    } else {
      // Temporal stores are slower when interleaved.
      for (size_t r = 0; r < runs_per_group; ++r)
        blend_group(operation, {runs[r]}, {r + 1 < runs_per_group ? runs[r + 1] : next[0]});
    }
  }
}

// A lambda for std::visit would not be compiled for the instruction set of the caller's clone.
template <class... Scalars>
[[gnu::always_inline]] inline void merge_range(const Blend& blend, const std::variant<Scalars...>& beta,
                                               int64_t first, int64_t count) {
  ((std::holds_alternative<Scalars>(beta)
        ? blend_range(blend, ScaledSum<Scalars>{std::get<Scalars>(beta)}, first, count)
        : void()),
   ...);
}

}  // namespace

CALDGEMM_VECTOR_CLONES void blend_bytes(const Blend& blend, int64_t first, int64_t count) {
  if (count == 0) return;
  // A real beta scales the real and imaginary parts separately, so a NaN in one does not reach the other.
  const auto narrow = [](auto beta) {
    return std::imag(beta) == 0 ? AnyScalar(std::real(beta)) : AnyScalar(beta);
  };
  if (std::visit([](auto beta) { return beta != decltype(beta){}; }, blend.beta))
    return merge_range(blend, std::visit(narrow, blend.beta), first, count);
  blend_range(blend, Copy(), first, count);
#ifdef __SSE2__
  if (blend.non_temporal) _mm_sfence();
#endif
}

}  // namespace caldgemm
