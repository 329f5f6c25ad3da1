// The gamma function's relatives: fits on values for float32, and exact ones in double.
#pragma once

#include "formulas/special/series.h"

namespace wherry::math {

// The C library's plain lgamma writes a global variable, so threads may not share it.
#ifdef __CUDA_ARCH__
WHERRY_SPECIAL float log_gamma(float x) { return std::lgamma(x); }
WHERRY_SPECIAL double log_gamma(double x) { return std::lgamma(x); }
#else
WHERRY_INLINE float log_gamma(float x) {
  int sign = 0;
  return lgammaf_r(x, &sign);
}
WHERRY_INLINE double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}
#endif

/// For x >= 0. The two polynomials are least-squares fits, with relative errors below 1e-8.
WHERRY_INLINE auto fitted_log_gamma(auto x) {
  const auto logarithm = math::log(x);
  const auto low = x * horner(x, -0.577214504, 0.822418157, -0.399933363, 0.264754464, -0.181678439,
                              0.101147762, -0.0304629992) -
                   logarithm;
  // The two roots are factors, so the result keeps its digits beside them.
  const auto middle =
      (x - 1) * (x - 2) *
      horner(logarithm, 0.577215668, -0.245251374, 0.0328084769, -0.000587395105, -2.91237925e-05,
             4.08426162e-05, -2.89872361e-05, -8.3779447e-07, 2.50253288e-06, -3.69097803e-07);
  const auto r = 1 / x;
  const auto stirling =
      (x - 0.5) * (logarithm - 1) + (0.418938533 + r * horner(r * r, 1. / 12, -1. / 360));
  return where(x < 0.5, low, where(x < 8, middle, stirling)) + 0;  // The sum clears a zero's sign.
}

/// From here on the asymptotic series in Bernoulli's numbers reach full precision.
constexpr double kStirlingStart = 12;

WHERRY_SPECIAL double digamma(double x) {
  if (x == 0) return std::copysign(kInf, -x);
  double reflection = 0;
  if (x < 0) {
    if (x == std::floor(x)) return kNan;
    reflection = kPi / std::tan(kPi * (x - std::round(x)));
    x = 1 - x;
  }
  // The sum of 1 / x on the way up is kept as a fraction, which spares all divisions but one.
  double above = 0;
  double below = 1;
  while (x < kStirlingStart) {
    above = above * x + below;
    below *= x;
    x += 1;
  }
  const double r = 1 / x;
  const double tail =
      horner(r * r, 1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760, 1. / 12);
  return std::log(x) - r * (0.5 + r * tail) - above / below - reflection;
}

WHERRY_SPECIAL double trigamma(double x) {
  const bool reflects = x < 0;
  const double sine = reflects ? std::sin(kPi * (x - std::round(x))) : 0;
  if (reflects) x = 1 - x;
  double sum = 0;
  while (x < kStirlingStart) {
    sum += 1 / (x * x);
    x += 1;
  }
  const double r = 1 / x;
  const double tail = horner(r * r, 1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730,
                             7. / 6, -3617. / 510);
  sum += r * (1 + r * (0.5 + r * tail));
  return reflects ? kPi * kPi / (sine * sine) - sum : sum;
}

/// The sum of (q + k)^-s over all k >= 0, for s > 1 and q > 0: its first terms, and the
/// Euler-Maclaurin formula for the rest.
WHERRY_SPECIAL double sum_of_powers(double s, double q) {
  double sum = 0;
  while (q < s + 8) {
    const double term = std::pow(q, -s);
    sum += term;
    if (term <= kNegligible * sum) return sum;
    q += 1;
  }
  // Bernoulli's number 2k over (2k)!.
  constexpr double kWeights[] = {8.3333333333333333e-2,  -1.3888888888888889e-3,
                                 3.3068783068783069e-5,  -8.2671957671957672e-7,
                                 2.0876756987868099e-8,  -5.2841901386874932e-10,
                                 1.3382536530684679e-11, -3.3896802963225829e-13,
                                 8.5860620562778446e-15, -2.1748686985580619e-16};
  const double power = std::pow(q, 1 - s);
  if (power == 0) return sum;
  double rest = 0.5;
  double factor = s / q;
  double next = s + 1;
  for (const double weight : kWeights) {
    rest += weight * factor;
    factor *= next / q * ((next + 1) / q);
    next += 2;
  }
  return sum + power * (1 / (s - 1) + rest / q);
}

/// Hurwitz's function.
WHERRY_SPECIAL double zeta(double s, double q) {
  if (s == 1) return kInf;
  if (s < 1) return kNan;
  if (q > 0) return sum_of_powers(s, q);
  if (q == std::floor(q)) return kInf;
  if (s != std::floor(s)) return kNan;
  // The terms below zero are the difference of two more such sums.
  const double mirrored = sum_of_powers(s, std::ceil(q) - q) - sum_of_powers(s, 1 - q);
  return sum_of_powers(s, q - std::floor(q)) + (std::fmod(s, 2) == 0 ? mirrored : -mirrored);
}

