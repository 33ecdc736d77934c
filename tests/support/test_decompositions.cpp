#include "tests/support/test_decompositions.hpp"

#include <cmath>
#include <functional>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/platform/diagnostics.hpp"
#include "tools/dgemm_bench/lapack/lapack_routine.hpp"

namespace caldgemm::testing {
namespace {

UntypedHostMatrix to_host(const UntypedDeviceMatrix& matrix) {
  return {matrix.precision, matrix.data.address(), matrix.rows, matrix.cols, std::max<int64_t>(matrix.ld, 1)};
}

char get_adjoint_letter(Precision precision, bool is_adjoint) {
  return !is_adjoint ? 'N' : is_complex_precision(precision) ? 'C' : 'T';
}

class TestDecompositionKernels : public DecompositionKernels {
 public:
  explicit TestDecompositionKernels(HostStream& stream) : stream_(stream) {}

  double scale(const UntypedDeviceMatrix& matrix, const Band& band, double factor) override {
    const UntypedHostMatrix host = to_host(matrix);
    const int64_t components = is_complex_precision(host.precision) ? 2 : 1;
    double max_magnitude = 0;
    const auto scale_typed = [&]<class T>(T) {
      for (int64_t j = 0; j < host.cols; ++j) {
        auto* const column = reinterpret_cast<RealOf<T>*>(host.block(0, j, host.rows, 1).data);
        const int64_t end = std::min(j + band.max_offset + 1, host.rows) * components;
        for (int64_t i = std::max<int64_t>(j + band.min_offset, 0) * components; i < end; ++i) {
          column[i] = factor == 0 ? 0 : static_cast<RealOf<T>>(factor * column[i]);
          if (std::isnan(column[i]) || std::abs(column[i]) > max_magnitude)
            max_magnitude = std::abs(column[i]);
        }
      }
    };
    run([&] { visit_precision(host.precision, scale_typed); });
    return max_magnitude;
  }

  void transpose(const UntypedDeviceMatrix& from, const UntypedDeviceMatrix& to, bool adds) override {
    run([&] { add_adjoint(to_host(from), to_host(to), adds); });
  }

  void solve_upper(const UntypedDeviceMatrix& square, bool is_adjoint,
                   const UntypedDeviceMatrix& b) override {
    const UntypedHostMatrix r = to_host(square), x = to_host(b);
    const auto trsm =
        load_openblas()
            .function<void(const char*, const char*, const char*, const char*, const int64_t*, const int64_t*,
                           const void*, const void*, const int64_t*, void*, const int64_t*)>(
                fmt::format("{}trsm_", get_prefix(x.precision)).c_str());
    const auto solve = [&]<class T>(T) {
      const T one = 1;
      trsm("L", "U", is_adjoint ? "C" : "N", "N", &x.rows, &x.cols, &one, r.data, &r.ld, x.data, &x.ld);
    };
    run([&] { visit_precision(x.precision, solve); });
  }

  void factor_qr(const UntypedDeviceMatrix& a, const UntypedDeviceMatrix& tau) override {
    call_lapack(a.precision, "geqrf",
                {{"m", a.rows}, {"n", a.cols}, {"a", to_host(a)}, {"tau", to_host(tau)}});
  }

  void generate_q(const UntypedDeviceMatrix& a, const UntypedDeviceMatrix& tau) override {
    call_lapack(a.precision, "orgqr",
                {{"m", a.rows}, {"n", a.cols}, {"k", tau.rows}, {"a", to_host(a)}, {"tau", to_host(tau)}});
  }

  void apply_q(const UntypedDeviceMatrix& reflectors, const UntypedDeviceMatrix& tau, bool is_left,
               bool is_adjoint, const UntypedDeviceMatrix& c) override {
    call_lapack(c.precision, "ormqr",
                {{"side", is_left ? 'L' : 'R'},
                 {"trans", get_adjoint_letter(c.precision, is_adjoint)},
                 {"m", c.rows},
                 {"n", c.cols},
                 {"k", tau.rows},
                 {"a", to_host(reflectors)},
                 {"tau", to_host(tau)},
                 {"c", to_host(c)}});
  }

  void factor_cholesky(const UntypedDeviceMatrix& a) override {
    const UntypedHostMatrix host = to_host(a);
    int32_t info = 0;
    const auto potrf =
        load_openblas().function<void(const char*, const int64_t*, void*, const int64_t*, int32_t*)>(
            fmt::format("{}potrf_", get_prefix(a.precision)).c_str());
    run([&] { potrf("U", &host.rows, host.data, &host.ld, &info); });
    if (info != 0) throw_error(CALDGEMM_INVALID_ARGUMENT, "potrf returned info {}", info);
  }

  void solve_eigenproblem(const UntypedDeviceMatrix& a, bool is_lower, bool computes_vectors,
                          const UntypedDeviceMatrix& values) override {
    call_lapack(a.precision, "syevd",
                {{"jobz", computes_vectors ? 'V' : 'N'},
                 {"uplo", is_lower ? 'L' : 'U'},
                 {"n", a.rows},
                 {"a", to_host(a)},
                 {"w", to_host(values)}},
                a);
  }

  void compute_svd(const UntypedDeviceMatrix& square, const SquareSvd& svd) override {
    call_lapack(square.precision, "gesdd",
                {{"jobz", svd.u.empty() ? 'N' : 'S'},
                 {"m", square.rows},
                 {"n", square.cols},
                 {"a", to_host(square)},
                 {"s", to_host(svd.values)},
                 {"u", to_host(svd.u)},
                 {"vt", to_host(svd.vt)}},
                svd.u);
  }

 private:
  static void add_adjoint(const UntypedHostMatrix& from, const UntypedHostMatrix& to, bool adds) {
    visit_precision(to.precision, [&]<class T>(T) {
      for (int64_t j = 0; j < to.cols; ++j) {
        for (int64_t i = 0; i < to.rows; ++i) {
          T& element = to.get_typed<T>()(i, j);
          element = conjugate(from.get_typed<T>()(j, i)) + (adds ? element : T{});
        }
      }
    });
  }

  // A command that is still queued after a fault never runs. An injected corruption hits `output`.
  void run(std::function<void()> command, const UntypedDeviceMatrix& output = {}) {
    stream_.enqueue({std::move(command), 0, to_host(output).get_bytes()});
    stream_.synchronize();
  }

  void call_lapack(Precision precision, const char* stem, const bench::LapackArguments& arguments,
                   const UntypedDeviceMatrix& output = {}) {
    int64_t info = 0;
    run([&] { info = bench::LapackRoutine(load_openblas(), precision, stem, arguments).call(); }, output);
    if (info != 0) throw_error(CALDGEMM_INVALID_ARGUMENT, "{} returned info {}", stem, info);
  }

  HostStream& stream_;
};

}  // namespace

std::unique_ptr<DecompositionKernels> make_test_decomposition_kernels(HostStream& stream) {
  return std::make_unique<TestDecompositionKernels>(stream);
}

}  // namespace caldgemm::testing
