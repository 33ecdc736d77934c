// `scalar` is `real`, or with COMPLEX a vector of the real and the imaginary part. Sums, negation and
// products with a `real` use the operators.

#if COMPLEX
typedef JOIN(REAL, 2) scalar;

INLINE scalar to_scalar(real x) { return (scalar)(x, 0); }
INLINE real get_real_part(scalar x) { return x.x; }
INLINE real get_max_part(scalar x) { return fmax(fabs(x.x), fabs(x.y)); }
INLINE real get_pivot_magnitude(scalar x) { return fabs(x.x) + fabs(x.y); }
INLINE bool equals(scalar x, real y) { return x.x == y && x.y == 0; }
INLINE scalar conjugate_if(bool condition, scalar x) { return (scalar)(x.x, condition ? -x.y : x.y); }
INLINE scalar multiply(scalar x, scalar y) { return (scalar)(x.x * y.x - x.y * y.y, x.x * y.y + x.y * y.x); }
// Scaling by a power of two keeps the square of the magnitude in range.
INLINE scalar invert(scalar x) {
  int exponent;
  frexp(get_max_part(x), &exponent);
  const scalar scaled = ldexp(x, -exponent);
  return ldexp(conjugate_if(true, scaled) / (scaled.x * scaled.x + scaled.y * scaled.y), -exponent);
}
#else
typedef real scalar;

INLINE scalar to_scalar(real x) { return x; }
INLINE real get_real_part(scalar x) { return x; }
INLINE real get_max_part(scalar x) { return fabs(x); }
INLINE real get_pivot_magnitude(scalar x) { return fabs(x); }
INLINE bool equals(scalar x, real y) { return x == y; }
INLINE scalar conjugate_if(bool condition, scalar x) { return x; }
// As a macro, it can be contracted with a sum.
#define multiply(x, y) ((x) * (y))
INLINE scalar invert(scalar x) { return 1 / x; }
#endif

// A complex product with 1 would turn an infinity into NaN.
INLINE scalar scale_by(scalar factor, scalar x) { return equals(factor, 1) ? x : multiply(factor, x); }
