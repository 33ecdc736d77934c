#include "caldgemm/device/int8_arithmetic.hpp"

#include <span>

namespace caldgemm::int8 {
namespace {

constexpr Digits multiply_digits(Digits number, int32_t factor) {
  int64_t carry = 0;
  for (int32_t& digit : number) {
    const int64_t exact = int64_t{digit} * factor + carry;
    digit = static_cast<int32_t>(exact);
    carry = (exact - digit) >> 32;
  }
  return number;
}

// An x within p / 2 of 0 for which `get_value(x)` is a multiple of p, or 0 if there is none.
template <class GetValue>
int32_t solve_congruence(int32_t p, const GetValue& get_value) {
  for (int32_t x = -p / 2; x <= p / 2; ++x) {
    if (get_value(x) % p == 0) return x;
  }
  return 0;
}

ResidueSystem::Entry make_entry(std::span<const int32_t> moduli, size_t index, bool is_complex) {
  const int32_t p = moduli[index];
  const int32_t multiple = 256 / p * p;
  ResidueSystem::Entry entry{
      .modulus = {multiple, static_cast<int32_t>(((int64_t{1} << 38) + multiple / 2) / multiple)},
      .high_weight = static_cast<int32_t>((uint64_t{1} << 63) % p),
      .root = is_complex ? solve_congruence(p, [](int32_t x) { return x * x + 1; }) : 0};
  for (int byte = 0; byte < 8; ++byte)
    entry.byte_weights.at(byte / 4) |= (uint64_t{1} << 8 * byte) % p << 8 * (byte % 4);
  int32_t others_residue = 1;
  for (const int32_t other : moduli)
    others_residue = other == p ? others_residue : others_residue * other % p;
  const int32_t partner = (index ^ 1) < moduli.size() ? moduli[index ^ 1] : 1;
  const auto make_weight = [&](int32_t factor) {
    return partner * solve_congruence(p, [&](int32_t x) { return x * factor * others_residue - 1; });
  };
  entry.weights = {make_weight(is_complex ? 2 : 1), make_weight(2 * entry.root)};
  return entry;
}

ResidueSystem::Pair make_pair_constants(std::span<const int32_t> moduli, size_t pair) {
  Digits cofactor{1};
  int32_t product = 1;
  for (size_t i = 0; i < moduli.size(); ++i) {
    if (i / 2 == pair) {
      product *= moduli[i];
    } else {
      cofactor = multiply_digits(cofactor, moduli[i]);
    }
  }
  return {cofactor, 1 / static_cast<float>(product)};
}

ResidueSystem make_system(int count, bool is_complex) {
  const std::span moduli = std::span(is_complex ? complex_moduli : real_moduli).first(count);
  ResidueSystem system{.count = count, .norm_limit_squared = (1 - 0x1p-6) / 2, .product = {1}};
  for (size_t i = 0; i < moduli.size(); ++i) {
    system.entries.at(i) = make_entry(moduli, i, is_complex);
    if (i % 2 == 0) system.pairs.at(i / 2) = make_pair_constants(moduli, i / 2);
    system.product = multiply_digits(system.product, moduli[i]);
    system.norm_limit_squared *= moduli[i];
  }
  system.inverse_limit_squared = 1 / system.norm_limit_squared;
  return system;
}

}  // namespace

const ResidueSystem& get_residue_system(int count, Precision precision) {
  constexpr int min_count = get_min_moduli(Precision::s);
  static const auto systems = [] {
    std::array<std::array<ResidueSystem, 2>, max_moduli - min_count + 1> all{};
    for (int i = min_count; i <= max_moduli; ++i)
      all.at(i - min_count) = {make_system(i, false), make_system(i, true)};
    return all;
  }();
  return systems.at(count - min_count).at(is_complex_precision(precision) ? 1 : 0);
}

}  // namespace caldgemm::int8
