// The functions of formulas/math.h that only elementwise kernels call: powers, remainders, and the
// rest of trigonometry. No lane's result depends on another lane.
#pragma once

#include "cpu/vector/math.h"
#include "formulas/integers.h"

namespace wherry::cpu::WHERRY_TARGET {

namespace approximation {

using Doubles = Vector<double>;

/// Floats take `formula` on two vectors of doubles, whose spare digits absorb every rounding and
/// whose range every overflow. Doubles, and a target with no vectors, take `exact`.
template <class T, class Formula>
WHERRY_INLINE Vector<T> in_doubles(Vector<T> a, Vector<T> b, [[maybe_unused]] Formula formula,
                                   [[maybe_unused]] std::type_identity_t<T (*)(T, T)> exact) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (std::is_same_v<T, float>) {
    const hn::Half<typename Vector<T>::Tag> half;
    const Doubles::Tag wide;
    const Doubles lower = formula(Doubles(hn::PromoteTo(wide, hn::LowerHalf(half, a.raw))),
                                  Doubles(hn::PromoteTo(wide, hn::LowerHalf(half, b.raw))));
    const Doubles upper = formula(Doubles(hn::PromoteTo(wide, hn::UpperHalf(half, a.raw))),
                                  Doubles(hn::PromoteTo(wide, hn::UpperHalf(half, b.raw))));
    return hn::Combine(typename Vector<T>::Tag(), hn::DemoteTo(half, upper.raw),
                       hn::DemoteTo(half, lower.raw));
  }
#endif
  return lane_by_lane(a, b, exact);
}

/// atan2 of floats, to ten digits.
WHERRY_INLINE Doubles angle(Doubles y, Doubles x) {
  using std::numbers::pi;
  static constexpr auto kSeries = [] {
    std::array<double, 11> terms = {};
    for (int i = 0; i < 11; ++i) terms[i] = (i % 2 == 0 ? 1. : -1.) / (2 * i + 1);
    return terms;
  }();
  // The bounds lie beyond all floats, and give infinities and zeros a quotient.
  const Doubles rise = at_most(y.abs(), 1e200);
  const Doubles run = at_least(at_most(x.abs(), 1e200), 1e-200);
  const auto is_steep = rise > run;
  const Doubles shorter = where(is_steep, run, rise);
  const Doubles longer = where(is_steep, rise, run);
  // Beyond an eighth of pi the angle is measured from the diagonal.
  const auto is_wide = shorter > longer * (std::numbers::sqrt2 - 1);
  const Doubles slope =
      where(is_wide, shorter - longer, shorter) / where(is_wide, shorter + longer, longer);
  const Doubles acute =
      mul_add(slope, polynomial(slope * slope, kSeries), where(is_wide, pi / 4, Doubles(0)));
  const Doubles in_quadrant = where(is_steep, pi / 2 - acute, acute);
  return with_sign_of(where(with_sign_of(Doubles(1), x) < 0, pi - in_quadrant, in_quadrant), y);
}

/// asin(x) = head + tail, for x up to a half. Beyond that it is pi / 2 - 2 (head + tail).
struct ArcSine {
  using Floats = Vector<float>;
  static constexpr float kHalfPi = Format<float>::kHalfPi[0];
  static constexpr float kHalfPiTail = Format<float>::kHalfPi[1];
  static constexpr auto kSeries = [] {
    std::array<float, 10> terms = {};
    double ratio = 1;
    for (int i = 1; i <= 10; ++i) {
      ratio *= (2. * i - 1) / (2 * i);
      terms[i - 1] = static_cast<float>(ratio / (2 * i + 1));
    }
    return terms;
  }();

  WHERRY_INLINE explicit ArcSine(Floats x) : is_far(x.abs() > 0.5) {
    const Floats square = where(is_far, mul_add(x.abs(), -0.5, 0.5), x * x);
    head = where(is_far, square.sqrt(), x.abs());
    tail = head * square * polynomial(square, kSeries);
  }

  WHERRY_INLINE static Floats asin(Floats x) {
    const ArcSine parts(x);
    const Floats far = mul_add(parts.head, -2, kHalfPi) - mul_add(parts.tail, 2, -kHalfPiTail);
    return with_sign_of(where(parts.is_far, far, parts.head + parts.tail), x);
  }

  WHERRY_INLINE static Floats acos(Floats x) {
    const ArcSine parts(x);
    const Floats small = with_sign_of(parts.head + parts.tail, x);
    const Floats far = 2 * where(x > 0, small, (small + kHalfPiTail) + kHalfPi);
    return where(parts.is_far, far, kHalfPi - (small - kHalfPiTail));
  }

