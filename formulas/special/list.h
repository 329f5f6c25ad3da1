// The rarer elementwise formulas. They are apart from formulas/list.h because devices give them
// plainer kernels, which compile faster, and fuse no derivative: ops/ writes those in ops.
//
// Each has `forward` on values as in formula.h, or `of` on single numbers of the compute type. One
// with both uses `forward` in float32 only, and if it has `covers`, only where that mask is true.
#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "formulas/special/bessel.h"
#include "formulas/special/error_functions.h"
#include "formulas/special/fused.h"
#include "formulas/special/gamma.h"

namespace wherry::formulas::special {

using std::int64_t;

template <int Arity>
using Real = Formula<Arity, Types::kToFloat>;

struct Acosh : Real<1> {
  static constexpr std::string_view kName = "acosh";
  WHERRY_FORMULA auto forward(auto x) {
    const auto t = x - 1;
    const auto huge = x > 1e9;
    const auto result = math::log1p(where(huge, t, t + math::sqrt(t * (x + 1))));
    return where(x < 1, math::kNan, where(huge, result + math::kLn2, result));
  }
};

struct Asinh : Real<1> {
  static constexpr std::string_view kName = "asinh";
  WHERRY_FORMULA auto forward(auto x) {
    const auto a = math::abs(x);
    const auto huge = a > 1e9;
    const auto part = math::log1p(where(huge, a - 1, a + a * a / (1 + math::sqrt(1 + a * a))));
    const auto size = where(huge, part + math::kLn2, part);
    return where(x > 0, size, where(x < 0, -size, x));
  }
};

struct Atanh : Real<1> {
  static constexpr std::string_view kName = "atanh";
  WHERRY_FORMULA auto forward(auto x) {
    const auto a = math::abs(x);
    const auto size = where(a > 1, math::kNan, 0.5 * math::log1p(2 * a / (1 - a)));
    return where(x > 0, size, where(x < 0, -size, x));
  }
};

struct Exp2 : Real<1> {
  static constexpr std::string_view kName = "exp2";
  WHERRY_FORMULA auto of(auto x) { return std::exp2(x); }
};

struct Frac : Formula<1, Types::kFloating> {
  static constexpr std::string_view kName = "frac";
  WHERRY_FORMULA auto forward(auto x) { return x - math::trunc(x); }
};

/// To multiples of `1 / scale`, or of `scale` if `Coarse`. Where the scaling overflows, there are
/// no digits to drop, or else none to keep.
template <bool Coarse>
struct RoundScaled : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = Coarse ? "round_coarsely" : "round_finely";
  WHERRY_FORMULA auto forward(auto x, auto scale) {
    const auto whole = math::round(Coarse ? x / scale : x * scale);
    return Coarse ? where(whole == 0, whole, whole * scale)
                  : where(math::abs(whole) < math::kInf, whole / scale, x);
  }
};

struct Logit : Real<1> {
  static constexpr std::string_view kName = "logit";
  WHERRY_FORMULA auto forward(auto p) {
    // Near one half the odds less 1 are precise. What adding 1 rounds away is added back.
    const auto is_near = math::abs(p - 0.5) < 0.1;
    const auto quotient = where(is_near, 2 * p - 1, p) / (1 - p);
    const auto odds = where(is_near, quotient + 1, quotient);
    return math::log(odds) + where(is_near, quotient - (odds - 1), 0);
  }
};

struct Sinc : Real<1> {
  static constexpr std::string_view kName = "sinc";
  WHERRY_FORMULA auto forward(auto x) {
    const auto whole = math::round(x);
    const auto sine = math::sin(math::kPi * (x - whole));
    const auto is_even = math::round(0.5 * whole) == 0.5 * whole;
    return where(math::abs(x) < 1e-9, 1, where(is_even, sine, -sine) / (math::kPi * x));
  }
};

struct Entr : Real<1> {
  static constexpr std::string_view kName = "entr";
  WHERRY_FORMULA auto forward(auto x) {
    return where(x == 0, 0, where(x < 0, -math::kInf, -x * math::log(x)));
  }
};

