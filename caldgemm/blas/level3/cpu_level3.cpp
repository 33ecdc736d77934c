#include "caldgemm/blas/level3/cpu_level3.hpp"

#include <array>

#include "caldgemm/blas/level3/level3.hpp"
#include "caldgemm/cpu/blas_call.hpp"
#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/cpu/unaligned.hpp"
#include "caldgemm/platform/parallel.hpp"

namespace caldgemm {
namespace {

// The backend of level3()'s recursion. A call is a leaf if the BLAS takes it, or if its order is small.
template <class T>
class CpuLevel3 {
 public:
  using Call = Level3<T, OnHost>;

  static void gemm(const Product<T, OnHost>& product) {
    const auto& [alpha, a, b, beta, c] = product;
    // GEMV reads A once, where the BLAS's GEMM would pack it first.
    if (c.cols == 1 && !b.transposed && beta == T{1} && count_flops(product) > 0) {
      if (const BlasFunction<T> gemv(BlasLibrary::Routine::gemv, {a.stored, b.stored, c}); gemv) {
        return gemv(get_blas_transpose(a), a.stored.rows, a.stored.cols, alpha, a.stored.data, a.stored.ld,
                    b.stored.data, unit_stride, beta, c.data, unit_stride);
      }
    }
    cpu_gemm(product);
  }

  static bool is_leaf(const Call& call) { return call.order() <= max_builtin_order || find_function(call); }

  static void compute_leaf(const Call& call) {
    if (const BlasFunction<T> function = find_function(call)) return call_blas(function, call);
    if (call.is_in_place()) return apply_triangle(call);
    call.is_rank_update() ? update_triangle(call) : multiply_symmetric(call);
  }

 private:
  static constexpr int64_t max_builtin_order = 16, unit_stride = 1;
  using Block = std::array<T, max_builtin_order * max_builtin_order>;

  static bool is_vector_solve(const Call& call) {
    return call.routine == Routine::trsm && call.side == Side::left && call.c.cols == 1 && call.alpha == T{1};
  }

  static BlasLibrary::Routine get_blas_routine(const Call& call) {
    using Name = BlasLibrary::Routine;
    if (call.routine == Routine::symm) return call.hermitian ? Name::hemm : Name::symm;
    if (call.routine == Routine::syrk) return call.hermitian ? Name::herk : Name::syrk;
    if (call.routine == Routine::syr2k) return call.hermitian ? Name::her2k : Name::syr2k;
    if (call.routine == Routine::trmm) return Name::trmm;
    return is_vector_solve(call) ? Name::trsv : Name::trsm;
  }

  static BlasFunction<T> find_function(const Call& call) {
    // OpenBLAS's threads divide the right-hand sides, so with few of them one core would read all of A.
    const bool is_narrow = call.breadth() < 16 && call.order() > 512;
    if (call.alpha == T{} || call.breadth() == 0) return {};
    if (call.routine == Routine::trsm && (is_narrow || !(call.unit || has_normal_reciprocals(call.a))))
      return {};
    return {get_blas_routine(call), {call.a.stored, call.b.stored, call.c}};
  }

  // The address of a complex scalar is also that of its real part, which HERK and HER2K take.
  static void call_blas(const BlasFunction<T>& function, const Call& call) {
    const HostMatrix<const T>& a = call.a.stored;
    const HostMatrix<const T>& b = call.b.stored;
    const HostMatrix<T>& c = call.c;
    const char side = call.side == Side::left ? 'L' : 'R';
    const char uplo = (call.is_rank_update() ? call.lower : call.triangle().is_stored_lower()) ? 'L' : 'U';
    const char trans = get_blas_transpose(call.a);
    const char diag = call.unit ? 'U' : 'N';
    if (is_vector_solve(call)) {
      function(uplo, trans, diag, c.rows, a.data, a.ld, c.data, unit_stride);
    } else if (call.is_in_place()) {
      function(side, uplo, trans, diag, c.rows, c.cols, call.alpha, a.data, a.ld, c.data, c.ld);
    } else if (call.routine == Routine::symm) {
      function(side, uplo, c.rows, c.cols, call.alpha, a.data, a.ld, b.data, b.ld, call.beta, c.data, c.ld);
    } else if (call.routine == Routine::syrk) {
      function(uplo, trans, c.cols, call.breadth(), call.alpha, a.data, a.ld, call.beta, c.data, c.ld);
    } else {
      function(uplo, trans, c.cols, call.breadth(), call.alpha, a.data, a.ld, b.data, b.ld, call.beta, c.data,
               c.ld);
    }
  }

