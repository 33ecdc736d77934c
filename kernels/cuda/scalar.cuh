// The four scalar types in device code. Unlike std::complex, a product does not recover infinities from NaN.
#pragma once

#include <cfloat>

#include "kernels/cuda/solver.hpp"

namespace caldgemm::cuda {

template <class Real>
struct alignas(2 * sizeof(Real)) DeviceComplex {
  Real real, imag;

  DeviceComplex() = default;
  __device__ DeviceComplex(Real real_part, Real imag_part = 0) : real(real_part), imag(imag_part) {}

  __device__ friend bool operator==(DeviceComplex x, DeviceComplex y) {
    return x.real == y.real && x.imag == y.imag;
  }
  __device__ friend DeviceComplex operator-(DeviceComplex x) { return {-x.real, -x.imag}; }
  __device__ friend DeviceComplex operator+(DeviceComplex x, DeviceComplex y) {
    return {x.real + y.real, x.imag + y.imag};
  }
  __device__ friend DeviceComplex operator*(DeviceComplex x, DeviceComplex y) {
    return {x.real * y.real - x.imag * y.imag, x.real * y.imag + x.imag * y.real};
  }
  __device__ friend DeviceComplex operator*(DeviceComplex x, Real y) { return {x.real * y, x.imag * y}; }
  __device__ friend DeviceComplex operator/(DeviceComplex x, Real y) { return {x.real / y, x.imag / y}; }
  // Scaling both by a power of two keeps the square of the divisor's magnitude in range.
  __device__ __noinline__ friend DeviceComplex operator/(DeviceComplex x, DeviceComplex y) {
    int exponent = 0;
    frexp(fmax(fabs(y.real), fabs(y.imag)), &exponent);
    const DeviceComplex scaled{ldexp(y.real, -exponent), ldexp(-y.imag, -exponent)};
    const Real norm = scaled.real * scaled.real + scaled.imag * scaled.imag;
    return DeviceComplex{ldexp(x.real, -exponent), ldexp(x.imag, -exponent)} *
           DeviceComplex{scaled.real / norm, scaled.imag / norm};
  }
};

// x * y + sum.
template <class Real>
__device__ Real multiply_add(Real x, Real y, Real sum) {
  return fma(x, y, sum);
}
template <class Real>
__device__ DeviceComplex<Real> multiply_add(DeviceComplex<Real> x, DeviceComplex<Real> y,
                                            DeviceComplex<Real> sum) {
  return {fma(-x.imag, y.imag, fma(x.real, y.real, sum.real)),
          fma(x.imag, y.real, fma(x.real, y.imag, sum.imag))};
}

template <class Real>
__device__ Real get_real_part(Real x) {
  return x;
}
template <class Real>
__device__ Real get_real_part(DeviceComplex<Real> x) {
  return x.real;
}

template <class Real>
__device__ Real conjugate_if(bool /*condition*/, Real x) {
  return x;
}
template <class Real>
__device__ DeviceComplex<Real> conjugate_if(bool condition, DeviceComplex<Real> x) {
  return {x.real, condition ? -x.imag : x.imag};
}

// What LAPACK compares in the search for a pivot.
template <class Real>
__device__ Real get_pivot_magnitude(Real x) {
  return fabs(x);
}
template <class Real>
__device__ Real get_pivot_magnitude(DeviceComplex<Real> x) {
  return fabs(x.real) + fabs(x.imag);
}

// Whether 1 / x would overflow or be subnormal.
template <class Real>
__device__ bool has_abnormal_reciprocal(Real x) {
  constexpr Real min_magnitude = sizeof(Real) == sizeof(float) ? FLT_MIN : DBL_MIN;
  return fabs(x) < min_magnitude || fabs(x) > 1 / min_magnitude;
}
template <class Real>
__device__ bool has_abnormal_reciprocal(DeviceComplex<Real> x) {
  return has_abnormal_reciprocal(fabs(x.real) + fabs(x.imag));
}

template <class T>
__device__ T to_scalar(ScalarArgument argument) {
  using Real = decltype(get_real_part(T{}));
  if constexpr (sizeof(T) == sizeof(Real)) {
    return static_cast<Real>(argument.real);
  } else {
    return {static_cast<Real>(argument.real), static_cast<Real>(argument.imag)};
  }
}

// Calls `launch` with a value of the type that `precision` names, and returns the launch's status.
template <class Launch>
cudaError_t launch_in_precision(Precision precision, const Launch& launch) {
  if (precision == Precision::s) launch(float{});
  if (precision == Precision::d) launch(double{});
  if (precision == Precision::c) launch(DeviceComplex<float>{});
  if (precision == Precision::z) launch(DeviceComplex<double>{});
  return cudaGetLastError();
}

}  // namespace caldgemm::cuda
