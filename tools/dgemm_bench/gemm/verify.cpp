#include "tools/dgemm_bench/gemm/verify.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <mutex>

#include "caldgemm/cpu/cpu_blas.hpp"
#include "caldgemm/platform/parallel.hpp"
#include "tools/dgemm_bench/gemm/random_matrix.hpp"

namespace caldgemm::bench {
namespace {

template <class T>
constexpr double unit_roundoff = std::numeric_limits<RealOf<T>>::epsilon() / 2;

// The type in which the checks compute.
template <class T>
using Wide = std::conditional_t<is_complex<T>, Complex<double>, double>;

// In single precision, the worst-case error of a large product's check would exceed the result itself. So the
// terms' squares are summed instead of their magnitudes, for a bound that holds with high probability.
template <class T>
constexpr bool sums_squares = is_single_precision(precision_of<T>);

template <class T>
double get_weight(const Wide<T>& x) {
  if constexpr (sums_squares<T>) return std::norm(x);
  return std::abs(std::real(x)) + (is_complex<T> ? std::abs(std::imag(x)) : 0);
}

// Without std::complex's treatment of infinities, which would prevent vectorisation.
double multiply_finite(double x, double y) { return x * y; }
Complex<double> multiply_finite(const Complex<double>& x, const Complex<double>& y) {
  return {x.real() * y.real() - x.imag() * y.imag(), x.real() * y.imag() + x.imag() * y.real()};
}

// A vector of sums, and for each the sum of its terms' weights, which bounds its rounding error.
template <class T>
struct BoundedVector {
  explicit BoundedVector(int64_t size) : value(size), weight(size) {}
  std::vector<Wide<T>> value;
  std::vector<double> weight;
};

template <class T>
BoundedVector<T> apply_block(const Operand<T, OnHost>& block, const Wide<T>* value, const double* weight) {
  const HostMatrix<const T>& stored = block.stored;
  BoundedVector<T> y(block.rows());
  for (int64_t j = 0; j < stored.cols; ++j) {
    const T* column = &stored(0, j);
    if (block.transposed) {
      Wide<T> sum = 0;
      double bound = 0;
      for (int64_t i = 0; i < stored.rows; ++i) {
        sum += multiply_finite(Wide<T>(block.conjugated ? conjugate(column[i]) : column[i]), value[i]);
        bound += get_weight<T>(column[i]) * weight[i];
      }
      y.value[j] = sum;
      y.weight[j] = bound;
    } else {
      for (int64_t i = 0; i < stored.rows; ++i) y.value[i] += multiply_finite(Wide<T>(column[i]), value[j]);
      for (int64_t i = 0; i < stored.rows; ++i) y.weight[i] += get_weight<T>(column[i]) * weight[j];
    }
  }
  return y;
}

template <class T>
BoundedVector<T> apply_operand(const Operand<T, OnHost>& matrix, const BoundedVector<T>& x) {
  const HostMatrix<const T>& stored = matrix.stored;
  BoundedVector<T> y(matrix.rows());
  if (stored.empty()) return y;
  const int64_t height = std::min<int64_t>(stored.rows, 4096);
  const int64_t width = (1 << 19) / height;
  const int64_t block_row_count = ceil_div(stored.rows, height);
  std::mutex mutex;
  parallel_for(block_row_count * ceil_div(stored.cols, width), 1, [&](int64_t index, int64_t /*count*/) {
    const int64_t i = index % block_row_count * height;
    const int64_t j = index / block_row_count * width;
    const auto block =
        stored.block(i, j, std::min(height, stored.rows - i), std::min(width, stored.cols - j));
    const int64_t line = matrix.transposed ? j : i, term = matrix.transposed ? i : j;
    const BoundedVector<T> part =
        apply_block<T>({block, matrix.transposed, matrix.conjugated}, &x.value[term], &x.weight[term]);
    const std::lock_guard lock(mutex);
    for (size_t l = 0; l < part.value.size(); ++l) {
      y.value[line + l] += part.value[l];
      y.weight[line + l] += part.weight[l];
    }
  });
  return y;
}

double compute_error_ratio(const Complex<double>& actual, const Complex<double>& expected, double bound) {
  const double error = std::abs(actual - expected);
  if (error == 0) return 0;
  return std::isnan(error / bound) ? std::numeric_limits<double>::infinity() : error / bound;
}

// No entry is near 0, where it would hide a column of C.
template <class T>
BoundedVector<T> make_random_probe(int64_t size, uint64_t seed) {
  BoundedVector<T> x(size);
  fill_random<Wide<T>>({x.value.data(), size, 1, size}, seed);
  for (int64_t i = 0; i < size; ++i) {
    x.value[i] += std::copysign(0.5, std::real(x.value[i]));
    x.weight[i] = get_weight<T>(x.value[i]);
  }
  return x;
}

template <class T>
class VectorVerifier : public Verifier {
 public:
  VectorVerifier(const Product<T, OnHost>& product, uint64_t seed)
      : product_(product),
        x_(make_random_probe<T>(product.c.cols, seed)),
        abx_(apply_operand(product.a, apply_operand(product.b, x_))) {}