  Mask<float> is_far;
  Floats head;
  Floats tail;
};

/// The tangent of a float below 2^30, to twelve digits, by Lambert's continued fraction.
WHERRY_INLINE Doubles tangent(Doubles x) {
  static constexpr std::array kAbove = {135135., -17325., 378., -1.};
  static constexpr std::array kBelow = {135135., -62370., 3150., -28.};
  const Doubles quarters = (x * (2 / std::numbers::pi)).round();
  Doubles rest = mul_add(quarters, -Format<double>::kHalfPi[0], x);
  rest = mul_add(quarters, -Format<double>::kHalfPi[1], rest);
  const Doubles above = rest * polynomial(rest * rest, kAbove);
  const Doubles below = polynomial(rest * rest, kBelow);
  const auto is_even = (0.5 * quarters).round() == 0.5 * quarters;
  return where(is_even, above, -below) / where(is_even, below, above);
}

WHERRY_INLINE Doubles hyperbolic_sine(Doubles x) {
  const Doubles grown = at_most(x.abs(), 100).expm1();
  return with_sign_of(0.5 * (grown + grown / (grown + 1)), x);
}

WHERRY_INLINE Doubles hyperbolic_cosine(Doubles x) {
  const Doubles grown = at_most(x.abs(), 100).exp();
  return mul_add(grown, 0.5, 0.5 / grown);
}

/// A power of a finite float above zero, to eight digits.
WHERRY_INLINE Doubles plain_power(Doubles base, Doubles exponent) {
  static constexpr auto kSeries = inverse_factorials<double, 8>(0, 1, 1);
  const Logarithm<double> parts(base);
  const Doubles bits = exponent * mul_add(parts.rest, std::numbers::log2e, parts.exponent);
  const Doubles bounded = at_least(at_most(bits, 200), -200);
  const Doubles whole = bounded.round();
  return polynomial((bounded - whole) * std::numbers::ln2, kSeries) * power_of_two(whole);
}

template <class T>
WHERRY_INLINE Vector<T> power(Vector<T> base, Vector<T> exponent) {
  const auto exact = [](T a, T b) { return std::pow(a, b); };
  if (kIsScalar || std::is_same_v<T, double>) return lane_by_lane(base, exponent, exact);
  constexpr T kNan = std::numeric_limits<T>::quiet_NaN();
  const Vector<T> size = base.abs();
  // At zero and infinity only the sign of the result's logarithm matters, and this has it.
  const Vector<T> limit = (size - 1) * exponent;
  const Vector<T> result =
      where((size > 0) & (size < kInfinity<T>), in_doubles(size, exponent, plain_power, exact),
            where(limit > 0, kInfinity<T>, where(limit < 0, 0, Vector<T>(kNan))));
  const auto is_whole = exponent.round() == exponent;
  const auto is_odd = is_whole & ((0.5 * exponent).round() != 0.5 * exponent);
  const auto is_complex = (base < 0) & (base > -kInfinity<T>)&~is_whole;
  const Vector<T> magnitude = where(size == 1, 1, result);
  return where(is_complex, kNan, where(is_odd, with_sign_of(magnitude, base), magnitude));
}

}  // namespace approximation

#define WHERRY_DEFINE_IN_DOUBLES(function, formula)                                         \
  template <class T>                                                                        \
  Vector<T> Vector<T>::function() const {                                                   \
    using namespace approximation;                                                          \
    return in_doubles(                                                                      \
        *this, *this,                                                                       \
        [](Doubles x, Doubles /*same*/) __attribute__((always_inline)) { return formula; }, \
        [](T x, T /*same*/) { return std::function(x); });                                  \
  }
WHERRY_DEFINE_IN_DOUBLES(atan, angle(x, 1))
WHERRY_DEFINE_IN_DOUBLES(cosh, hyperbolic_cosine(x))
WHERRY_DEFINE_IN_DOUBLES(sinh, hyperbolic_sine(x))
#undef WHERRY_DEFINE_IN_DOUBLES

template <class T>
Vector<T> Vector<T>::tan() const {
  using namespace approximation;
  const auto exact = [](T x, T /*same*/) { return std::tan(x); };
  if (!HWY_NATIVE_FMA || std::is_same_v<T, double>) return lane_by_lane(*this, *this, exact);
  const auto fitted = [](Doubles x, Doubles /*same*/) __attribute__((always_inline)) {
    return tangent(x);
  };
  const Vector result = where(*this == 0, *this, in_doubles(*this, *this, fitted, exact));
  const Mask<T> large = abs() >= 0x1p30;
  return large.any() ? where(large, lane_by_lane(*this, *this, exact), result) : result;
}

