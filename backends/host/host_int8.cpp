#include "backends/host/host_int8.hpp"

#include <numeric>

#include "backends/host/host_stream.hpp"

namespace caldgemm {
namespace {

// The command that calls `step` with each row and column of a matrix of that size.
template <class Step>
std::function<void()> make_loop(int64_t rows, int64_t cols, const Step& step) {
  return [=] {
    for (int64_t j = 0; j < cols; ++j) {
      for (int64_t i = 0; i < rows; ++i) step(i, j);
    }
  };
}

int32_t multiply_lines(const Int8Kernels::Bytes& a, const Int8Kernels::Bytes& b, int64_t i, int64_t j,
                       int plane) {
  return std::inner_product(&a(0, i, plane), &a(0, i, plane) + a.rows, &b(0, j, plane), 0);
}

// Converts the `split` x `split` elements that belong to row `row` and column `col` of the planes.
void convert_residues(const int8::Lines& lines, int8::Encoding encoding, const Int8Kernels::Bytes& to,
                      int64_t row, int64_t col) {
  const int8::ResidueSystem& system = int8::get_residue_system(encoding);
  const int split = encoding.split;
  std::array<int8::ScaledElement, 4> integers{};
  for (int e = 0; e < (split == 2 ? 4 : 2); ++e) {
    const int64_t line = col * split + e / 2;
    const int exponent = line < lines.count ? system.get_scale_exponent(lines.norms[line].squares) : 0;
    integers.at(e) = int8::round_to_integer<true>(
        lines.get_scaled(line, row * split + e % split, int8::power_of_two(exponent)).at(split == 2 ? 0 : e));
  }
  const int count = encoding.get_planes_per_modulus();
  for (int index = 0; index < system.count; ++index) {
    const int8::ResidueSystem::Entry& entry = system.entries.at(index);
    const auto fold = [&](int e) { return e < count ? entry.fold(integers.at(e)) : 0; };
    const auto operands =
        encoding.combine_operands({{{fold(0), fold(1)}, {fold(2), fold(3)}}}, entry.root, lines.is_b);
    for (int i = 0; i < count; ++i)
      to(row, col, index * count + i) = static_cast<int8_t>(entry.modulus.reduce(operands.at(i)));
  }
}

}  // namespace

void HostInt8Kernels::compute_balance(const int8::Lines& a, const int8::Lines& b) {
  stream_->enqueue({[=] { int8::compute_balance(a, b); }});
}

void HostInt8Kernels::compute_norms(const int8::Lines& lines) {
  stream_->enqueue({[=] { int8::compute_norms(lines); }});
}

void HostInt8Kernels::convert(const int8::Lines& lines, int8::Encoding encoding, const Bytes& to) {
  stream_->enqueue({make_loop(to.rows, ceil_div(lines.count, encoding.split), [=](int64_t row, int64_t col) {
    if (encoding.moduli > 0) return convert_residues(lines, encoding, to, row, col);
    to(row, col, 0) = static_cast<int8_t>(lines.get_truncated_magnitude(col, row));
  })});
}

void HostInt8Kernels::multiply_magnitudes(const Bytes& a, const Bytes& b, bool adds, const Sums& products) {
  stream_->enqueue({make_loop(a.cols, b.cols, [=](int64_t i, int64_t j) {
    products(i, j, 0) = multiply_lines(a, b, i, j, 0) + (adds ? products(i, j, 0) : 0);
  })});
}

void HostInt8Kernels::compute_required_limits(const Sums& products, const int8::Lines& a,
                                              const int8::Lines& b, int8::RequiredLimits* limits) {
  stream_->enqueue({make_loop(a.count, b.count, [=](int64_t i, int64_t j) {
    const float limit =
        get_required_limit(get_scaled_norms(a, i), get_scaled_norms(b, j), products(i, j, 0), a.terms);
    limits->merge({limit, limit});
  })});
}

void HostInt8Kernels::multiply(const Bytes& a, const Bytes& b, int8::Encoding encoding, bool adds,
                               const Bytes& products, int32_t* /*scratch*/) {
  const int8::ResidueSystem& system = int8::get_residue_system(encoding);
  stream_->enqueue(
      {make_loop(a.cols, b.cols,
                 [=, &system](int64_t i, int64_t j) {
                   for (int plane = 0; plane < products.count; ++plane) {
                     const int8::Modulus& modulus =
                         system.entries.at(plane / encoding.get_planes_per_modulus()).modulus;
                     products(i, j, plane) = static_cast<int8_t>(modulus.reduce(
                         multiply_lines(a, b, i, j, plane) + (adds ? products(i, j, plane) : 0)));
                   }
                 }),
       Shape{a.cols * encoding.split, b.cols * encoding.split, a.rows * encoding.split}.flops()});
}

void HostInt8Kernels::reconstruct(const Bytes& products, int8::Encoding encoding, const int8::LineNorms* a,
                                  const int8::LineNorms* b, const int8::Output& c) {
  const int8::ResidueSystem& system = int8::get_residue_system(encoding);
  const auto get_product = [=, &system](int64_t i, int64_t j, int part) {
    const int split = encoding.split;
    int8::Reconstruction<true> integer;
    const auto get_residue = [&](int index) {
      if (index == system.count) return 0;
      return encoding.combine_products(
          &products(i / split, j / split, index * encoding.get_planes_per_modulus()), products.stride,
          static_cast<int>(i % split), static_cast<int>(j % split), part);
    };
    for (int pair = 0; 2 * pair < system.count; ++pair)
      integer.add_pair(system, pair, part, get_residue(2 * pair), get_residue(2 * pair + 1));
    const int exponent = system.get_scale_exponent(a[i].squares) + system.get_scale_exponent(b[j].squares);
    return integer.finish(system) * int8::power_of_two(-exponent);
  };
  const auto step = [=](int64_t i, int64_t j) {
    const auto load = [&](int part) {
      return c.is_read() ? int8::load_part(c.data, c.precision, i + j * c.ld, part) : 0;
    };
    if (!is_complex_precision(c.precision)) return c.update<1>(i, j, {get_product(i, j, 0)}, {load(0)});
    c.update<2>(i, j, {get_product(i, j, 0), get_product(i, j, 1)}, {load(0), load(1)});
  };
  const int64_t size = get_element_size(c.precision);
  stream_->enqueue({make_loop(c.rows, c.cols, step),
                    0,
                    {static_cast<std::byte*>(c.data), c.rows * size, c.cols, c.ld * size}});
}

}  // namespace caldgemm
