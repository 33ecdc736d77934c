// The four scalar types of BLAS.
#pragma once

#include <complex>
#include <variant>

#include "caldgemm/device/precision.hpp"

namespace caldgemm {

template <class Real>
using Complex = std::complex<Real>;

// A value tagged with its type.
using AnyScalar = std::variant<float, double, Complex<float>, Complex<double>>;

template <class T>
inline constexpr bool is_complex = false;
template <class Real>
inline constexpr bool is_complex<Complex<Real>> = true;

// Real floating-point operations in one multiply-add, relative to a real type.
template <class T>
inline constexpr double flop_factor = is_complex<T> ? 4 : 1;

template <class T>
using RealOf = decltype(std::real(T{}));

// The real numbers in one T.
template <class T>
inline constexpr int64_t component_count = is_complex<T> ? 2 : 1;

template <class T>
inline constexpr auto precision_of =
    static_cast<Precision>((is_complex<T> ? 2 : 0) + (sizeof(RealOf<T>) == sizeof(double) ? 1 : 0));

// Unlike std::conj, it keeps a real type real.
template <class T>
T conjugate(const T& value) {
  if constexpr (is_complex<T>) return std::conj(value);
  return value;
}

// What LAPACK compares in the search for a pivot.
template <class T>
RealOf<T> get_pivot_magnitude(const T& value) {
  return std::abs(std::real(value)) + std::abs(std::imag(value));
}

// Calls `visitor` with a zero of the type that `precision` names, as in `[&]<class T>(T) { ... }`.
template <class Visitor>
decltype(auto) visit_precision(Precision precision, const Visitor& visitor) {
  if (precision == Precision::s) return visitor(float{});
  if (precision == Precision::d) return visitor(double{});
  if (precision == Precision::c) return visitor(Complex<float>{});
  return visitor(Complex<double>{});
}

}  // namespace caldgemm

// For explicit instantiations.
#define CALDGEMM_FOR_EACH_SCALAR(MACRO) \
  MACRO(float) MACRO(double) MACRO(caldgemm::Complex<float>) MACRO(caldgemm::Complex<double>)
