// The handlers of the Level-3 routines.
#include "caldgemm/api/dropin/decoded_call.hpp"
#include "caldgemm/dispatch/level3_arguments.hpp"

namespace caldgemm::dropin {
namespace {

// `operation` is a Product or a Level3.
template <template <class, class> class Operation, class T>
InputList list_blas_inputs(const Operation<T, OnHost>& operation) {
  return list_inputs(HostMatrix<const T>{&operation.alpha, 1, 1, 1},
                     HostMatrix<const T>{&operation.beta, 1, 1, 1}, operation.a.stored, operation.b.stored,
                     operation.beta == T{} ? HostMatrix<T>{} : operation.c);
}

template <class T>
void run_level3(const DecodedCall& call, const Level3<T, OnHost>& operation) {
  call.run({count_flops(operation), list_blas_inputs(operation),
            [&](Caldgemm& engine, const CallOptions& options) { return engine.level3(operation, options); }});
}

bool is_hermitian(const DecodedCall& call) { return call.get_info().get_stem().starts_with("he"); }

// `name`, or its real counterpart in HERK and HER2K.
template <class T>
T get_coefficient(const DecodedCall& call, const char* name, const char* real_name) {
  return call.has_parameter(name) ? call.get_scalar<T>(name) : T{call.get_scalar<RealOf<T>>(real_name)};
}

}  // namespace

void handle_gemm(const DecodedCall& call) {
  visit_precision(call.get_info().precision, [&]<class T>(T) {
    const Product<T, OnHost> product =
        make_checked_product(call.get_layout(), call.get_option("transa"), call.get_option("transb"),
                             call.get_integer("m"), call.get_integer("n"), call.get_integer("k"),
                             call.get_scalar<T>("alpha"), call.get_pointer<const T>("a"),
                             call.get_integer("lda"), call.get_pointer<const T>("b"), call.get_integer("ldb"),
                             call.get_scalar<T>("beta"), call.get_pointer<T>("c"), call.get_integer("ldc"));
    const auto run = [&](Caldgemm& engine, const CallOptions& options) {
      return engine.gemm(product, options);
    };
    // OpenBLAS's small GEMM reads A and B even if alpha is 0.
    call.run({count_flops(product), list_blas_inputs(product), run, product.alpha != T{}});
  });
}

void handle_symm(const DecodedCall& call) {
  visit_precision(call.get_info().precision, [&]<class T>(T) {
    run_level3(call, make_checked_symm(is_hermitian(call), call.get_layout(), call.get_option("side"),
                                       call.get_option("uplo"), call.get_integer("m"), call.get_integer("n"),
                                       call.get_scalar<T>("alpha"), call.get_pointer<const T>("a"),
                                       call.get_integer("lda"), call.get_pointer<const T>("b"),
                                       call.get_integer("ldb"), call.get_scalar<T>("beta"),
                                       call.get_pointer<T>("c"), call.get_integer("ldc")));
  });
}

void handle_rank_update(const DecodedCall& call) {
  const bool has_b = call.has_parameter("b");
  visit_precision(call.get_info().precision, [&]<class T>(T) {
    run_level3(
        call,
        make_checked_rank_update(
            has_b ? Routine::syr2k : Routine::syrk, is_hermitian(call), call.get_layout(),
            call.get_option("uplo"), call.get_option("trans"), call.get_integer("n"), call.get_integer("k"),
            get_coefficient<T>(call, "alpha", "real_alpha"), call.get_pointer<const T>("a"),
            call.get_integer("lda"), call.get_pointer<const T>(has_b ? "b" : "a"),
            call.get_integer(has_b ? "ldb" : "lda"), get_coefficient<T>(call, "beta", "real_beta"),
            call.get_pointer<T>("c"), call.get_integer("ldc")));
  });
}

void handle_triangular(const DecodedCall& call) {
  const Routine routine = call.get_info().get_stem() == "trsm" ? Routine::trsm : Routine::trmm;
  visit_precision(call.get_info().precision, [&]<class T>(T) {
    run_level3(call, make_checked_triangular(
                         routine, call.get_layout(), call.get_option("side"), call.get_option("uplo"),
                         call.get_option("transa"), call.get_option("diag"), call.get_integer("m"),
                         call.get_integer("n"), call.get_scalar<T>("alpha"), call.get_pointer<const T>("a"),
                         call.get_integer("lda"), call.get_pointer<T>("b"), call.get_integer("ldb")));
  });
}

}  // namespace caldgemm::dropin
