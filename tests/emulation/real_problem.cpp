#include "tests/emulation/real_problem.hpp"

#include <cmath>

namespace caldgemm::testing {
namespace {

// Their error, some 2^-64 of |A||B|, is far below what is measured, and no product of doubles overflows them.
using Extended = long double;
static_assert(std::numeric_limits<Extended>::digits >= 64);

// The maximum number of terms that compute_errors() evaluates.
constexpr int64_t reference_terms = 8 << 20;

HostMatrix<double> fill_lines(std::vector<double>& values, int64_t lines, int64_t terms, bool contiguous,
                              int64_t padding, const Entries& entries) {
  HostMatrix<double> stored{nullptr, contiguous ? terms : lines, contiguous ? lines : terms};
  stored.ld = stored.rows + padding;
  values.assign(stored.ld * stored.cols, NAN);
  stored.data = values.data();
  for (int64_t line = 0; line < lines; ++line) {
    for (int64_t term = 0; term < terms; ++term)
      (contiguous ? stored(term, line) : stored(line, term)) = entries(line, term);
  }
  return stored;
}

double get_element(const Operand<double, OnHost>& operand, int64_t i, int64_t j) {
  return operand.transposed ? operand.stored(j, i) : operand.stored(i, j);
}

}  // namespace

double draw_uniform_real(Random& random) {
  return static_cast<double>(static_cast<int64_t>(random())) * 0x1p-63;
}

double draw_normal_real(Random& random) { return std::normal_distribution<double>()(random); }

RealProblem::RealProblem(const ProblemSpec& spec, const Entries& a, const Entries& b)
    : spec_(spec), c_(spec.shape.m * spec.shape.n) {
  const auto [m, n, k] = spec.shape;
  product_ = {1,
              {fill_lines(a_, m, k, spec.a_transposed, spec.padding, a), spec.a_transposed},
              {fill_lines(b_, n, k, !spec.b_transposed, spec.padding, b), spec.b_transposed},
              0,
              {c_.data(), m, n, m}};
}

double RealProblem::a(int64_t row, int64_t term) const { return get_element(product_.a, row, term); }

double RealProblem::b(int64_t term, int64_t col) const { return get_element(product_.b, term, col); }

double RealProblem::solve(Caldgemm& engine, MemoryKind where) {
  std::ranges::fill(c_, NAN);
  const double before = engine.get_counters().get_statistics().emulated_flops;
  if (where == MemoryKind::device) {
    Device& device = *engine.get_devices().front();
    std::vector<OwnedMatrix<double>> copies;
    const auto stream = device.create_stream(Priority::normal);
    const auto moved = [&](const HostMatrix<const double>& matrix) {
      const auto& copy =
          copies.emplace_back(allocate_matrix<double>(device, matrix.rows, matrix.cols, matrix.ld));
      stream->upload(matrix, copy);
      stream->synchronize();
      return to_pointer_view<double>(copy);
    };
    engine.gemm({1,
                 {moved(product_.a.stored), spec_.a_transposed},
                 {moved(product_.b.stored), spec_.b_transposed},
                 0,
                 moved(product_.c)});
    stream->download(copies.back(), product_.c);
    stream->synchronize();
  } else {
    engine.gemm(product_);
  }
  return (engine.get_counters().get_statistics().emulated_flops - before) / spec_.shape.flops();
}

Errors RealProblem::compute_errors() const {
  const auto [m, n, k] = spec_.shape;
  const int64_t samples = std::min(m * n, reference_terms / k);
  Random random(1);
  Errors errors;
  for (int64_t sample = 0; sample < samples; ++sample) {
    const int64_t element = samples == m * n ? sample : uniform(random, 0, m * n - 1);
    Extended sum = 0;
    Extended compensation = 0;
    Extended magnitude = 0;
    for (int64_t term = 0; term < k; ++term) {
      const Extended product = static_cast<Extended>(a(element % m, term)) * b(term, element / m);
      const Extended next = sum + product;
      compensation += std::abs(sum) >= std::abs(product) ? sum - next + product : product - next + sum;
      sum = next;
      magnitude += std::abs(product);
    }
    const Extended error = std::abs(c_[element] - sum - compensation);
    const auto share = static_cast<double>(error == 0 ? 0 : error / (std::sqrt(k) * 0x1p-53 * magnitude));
    errors.worst = std::max(errors.worst, std::isnan(share) ? HUGE_VAL : share);
    errors.rms += share * share;
  }
  errors.rms = std::sqrt(errors.rms / static_cast<double>(samples));
  return errors;
}

void OnEachEmulator::SetUp() {
  OnEachBackend::SetUp();
  if (!IsSkipped()) context_reference_ = create_device()->allocate(8);
}

std::unique_ptr<Caldgemm> OnEachEmulator::create_engine(Arithmetic arithmetic, Settings settings,
                                                        uint64_t seed) {
  settings.arithmetic = arithmetic;
  return std::make_unique<Caldgemm>(settings, make_selection({create_device(seed)}));
}

}  // namespace caldgemm::testing
