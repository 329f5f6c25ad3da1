// Mathematical functions of one operand.
#pragma once

#include "formulas/math.h"

namespace wherry::formulas {

struct Abs : Formula<1, Types::kNumeric> {
  static constexpr std::string_view kName = "abs";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::abs(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) {
    return where(x > 0, grad, where(x < 0, -grad, 0));
  }
};

struct Neg : Formula<1, Types::kNumeric> {
  static constexpr std::string_view kName = "neg";
  static constexpr Saves kSaves = Saves::kNothing;
  WHERRY_FORMULA auto forward(auto x) { return -x; }
  WHERRY_FORMULA auto backward(auto grad) { return -grad; }
};

struct Sign : Formula<1, Types::kAny> {
  static constexpr std::string_view kName = "sign";
  WHERRY_FORMULA auto forward(auto x) { return where(x > 0, 1, where(x < 0, -1, decltype(x)(0))); }
};

struct Square : Formula<1, Types::kToNumber> {
  static constexpr std::string_view kName = "square";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return x * x; }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad * (2 * x); }
};

struct Ceil : Formula<1, Types::kNumeric> {
  static constexpr std::string_view kName = "ceil";
  WHERRY_FORMULA auto forward(auto x) { return math::ceil(x); }
};

struct Floor : Formula<1, Types::kNumeric> {
  static constexpr std::string_view kName = "floor";
  WHERRY_FORMULA auto forward(auto x) { return math::floor(x); }
};

struct Round : Formula<1, Types::kNumeric> {
  static constexpr std::string_view kName = "round";
  WHERRY_FORMULA auto forward(auto x) { return math::round(x); }
};

struct Trunc : Formula<1, Types::kNumeric> {
  static constexpr std::string_view kName = "trunc";
  WHERRY_FORMULA auto forward(auto x) { return math::trunc(x); }
};

struct Reciprocal : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "reciprocal";
  static constexpr Saves kSaves = Saves::kOutput;
  WHERRY_FORMULA auto forward(auto x) { return 1 / x; }
  WHERRY_FORMULA auto backward(auto grad, auto y) { return -grad * (y * y); }
};

struct Sqrt : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "sqrt";
  static constexpr Saves kSaves = Saves::kOutput;
  WHERRY_FORMULA auto forward(auto x) { return math::sqrt(x); }
  WHERRY_FORMULA auto backward(auto grad, auto y) { return grad / (2 * y); }
};

struct Rsqrt : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "rsqrt";
  static constexpr Saves kSaves = Saves::kOutput;
  WHERRY_FORMULA auto forward(auto x) { return 1 / math::sqrt(x); }
  WHERRY_FORMULA auto backward(auto grad, auto y) { return -0.5 * grad * (y * y * y); }
};

struct Exp : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "exp";
  static constexpr Saves kSaves = Saves::kOutput;
  WHERRY_FORMULA auto forward(auto x) { return math::exp(x); }
  WHERRY_FORMULA auto backward(auto grad, auto y) { return grad * y; }
};

struct Expm1 : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "expm1";
  static constexpr Saves kSaves = Saves::kOutput;
  WHERRY_FORMULA auto forward(auto x) { return math::expm1(x); }
  WHERRY_FORMULA auto backward(auto grad, auto y) { return grad * (y + 1); }
};

struct Log : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "log";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::log(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad / x; }
};

struct Log1p : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "log1p";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::log1p(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad / (1 + x); }
};

struct Log2 : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "log2";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::log2(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad / (x * math::kLn2); }
};

struct Log10 : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "log10";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::log10(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad / (x * math::kLn10); }
};

struct Sin : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "sin";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::sin(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad * math::cos(x); }
};

struct Cos : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "cos";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::cos(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return -grad * math::sin(x); }
};

struct Tan : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "tan";
  static constexpr Saves kSaves = Saves::kOutput;
  WHERRY_FORMULA auto forward(auto x) { return math::tan(x); }
  WHERRY_FORMULA auto backward(auto grad, auto y) { return grad * (1 + y * y); }
};

struct Asin : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "asin";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::asin(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad / math::sqrt(1 - x * x); }
};

struct Acos : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "acos";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::acos(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return -grad / math::sqrt(1 - x * x); }
};

struct Atan : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "atan";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::atan(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad / (1 + x * x); }
};

struct Sinh : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "sinh";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::sinh(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad * math::cosh(x); }
};

struct Cosh : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "cosh";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::cosh(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) { return grad * math::sinh(x); }
};

struct Tanh : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "tanh";
  static constexpr Saves kSaves = Saves::kOutput;
  WHERRY_FORMULA auto forward(auto x) { return math::tanh(x); }
  WHERRY_FORMULA auto backward(auto grad, auto y) { return grad * (1 - y * y); }
};

struct Erf : Formula<1, Types::kToFloat> {
  static constexpr std::string_view kName = "erf";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto x) { return math::erf(x); }
  WHERRY_FORMULA auto backward(auto grad, auto x) {
    return grad * math::kTwoOverSqrtPi * math::exp(-x * x);
  }
};

}  // namespace wherry::formulas
