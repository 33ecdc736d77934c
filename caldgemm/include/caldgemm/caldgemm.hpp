// The C++ API: caldgemm.h with ownership, scoped enums and exceptions. That header has each call's rules.
#pragma once

#include <caldgemm/caldgemm.h>

#include <caldgemm/enums.hpp>
#include <caldgemm/error.hpp>
#include <complex>
#include <cstdint>
#include <limits>
#include <memory>
#include <new>
#include <string>
#include <type_traits>

namespace caldgemm {

using Statistics = caldgemm_statistics;
using DeviceStatus = caldgemm_device_status;

namespace detail {

inline void check(caldgemm_status status) {
  if (status != CALDGEMM_SUCCESS) throw Error(status, caldgemm_last_error());
}

// An argument as the C API takes it.
template <class T>
auto to_c_argument(const T& value) {
  if constexpr (std::is_enum_v<T>) {
    return static_cast<int>(value);
  } else if constexpr (std::is_class_v<T>) {
    return &value;
  } else {
    return value;
  }
}

template <class Function, class... Arguments>
void call_c_api(Function* function, const Arguments&... arguments) {
  check(function(to_c_argument(arguments)...));
}

// Returns LAPACK's info, which is the last parameter of `function`.
template <class Function, class... Arguments>
int64_t call_lapack(Function* function, const Arguments&... arguments) {
  int64_t info = 0;
  call_c_api(function, arguments..., &info);
  return info;
}

template <auto release>
struct Releaser {
  template <class T>
  void operator()(T* handle) const noexcept {
    release(handle);
  }
};

template <class T, auto release>
using Handle = std::unique_ptr<T, Releaser<release>>;

}  // namespace detail

class Options {
 public:
  Options() {
    caldgemm_options* created = nullptr;
    detail::check(caldgemm_options_create(&created));
    handle_.reset(created);
  }

  Options& set(const std::string& name, const std::string& value) {
    detail::check(caldgemm_options_set(handle(), name.c_str(), value.c_str()));
    return *this;
  }

  [[nodiscard]] caldgemm_options* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<caldgemm_options, caldgemm_options_destroy> handle_;
};

// A pending asynchronous call. Destroying it waits for the call; only wait() reports a failure.
class [[nodiscard]] Request {
 public:
  explicit Request(caldgemm_request* request) noexcept : handle_(request) {}
  [[nodiscard]] bool done() const noexcept { return caldgemm_request_done(handle_.get()) != 0; }
  void wait() { detail::check(caldgemm_request_wait(handle_.release())); }

