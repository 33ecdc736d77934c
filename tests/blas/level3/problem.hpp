// Level-3 calls on small integers, whose results are exact. What BLAS may not read is NaN.
#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include "caldgemm/blas/level3/level3_call.hpp"
#include "caldgemm/platform/settings.hpp"
#include "tests/support/matrices.hpp"

namespace caldgemm::testing {

inline constexpr std::array all_routines{Routine::symm, Routine::syrk, Routine::syr2k, Routine::trmm,
                                         Routine::trsm};

template <class T>
class BasicLevel3Problem {
 public:
  // The side, triangle, transpose, diagonal, scalars and padding are random, and so is conjugation.
  BasicLevel3Problem(Routine routine, int64_t order, int64_t breadth, Random& random,
                     std::optional<std::pair<Side, bool>> side_and_lower = std::nullopt);
  BasicLevel3Problem(const BasicLevel3Problem&) = delete;
  BasicLevel3Problem& operator=(const BasicLevel3Problem&) = delete;
  ~BasicLevel3Problem() = default;

  // Against plain loops that share no code with the library.
  [[nodiscard]] ::testing::AssertionResult is_solved() const;
  // The same, except that no element of this block may be finite.
  [[nodiscard]] ::testing::AssertionResult is_solved_except(const Rect& non_finite);
  // Puts C back as it was at the start.
  void reset() { std::ranges::copy(initial_, call.c.data); }
  // Moves A, B and C into memory of these kinds.
  void move_to(const std::array<MemoryKind, 3>& kinds, Device& device);

  Level3<T, OnHost> call;

 private:
  void draw_scalars(Random& random);
  void point_to_operands();
  void prepare_rank_update();
  void prepare_triangle(Random& random);
  void prepare_product(Random& random);

  std::optional<BasicIntegerMatrix<T>> a_, b_, c_;
  std::vector<T> initial_, expected_;
};
using Level3Problem = BasicLevel3Problem<double>;

// Solves it on test devices that fail at each operation in turn.
template <class T>
void expect_recovery(BasicLevel3Problem<T>& problem, const Settings& settings);

}  // namespace caldgemm::testing
