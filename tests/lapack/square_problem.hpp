// A well-conditioned input for any SquareRoutine, and checks that share no code with the library.
#pragma once

#include <functional>

#include "caldgemm/dispatch/lapack.hpp"
#include "tests/support/matrices.hpp"

namespace caldgemm::testing {

// Holds the values of any precision.
struct DenseMatrix {
  int64_t rows = 0, cols = 0;
  std::vector<Complex<double>> values = std::vector<Complex<double>>(rows * cols);

  Complex<double>& operator()(int64_t i, int64_t j) { return values[i + j * rows]; }
  Complex<double> operator()(int64_t i, int64_t j) const { return values[i + j * rows]; }
};

struct SquareSpec {
  lapack::SquareRoutine routine = lapack::SquareRoutine::potrf;
  Precision precision = Precision::d;
  int64_t order = 1;
  bool lower = false, unit = false;
  Operation operation = Operation::none;
  MemoryKind memory_kind = MemoryKind::pageable;
};

std::ostream& operator<<(std::ostream& stream, const SquareSpec& spec);

// Each combination of the options that `routine` has.
std::vector<SquareSpec> list_variants(lapack::SquareRoutine routine, Precision precision, int64_t order);

class SquareProblem {
 public:
  // The elements of A that the routine must not access are NaN.
  explicit SquareProblem(const SquareSpec& spec);

  // Updates `a` and `b`, and expects their padding to be unchanged.
  LapackOutcome run(Caldgemm& engine, const CallOptions& options = {});
  // For the spec of getrs: runs gesv on `a` as a general matrix, and checks the factors and the solution.
  [[nodiscard]] ::testing::AssertionResult is_solved_by_gesv(Caldgemm& engine);
  // For the leading block of `order` in potrf, which is by default all of A.
  [[nodiscard]] ::testing::AssertionResult is_solved(std::optional<int64_t> order = std::nullopt) const;

  DenseMatrix a, b;

 private:
  template <class T>
  LapackOutcome run_typed(Caldgemm& engine, const CallOptions& options);
  [[nodiscard]] bool is_accessed(int64_t i, int64_t j) const;
  [[nodiscard]] bool is_one_of(std::initializer_list<lapack::SquareRoutine> routines) const;
  // op(A) x, for the matrix that the input stands for.
  [[nodiscard]] DenseMatrix multiply_by_input(DenseMatrix x) const;

  SquareSpec spec_;
  DenseMatrix input_a_, input_b_;
  std::vector<int64_t> pivots_;
};

}  // namespace caldgemm::testing