struct Xlogy : Real<2> {
  static constexpr std::string_view kName = "xlogy";
  WHERRY_FORMULA auto forward(auto x, auto y) {
    return where((x == 0) & ~math::isnan(y), 0, x * math::log(y));
  }
};

struct Xlog1py : Real<2> {
  static constexpr std::string_view kName = "xlog1py";
  WHERRY_FORMULA auto forward(auto x, auto y) {
    return where((x == 0) & ~math::isnan(y), 0, x * math::log1p(y));
  }
};

template <bool InBaseTwo>
struct LogAddExp : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = InBaseTwo ? "logaddexp2" : "logaddexp";
  static constexpr double kLogBase = InBaseTwo ? math::kLn2 : 1;
  WHERRY_FORMULA auto forward(auto a, auto b) {
    const auto gap = where(a == b, 0, math::abs(a - b));
    return where(a > b, a, b) + math::log1p(math::exp(-kLogBase * gap)) * (1 / kLogBase);
  }
};

struct Fmax : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "fmax";
  WHERRY_FORMULA auto forward(auto a, auto b) { return where((a >= b) | math::isnan(b), a, b); }
};

struct Fmin : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "fmin";
  WHERRY_FORMULA auto forward(auto a, auto b) { return where((a <= b) | math::isnan(b), a, b); }
};

struct Heaviside : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "heaviside";
  WHERRY_FORMULA auto forward(auto x, auto at_zero) {
    return where(x == 0, at_zero, where(x > 0, 1, decltype(x)(0)));
  }
};

struct Hypot : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "hypot";
  WHERRY_FORMULA auto forward(auto a, auto b) {
    // A power of two brings the squares into float32's range, and rounds nothing.
    const auto size = math::abs(a) + math::abs(b);
    const auto scale = where(size > 0x1p50, 0x1p-80, where(size < 0x1p-50, 0x1p90, decltype(a)(1)));
    const auto root = math::sqrt(a * scale * (a * scale) + b * scale * (b * scale)) / scale;
    return where((math::abs(a) == math::kInf) | (math::abs(b) == math::kInf), math::kInf, root);
  }
  WHERRY_FORMULA double of(double a, double b) { return std::hypot(a, b); }
};

struct Copysign : Real<2> {
  static constexpr std::string_view kName = "copysign";
  WHERRY_FORMULA auto of(auto a, auto b) { return std::copysign(a, b); }
};

struct Nextafter : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "nextafter";
  template <class T>
  WHERRY_FORMULA T of(T a, T b) {
    using Bits = std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>;
    // Numbers of one sign are in the order of their bits.
    const Bits step = (a < b) == (a > 0) ? 1 : ~Bits{0};
    const T moved = std::bit_cast<T>(Bits(std::bit_cast<Bits>(a) + step));
    const T least = std::copysign(std::bit_cast<T>(Bits{1}), b);
    return a == b ? b : std::isnan(a) || std::isnan(b) ? a + b : a == 0 ? least : moved;
  }
};

/// The same among the numbers of a half type, which has `Digits` significant bits.
template <int Digits, int MaxExponent>
struct NextHalf : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = Digits == 11 ? "next_float16" : "next_bfloat16";
  WHERRY_FORMULA double of(double a, double b) {
    if (!(a < b || a > b)) return a == b ? b : math::kNan;
    if (std::isinf(a))
      return std::copysign(std::ldexp((1 << Digits) - 1., MaxExponent - Digits), a);
    const double nudged = a + std::copysign(0x1p-30 * std::fabs(a) + 0x1p-200, b - a);
    int exponent = 0;
    std::frexp(nudged, &exponent);
    const double gap =
        std::ldexp(1., (exponent > 3 - MaxExponent ? exponent : 3 - MaxExponent) - Digits);
    return gap * (a < b ? std::ceil(nudged / gap) : std::floor(nudged / gap));
  }
};
using NextFloat16 = NextHalf<11, 16>;
using NextBFloat16 = NextHalf<8, 128>;

