// Converts BLAS and LAPACK arguments to checked, column-major views.
#pragma once

#include <caldgemm/error.hpp>

#include "caldgemm/device/matrix.hpp"
#include "caldgemm/dispatch/routine_table.hpp"

namespace caldgemm {

// The checks of one routine of the routine table. Each throws CALDGEMM_INVALID_ARGUMENT with the argument's
// index and a message that names the parameter and its value. The entry point prepends its own name.
class ArgumentChecker {
 public:
  constexpr explicit ArgumentChecker(RoutineId routine) : routine_(routine) {}

  // `value` must be in [first, last]. Returns whether it differs from `first`.
  bool check_option(int value, int first, int last, const char* name, const char* expected) const;
  [[nodiscard]] bool is_row_major(caldgemm_layout layout) const;
  bool check_transpose(caldgemm_transpose transpose, const char* name) const;
  [[nodiscard]] bool check_lower(caldgemm_uplo uplo) const;
  [[nodiscard]] bool check_unit(caldgemm_diag diag) const;
  void check_size(int64_t size, const char* name) const;
  void check_pointer(const void* pointer, const char* name) const;
  // `matrix` is column-major. Its pointer may be null unless it is `accessed`.
  template <class T>
  void check_matrix(const HostMatrix<T>& matrix, const char* name, bool accessed) const {
    check_extents({reinterpret_cast<const std::byte*>(matrix.data), matrix.rows, matrix.cols, matrix.ld},
                  name, accessed);
  }
  [[noreturn]] void throw_invalid(std::string_view name, std::string_view reason) const;

 private:
  // The sizes of `matrix` count elements of any type.
  void check_extents(const HostMatrix<const std::byte>& matrix, const char* name, bool accessed) const;

  RoutineId routine_;
};

// op(X), which is rows x cols.
template <class T>
Operand<T, OnHost> make_operand(const T* data, int64_t rows, int64_t cols, int64_t ld,
                                caldgemm_transpose op) {
  const bool transposed = op != CALDGEMM_NO_TRANS;
  return {{data, transposed ? cols : rows, transposed ? rows : cols, ld},
          transposed,
          is_complex<T> && op == CALDGEMM_CONJ_TRANS};
}

// For the functions of the C API that are not in the routine table.
void check_size(int64_t size, const char* name);
void check_pointer(const void* pointer, const char* name);
inline bool is_row_major(caldgemm_layout layout) {
  return ArgumentChecker(RoutineId::dgemm).is_row_major(layout);
}

// A row-major call becomes the column-major call for the transpose of C.
HostProduct make_product(const caldgemm_product& p, bool row_major);
HostProduct make_checked_product(const caldgemm_product& p, bool row_major);
template <class T>
Product<T, OnHost> make_checked_product(caldgemm_layout layout, caldgemm_transpose transa,
                                        caldgemm_transpose transb, int64_t m, int64_t n, int64_t k,
                                        std::type_identity_t<T> alpha, const T* a, int64_t lda, const T* b,
                                        int64_t ldb, std::type_identity_t<T> beta, T* c, int64_t ldc);

}  // namespace caldgemm
