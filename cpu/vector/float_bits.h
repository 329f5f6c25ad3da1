// The rarer formulas that work on the bits of a float, which a formula's value does not offer.
#pragma once

#include "cpu/vector/math.h"
#include "formulas/special/list.h"

namespace wherry::cpu::WHERRY_TARGET {

/// Where `F` has a specialisation, its `forward` and `covers` take the place of `F::of`.
template <class F>
struct OnBits {};

/// It is exact on whole numbers.
template <>
struct OnBits<formulas::special::Exp2> {
  template <class T>
  WHERRY_FORMULA Vector<T> forward(Vector<T> x) {
    using namespace approximation;
    constexpr T kBound = T{1.5} * Format<T>::kBias;
    const Vector<T> bounded = at_least(at_most(x, kBound), -kBound);
    const Vector<T> whole = bounded.round();
    const Vector<T> rest = (bounded - whole) * math::kLn2;
    return scale(1 + mul_add(rest * rest, polynomial(rest, Format<T>::kExp), rest), whole);
  }
};

template <>
struct OnBits<formulas::special::Ldexp> {
  template <class T>
  WHERRY_FORMULA Mask<T> covers(Vector<T> /*x*/, Vector<T> exponent) {
    return exponent.abs() < approximation::Format<T>::kBias - 1;
  }
  template <class T>
  WHERRY_FORMULA Vector<T> forward(Vector<T> x, Vector<T> exponent) {
    return x * OnBits<formulas::special::Exp2>::forward(exponent);
  }
};

template <>
struct OnBits<formulas::special::Exponent> {
  template <class T>
  WHERRY_FORMULA Vector<T> forward(Vector<T> x) {
    using namespace approximation;
    constexpr int kShift = Format<T>::kFractionBits;
    const Vector<T> size = x.abs();
    const Mask<T> is_subnormal = size < std::numeric_limits<T>::min();
    using Words = Vector<typename Format<T>::Word>;
    const Vector<T> normal = where(is_subnormal, size * kFirstWhole<T>, size);
    const Words biased = hn::ShiftRight<kShift>(normal.template as<typename Words::Element>().raw);
    const Vector<T> first_whole = kFirstWhole<T>;
    const Vector<T> exponent =
        (biased.template as<T>() | first_whole) - (first_whole + (Format<T>::kBias - 1));
    return where((size > 0) & (size < math::kInf), where(is_subnormal, exponent - kShift, exponent),
                 0);
  }
};

template <>
struct OnBits<formulas::special::Nextafter> {
  template <class T>
  WHERRY_FORMULA Vector<T> forward(Vector<T> a, Vector<T> b) {
    using namespace approximation;
    const auto bits = a.template as<typename Format<T>::Word>();
    const Vector<T> moved =
        where((a < b) ^ (a > 0), (bits - 1).template as<T>(), (bits + 1).template as<T>());
    const Vector<T> least = with_sign_of(Vector<T>(std::numeric_limits<T>::denorm_min()), b);
    return where((a < b) | (a > b), where(a == 0, least, moved), where(a == b, b, a + b));
  }
};

}  // namespace wherry::cpu::WHERRY_TARGET
