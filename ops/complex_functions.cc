#include "ops/complex_functions.h"

#include <cmath>
#include <numbers>

#include "formulas/special/fused.h"
#include "ops/apply_formula.h"
#include "wherry/creation.h"
#include "wherry/elementwise.h"

namespace wherry::detail::on_parts {
namespace {

/// The reciprocal tells the two zeros apart.
Tensor with_sign_of(const Tensor& source, const Tensor& magnitude) {
  return where((source < 0) | (1 / source < 0), -magnitude, magnitude);
}

Tensor scaled(const Tensor& factor, const Tensor& other) {
  return apply<formulas::special::ScaledUnlessZero>(factor, other);
}

Tensor real_asinh(const Tensor& x) {
  constexpr double kLarge = 1e9;  // Beyond it, 1 + x * x is x * x.
  const Tensor size = abs(x);
  const Tensor squared = square(x);
  return with_sign_of(x, where(size > kLarge, log(size) + std::numbers::ln2,
                               log1p(size + squared / (1 + sqrt(1 + squared)))));
}

Complex negated(const Complex& z) { return {-z.re, -z.im}; }
Complex plus(double number, const Complex& z) { return {z.re + number, z.im}; }
Complex over(const Complex& z, double number) { return {z.re / number, z.im / number}; }

Complex chosen(const Tensor& condition, const Complex& a, const Complex& b) {
  return {where(condition, a.re, b.re), where(condition, a.im, b.im)};
}

Complex one_like(const Complex& z) {
  return {ones({}, {z.re.dtype(), kCPU}), zeros({}, {z.re.dtype(), kCPU})};
}

/// `i * conj(z)`. It turns an odd function of the circle into its hyperbolic twin, and back.
Complex swapped(const Complex& z) { return {z.im, z.re}; }

Tensor modulus(const Complex& z) { return apply<formulas::special::ModulusOfParts>(z.re, z.im); }
Complex divide(const Complex& a, const Complex& b) {
  return formulas::ComplexQuotient::forward(a, b);
}

}  // namespace

Complex reciprocal(const Complex& z) { return divide(one_like(z), z); }

Complex exp(const Complex& z) {
  const Tensor radius = exp(z.re);
  const Tensor phase = where((radius == 0) & ~isfinite(z.im), 0, z.im);
  return {radius * cos(phase), scaled(sin(phase), radius)};
}

Complex exp2(const Complex& z) { return exp(over(z, std::numbers::log2e)); }

Complex expm1(const Complex& z) {
  return {expm1(z.re) * cos(z.im) - 2 * square(sin(z.im / 2)), scaled(sin(z.im), exp(z.re))};
}

Complex log(const Complex& z) { return {log(modulus(z)), atan2(z.im, z.re)}; }
Complex log2(const Complex& z) { return over(log(z), std::numbers::ln2); }
Complex log10(const Complex& z) { return over(log(z), std::numbers::ln10); }

Complex log1p(const Complex& z) {
  const Complex plain = log(plus(1, z));
  const Tensor near_zero = log1p(z.re * (2 + z.re) + square(z.im)) / 2;
  return {where(abs(z.re) + abs(z.im) < 0.5, near_zero, plain.re), plain.im};
}

Complex logaddexp(const Complex& a, const Complex& b) {
  const Tensor a_leads = a.re >= b.re;
  const Complex larger = chosen(a_leads, a, b);
  const Complex smaller = chosen(a_leads, b, a);
  const Tensor gap = where(a.re == b.re, 0, smaller.re - larger.re);  // Also of two infinities.
  const Complex rest = log1p(exp(Complex{gap, smaller.im - larger.im}));
  return {larger.re + rest.re, larger.im + rest.im};
}

Complex pow(const Complex& base, const Complex& exponent) {
  const Complex logarithm = log(base);
  return exp(Complex{scaled(exponent.re, logarithm.re) - exponent.im * logarithm.im,
                     exponent.re * logarithm.im + scaled(exponent.im, logarithm.re)});
}

Complex sqrt(const Complex& z) {
  const Complex half = over(z, 2);
  const Tensor larger = sqrt(abs(half.re) + modulus(half));
  const Tensor smaller = where(isinf(z.im) | (larger == 0), larger, abs(half.im) / larger);
  const Tensor is_left = z.re < 0;
  return {where(is_left, smaller, larger), with_sign_of(z.im, where(is_left, larger, smaller))};
}

Complex rsqrt(const Complex& z) { return reciprocal(sqrt(z)); }

// The exponential is always taken of the side on which it cannot overflow.
Complex sigmoid(const Complex& z) {
  const Tensor is_left = z.re < 0;
  const Complex small = exp(chosen(is_left, z, negated(z)));
  return divide(chosen(is_left, small, one_like(z)), plus(1, small));
}

Complex sinh(const Complex& z) { return {sinh(z.re) * cos(z.im), scaled(sin(z.im), cosh(z.re))}; }
Complex cosh(const Complex& z) { return {cosh(z.re) * cos(z.im), scaled(sin(z.im), sinh(z.re))}; }

Complex tanh(const Complex& z) {
  constexpr double kSaturated = 20;
  const Tensor tangent = sin(z.im) / cos(z.im);
  const Tensor sine = sinh(z.re);
  const Tensor weighted = (1 + square(tangent)) * sine;
  const Tensor divisor = 1 + weighted * sine;
  return chosen(abs(z.re) > kSaturated, {sign(z.re), 2 * sin(2 * z.im) * exp(-2 * abs(z.re))},
                {weighted * cosh(z.re) / divisor, tangent / divisor});
}

Complex sin(const Complex& z) { return swapped(sinh(swapped(z))); }
Complex cos(const Complex& z) { return cosh(Complex{-z.im, z.re}); }
Complex tan(const Complex& z) { return swapped(tanh(swapped(z))); }

// These three are Kahan's forms, which cancel nowhere.
Complex asin(const Complex& z) {
  const Complex below = sqrt(plus(1, negated(z)));
  const Complex above = sqrt(plus(1, z));
  return {atan2(z.re, below.re * above.re - below.im * above.im),
          real_asinh(below.re * above.im - below.im * above.re)};
}

Complex acos(const Complex& z) {
  const Complex below = sqrt(plus(1, negated(z)));
  const Complex above = sqrt(plus(1, z));
  return {2 * atan2(below.re, above.re), real_asinh(above.re * below.im - above.im * below.re)};
}

Complex acosh(const Complex& z) {
  const Complex below = sqrt(plus(-1, z));
  const Complex above = sqrt(plus(1, z));
  return {real_asinh(below.re * above.re + below.im * above.im), 2 * atan2(below.im, above.re)};
}

Complex atanh(const Complex& z) {
  const Complex above = log1p(z);
  const Complex below = log1p(negated(z));
  return over({above.re - below.re, above.im - below.im}, 2);
}

Complex asinh(const Complex& z) { return swapped(asin(swapped(z))); }
Complex atan(const Complex& z) { return swapped(atanh(swapped(z))); }

}  // namespace wherry::detail::on_parts