struct Ldexp : Real<2> {
  static constexpr std::string_view kName = "ldexp";
  WHERRY_FORMULA auto of(auto x, auto exponent) {
    if (!std::isfinite(exponent)) return x * std::exp2(exponent);
    const auto whole = std::ceil(exponent);
    const int bounded = static_cast<int>(whole > 4096 ? 4096 : whole < -4096 ? -4096 : whole);
    return std::ldexp(x * std::exp2(exponent - whole), bounded);
  }
};

/// The exponent that `frexp` gives.
struct Exponent : Formula<1, Types::kFloating> {
  static constexpr std::string_view kName = "exponent";
  WHERRY_FORMULA int of(auto x) {
    int exponent = 0;
    if (std::isfinite(x)) std::frexp(x, &exponent);
    return exponent;
  }
};

struct Gcd : Formula<2, Types::kIntegral> {
  static constexpr std::string_view kName = "gcd";
  WHERRY_FORMULA std::uint64_t size(int64_t a) { return a < 0 ? 0 - std::uint64_t(a) : a; }
  WHERRY_FORMULA std::uint64_t of(int64_t a, int64_t b) {
    std::uint64_t first = size(a);
    for (std::uint64_t second = size(b); second != 0;) {
      const std::uint64_t rest = first % second;
      first = second;
      second = rest;
    }
    return first;
  }
};

struct Lcm : Formula<2, Types::kIntegral> {
  static constexpr std::string_view kName = "lcm";
  WHERRY_FORMULA std::uint64_t of(int64_t a, int64_t b) {
    return a == 0 ? 0 : Gcd::size(a) / Gcd::of(a, b) * Gcd::size(b);
  }
};

// A negative count shifts every bit out, as a large one does.

struct LeftShift : Formula<2, Types::kIntegral> {
  static constexpr std::string_view kName = "left_shift";
  WHERRY_FORMULA std::uint64_t of(std::uint64_t a, std::uint64_t count) {
    return count < 64 ? a << count : 0;
  }
};

struct RightShift : Formula<2, Types::kIntegral> {
  static constexpr std::string_view kName = "right_shift";
  WHERRY_FORMULA int64_t of(int64_t a, std::uint64_t count) {
    return a >> (count < 64 ? count : 63);
  }
};

struct Erfc : Real<1> {
  static constexpr std::string_view kName = "erfc";
  WHERRY_FORMULA auto forward(auto x) {
    const auto a = where(math::abs(x) > 11, 11, math::abs(x));
    const auto tail = math::times_exp_of_square<-1>(math::fitted_erfcx(a), a);
    return where(x < 0, 2 - tail, where(x == 0, 1, tail));
  }
  WHERRY_FORMULA double of(double x) { return std::erfc(x); }
};

struct Erfcx : Real<1> {
  static constexpr std::string_view kName = "erfcx";
  WHERRY_FORMULA auto covers(auto x) { return (x > -9) & (x < 1e30); }
  WHERRY_FORMULA auto forward(auto x) {
    const auto mirrored = math::fitted_erfcx(math::abs(x));
    const auto below = math::times_exp_of_square<1>(2, -x) - mirrored;
    return where(x < 0, below, where(x == 0, 1, mirrored));
  }
  WHERRY_FORMULA double of(double x) { return math::erfcx(x); }
};

struct LogNdtr : Real<1> {
  static constexpr std::string_view kName = "log_ndtr";
  WHERRY_FORMULA double of(double x) { return math::log_ndtr(x); }
};

struct Erfinv : Real<1> {
  static constexpr std::string_view kName = "erfinv";
  WHERRY_FORMULA auto forward(auto x) { return x * ratio(-math::log((1 - x) * (1 + x))); }
  WHERRY_FORMULA auto ratio(auto w) {
    const auto tail = where(w == math::kInf, w, math::erfinv_ratio_in_tail(math::sqrt(w)));
    return where(w < math::kErfinvSeam, math::erfinv_ratio_in_centre(w), tail);
  }
  WHERRY_FORMULA double of(double x) { return math::erfinv(x); }
};

struct Ndtr : Real<1> {
  static constexpr std::string_view kName = "ndtr";
  WHERRY_FORMULA auto forward(auto x) { return 0.5 * Erfc::forward(-math::kSqrtHalf * x); }
  WHERRY_FORMULA double of(double x) { return 0.5 * std::erfc(-math::kSqrtHalf * x); }
};

