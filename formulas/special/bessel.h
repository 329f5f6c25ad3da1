// Bessel functions of the orders 0 and 1: fits on values for float32, and exact ones in double.
#pragma once

#include "formulas/special/series.h"

namespace wherry::math {

// Least-squares fits at Chebyshev's nodes, each with an error below 2e-8.

/// The modified function of the first kind, for |x| up to kModifiedSeam.
constexpr double kModifiedSeam = 8;
template <int Order>
WHERRY_INLINE auto bessel_i_near_zero(auto x) {
  if constexpr (Order == 0) {
    return horner(x * x, 1, 0.250000039, 0.0156249578, 0.000434042088, 6.77948956e-06,
                  6.79951629e-08, 4.62665873e-10, 2.62846189e-12, 5.87086962e-15, 5.6942495e-17);
  } else {
    return x * horner(x * x, 0.5, 0.0625000036, 0.00260416336, 5.42544545e-05, 6.78032745e-07,
                      5.66153493e-09, 3.31998793e-11, 1.61488689e-13, 3.53153474e-16,
                      2.74021233e-18);
  }
}

/// The same from there on, times exp(-x).
template <int Order>
WHERRY_INLINE auto scaled_bessel_i_far_out(auto x) {
  const auto root = 1 / math::sqrt(x);
  if constexpr (Order == 0) {
    return root * horner(root * root, 0.398942277, 0.0498693788, 0.027911821, 0.0334983549,
                         -0.0112672936, 0.379805756);
  } else {
    return root * horner(root * root, 0.398942284, -0.149605208, -0.0465907029, -0.0458287963,
                         0.00675753754, -0.443108246);
  }
}

/// The ordinary function of the first kind, for |x| up to kWaveSeam.
constexpr double kWaveSeam = 3;
template <int Order>
WHERRY_INLINE auto bessel_j_near_zero(auto x) {
  if constexpr (Order == 0) {
    return horner(x * x, 1, -0.24999999, 0.0156249795, -0.000434013026, 6.77679025e-06,
                  -6.69907689e-08, 4.0143205e-10);
  } else {
    return x * horner(x * x, 0.5, -0.0624999994, 0.00260416536, -5.42525378e-05, 6.77858692e-07,
                      -5.59919996e-09, 2.92587161e-11);
  }
}

/// That of the second kind, for x above 0 and up to the same.
template <int Order>
WHERRY_INLINE auto bessel_y_near_zero(auto x) {
  const auto logarithmic = 2 / kPi * math::log(x) * bessel_j_near_zero<Order>(x);
  if constexpr (Order == 0) {
    return logarithmic + horner(x * x, -0.073804293, 0.177605994, -0.016073927, 0.00053857515,
                                -9.48619895e-06, 1.02130242e-07, -6.48584478e-10);
  } else {
    return logarithmic - 2 / kPi / x +
           x * horner(x * x, -0.19605709, 0.0543486839, -0.00295530023, 7.16399728e-05,
                      -9.91931156e-07, 8.82245302e-09, -4.81691072e-11);
  }
}

/// Either kind for a finite x from there on, as a wave whose amplitude and phase change slowly.
template <int Order, bool SecondKind>
WHERRY_INLINE auto bessel_wave(auto x) {
  const auto r = 1 / x;
  const auto p = Order == 0 ? horner(r, 0.564189587, -1.13120203e-06, -0.0395998525, -0.0016745209,
                                     0.0833232674, -0.128737981, 0.0740719241)
                            : horner(r, 0.564189579, 1.52880665e-06, 0.0660246182, 0.00212950438,
                                     -0.106143475, 0.155095875, -0.0855307946);
  const auto q = r * (Order == 0 ? horner(r, -0.0705212012, -0.000144624091, 0.0440760779,
                                          -0.0227612172, -0.0539064665, 0.0683383265)
                                 : horner(r, 0.211570892, 1.19352421e-05, -0.0580236941,
                                          -0.000669285477, 0.1935813, -0.353781305, 0.230689202));
  // Subtracting the phase from x would round, so it is turned by these sums: first an eighth of a
  // turn, and then a quarter for the order and another for the kind.
  const auto sine = math::sin(x);
  const auto cosine = math::cos(x);
  const auto in_phase = p * (cosine + sine) - q * (sine - cosine);
  const auto lagging = p * (sine - cosine) + q * (cosine + sine);
  return (Order + SecondKind == 0   ? in_phase
          : Order + SecondKind == 1 ? lagging
                                    : -in_phase) /
         math::sqrt(x);
}

/// From here on the terms of the asymptotic series vanish before they begin to grow.
constexpr double kHankelStart = 19;

/// Hankel's series for the modified function of the first kind.
WHERRY_SPECIAL double hankel_series(int order, double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; std::fabs(term) > kNegligible; ++k) {
    term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * x);
    sum += term;
  }
  return sum;
}

