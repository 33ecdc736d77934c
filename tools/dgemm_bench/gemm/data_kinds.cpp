#include "tools/dgemm_bench/gemm/data_kinds.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <span>
#include <vector>

#include "caldgemm/platform/parallel.hpp"

namespace caldgemm::bench {
namespace {

Choices<DataKind> list_data_kinds() {
  using enum DataKind;
  return {{"uniform", uniform},       {"normal", normal},
          {"laplace", laplace},       {"student", student},
          {"log-normal", log_normal}, {"heavy", heavy},
          {"units", units},           {"inverse-units", inverse_units},
          {"kernel", kernel},         {"dominant", dominant},
          {"counts", counts}};
}

// What A and B have in common for one index of k.
struct TermProperties {
  double unit = 1;
  std::array<double, 8> point{};
};

class ElementGenerator {
 public:
  explicit ElementGenerator(uint64_t seed) : engine_(seed) {}

  TermProperties draw_term() {
    TermProperties term{std::pow(10, 4 * uniform_(engine_))};
    for (double& coordinate : term.point) coordinate = normal_(engine_);
    return term;
  }

  // A line is a row of op(A) or a column of op(B).
  double draw_element(DataKind kind, std::span<const TermProperties> terms, bool is_b, size_t line,
                      size_t term) {
    switch (kind) {
      case DataKind::laplace:
        return std::copysign(std::exponential_distribution()(engine_), uniform_(engine_));
      case DataKind::student:
        return student_(engine_);
      case DataKind::log_normal:
        return std::exp(normal_(engine_));
      case DataKind::heavy:
        return std::exp(2 * normal_(engine_)) * uniform_(engine_);
      case DataKind::units:
        return normal_(engine_) * terms[term].unit;
      case DataKind::inverse_units:
        return normal_(engine_) * (is_b ? 1 / terms[term].unit : terms[term].unit);
      case DataKind::kernel:
        return evaluate_kernel(terms[line % terms.size()], terms[term]);
      case DataKind::dominant:
        return uniform_(engine_) + (line == term ? static_cast<double>(terms.size()) / 4 : 0);
      case DataKind::counts:
        return counts_(engine_);
      default:
        return normal_(engine_);
    }
  }

 private:
  static double evaluate_kernel(const TermProperties& x, const TermProperties& y) {
    double squares = 0;
    for (size_t i = 0; i < x.point.size(); ++i)
      squares += (x.point[i] - y.point[i]) * (x.point[i] - y.point[i]);
    return std::exp(-squares / 8);
  }

  std::mt19937_64 engine_;
  std::uniform_real_distribution<> uniform_{-0.5, 0.5};
  std::normal_distribution<> normal_;
  std::student_t_distribution<> student_{5};
  std::binomial_distribution<> counts_{2, 0.3};
};

template <class T>
void fill_lines(const Operand<T, OnHost>& lines, DataKind kind, std::span<const TermProperties> terms,
                bool is_b, uint64_t seed) {
  parallel_for(lines.stored.cols, 1, [&](int64_t j, int64_t /*count*/) {
    ElementGenerator generator((seed << 33) + 2 * j + (is_b ? 2 : 1));
    for (int64_t i = 0; i < lines.stored.rows; ++i) {
      const auto [line, term] = lines.transposed ? std::pair(j, i) : std::pair(i, j);
      auto* const parts = reinterpret_cast<RealOf<T>*>(const_cast<T*>(&lines.stored(i, j)));
      for (int part = 0; part < (is_complex<T> ? 2 : 1); ++part)
        parts[part] = static_cast<RealOf<T>>(generator.draw_element(kind, terms, is_b, line, term));
    }
  });
}

}  // namespace

Flag make_data_flag(DataKind& kind) {
  return make_choice_flag<DataKind>("--data", "The distribution of the elements of A and B. Default: uniform",
                                    kind, list_data_kinds(), "--spread");
}

std::string_view get_data_name(DataKind kind) {
  return list_data_kinds().at(static_cast<size_t>(kind)).first;
}

template <class T>
void fill_operands(const Product<T, OnHost>& product, DataKind kind, uint64_t seed) {
  if (kind == DataKind::uniform) return;
  std::vector<TermProperties> terms(product.a.cols());
  ElementGenerator generator(seed << 33);
  std::ranges::generate(terms, [&] { return generator.draw_term(); });
  fill_lines(product.a, kind, terms, false, seed);
  fill_lines(product.b.transpose(), kind, terms, true, seed);
}

#define CALDGEMM_INSTANTIATE(T) template void fill_operands(const Product<T, OnHost>&, DataKind, uint64_t);
CALDGEMM_FOR_EACH_SCALAR(CALDGEMM_INSTANTIATE)
#undef CALDGEMM_INSTANTIATE

}  // namespace caldgemm::bench
