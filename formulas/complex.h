// The complex arithmetic that devices fuse, over a generic value for each part.
#pragma once

#include <array>
#include <cmath>
#include <string_view>

#include "formulas/math.h"

namespace wherry::formulas {

template <class Value>
struct Complex {
  Value re;
  Value im;
};

/// The base of these formulas. It says of each operand whether it is complex or real.
template <bool... IsComplex>
struct Takes {
  static constexpr int kArity = sizeof...(IsComplex);
  static constexpr std::array<bool, kArity> kAreComplex = {IsComplex...};
  template <int Operand>
  static constexpr bool kIsComplex = kAreComplex[Operand];
};

struct ComplexOfParts : Takes<false, false> {
  static constexpr std::string_view kName = "complex_of_parts";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Value& re, const Value& im) {
    return {re, im};
  }
};

struct ComplexConjugate : Takes<true> {
  static constexpr std::string_view kName = "complex_conjugate";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& z) {
    return {z.re, -z.im};
  }
};

struct ComplexSum : Takes<true, true> {
  static constexpr std::string_view kName = "complex_sum";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& a, const Complex<Value>& b) {
    return {a.re + b.re, a.im + b.im};
  }
};

struct ComplexDifference : Takes<true, true> {
  static constexpr std::string_view kName = "complex_difference";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& a, const Complex<Value>& b) {
    return {a.re - b.re, a.im - b.im};
  }
};

struct ComplexTimesReal : Takes<true, false> {
  static constexpr std::string_view kName = "complex_times_real";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& z, const Value& factor) {
    return {z.re * factor, z.im * factor};
  }
};

struct ComplexOverReal : Takes<true, false> {
  static constexpr std::string_view kName = "complex_over_real";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& z, const Value& divisor) {
    return {z.re / divisor, z.im / divisor};
  }
};

struct ComplexProduct : Takes<true, true> {
  static constexpr std::string_view kName = "complex_product";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& a, const Complex<Value>& b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
};

/// `a + b * c`.
struct ComplexMulAdd : Takes<true, true, true> {
  static constexpr std::string_view kName = "complex_mul_add";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& a, const Complex<Value>& b,
                                        const Complex<Value>& c) {
    return ComplexSum::forward(a, ComplexProduct::forward(b, c));
  }
};

/// Smith's method: the divisor's larger part is taken out of it first, so nothing is squared.
struct ComplexQuotient : Takes<true, true> {
  static constexpr std::string_view kName = "complex_quotient";
  template <class Value>
  WHERRY_FORMULA Complex<Value> forward(const Complex<Value>& a, const Complex<Value>& b) {
    const auto is_flat = math::abs(b.re) >= math::abs(b.im);
    const Value larger = where(is_flat, b.re, b.im);
    const Value smaller = where(is_flat, b.im, b.re);
    const Value ratio = where(larger == 0, 0, smaller / larger);
    const Value scale = larger + smaller * ratio;
    const Value u = where(is_flat, 1, ratio);
    const Value v = where(is_flat, ratio, 1);
    return {(a.re * u + a.im * v) / scale, (a.im * u - a.re * v) / scale};
  }
};

/// Overflows or underflows only if the result does. An infinite part wins over a NaN.
struct ComplexModulus : Takes<true> {
  static constexpr std::string_view kName = "complex_modulus";
  template <class Value>
  WHERRY_FORMULA Value forward(const Complex<Value>& z) {
    const Value x = math::abs(z.re);
    const Value y = math::abs(z.im);
    const auto is_flat = x >= y;
    const Value larger = where(is_flat, x, y);
    const Value smaller = where(is_flat, y, x);
    const Value ratio = where(smaller == 0, 0, smaller / larger);
    return where((x == HUGE_VAL) | (y == HUGE_VAL), HUGE_VAL,
                 larger * math::sqrt(1 + ratio * ratio));
  }
};

/// Each of the formulas above, for a back end to make its kernels from.
// clang-format off
#define WHERRY_COMPLEX_FORMULAS(X) \
  X(ComplexOfParts)                \
  X(ComplexConjugate)              \
  X(ComplexSum)                    \
  X(ComplexDifference)             \
  X(ComplexTimesReal)              \
  X(ComplexOverReal)               \
  X(ComplexProduct)                \
  X(ComplexMulAdd)                 \
  X(ComplexQuotient)               \
  X(ComplexModulus)
// clang-format on

}  // namespace wherry::formulas
