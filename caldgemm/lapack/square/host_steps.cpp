#include "caldgemm/lapack/square/host_steps.hpp"

#include <cmath>

#include "caldgemm/blas/level3/cpu_level3.hpp"
#include "caldgemm/cpu/blas_call.hpp"
#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/lapack/square/host_inverse.hpp"
#include "caldgemm/lapack/square/host_potrf.hpp"

namespace caldgemm::lapack {
namespace {

// Calls routine(uplo, options..., n, a, lda, info) of the CPU's LAPACK, if it has one, and returns the info.
template <class T, class... Options>
std::optional<int64_t> try_cpu_lapack(BlasLibrary::Routine routine, const HostTriangle<T>& a,
                                      Options... options) {
  const ScopedBlasLibrary scope(select_blas_library(a.stored.data));
  const BlasFunction<T> function(routine, {a.stored});
  if (!function) return std::nullopt;
  int64_t info = 0;
  function(a.lower ? 'L' : 'U', options..., a.order(), a.stored.data, a.stored.ld, &info);
  return info;
}

template <class T, class Predicate>
int64_t find_pivot(const HostMatrix<T>& diagonal, Predicate predicate) {
  for (int64_t j = 0; j < diagonal.cols; ++j) {
    if (predicate(load_unaligned(diagonal.data + j * diagonal.ld))) return j + 1;
  }
  return 0;
}

}  // namespace

template <class T>
int64_t find_nonpositive_pivot(const HostMatrix<T>& diagonal) {
  return find_pivot(diagonal, [](T pivot) { return !std::isgreater(std::real(pivot), 0); });
}

template <class T>
int64_t find_zero_pivot(const HostMatrix<T>& diagonal) {
  return find_pivot(diagonal, [](T pivot) { return pivot == T{}; });
}

template <class T>
void HostSteps<T>::gemm(const Product<T, OnHost>& product) {
  cpu_gemm(product);
}

template <class T>
void HostSteps<T>::level3(const Level3<T, OnHost>& call) {
  cpu_level3(call);
}

template <class T>
void HostSteps<T>::potrf(const HostTriangle<T>& a) {
  if (a.order() == 1) {
    const auto pivot = std::real(load_unaligned(a.stored.data));
    return store_unaligned(a.stored.data, T{std::isgreater(pivot, 0) ? std::sqrt(pivot) : pivot});
  }
  const std::optional<int64_t> info = try_cpu_lapack(BlasLibrary::Routine::potrf, a);
  if (!info) return factor_halves(*this, a);
  // LAPACK does not specify that it stores the pivot.
  if (*info > 0 && find_nonpositive_pivot(view_diagonal(a.diagonal({0, *info}).stored)) == 0)
    store_unaligned(a.diagonal({*info - 1, 1}).stored.data, T{});
}

template <class T>
void HostSteps<T>::trtri(const HostTriangle<T>& a) {
  if (a.order() > 1) {
    if (!try_cpu_lapack(BlasLibrary::Routine::trtri, a, a.unit ? 'U' : 'N')) invert_halves(*this, a);
  } else if (!a.unit) {
    store_unaligned(a.stored.data, T{1} / load_unaligned(a.stored.data));
  }
}

template <class T>
void HostSteps<T>::lauum(const HostTriangle<T>& a) {
  if (a.order() == 1) return store_unaligned(a.stored.data, T{std::norm(load_unaligned(a.stored.data))});
  if (!try_cpu_lapack(BlasLibrary::Routine::lauum, a)) multiply_halves(*this, a);
}

#define CALDGEMM_INSTANTIATE(T)                                  \
  template class HostSteps<T>;                                   \
  template int64_t find_nonpositive_pivot(const HostMatrix<T>&); \
  template int64_t find_zero_pivot(const HostMatrix<T>&);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::lapack