struct Ndtri : Real<1> {
  static constexpr std::string_view kName = "ndtri";
  WHERRY_FORMULA auto forward(auto p) {
    const auto w = -math::log(4 * p * (1 - p));
    const auto is_far = (w > 16) & (w < math::kInf);
    const auto ratio =
        where(is_far, math::erfinv_ratio_in_far_tail(math::sqrt(w)), Erfinv::ratio(w));
    return math::kSqrtTwo * (2 * p - 1) * ratio;
  }
  WHERRY_FORMULA double of(double p) { return math::ndtri(p); }
};

struct Digamma : Real<1> {
  static constexpr std::string_view kName = "digamma";
  WHERRY_FORMULA auto forward(auto x) {
    const auto y = where(x < 0, 1 - x, x);
    // Five steps up, the asymptotic series will do. The last four are summed in pairs.
    const auto is_low = y < 5;
    const auto pair = (y + 1) * (y + 4);
    const auto steps = 1 / y + (2 * y + 5) * (2 * pair + 2) / (pair * (pair + 2));
    const auto z = where(is_low, y + 5, y);
    const auto r = 1 / z;
    const auto tail = r * (0.5 + r * math::horner(r * r, 1. / 12, -1. / 120, 1. / 252));
    const auto result = math::log(z) - tail - where(is_low, steps, 0);
    const auto angle = math::kPi * (x - math::round(x));
    const auto reflected = result - math::kPi * math::cos(angle) / math::sin(angle);
    return where(x < 0, where(angle == 0, math::kNan, reflected), result);
  }
  WHERRY_FORMULA double of(double x) { return math::digamma(x); }
};

struct Trigamma : Real<1> {
  static constexpr std::string_view kName = "trigamma";
  WHERRY_FORMULA auto covers(auto x) { return x >= 0; }
  WHERRY_FORMULA auto forward(auto x) {
    // Four steps up, the asymptotic series will do.
    const auto r = 1 / (x + 4);
    auto sum = r * (1 + r * (0.5 + r * math::horner(r * r, 1. / 6, -1. / 30, 1. / 42, -1. / 30)));
    sum = sum + 1 / Square::forward(x + 3) + 1 / Square::forward(x + 2);
    return sum + 1 / Square::forward(x + 1) + 1 / Square::forward(x);
  }
  WHERRY_FORMULA double of(double x) { return math::trigamma(x); }
};

struct Lgamma : Real<1> {
  static constexpr std::string_view kName = "lgamma";
  WHERRY_FORMULA auto covers(auto x) { return x >= 0; }
  WHERRY_FORMULA auto forward(auto x) { return math::fitted_log_gamma(x); }
  WHERRY_FORMULA auto of(auto x) { return math::log_gamma(x); }
};

struct Polygamma : Real<2> {
  static constexpr std::string_view kName = "polygamma";
  WHERRY_FORMULA double of(double x, double order) { return math::polygamma(x, order); }
};

struct Zeta : Real<2> {
  static constexpr std::string_view kName = "zeta";
  WHERRY_FORMULA double of(double s, double q) { return math::zeta(s, q); }
};

template <bool Upper>
struct IncompleteGamma : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = Upper ? "igammac" : "igamma";
  template <class T>
  WHERRY_FORMULA double of(T a, T x) {
    return math::incomplete_gamma(a, x, Upper,
                                  std::is_same_v<T, float> ? 0x1p-26 : math::kNegligible);
  }
};