  void prepare() override {
    old_ = product_.beta == T{} ? BoundedVector<T>(product_.c.rows) : apply_operand<T>({product_.c}, x_);
  }

  double compute_error() override {
    const auto [m, n, k] = product_.shape();
    const BoundedVector<T> actual = apply_operand<T>({product_.c}, x_);
    // Each side is a sum over k inside a sum over n, with a few roundings around them. For floats, only the
    // product's own sum over k has their rounding error.
    const int64_t rounding_count = sums_squares<T> ? 8 * (k + 4) : (is_complex<T> ? 4 : 2) * (n + k + 4);
    const double gamma = static_cast<double>(rounding_count) * unit_roundoff<T>;
    const Wide<T> alpha = product_.alpha, beta = product_.beta;
    double max_error = 0;
    for (int64_t i = 0; i < m; ++i) {
      const Wide<T> expected = alpha * abx_.value[i] + beta * old_.value[i];
      const double weight = get_weight<T>(alpha) * abx_.weight[i] + get_weight<T>(beta) * old_.weight[i];
      const double bound = gamma * (sums_squares<T> ? std::sqrt(weight) : weight);
      max_error = std::max(max_error, compute_error_ratio(actual.value[i], expected, bound));
    }
    return max_error;
  }

 private:
  Product<T, OnHost> product_;
  BoundedVector<T> x_, abx_, old_{0};
};

class BatchVerifier : public Verifier {
 public:
  BatchVerifier(std::span<const HostProduct> products, uint64_t seed) : verifiers_(products.size()) {
    for_each([&](size_t i) { verifiers_[i] = make_vector_verifier(products[i], seed); });
  }

  void prepare() override {
    for_each([this](size_t i) { verifiers_[i]->prepare(); });
  }

  double compute_error() override {
    std::vector<double> errors(verifiers_.size());
    for_each([&](size_t i) { errors[i] = verifiers_[i]->compute_error(); });
    return std::ranges::max(errors);
  }

 private:
  void for_each(const std::function<void(size_t)>& body) const {
    const int64_t total = std::ssize(verifiers_);
    parallel_for(total, ceil_div(total, 256), [&](int64_t first, int64_t count) {
      for (int64_t i = first; i < first + count; ++i) body(i);
    });
  }

  std::vector<std::unique_ptr<Verifier>> verifiers_;
};

template <class T>
std::vector<double> compute_row_norms(const Operand<T, OnHost>& matrix) {
  std::vector<double> norms(matrix.rows());
  for (int64_t j = 0; j < matrix.stored.cols; ++j) {
    for (int64_t i = 0; i < matrix.stored.rows; ++i) {
      norms[matrix.transposed ? j : i] += std::norm(Wide<T>(matrix.stored(i, j)));
    }
  }
  for (double& norm : norms) norm = std::sqrt(norm);
  return norms;
}

template <class T>
class FullVerifier : public Verifier {
 public:
  explicit FullVerifier(const Product<T, OnHost>& product)
      : product_(product),
        a_norms_(compute_row_norms(product.a)),
        b_norms_(compute_row_norms(product.b.transpose())),
        storage_(product.c.rows * product.c.cols),
        expected_{storage_.data(), product.c.rows, product.c.cols, product.c.rows} {}

  void prepare() override {
    for (int64_t j = 0; j < expected_.cols; ++j)
      std::copy_n(&product_.c(0, j), expected_.rows, &expected_(0, j));
  }

  double compute_error() override {
    cpu_gemm<T>({product_.alpha, product_.a, product_.b, product_.beta, expected_});
    const double gamma =
        (is_complex<T> ? 4 : 2) * static_cast<double>(product_.a.cols() + 4) * unit_roundoff<T>;
    double max_error = 0;
    for (int64_t j = 0; j < expected_.cols; ++j) {
      for (int64_t i = 0; i < expected_.rows; ++i) {
        // The norms bound |A||B|, and with the result they bound |beta * C|.
        const double scale =
            2 * std::abs(product_.alpha) * a_norms_[i] * b_norms_[j] + std::abs(expected_(i, j));
        max_error = std::max(max_error, compute_error_ratio(Wide<T>(product_.c(i, j)),
                                                            Wide<T>(expected_(i, j)), gamma * scale));
      }
    }
    return max_error;
  }

 private:
  Product<T, OnHost> product_;
  std::vector<double> a_norms_, b_norms_;
  std::vector<T> storage_;
  HostMatrix<T> expected_;
};

}  // namespace

template <class T>
std::unique_ptr<Verifier> make_vector_verifier(const Product<T, OnHost>& product, uint64_t seed) {
  return std::make_unique<VectorVerifier<T>>(product, seed);
}

std::unique_ptr<Verifier> make_batch_verifier(std::span<const HostProduct> products, uint64_t seed) {
  return std::make_unique<BatchVerifier>(products, seed);
}

template <class T>
std::unique_ptr<Verifier> make_full_verifier(const Product<T, OnHost>& product) {
  return std::make_unique<FullVerifier<T>>(product);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)                                                                 \
  template std::unique_ptr<Verifier> make_vector_verifier(const Product<T, OnHost>&, uint64_t); \
  template std::unique_ptr<Verifier> make_full_verifier(const Product<T, OnHost>&);
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::bench
