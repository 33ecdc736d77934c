// Each number of moduli, with and without Strassen's algorithm, and changes between them within one product.
#include <cmath>

#include "caldgemm/emulation/emulated_product.hpp"
#include "tests/emulation/real_problem.hpp"

namespace caldgemm::testing {
namespace {

// Integers of 45 bits on the device, whose product is exact in 128 bits.
class IntegerProduct {
 public:
  IntegerProduct(Device& device, Stream& stream, const Shape& shape, bool transposed,
                 const Entries& get_scale)
      : stream_(&stream), shape_(shape), values_((shape.m + shape.n) * shape.k) {
    Random random(shape.k);
    const auto [m, n, k] = shape;
    // Both operands are row ranges of one matrix of lines.
    const Operand<double, OnHost> lines = transposed
                                              ? Operand<double, OnHost>{{values_.data(), k, m + n, k}, true}
                                              : Operand<double, OnHost>{{values_.data(), m + n, k, m + n}};
    lines_ = int8::get_lines(HostProduct{1, lines, {}, 0, {}}).first;
    for (int64_t e = 0; e < std::ssize(values_); ++e) {
      values_[e / k * lines_.line_stride + e % k * lines_.term_stride] =
          std::round(draw_uniform_real(random) * 0x1p45 * get_scale(e / k, e % k));
    }
    operands_ = allocate_matrix<double>(device, lines.stored.rows, lines.stored.cols, lines.stored.rows + 1);
    c_ = allocate_matrix<double>(device, m, n, m + 1);
    stream.upload(lines.stored, operands_);
    stream.zero(c_);
    stream.synchronize();
    const Operand<double, OnDevice> all{operands_, transposed};
    product = {1, all.block(0, 0, m, k), all.block(m, 0, n, k).transpose(), 1, c_};
  }

  ::testing::AssertionResult is_rounded_once() {
    const auto [m, n, k] = shape_;
    std::vector<double> c(m * n);
    stream_->download(c_, HostMatrix<double>{c.data(), m, n, m});
    stream_->synchronize();
    // An odd stride visits all rows and columns of a large C.
    for (int64_t e = 0; e < m * n; e += m * n * k / 2'000'000 * 2 + 1) {
      int8::Int128 sum = 0;
      for (int64_t t = 0; t < k; ++t) {
        sum += int8::Int128{static_cast<int64_t>(lines_.get_stored(e % m, t)[0])} *
               static_cast<int64_t>(lines_.get_stored(m + e / m, t)[0]);
      }
      if (c[e] != static_cast<double>(sum))
        return ::testing::AssertionFailure() << "row " << e % m << ", column " << e / m;
    }
    return ::testing::AssertionSuccess();
  }

  DeviceProduct product;

 private:
  Stream* stream_;
  Shape shape_;
  std::vector<double> values_;
  int8::Lines lines_;
  OwnedMatrix<double> operands_, c_;
};

class Encodings : public OnEachEmulator {
 protected:
  // Multiplies `tiles` in the order given, and expects all to be emulated.
  static void expect_exact(const int8::Layout& layout, bool uses_strassen, bool transposed,
                           const std::vector<Rect>& tiles, const Entries& get_scale) {
    const DevicePtr device = create_device();
    const Allocation workspace = device->allocate(layout.bytes());
    std::vector<int8::LineNorms> norms(layout.shape.m + layout.shape.n);
    std::vector<int8::RequiredLimits> limits(norms.size());
    const auto stream = device->create_stream(Priority::normal);
    IntegerProduct problem(*device, *stream, layout.shape, transposed, get_scale);
    int8::Rates rates = int8::reference_rates;
    rates.int8_operations *= uses_strassen ? 1e-9 : 1e9;
    int8::EmulatedProduct emulation(layout, workspace.get(), {norms.data(), limits.data()}, rates, false);
    for (const Rect& tile : tiles) emulation.compute_norms(*stream, problem.product.block(tile), tile);
    stream->synchronize();
    for (const Rect& tile : tiles) {
      const DeviceProduct product = problem.product.block(tile);
      EXPECT_EQ(emulation.multiply(*stream, product, tile), product.shape().flops());
    }
    EXPECT_TRUE(problem.is_rounded_once());
  }
};

TEST_P(Encodings, AreExactWithEachNumberOfModuli) {
  for (int variant = 0; variant < 14; ++variant) {
    SCOPED_TRACE(variant);
    const Shape shape = is_on_gpu() ? Shape{601 + variant, 523, 700} : Shape{5 + variant / 7, 3, 300};
    const int64_t depth = variant % 3 == 0 ? 256 : round_up(shape.k, int8::term_step);
    const int8::Layout layout{shape,   {int8::get_min_moduli(Precision::d) + variant / 2},
                              shape.m, shape.n,
                              shape.m, shape.n,
                              depth,   64 << 20};
    expect_exact(layout, variant % 2 == 1, variant % 5 < 2, {{0, 0, shape.m, shape.n}},
                 [](int64_t, int64_t) { return 1; });
  }
}

// The first rows have a spike and need more moduli. Tiles end and start at odd lines, and the caches wrap.
TEST_P(Encodings, ChangeBetweenTilesThatShareLines) {
  const int64_t unit = is_on_gpu() ? 41 : 1;
  const auto get_scale = [](int64_t line, int64_t term) { return line < 2 && term > 0 ? 0x1p-11 : 1; };
  std::vector<Rect> tiles{{4, 0, 5, 3}, {4, 3, 5, 1}, {0, 0, 4, 4}, {4, 4, 6, 6}, {0, 4, 4, 6}, {9, 0, 1, 4}};
  for (Rect& tile : tiles) tile = {tile.row * unit, tile.col * unit, tile.rows * unit, tile.cols * unit};
  for (const int64_t spare_bytes : {1 << 18, 64 << 20}) {
    const int8::Layout layout{{10 * unit, 10 * unit, 300},
                              {int8::get_min_moduli(Precision::d)},
                              4 * unit,
                              4 * unit,
                              8 * unit,
                              4 * unit,
                              384,
                              spare_bytes};
    expect_exact(layout, true, spare_bytes < 1 << 20, tiles, get_scale);
  }
}

CALDGEMM_ON_EACH_EMULATOR(Encodings);

}  // namespace
}  // namespace caldgemm::testing
