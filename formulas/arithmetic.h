// Arithmetic on two or three operands.
#pragma once

#include <array>

#include "formulas/math.h"

namespace wherry::formulas {

struct Add : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "add";
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kNothing};
  WHERRY_FORMULA auto forward(auto a, auto b) { return a + b; }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto /*b*/) { return grad; }
  WHERRY_FORMULA auto backward_second(auto grad, auto /*a*/, auto /*b*/) { return grad; }
};

struct Sub : Formula<2, Types::kNumeric> {
  static constexpr std::string_view kName = "sub";
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kNothing};
  WHERRY_FORMULA auto forward(auto a, auto b) { return a - b; }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto /*b*/) { return grad; }
  WHERRY_FORMULA auto backward_second(auto grad, auto /*a*/, auto /*b*/) { return -grad; }
};

struct Mul : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "mul";
  static constexpr std::array kSaves = {Saves::kSecond, Saves::kFirst};
  WHERRY_FORMULA auto forward(auto a, auto b) { return a * b; }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto b) { return grad * b; }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto /*b*/) { return grad * a; }
};

struct MulAdd : Formula<3, Types::kAny> {
  static constexpr std::string_view kName = "mul_add";
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kThird, Saves::kSecond};
  WHERRY_FORMULA auto forward(auto a, auto b, auto c) { return a + b * c; }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto /*b*/, auto /*c*/) { return grad; }
  WHERRY_FORMULA auto backward_second(auto grad, auto /*a*/, auto /*b*/, auto c) {
    return grad * c;
  }
  WHERRY_FORMULA auto backward_third(auto grad, auto /*a*/, auto b, auto /*c*/) { return grad * b; }
};

struct Div : Formula<2, Types::kToFloat> {
  static constexpr std::string_view kName = "div";
  static constexpr std::array kSaves = {Saves::kSecond, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b) { return a / b; }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto b) { return grad / b; }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto b) { return -grad * (a / b / b); }
};

/// `a + value * b * c`.
struct AddProduct : Formula<4, Types::kAny> {
  static constexpr std::string_view kName = "add_product";
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kThird | Saves::kFourth,
                                        Saves::kSecond | Saves::kFourth};
  WHERRY_FORMULA auto forward(auto a, auto b, auto c, auto value) { return a + b * value * c; }
  WHERRY_FORMULA auto backward_first(auto grad, auto... /*operands*/) { return grad; }
  WHERRY_FORMULA auto backward_second(auto grad, auto /*a*/, auto /*b*/, auto c, auto value) {
    return grad * c * value;
  }
  WHERRY_FORMULA auto backward_third(auto grad, auto /*a*/, auto b, auto /*c*/, auto value) {
    return grad * (b * value);
  }
};

/// `a + value * b / c`.
struct AddQuotient : Formula<4, Types::kToFloat> {
  static constexpr std::string_view kName = "add_quotient";
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kThird | Saves::kFourth,
                                        Saves::kSecond | Saves::kThird | Saves::kFourth};
  WHERRY_FORMULA auto forward(auto a, auto b, auto c, auto value) { return a + b / c * value; }
  WHERRY_FORMULA auto backward_first(auto grad, auto... /*operands*/) { return grad; }
  WHERRY_FORMULA auto backward_second(auto grad, auto /*a*/, auto b, auto c, auto value) {
    return Div::backward_first(grad * value, b, c);
  }
  WHERRY_FORMULA auto backward_third(auto grad, auto /*a*/, auto b, auto c, auto value) {
    return Div::backward_second(grad * value, b, c);
  }
};

struct TruncDivide : Formula<2, Types::kNumeric> {
  static constexpr std::string_view kName = "trunc_divide";
  static constexpr bool kDivides = true;
  WHERRY_FORMULA auto forward(auto a, auto b) { return math::trunc(a / b); }
};

struct Fmod : Formula<2, Types::kNumeric> {
  static constexpr std::string_view kName = "fmod";
  static constexpr bool kDivides = true;
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b) { return math::fmod(a, b); }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto /*b*/) { return grad; }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto b) {
    return -grad * math::trunc(a / b);
  }
};

/// The remainder with the divisor's sign, as in Python.
struct Remainder : Formula<2, Types::kNumeric> {
  static constexpr std::string_view kName = "remainder";
  static constexpr bool kDivides = true;
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b) {
    const auto rest = math::fmod(a, b);
    return where((rest != 0) & ((rest < 0) ^ (b < 0)), rest + b, rest);
  }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto /*b*/) { return grad; }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto b) {
    return -grad * a.floor_divide(b);
  }
};

/// Agrees with Remainder, which `floor(a / b)` would not: 1 // 0.1 is 9.
struct FloorDivide : Formula<2, Types::kNumeric> {
  static constexpr std::string_view kName = "floor_divide";
  static constexpr bool kDivides = true;
  WHERRY_FORMULA auto forward(auto a, auto b) {
    const auto rest = math::fmod(a, b);
    const auto whole = math::round((a - rest) / b);
    const auto floored = where((rest != 0) & ((rest < 0) ^ (b < 0)), whole - 1, whole);
    const auto quotient = a / b;  // A zero result takes its sign.
    return where(b == 0, quotient, where(floored == 0, 0 * quotient, floored));
  }
};

struct Pow : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "pow";
  static constexpr std::array kSaves = {Saves::kBoth, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b) { return math::pow(a, b); }
  WHERRY_FORMULA auto backward_first(auto grad, auto a, auto b) {
    return where(b == 0, 0, grad * (b * math::pow(a, b - 1)));
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto b) {
    return grad * where((a == 0) & (b >= 0), 0, math::pow(a, b) * math::log(a));
  }
};

struct Atan2 : Formula<2, Types::kToFloat> {
  static constexpr std::string_view kName = "atan2";
  static constexpr std::array kSaves = {Saves::kBoth, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b) { return math::atan2(a, b); }
  WHERRY_FORMULA auto backward_first(auto grad, auto a, auto b) {
    return grad * b / squared_radius(a, b);
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto b) {
    return -grad * a / squared_radius(a, b);
  }
  /// One at the origin, so that the gradient there is zero.
  WHERRY_FORMULA auto squared_radius(auto a, auto b) {
    const auto total = a * a + b * b;
    return where(total == 0, 1, total);
  }
};

/// Starts from the nearer end, so that both ends are exact.
struct Lerp : Formula<3, Types::kFloating> {
  static constexpr std::string_view kName = "lerp";
  static constexpr std::array kSaves = {Saves::kThird, Saves::kThird, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b, auto weight) {
    return where(math::abs(weight) < 0.5, a + weight * (b - a), b - (b - a) * (1 - weight));
  }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*a*/, auto /*b*/, auto weight) {
    return grad * (1 - weight);
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto /*a*/, auto /*b*/, auto weight) {
    return grad * weight;
  }
  WHERRY_FORMULA auto backward_third(auto grad, auto a, auto b, auto /*weight*/) {
    return grad * (b - a);
  }
};

}  // namespace wherry::formulas