/// That function, perhaps `scaled` by exp(-|x|).
WHERRY_SPECIAL double bessel_i(int order, double x, bool scaled) {
  const double size = std::fabs(x);
  double result = 1;
  if (size < kHankelStart) {
    double term = 1;
    for (int k = 1; term > kNegligible * result; ++k) {
      term *= x * x / (4 * k * (k + order));
      result += term;
    }
    if (order == 1) result *= size / 2;
    if (scaled) result *= std::exp(-size);
  } else {
    result = hankel_series(order, size) / (std::sqrt(2 * kPi) * std::sqrt(size));
    if (!scaled) {
      // In halves, since the exponential overflows before the product does.
      const double half = std::exp(size / 2);
      result = half == kInf ? kInf : result * half * half;
    }
  }
  return order == 1 ? std::copysign(result, x) : result;
}

/// The modified function of the second kind, times exp(x).
WHERRY_SPECIAL double scaled_bessel_k(int order, double x) {
  if (!(x > 0)) return x == 0 ? kInf : kNan;
  if (x < 1) {
    // The power series of order 0 with its logarithm. The Wronskian gives order 1.
    double sum = 0;
    double weight = kLn2 - kEulerGamma - std::log(x);
    double term = 1;
    for (int k = 1; k < 12; ++k) {
      sum += weight * term;
      weight += 1. / k;
      term *= x * x / (4 * k * k);
    }
    if (order == 1) sum = (1 / x - sum * bessel_i(1, x, false)) / bessel_i(0, x, false);
    return sum * std::exp(x);
  }
  // Chebyshev's series, cut where it is below 6e-17, in powers.
  const double root = 1 / std::sqrt(x);
  if (order == 0) {
    return root * horner(2 * root - 1, 1.2185953385133905, -0.062142923649779296,
                         -0.01893989458378894, 0.008293414787018926, -0.001131368111416504,
                         -0.0004842033716130991, 0.00037901136234678946, -0.00011837158486810692,
                         -8.014610099594205e-07, 2.346774956773144e-05, -1.480360360255197e-05,
                         4.682818682693602e-06, 2.219262725587028e-07, -1.3336090134611864e-06,
                         9.56922448516885e-07, -3.7416847919176096e-07, 1.7739193212050645e-08,
                         7.399265565737398e-08, -4.908474972567442e-08, 4.637755818807612e-08,
                         -4.2691997739679963e-08, -1.1176697354960336e-09, 2.56350689976645e-08,
                         -9.045729486695976e-09, -4.000957543789007e-09, 2.0673665714477517e-09);
  }
  return root * horner(2 * root - 1, 1.363151890371342, 0.20669947550773077, 0.08108281823356843,
                       -0.016381126281087715, 0.0010285164649303468, 0.000998461604120188,
                       -0.0005604490599031848, 0.0001396809788979801, 1.4412308916418252e-05,
                       -3.387585658310466e-05, 1.8436558260812646e-05, -4.963699416455084e-06,
                       -7.684115072732979e-07, 1.7619661896416619e-06, -1.1333283358643651e-06,
                       3.992704552214333e-07, 6.583971321154453e-09, -9.725672571766031e-08,
                       6.220637268895539e-08, -5.323066013585224e-08, 4.3607093600974834e-08,
                       4.531327571285933e-09, -2.8269421166542303e-08, 9.157981241658697e-09,
                       4.524091136890762e-09, -2.2183504931672078e-09);
}

}  // namespace wherry::math