WHERRY_SPECIAL double polygamma(double x, double order) {
  const double size = std::tgamma(order + 1) * zeta(order + 1, x);
  return std::fmod(order, 2) == 0 ? -size : size;
}

/// `mu - log(1 + mu)`, where `mu = x / a - 1`.
WHERRY_SPECIAL double log_shortfall(double a, double x) {
  const double mu = (x - a) / a;
  if (std::fabs(mu) > 0.25) return mu - std::log(x / a);
  // log(1 + mu) is 2 atanh(s).
  const double s = mu / (2 + mu);
  return s * mu - 2 * s * s * s *
                      horner(s * s, 1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13, 1. / 15,
                             1. / 17, 1. / 19, 1. / 21);
}

/// x^a exp(-x) / gamma(a). For a large a, the large parts of its logarithm are cancelled by hand.
WHERRY_SPECIAL double gamma_weight(double a, double x) {
  if (a < kStirlingStart) return std::exp(a * std::log(x) - x - log_gamma(a));
  const double beyond_stirling =
      horner(1 / (a * a), 1. / 12, -1. / 360, 1. / 1260, -1. / 1680, 1. / 1188, -691. / 360360) / a;
  return std::sqrt(a / (2 * kPi)) * std::exp(-a * log_shortfall(a, x) - beyond_stirling);
}

/// The lower part for x below about a, by its power series.
WHERRY_SPECIAL double lower_gamma_series(double a, double x, double tolerance) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > tolerance * sum; ++k) {
    term *= x / (a + k);
    sum += term;
  }
  return gamma_weight(a, x) * sum / a;
}

/// The upper part for x above a and 1, by Legendre's continued fraction.
WHERRY_SPECIAL double upper_gamma_fraction(double a, double x, double tolerance) {
  const double weight = gamma_weight(a, x);
  if (weight == 0) return 0;
  double denominator = x - a + 1;
  double ratio = 1 / denominator;
  double step = ratio;
  double sum = step;
  for (int k = 1; std::fabs(step) > tolerance * sum; ++k) {
    denominator += 2;
    ratio = 1 / (denominator + k * (a - k) * ratio);
    step *= denominator * ratio - 1;
    sum += step;
  }
  return weight * sum;
}

/// The upper part for x up to 1, where a small a leaves nothing of 1 minus the lower part.
WHERRY_SPECIAL double upper_gamma_near_zero(double a, double x) {
  // 1 + a would round. The coefficients of the series are zeta(k) / k.
  const double log_factorial =
      a < 0.01 ? -a * horner(-a, kEulerGamma, 0.8224670334241132, 0.4006856343865314,
                             0.2705808084277845, 0.2073855510286740, 0.1695571769974082,
                             0.1440498967688461, 0.1255096695247430)
               : log_gamma(1 + a);
  const double exponent = a * std::log(x) - log_factorial;
  double sum = 0;
  double power = 1;
  for (int k = 1; k < 20; ++k) {
    power *= -x / k;
    sum += power / (a + k);
  }
  return -std::expm1(exponent) - a * std::exp(exponent) * sum;
}

/// Either part for x near a large a, by Temme's uniform expansion. The other ways would take
/// about sqrt(a) steps.
WHERRY_SPECIAL double incomplete_gamma_at_peak(double a, double x, bool upper) {
  const double shortfall = log_shortfall(a, x);
  const double eta = std::copysign(std::sqrt(2 * shortfall), x - a);
  const double c0 = horner(eta, -1. / 3, 1. / 12, -2. / 135, 1. / 864, 1. / 2835, -139. / 777600,
                           1. / 25515, -571. / 261273600, -281. / 151559100);
  const double c1 =
      horner(eta, -1. / 540, -1. / 288, 1. / 378, -77. / 77760, 1. / 4860, -1. / 2488320);
  const double c2 = horner(eta, 25. / 6048, -139. / 51840, 1. / 1296);
  const double c3 = horner(eta, 101. / 155520, 571. / 2488320);
  const double correction =
      horner(1 / a, c0, c1, c2, c3) * std::exp(-a * shortfall) / std::sqrt(2 * kPi * a);
  const double side = upper ? 1 : -1;
  return 0.5 * std::erfc(side * eta * std::sqrt(a / 2)) + side * correction;
}

/// The share of gamma(a)'s integral that lies above x, or else below it. A series ends at terms of
/// relative `tolerance`.
WHERRY_SPECIAL double incomplete_gamma(double a, double x, bool upper, double tolerance) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || a == kInf))) return kNan;
  if (a == 0 || x == kInf) return upper ? 0 : 1;
  if (x == 0 || a == kInf) return upper ? 1 : 0;
  if (a > 1000 && std::fabs(x - a) < 0.1 * a) return incomplete_gamma_at_peak(a, x, upper);
  if (x > 1 && x > a) {
    const double above = upper_gamma_fraction(a, x, tolerance);
    return upper ? above : 1 - above;
  }
  if (upper && a < 1) return upper_gamma_near_zero(a, x);
  const double below = lower_gamma_series(a, x, tolerance);
  return upper ? 1 - below : below;
}

}  // namespace wherry::math