template <class T>
Vector<T> Vector<T>::asin() const {
  using namespace approximation;
  if constexpr (std::is_same_v<T, float> && !kIsScalar) return ArcSine::asin(*this);
  return lane_by_lane(*this, *this, [](T x, T /*same*/) { return std::asin(x); });
}

template <class T>
Vector<T> Vector<T>::acos() const {
  using namespace approximation;
  if constexpr (std::is_same_v<T, float> && !kIsScalar) return ArcSine::acos(*this);
  return lane_by_lane(*this, *this, [](T x, T /*same*/) { return std::acos(x); });
}

template <class T>
Vector<T> Vector<T>::log10() const {
  using namespace approximation;
  if constexpr (std::is_same_v<T, float> && !kIsScalar) {
    // log10(2) and log10(e), each with what rounding takes from it.
    constexpr double kExact[] = {std::numbers::ln2 / std::numbers::ln10, std::numbers::log10e};
    constexpr auto tail = [](double x) { return x - static_cast<float>(x); };
    const Logarithm<T> parts(*this);
    const Vector small = mul_add(parts.exponent, tail(kExact[0]), parts.rest * tail(kExact[1]));
    const Vector sum = mul_add(parts.exponent, kExact[0], mul_add(parts.rest, kExact[1], small));
    return Logarithm<T>::with_limits(*this, sum);
  }
  return lane_by_lane(*this, *this, [](T x, T /*same*/) { return std::log10(x); });
}

template <class T>
Vector<T> Vector<T>::atan2(Vector x) const {
  using namespace approximation;
  return in_doubles(*this, x, angle, [](T a, T b) { return std::atan2(a, b); });
}

// Padding lanes hold zeros, so dividing by zero must not trap either.
template <class T>
Vector<T> Vector<T>::whole_quotient(Vector divisor) const {
  using namespace approximation;
  // Doubles hold small integers exactly, and cannot round their quotient up to a whole number.
  constexpr T kSmall = T{1} << 50;
  const auto is_small = [](Vector x) { return (x < kSmall) & (x > -kSmall); };
  if (!kIsScalar && (is_small(*this) & is_small(divisor)).all()) {
    const Vector rounder = std::bit_cast<T>(kRounder<double>);
    const auto real = [&](Vector x) {
      return (x + rounder).template as<double>() - kRounder<double>;
    };
    const Doubles quotient = (real(*this) / real(divisor)).trunc();
    return where(divisor == 0, 0, (quotient + kRounder<double>).template as<T>() - rounder);
  }
  const auto quotient = [](T a, T b) { return b == 0 || b == -1 ? 0 : a / b; };
  return where(divisor == -1, -*this, lane_by_lane(*this, divisor, quotient));
}

template <class T>
Vector<T> Vector<T>::fmod(Vector divisor) const {
  using namespace approximation;
  if constexpr (kIsInteger) {
    return *this - *this / divisor * divisor;
  } else {
    // The rounded quotient is at most one too large, and the fused step leaves the rest exact.
    const Vector size = divisor.abs();
    const Vector times = (abs() / size).trunc();
    const Vector rest = mul_add(-times, size, abs());
    if (HWY_NATIVE_FMA && ((times < kFirstWhole<T>)&(size < kInfinity<T>)).all()) {
      return with_sign_of(where(rest < 0, rest + size, rest), *this);
    }
    return lane_by_lane(*this, divisor, [](T a, T b) { return std::fmod(a, b); });
  }
}

template <class T>
Vector<T> Vector<T>::pow(Vector exponent) const {
  using namespace approximation;
  const Vector x = *this;
  if constexpr (kIsInteger) {
    if ((exponent == 2).all()) return x * x;
    return lane_by_lane(x, exponent, formulas::integer_power);
  } else {
    // Squares, cubes and their derivatives are most of the powers that models take.
    const Vector square = x * x;
    if ((exponent == 3).all()) return square * x;
    if ((exponent == 2).all()) return square;
    if ((exponent == 1).all()) return x;
    if ((exponent == 0).all()) return 1;
    if ((exponent == -2).all()) return 1 / square;
    Vector result = power(x, exponent);
    result = where(exponent == 3, square * x, where(exponent == 2, square, result));
    result = where(exponent == 1, x, where(exponent == 0, 1, result));
    return where(exponent == -2, 1 / square, result);
  }
}

}  // namespace wherry::cpu::WHERRY_TARGET