 private:
  detail::Handle<caldgemm_request, caldgemm_request_wait> handle_;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
#define CALDGEMM_SYMMETRIC_MEMBERS(symm, syrk, syr2k, T, Factor)                                            \
  void symm(Layout layout, Side side, Uplo uplo, int64_t m, int64_t n, T alpha, const T* a, int64_t lda,    \
            const T* b, int64_t ldb, T beta, T* c, int64_t ldc) const {                                     \
    detail::call_c_api(caldgemm_##symm, handle(), layout, side, uplo, m, n, alpha, a, lda, b, ldb, beta, c, \
                       ldc);                                                                                \
  }                                                                                                         \
  void syrk(Layout layout, Uplo uplo, Transpose trans, int64_t n, int64_t k, Factor alpha, const T* a,      \
            int64_t lda, Factor beta, T* c, int64_t ldc) const {                                            \
    detail::call_c_api(caldgemm_##syrk, handle(), layout, uplo, trans, n, k, alpha, a, lda, beta, c, ldc);  \
  }                                                                                                         \
  void syr2k(Layout layout, Uplo uplo, Transpose trans, int64_t n, int64_t k, T alpha, const T* a,          \
             int64_t lda, const T* b, int64_t ldb, Factor beta, T* c, int64_t ldc) const {                  \
    detail::call_c_api(caldgemm_##syr2k, handle(), layout, uplo, trans, n, k, alpha, a, lda, b, ldb, beta,  \
                       c, ldc);                                                                             \
  }
#define CALDGEMM_LEVEL3_MEMBERS(prefix, T)                                                                   \
  void prefix##gemm(Layout layout, Transpose transa, Transpose transb, int64_t m, int64_t n, int64_t k,      \
                    T alpha, const T* a, int64_t lda, const T* b, int64_t ldb, T beta, T* c, int64_t ldc)    \
      const {                                                                                                \
    detail::call_c_api(caldgemm_##prefix##gemm, handle(), layout, transa, transb, m, n, k, alpha, a, lda, b, \
                       ldb, beta, c, ldc);                                                                   \
  }                                                                                                          \
  void prefix##trmm(Layout layout, Side side, Uplo uplo, Transpose transa, Diag diag, int64_t m, int64_t n,  \
                    T alpha, const T* a, int64_t lda, T* b, int64_t ldb) const {                             \
    detail::call_c_api(caldgemm_##prefix##trmm, handle(), layout, side, uplo, transa, diag, m, n, alpha, a,  \
                       lda, b, ldb);                                                                         \
  }                                                                                                          \
  void prefix##trsm(Layout layout, Side side, Uplo uplo, Transpose transa, Diag diag, int64_t m, int64_t n,  \
                    T alpha, const T* a, int64_t lda, T* b, int64_t ldb) const {                             \
    detail::call_c_api(caldgemm_##prefix##trsm, handle(), layout, side, uplo, transa, diag, m, n, alpha, a,  \
                       lda, b, ldb);                                                                         \
  }                                                                                                          \
  CALDGEMM_SYMMETRIC_MEMBERS(prefix##symm, prefix##syrk, prefix##syr2k, T, T)
#define CALDGEMM_LAPACK_MEMBERS(prefix, T)                                                                \
  [[nodiscard]] int64_t prefix##getrf(int64_t m, int64_t n, T* a, int64_t lda, int64_t* ipiv) const {     \
    return detail::call_lapack(caldgemm_##prefix##getrf, handle(), m, n, a, lda, ipiv);                   \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##gesv(int64_t n, int64_t nrhs, T* a, int64_t lda, int64_t* ipiv, T* b,     \
                                     int64_t ldb) const {                                                 \
    return detail::call_lapack(caldgemm_##prefix##gesv, handle(), n, nrhs, a, lda, ipiv, b, ldb);         \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##getrs(Transpose trans, int64_t n, int64_t nrhs, const T* a, int64_t lda,  \
                                      const int64_t* ipiv, T* b, int64_t ldb) const {                     \
    return detail::call_lapack(caldgemm_##prefix##getrs, handle(), trans, n, nrhs, a, lda, ipiv, b, ldb); \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##getri(int64_t n, T* a, int64_t lda, const int64_t* ipiv) const {          \
    return detail::call_lapack(caldgemm_##prefix##getri, handle(), n, a, lda, ipiv);                      \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##potrf(Uplo uplo, int64_t n, T* a, int64_t lda) const {                    \
    return detail::call_lapack(caldgemm_##prefix##potrf, handle(), uplo, n, a, lda);                      \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##potrs(Uplo uplo, int64_t n, int64_t nrhs, const T* a, int64_t lda, T* b,  \
                                      int64_t ldb) const {                                                \
    return detail::call_lapack(caldgemm_##prefix##potrs, handle(), uplo, n, nrhs, a, lda, b, ldb);        \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##potri(Uplo uplo, int64_t n, T* a, int64_t lda) const {                    \
    return detail::call_lapack(caldgemm_##prefix##potri, handle(), uplo, n, a, lda);                      \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##posv(Uplo uplo, int64_t n, int64_t nrhs, T* a, int64_t lda, T* b,         \
                                     int64_t ldb) const {                                                 \
    return detail::call_lapack(caldgemm_##prefix##posv, handle(), uplo, n, nrhs, a, lda, b, ldb);         \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##trtrs(Uplo uplo, Transpose trans, Diag diag, int64_t n, int64_t nrhs,     \
                                      const T* a, int64_t lda, T* b, int64_t ldb) const {                 \
    return detail::call_lapack(caldgemm_##prefix##trtrs, handle(), uplo, trans, diag, n, nrhs, a, lda, b, \
                               ldb);                                                                      \
  }                                                                                                       \
  [[nodiscard]] int64_t prefix##trtri(Uplo uplo, Diag diag, int64_t n, T* a, int64_t lda) const {         \
    return detail::call_lapack(caldgemm_##prefix##trtri, handle(), uplo, diag, n, a, lda);                \
  }
// NOLINTEND(bugprone-macro-parentheses)

class Context {
 public:
  explicit Context(const Options& options = Options()) {
    caldgemm_context* created = nullptr;
    detail::check(caldgemm_create(options.handle(), &created));
    handle_.reset(created);
  }

  // sgemm, ssymm, ssyrk, ssyr2k, strmm and strsm, and likewise for the other prefixes.
  CALDGEMM_LEVEL3_MEMBERS(s, float)
  CALDGEMM_LEVEL3_MEMBERS(d, double)
  CALDGEMM_LEVEL3_MEMBERS(c, std::complex<float>)
  CALDGEMM_LEVEL3_MEMBERS(z, std::complex<double>)
  CALDGEMM_SYMMETRIC_MEMBERS(chemm, cherk, cher2k, std::complex<float>, float)
  CALDGEMM_SYMMETRIC_MEMBERS(zhemm, zherk, zher2k, std::complex<double>, double)

  Request dgemm_async(Layout layout, Transpose transa, Transpose transb, int64_t m, int64_t n, int64_t k,
                      double alpha, const double* a, int64_t lda, const double* b, int64_t ldb, double beta,
                      double* c, int64_t ldc) const {
    caldgemm_request* request = nullptr;
    detail::check(caldgemm_dgemm_async(handle(), static_cast<int>(layout), static_cast<int>(transa),
                                       static_cast<int>(transb), m, n, k, alpha, a, lda, b, ldb, beta, c, ldc,
                                       &request));
    return Request(request);
  }

  // sgetrf, sgesv, sgetrs, sgetri, spotrf, spotrs, spotri, sposv, strtrs and strtri, and likewise for the
  // other prefixes. They return LAPACK's info.
  CALDGEMM_LAPACK_MEMBERS(s, float)
  CALDGEMM_LAPACK_MEMBERS(d, double)
  CALDGEMM_LAPACK_MEMBERS(c, std::complex<float>)
  CALDGEMM_LAPACK_MEMBERS(z, std::complex<double>)

  void dgemm_batch_strided(Layout layout, Transpose transa, Transpose transb, int64_t m, int64_t n, int64_t k,
                           double alpha, const double* a, int64_t lda, int64_t stride_a, const double* b,
                           int64_t ldb, int64_t stride_b, double beta, double* c, int64_t ldc,
                           int64_t stride_c, int64_t count) const {
    detail::check(caldgemm_dgemm_batch_strided(handle(), static_cast<int>(layout), static_cast<int>(transa),
                                               static_cast<int>(transb), m, n, k, alpha, a, lda, stride_a, b,
                                               ldb, stride_b, beta, c, ldc, stride_c, count));
  }

  void dgemm_batch(Layout layout, Transpose transa, Transpose transb, int64_t m, int64_t n, int64_t k,
                   double alpha, const double* const* a, int64_t lda, const double* const* b, int64_t ldb,
                   double beta, double* const* c, int64_t ldc, int64_t count) const {
    detail::check(caldgemm_dgemm_batch(handle(), static_cast<int>(layout), static_cast<int>(transa),
                                       static_cast<int>(transb), m, n, k, alpha, a, lda, b, ldb, beta, c, ldc,
                                       count));
  }

  void dgemm_batch_variable(Layout layout, const caldgemm_product* products, int64_t count) const {
    detail::check(caldgemm_dgemm_batch_variable(handle(), static_cast<int>(layout), products, count));
  }

  void warm_up() const { detail::check(caldgemm_warm_up(handle())); }

  [[nodiscard]] Statistics statistics() const {
    Statistics totals{};
    detail::check(caldgemm_get_statistics(handle(), &totals));
    return totals;
  }

  [[nodiscard]] int device_count() const {
    int count = 0;
    detail::check(caldgemm_get_device_count(handle(), &count));
    return count;
  }

  [[nodiscard]] DeviceStatus device_status(int device) const {
    DeviceStatus status{};
    detail::check(caldgemm_get_device_status(handle(), device, &status));
    return status;
  }

  [[nodiscard]] double hottest_temperature() const {
    double celsius = 0;
    detail::check(caldgemm_get_hottest_temperature(handle(), &celsius));
    return celsius;
  }

  [[nodiscard]] caldgemm_context* handle() const noexcept { return handle_.get(); }

 private:
  detail::Handle<caldgemm_context, caldgemm_destroy> handle_;
};

#undef CALDGEMM_LAPACK_MEMBERS
#undef CALDGEMM_LEVEL3_MEMBERS
#undef CALDGEMM_SYMMETRIC_MEMBERS

// For standard containers. Allocating needs the context to be alive; freeing does not.
template <class T>
class PinnedAllocator {
 public:
  using value_type = T;

  explicit PinnedAllocator(const Context& context) noexcept : context_(context.handle()) {}
  template <class U>
  PinnedAllocator(const PinnedAllocator<U>& other) noexcept : context_(other.context_) {}

  [[nodiscard]] T* allocate(size_t count) {
    if (count > std::numeric_limits<size_t>::max() / sizeof(T)) throw std::bad_array_new_length();
    void* memory = nullptr;
    detail::check(caldgemm_alloc_pinned(context_, count * sizeof(T), &memory));
    return static_cast<T*>(memory);
  }

  void deallocate(T* memory, size_t /*count*/) noexcept { caldgemm_free_pinned(memory); }
  bool operator==(const PinnedAllocator& /*other*/) const noexcept { return true; }
  bool operator!=(const PinnedAllocator& /*other*/) const noexcept { return false; }

 private:
  template <class>
  friend class PinnedAllocator;
  caldgemm_context* context_;
};

}  // namespace caldgemm
