// The error function's relatives: fits on values for float32, and exact ones in double.
#pragma once

#include "formulas/special/series.h"

namespace wherry::math {

// Least-squares fits at Chebyshev's nodes, each with a relative error below 2e-8.

/// erfinv(x) / x in terms of w = -log(1 - x^2), for w up to kErfinvSeam and from there to 16.
constexpr double kErfinvSeam = 6;
WHERRY_INLINE auto erfinv_ratio_in_centre(auto w) {
  return horner(w - 3, 1.62354201, 0.241630415, -0.00573818026, -0.000836205158, 0.000195114317,
                -1.2703677e-05, -1.77134513e-06, 4.4763995e-07, -1.89392463e-08, -5.43421849e-09,
                6.53562309e-10);
}
WHERRY_INLINE auto erfinv_ratio_in_tail(auto root_of_w) {
  return horner(root_of_w - 3.25, 3.08388559, 1.00525849, 0.0053721747, -0.00374135063,
                0.00247840153, -0.00174317444, 0.00100226533, -0.000243951027, -5.41104571e-05);
}
/// From 16 to 104, which only a quantile of a tiny probability reaches.
WHERRY_INLINE auto erfinv_ratio_in_far_tail(auto root_of_w) {
  return horner(root_of_w - 7, 6.86901971, 1.00859555, -0.000512947986, 6.40158402e-06,
                6.29123297e-06, -1.67588916e-06, 2.49092657e-07, -4.21238364e-08, 1.55646809e-08,
                -2.40774452e-09);
}

/// exp(x^2) erfc(x), for a finite x >= 0.
WHERRY_INLINE auto fitted_erfcx(auto x) {
  return horner((x - 2) / (x + 2), 1.27697839, -0.0927637586, -0.166031129, 0.164049392,
                -0.0542116909, -0.0080187001, 0.00868841424, 0.00121695872, -0.0013948614,
                -0.000357588387, 0.000160468436, 6.32849391e-05) /
         (1 + 2 * x);
}

/// `factor * exp(Sign * x^2)`, for x from 0 to 11.
template <int Sign>
WHERRY_INLINE auto times_exp_of_square(auto factor, auto x) {
  // The square of the leading bits is exact. The exponential would magnify its rounding.
  const auto lead = math::floor(x * 256) * (1. / 256);
  const auto rest = (Sign > 0 ? x - lead : lead - x) * (lead + x);
  const auto correction = horner(rest, 1, 1, 1. / 2, 1. / 6, 1. / 24, 1. / 120);
  return factor * correction * math::exp(Sign > 0 ? lead * lead : -lead * lead);
}

/// exp(x^2) erfc(x).
WHERRY_SPECIAL double erfcx(double x) {
  if (x < -27) return kInf;
  if (x < 26) {
    const double square = x * x;
    return std::exp(square) * std::erfc(x) * (1 + std::fma(x, x, -square));
  }
  return kTwoOverSqrtPi / 2 / x * horner(-0.5 / (x * x), 1, 1, 3, 15, 105, 945, 10395, 135135);
}

/// The y at which erf is x, given also `rest = 1 - x`, which is the more precise from x = 1/2 on.
WHERRY_SPECIAL double inverse_erf(double x, double rest) {
  if (!(rest > 0)) return rest == 0 ? kInf : kNan;
  const double w = -std::log(rest * (1 + x));
  if (w < 16) {
    // One step of Halley's method cubes the fit's error.
    const double y =
        x * (w < kErfinvSeam ? erfinv_ratio_in_centre(w) : erfinv_ratio_in_tail(std::sqrt(w)));
    const double miss = x < 0.5 ? std::erf(y) - x : rest - std::erfc(y);
    return y - miss / (kTwoOverSqrtPi * std::exp(-y * y) + y * miss);
  }
  // Newton's method on the logarithm, which does not underflow, from the asymptote.
  const double depth = -std::log(rest);
  double y = std::sqrt(depth - 0.5 * std::log(kPi * depth));
  for (int step = 0; step < 3; ++step) {
    const double scaled = erfcx(y);
    y += (std::log(scaled) - y * y + depth) * scaled / kTwoOverSqrtPi;
  }
  return y;
}

WHERRY_INLINE double erfinv(double x) {
  return std::copysign(inverse_erf(std::fabs(x), 1 - std::fabs(x)), x);
}

/// The quantile of the standard normal distribution.
WHERRY_INLINE double ndtri(double p) {
  const double rest = 2 * (p < 0.5 ? p : 1 - p);
  return (p < 0.5 ? -kSqrtTwo : kSqrtTwo) * inverse_erf(1 - rest, rest);
}

/// The logarithm of that distribution's integral.
WHERRY_SPECIAL double log_ndtr(double x) {
  const double t = x * kSqrtHalf;
  return x < -1 ? std::log(erfcx(-t) / 2) - t * t : std::log1p(-std::erfc(t) / 2);
}

}  // namespace wherry::math
