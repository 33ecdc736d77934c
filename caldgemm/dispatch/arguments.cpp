#include "caldgemm/dispatch/arguments.hpp"

#include <algorithm>

#include "caldgemm/platform/diagnostics.hpp"

namespace caldgemm {
namespace {

// Not inlined, because the flattened checks would each get a copy of the formatter.
template <class... Args>
[[gnu::cold, gnu::noinline]] std::string format_message(fmt::format_string<const Args&...> message,
                                                        const Args&... args) {
  return fmt::format(message, args...);
}

// No processor addresses more than 2^57 bytes.
constexpr int64_t max_elements = int64_t{1} << 54;

// caldgemm_product for any scalar type.
template <class T>
struct GemmArguments {
  caldgemm_transpose transa, transb;
  int64_t m, n, k;
  T alpha;
  const T* a;
  int64_t lda;
  const T* b;
  int64_t ldb;
  T beta;
  T* c;
  int64_t ldc;
};

template <class T>
Product<T, OnHost> map_product(const auto& p, bool row_major) {
  // A row-major matrix is its own transpose in column-major order.
  if (row_major) {
    return {p.alpha,
            make_operand(p.b, p.n, p.k, p.ldb, p.transb),
            make_operand(p.a, p.k, p.m, p.lda, p.transa),
            p.beta,
            {p.c, p.n, p.m, p.ldc}};
  }
  return {p.alpha,
          make_operand(p.a, p.m, p.k, p.lda, p.transa),
          make_operand(p.b, p.k, p.n, p.ldb, p.transb),
          p.beta,
          {p.c, p.m, p.n, p.ldc}};
}

template <class T>
Product<T, OnHost> map_checked_product(const auto& p, bool row_major) {
  const ArgumentChecker checker(RoutineId::dgemm);
  checker.check_transpose(p.transa, "transa");
  checker.check_transpose(p.transb, "transb");
  checker.check_size(p.m, "m");
  checker.check_size(p.n, "n");
  checker.check_size(p.k, "k");
  const Product<T, OnHost> product = map_product<T>(p, row_major);
  const bool multiplies = p.alpha != T{} && !product.c.empty();
  checker.check_matrix((row_major ? product.b : product.a).stored, "a", multiplies);
  checker.check_matrix((row_major ? product.a : product.b).stored, "b", multiplies);
  checker.check_matrix(product.c, "c", true);
  return product;
}

}  // namespace

[[gnu::cold, gnu::noinline]] void ArgumentChecker::throw_invalid(std::string_view name,
                                                                 std::string_view reason) const {
  throw Error(CALDGEMM_INVALID_ARGUMENT, format_message("{} {}", name, reason),
              get_routine_info(routine_).get_argument_index(name));
}

bool ArgumentChecker::check_option(int value, int first, int last, const char* name,
                                   const char* expected) const {
  if (value < first || value > last)
    throw_invalid(name, format_message("is {}; expected {}", value, expected));
  return value != first;
}

bool ArgumentChecker::is_row_major(caldgemm_layout layout) const {
  return !check_option(layout, CALDGEMM_ROW_MAJOR, CALDGEMM_COL_MAJOR, "layout",
                       "CALDGEMM_ROW_MAJOR or CALDGEMM_COL_MAJOR");
}

bool ArgumentChecker::check_transpose(caldgemm_transpose transpose, const char* name) const {
  return check_option(transpose, CALDGEMM_NO_TRANS, CALDGEMM_CONJ_TRANS, name,
                      "CALDGEMM_NO_TRANS, CALDGEMM_TRANS or CALDGEMM_CONJ_TRANS");
}

bool ArgumentChecker::check_lower(caldgemm_uplo uplo) const {
  return check_option(uplo, CALDGEMM_UPPER, CALDGEMM_LOWER, "uplo", "CALDGEMM_UPPER or CALDGEMM_LOWER");
}

bool ArgumentChecker::check_unit(caldgemm_diag diag) const {
  return check_option(diag, CALDGEMM_NON_UNIT, CALDGEMM_UNIT, "diag", "CALDGEMM_NON_UNIT or CALDGEMM_UNIT");
}

void ArgumentChecker::check_size(int64_t size, const char* name) const {
  if (size < 0) throw_invalid(name, format_message("is {}; expected at least 0", size));
}

void ArgumentChecker::check_pointer(const void* pointer, const char* name) const {
  if (pointer == nullptr) throw_invalid(name, "is a null pointer");
}

void ArgumentChecker::check_extents(const HostMatrix<const std::byte>& matrix, const char* name,
                                    bool accessed) const {
  if (const int64_t min_ld = std::max<int64_t>(matrix.rows, 1); matrix.ld < min_ld)
    throw_invalid(format_message("ld{}", name),
                  format_message("is {}; expected at least {}", matrix.ld, min_ld));
  if (!accessed || matrix.empty()) return;
  check_pointer(matrix.data, name);
  int64_t element_count = 0;
  if (__builtin_mul_overflow(matrix.cols, matrix.ld, &element_count) || element_count > max_elements) {
    throw_invalid(name, format_message("cannot fit in the address space: {} vectors with ld{} = {}",
                                       matrix.cols, name, matrix.ld));
  }
}

void check_size(int64_t size, const char* name) {
  if (size < 0) throw_error(CALDGEMM_INVALID_ARGUMENT, "{} is {}; expected at least 0", name, size);
}

void check_pointer(const void* pointer, const char* name) {
  if (pointer == nullptr) throw_error(CALDGEMM_INVALID_ARGUMENT, "{} is a null pointer", name);
}

HostProduct make_product(const caldgemm_product& p, bool row_major) {
  return map_product<double>(p, row_major);
}

// Flattened, since a batch of tiny products spends much of its time here.
[[gnu::flatten]] HostProduct make_checked_product(const caldgemm_product& p, bool row_major) {
  return map_checked_product<double>(p, row_major);
}

template <class T>
[[gnu::flatten]] Product<T, OnHost> make_checked_product(caldgemm_layout layout, caldgemm_transpose transa,
                                                         caldgemm_transpose transb, int64_t m, int64_t n,
                                                         int64_t k, std::type_identity_t<T> alpha, const T* a,
                                                         int64_t lda, const T* b, int64_t ldb,
                                                         std::type_identity_t<T> beta, T* c, int64_t ldc) {
  return map_checked_product<T>(
      GemmArguments<T>{transa, transb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc}, is_row_major(layout));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                                              \
  template Product<T, OnHost> make_checked_product<T>(int, int, int, int64_t, int64_t, int64_t, T, const T*, \
                                                      int64_t, const T*, int64_t, T, T*, int64_t);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
