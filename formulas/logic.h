// Comparisons, and logical and bitwise operations.
#pragma once

#include "formulas/math.h"

namespace wherry::formulas {

struct Equal : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "eq";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a == b; }
};

struct NotEqual : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "ne";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a != b; }
};

struct Less : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "lt";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a < b; }
};

struct LessEqual : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "le";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a <= b; }
};

struct Greater : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "gt";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a > b; }
};

struct GreaterEqual : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "ge";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a >= b; }
};

struct IsNan : Formula<1, Types::kPredicate> {
  static constexpr std::string_view kName = "isnan";
  WHERRY_FORMULA auto forward(auto x) { return math::isnan(x); }
};

struct IsInf : Formula<1, Types::kPredicate> {
  static constexpr std::string_view kName = "isinf";
  WHERRY_FORMULA auto forward(auto x) { return (0 * x != 0) & ~math::isnan(x); }
};

struct IsFinite : Formula<1, Types::kPredicate> {
  static constexpr std::string_view kName = "isfinite";
  WHERRY_FORMULA auto forward(auto x) { return 0 * x == 0; }
};

struct LogicalNot : Formula<1, Types::kPredicate> {
  static constexpr std::string_view kName = "logical_not";
  WHERRY_FORMULA auto forward(auto x) { return x == 0; }
};

struct LogicalAnd : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "logical_and";
  WHERRY_FORMULA auto forward(auto a, auto b) { return (a != 0) & (b != 0); }
};

struct LogicalOr : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "logical_or";
  WHERRY_FORMULA auto forward(auto a, auto b) { return (a != 0) | (b != 0); }
};

struct LogicalXor : Formula<2, Types::kPredicate> {
  static constexpr std::string_view kName = "logical_xor";
  WHERRY_FORMULA auto forward(auto a, auto b) { return (a != 0) ^ (b != 0); }
};

struct BitwiseAnd : Formula<2, Types::kIntegral> {
  static constexpr std::string_view kName = "bitwise_and";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a & b; }
};

struct BitwiseOr : Formula<2, Types::kIntegral> {
  static constexpr std::string_view kName = "bitwise_or";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a | b; }
};

struct BitwiseXor : Formula<2, Types::kIntegral> {
  static constexpr std::string_view kName = "bitwise_xor";
  WHERRY_FORMULA auto forward(auto a, auto b) { return a ^ b; }
};

}  // namespace wherry::formulas
