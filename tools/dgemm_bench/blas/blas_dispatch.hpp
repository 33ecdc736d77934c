// A case as a call of clBLAS or of CLBlast, whose parameters differ only in their enums and their ends.
#pragma once

#include <CL/cl.h>

#include <tuple>

#include "tools/dgemm_bench/blas/blas_case.hpp"

namespace caldgemm::bench {

using BlasBuffers = std::array<cl_mem, 3>;

// `routines` is a tuple in the order of BlasRoutine, and `choices` has the library's values for order,
// transa, transb, side, uplo and diag. `scratch` is what dot and asum take ahead of `end`. Returns the
// status.
template <class T, class Routines, class Choices, class... Scratch, class... End>
int dispatch_blas(const BlasCase& spec, const BlasBuffers& buffers, const Routines& routines,
                  const Choices& choices, const std::tuple<Scratch...>& scratch, End... end) {
  const auto& [axpy, scal, copy, dot, asum, rotmg, gemv, ger, gemm, syrk, trmm, trsm] = routines;
  const auto& [order, transa, transb, side, uplo, diag] = choices;
  const auto [a, b, c] = buffers;
  const auto [pa, pb, pc] = spec.operands();
  const auto [m, n, k] = spec.shape;
  const auto alpha = static_cast<T>(spec.alpha), beta = static_cast<T>(spec.beta);
  const auto lda = static_cast<int>(pa.step), ldb = static_cast<int>(pb.step),
             ldc = static_cast<int>(pc.step);
  switch (spec.routine) {
    case BlasRoutine::axpy:
      return axpy(m, alpha, a, pa.offset, lda, c, pc.offset, ldc, end...);
    case BlasRoutine::scal:
      return scal(m, alpha, c, pc.offset, ldc, end...);
    case BlasRoutine::copy:
      return copy(m, a, pa.offset, lda, c, pc.offset, ldc, end...);
    case BlasRoutine::dot:
      return dot(m, c, pc.offset, a, pa.offset, lda, b, pb.offset, ldb, std::get<Scratch>(scratch)...,
                 end...);
    case BlasRoutine::asum:
      return asum(m, c, pc.offset, a, pa.offset, lda, std::get<Scratch>(scratch)..., end...);
    case BlasRoutine::rotmg:
      return rotmg(c, pc.offset, c, pc.offset + 1, c, pc.offset + 2, c, pc.offset + 3, c, pc.offset + 4,
                   end...);
    case BlasRoutine::gemv:
      return gemv(order, transa, m, n, alpha, a, pa.offset, lda, b, pb.offset, ldb, beta, c, pc.offset, ldc,
                  end...);
    case BlasRoutine::ger:
      return ger(order, m, n, alpha, a, pa.offset, lda, b, pb.offset, ldb, c, pc.offset, ldc, end...);
    case BlasRoutine::gemm:
      return gemm(order, transa, transb, m, n, k, alpha, a, pa.offset, lda, b, pb.offset, ldb, beta, c,
                  pc.offset, ldc, end...);
    case BlasRoutine::syrk:
      return syrk(order, uplo, transa, n, k, alpha, a, pa.offset, lda, beta, c, pc.offset, ldc, end...);
    default:
      return (spec.routine == BlasRoutine::trmm ? trmm : trsm)(order, side, uplo, transa, diag, m, n, alpha,
                                                               a, pa.offset, lda, c, pc.offset, ldc, end...);
  }
}

}  // namespace caldgemm::bench

// The twelve routines whose names start with `prefix`.
#define CALDGEMM_BLAS_ROUTINES(prefix)                                                                \
  std::make_tuple(prefix##axpy, prefix##scal, prefix##copy, prefix##dot, prefix##asum, prefix##rotmg, \
                  prefix##gemv, prefix##ger, prefix##gemm, prefix##syrk, prefix##trmm, prefix##trsm)

// In the module with CLBlast. Enqueues the case, and returns CLBlast's status.
extern "C" __attribute__((visibility("default"))) int caldgemm_clblast_enqueue(
    const caldgemm::bench::BlasCase& spec, const caldgemm::bench::BlasBuffers& buffers,
    cl_command_queue queue);