  static void multiply_symmetric(const Call& call) {
    const int64_t order = call.order();
    Block elements{};
    for (int64_t j = 0; j < order && call.alpha != T{}; ++j) {
      for (int64_t i = j; i < order; ++i) {
        const auto [row, col] = call.lower ? std::pair(i, j) : std::pair(j, i);
        const T element = load_element(call.a, row, col);
        elements[col + row * order] = call.hermitian ? conjugate(element) : element;
        elements[row + col * order] = call.hermitian && i == j ? std::real(element) : element;
      }
    }
    const Operand<T, OnHost> a{{elements.data(), order, order, order}};
    const bool left = call.side == Side::left;
    cpu_gemm<T>({call.alpha, left ? a : call.b, left ? call.b : a, call.beta, call.c});
  }

  static void update_triangle(const Call& call) {
    const int64_t order = call.order();
    Block elements;
    const HostMatrix<T> sums{elements.data(), order, order, order};
    cpu_gemm<T>({call.alpha, call.a, call.reflect(call.b), T{}, sums});
    for (int64_t j = 0; j < order; ++j) {
      for (int64_t i = call.lower ? j : 0; i < (call.lower ? order : j + 1); ++i) {
        const T reflected = call.hermitian ? conjugate(sums(j, i)) : sums(j, i);
        const T sum = call.routine == Routine::syr2k ? sums(i, j) + reflected : sums(i, j);
        T* const element = call.c.data + i + j * call.c.ld;
        if (call.hermitian && i == j) {
          update_element(reinterpret_cast<RealOf<T>*>(element), std::real(sum), std::real(call.beta));
          clear_imaginary_part(element);
        } else {
          update_element(element, sum, call.beta);
        }
      }
    }
  }

  // On the right, X * op(A) is (op(A)' * X')'. An upper triangle is a lower one with its indices reversed.
  static void apply_triangle(const Call& call) {
    const int64_t order = call.order();
    const bool left = call.side == Side::left;
    const Operand<T, OnHost> a = left ? call.a : call.a.transpose();
    const auto get_index = [&](int64_t i) { return call.lower == left ? i : order - 1 - i; };
    Block lower;
    for (int64_t i = 0; i < order; ++i) {
      for (int64_t j = 0; j <= i; ++j)
        lower[i * order + j] = i == j && call.unit ? T{1} : load_element(a, get_index(i), get_index(j));
    }
    const int64_t element_stride = left ? 1 : call.c.ld;
    const int64_t vector_stride = left ? call.c.ld : 1;
    const auto apply_to_vectors = [&](int64_t first, int64_t count) {
      for (int64_t vector = first; vector < first + count; ++vector) {
        T* const start = call.c.data + vector * vector_stride + get_index(0) * element_stride;
        apply_lower(call, lower, start, call.lower == left ? element_stride : -element_stride);
      }
    };
    parallel_for(call.breadth(), 256, apply_to_vectors, get_cpu_thread_count());
  }

  // `lower` is row-major.
  static void apply_lower(const Call& call, const Block& lower, T* vector, int64_t stride) {
    const int64_t order = call.order();
    std::array<T, max_builtin_order> x;
    for (int64_t i = 0; i < order; ++i) {
      T sum{};
      for (int64_t j = 0; j < i; ++j) sum += lower[i * order + j] * x[j];
      const T diagonal = lower[i * order + i];
      x[i] = call.alpha * load_unaligned(vector + i * stride);
      if (call.routine == Routine::trsm) x[i] = call.unit ? x[i] - sum : (x[i] - sum) / diagonal;
      store_unaligned(vector + i * stride, call.routine == Routine::trsm ? x[i] : diagonal * x[i] + sum);
    }
  }
};

}  // namespace

template <class T>
void cpu_level3(const Level3<T, OnHost>& call) noexcept {
  if (call.leaves_c_unchanged()) return;
  if (call.alpha == T{} && call.is_in_place()) return cpu_gemm<T>({T{}, call.a, call.b, T{}, call.c});
  // Checking OpenBLAS would take longer than a tiny call.
  const ScopedBlasLibrary scope(
      call.shape().flops() < 4096 ? ScopedBlasLibrary::get_current()
                                  : select_blas_library(call.a.stored.data, call.b.stored.data, call.c.data));
  CpuLevel3<T> backend;
  level3(backend, call);
}

#define CALDGEMM_INSTANTIATE(T) template void cpu_level3<T>(const Level3<T, OnHost>&) noexcept;
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm
