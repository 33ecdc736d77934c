#include "tests/support/matrices.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace caldgemm::testing {
namespace {

template <class T>
BasicIntegerMatrix<T> make_stored_operand(int64_t rows, int64_t cols, bool transposed, int64_t padding,
                                          Random& random) {
  return {transposed ? cols : rows, transposed ? rows : cols, padding, random};
}

template <class T>
T get_element(const Operand<T, OnHost>& operand, int64_t i, int64_t j) {
  const T value = operand.transposed ? operand.stored(j, i) : operand.stored(i, j);
  if constexpr (is_complex<T>) {
    if (operand.conjugated) return std::conj(value);
  }
  return value;
}

template <class T>
T make_factor(double value) {
  if constexpr (is_complex<T>) {
    if (value != 0 && value != 1) return {static_cast<RealOf<T>>(value), 1};
  }
  return static_cast<RealOf<T>>(value);
}

}  // namespace

int64_t uniform(Random& random, int64_t min_value, int64_t max_value) {
  return min_value + static_cast<int64_t>(random() % static_cast<uint64_t>(max_value - min_value + 1));
}

template <class T>
BasicIntegerMatrix<T>::BasicIntegerMatrix(int64_t rows, int64_t cols, int64_t padding, Random& random)
    : layout_{nullptr, rows, cols, std::max<int64_t>(rows, 1) + padding} {
  values_.assign(layout_.span() + 1, NAN);
  const HostMatrix<T> matrix = argument();
  for (int64_t j = 0; j < cols; ++j) {
    for (int64_t i = 0; i < rows; ++i) {
      matrix(i, j) = static_cast<float>(uniform(random, -8, 8));
      if constexpr (is_complex<T>) matrix(i, j).imag(static_cast<float>(uniform(random, -8, 8)));
    }
  }
}

template <class T>
void BasicIntegerMatrix<T>::move_to(MemoryKind kind, Device& device) {
  kind_ = kind;
  device_ = &device;
  const int64_t size = std::ssize(values_);
  if (kind == MemoryKind::pinned) {
    moved_ = device.allocate_pinned(size * int64_t{sizeof(T)});
    std::ranges::copy(values_, static_cast<T*>(moved_.get()));
  } else if (kind == MemoryKind::device) {
    const OwnedMatrix<T> copy = allocate_matrix<T>(device, size, 1, size);
    device.create_stream(Priority::normal)->upload(HostMatrix<T>{values_.data(), size, 1, size}, copy);
    moved_ = copy.memory;
  }
}

template <class T>
void BasicIntegerMatrix<T>::fill(T value) {
  const HostMatrix<T> matrix = argument();
  for (int64_t j = 0; j < matrix.cols && matrix.rows > 0; ++j) std::fill_n(&matrix(0, j), matrix.rows, value);
}

template <class T>
HostMatrix<T> BasicIntegerMatrix<T>::argument() const {
  T* data = moved_ ? static_cast<T*>(moved_.get()) : const_cast<T*>(values_.data());
  return {data, layout_.rows, layout_.cols, layout_.ld};
}

template <class T>
std::vector<T> BasicIntegerMatrix<T>::contents() const {
  const int64_t size = std::ssize(values_);
  std::vector<T> copy(size);
  if (kind_ == MemoryKind::device) {
    device_->create_stream(Priority::normal)
        ->download(DeviceMatrix<T>{{moved_.get(), 0}, size, 1, size},
                   HostMatrix<T>{copy.data(), size, 1, size});
  } else {
    std::copy_n(argument().data, size, copy.data());
  }
  return copy;
}

ProblemSpec draw_spec(Random& random, int64_t max_size) {
  const auto size = [&] { return uniform(random, 1, random() % 5 == 0 ? 4 : max_size); };
  constexpr std::array factors{0.0, 1.0, -1.0, 2.0, 0.5};
  return {{size(), size(), size()},
          random() % 2 == 0,
          random() % 2 == 0,
          factors.at(uniform(random, 1, 4)),
          factors.at(uniform(random, 0, 4)),
          uniform(random, 0, 3)};
}

template <class T>
BasicExactProblem<T>::BasicExactProblem(const ProblemSpec& spec, Random& random)
    : a(make_stored_operand<T>(spec.shape.m, spec.shape.k, spec.a_transposed, spec.padding, random)),
      b(make_stored_operand<T>(spec.shape.k, spec.shape.n, spec.b_transposed, spec.padding, random)),
      c(spec.shape.m, spec.shape.n, spec.padding, random),
      spec_(spec),
      a_conjugated_(is_complex<T> && spec.a_transposed && random() % 2 == 0),
      b_conjugated_(is_complex<T> && spec.b_transposed && random() % 2 == 0) {
  if (spec.beta == 0) c.fill(NAN);
  expected_ = c.contents();
  const Product<T, OnHost> p = product();
  const auto [m, n, k] = spec.shape;
  std::vector<T> column_of_a(m);
  std::vector<T> sums(m * n);
  for (int64_t l = 0; l < k; ++l) {
    for (int64_t i = 0; i < m; ++i) column_of_a[i] = get_element(p.a, i, l);
    for (int64_t j = 0; j < n; ++j) {
      const T factor = get_element(p.b, l, j);
      for (int64_t i = 0; i < m; ++i) sums[i + j * m] += column_of_a[i] * factor;
    }
  }
  for (int64_t j = 0; j < n; ++j) {
    for (int64_t i = 0; i < m; ++i) {
      T& result = expected_[i + j * p.c.ld];
      result = p.alpha * sums[i + j * m] + (spec.beta == 0 ? T{} : p.beta * result);
    }
  }
}

template <class T>
Product<T, OnHost> BasicExactProblem<T>::product() const {
  return {make_factor<T>(spec_.alpha),
          {a.argument(), spec_.a_transposed, a_conjugated_},
          {b.argument(), spec_.b_transposed, b_conjugated_},
          make_factor<T>(spec_.beta),
          c.argument()};
}

template <class T>
::testing::AssertionResult BasicExactProblem<T>::is_solved() const {
  return have_same_values(c.contents(), expected_)
         << " for " << spec_.shape.m << " x " << spec_.shape.n << " x " << spec_.shape.k << ", transposes "
         << spec_.a_transposed << spec_.b_transposed << ", alpha " << spec_.alpha << ", beta " << spec_.beta;
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define CALDGEMM_INSTANTIATE(T)         \
  template class BasicIntegerMatrix<T>; \
  template class BasicExactProblem<T>;
// NOLINTEND(bugprone-macro-parentheses)
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::testing