/// The modified Bessel function of the first kind, perhaps `Scaled` by exp(-|x|).
template <int Order, bool Scaled>
struct BesselI : Real<1> {
  static constexpr std::string_view kName =
      Order == 0 ? (Scaled ? "i0e" : "i0") : (Scaled ? "i1e" : "i1");
  WHERRY_FORMULA auto forward(auto x) {
    const auto size = math::abs(x);
    auto near = math::bessel_i_near_zero<Order>(x);
    auto far = math::scaled_bessel_i_far_out<Order>(size);
    if constexpr (Scaled) {
      near = near * math::exp(-size);
    } else {
      // In halves, since the exponential overflows before the product does.
      const auto half = math::exp(0.5 * size);
      far = where(size == math::kInf, size, far * half * half);
    }
    return where(size < math::kModifiedSeam, near, Order == 0 ? far : where(x < 0, -far, far));
  }
  WHERRY_FORMULA double of(double x) { return math::bessel_i(Order, x, Scaled); }
};
using I0 = BesselI<0, false>;
using I0e = BesselI<0, true>;
using I1 = BesselI<1, false>;
using I1e = BesselI<1, true>;

template <int Order>
struct BesselJ : Real<1> {
  static constexpr std::string_view kName = Order == 0 ? "j0" : "j1";
  WHERRY_FORMULA auto covers(auto x) { return math::abs(x) < math::kInf; }
  WHERRY_FORMULA auto forward(auto x) {
    const auto far = math::bessel_wave<Order, false>(math::abs(x));
    return where(math::abs(x) < math::kWaveSeam, math::bessel_j_near_zero<Order>(x),
                 Order == 0 ? far : where(x < 0, -far, far));
  }
  WHERRY_FORMULA double of(double x) { return Order == 0 ? ::j0(x) : ::j1(x); }
};

template <int Order>
struct BesselY : Real<1> {
  static constexpr std::string_view kName = Order == 0 ? "y0" : "y1";
  WHERRY_FORMULA auto covers(auto x) { return (x > 0) & (x < math::kInf); }
  WHERRY_FORMULA auto forward(auto x) {
    return where(x < math::kWaveSeam, math::bessel_y_near_zero<Order>(x),
                 math::bessel_wave<Order, true>(x));
  }
  WHERRY_FORMULA double of(double x) { return Order == 0 ? ::y0(x) : ::y1(x); }
};

template <int Order>
struct ScaledBesselK : Real<1> {
  static constexpr std::string_view kName = Order == 0 ? "k0e" : "k1e";
  WHERRY_FORMULA double of(double x) { return math::scaled_bessel_k(Order, x); }
};

template <class... Formulas>
struct List {};

// clang-format off
using All = List<
    AbsoluteError, Acosh, Angle, Asinh, Atanh, BernoulliLoss, BesselJ<0>, BesselJ<1>, BesselY<0>,
    BesselY<1>, Copysign, Digamma, Entr, Erfc, Erfcx, Erfinv, Exp2, Exponent, Fmax, Fmin, Frac, Gcd,
    Heaviside, HuberError, Hypot, I0, I0e, I1, I1e, IncompleteGamma<false>, IncompleteGamma<true>,
    Lcm, Ldexp, LeftShift, Lgamma, LogAddExp<false>, LogAddExp<true>, Logit, LogNdtr,
    ModulusOfParts, NanToNum, Ndtr, Ndtri, Nextafter, NextBFloat16, NextFloat16, Polygamma,
    PowMinusTwo, PowZero, ReplaceNan, RightShift, RoundScaled<false>, RoundScaled<true>,
    ScaledBesselK<0>, ScaledBesselK<1>, ScaledUnlessZero, Sinc, SmoothL1Error, SquaredError,
    Trigamma, WeightedLogisticLoss, Xlog1py, Xlogy, Zeta>;
// clang-format on

template <class F, class... Numbers>
concept TakesNumbers = requires(Numbers... numbers) {
  F::of(numbers...);
};

/// Whether `F` is computed in T by `of`. `Value` is the device's value for `forward`.
template <class F, class T, class Value>
constexpr bool kIsScalar = [] {
  if constexpr (!TakesNumbers<F, T> && !TakesNumbers<F, T, T>) {
    return false;
  } else if constexpr (!std::is_same_v<T, float>) {
    return true;
  } else {
    return !requires(Value x) { F::forward(x); }
    &&!requires(Value x) { F::forward(x, x); };
  }
}();

template <class F, class T>
constexpr bool kRunsOn = std::is_floating_point_v<T> ? kRunsOnFloats<F> : kRunsOnIntegers<F>;

}  // namespace wherry::formulas::special
