// Formulas that pick one of their operands.
#pragma once

#include <array>

#include "formulas/math.h"

namespace wherry::formulas {

/// NaN wins, and a tie shares the gradient.
struct Maximum : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "maximum";
  static constexpr std::array kSaves = {Saves::kBoth, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b) { return where(math::is_number(a) & ~(a > b), b, a); }
  WHERRY_FORMULA auto backward_first(auto grad, auto a, auto b) {
    return where(a < b, 0, where(a == b, grad / 2, grad));
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto b) {
    return where(a > b, 0, where(a == b, grad / 2, grad));
  }
};

struct Minimum : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "minimum";
  static constexpr std::array kSaves = {Saves::kBoth, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto a, auto b) { return where(math::is_number(a) & ~(a < b), b, a); }
  WHERRY_FORMULA auto backward_first(auto grad, auto a, auto b) {
    return where(a > b, 0, where(a == b, grad / 2, grad));
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto a, auto b) {
    return where(a < b, 0, where(a == b, grad / 2, grad));
  }
};

/// Unlike Maximum, gives a tie's whole gradient to x.
struct ClampMin : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "clamp_min";
  static constexpr std::array kSaves = {Saves::kBoth, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto x, auto low) { return Maximum::forward(x, low); }
  WHERRY_FORMULA auto backward_first(auto grad, auto x, auto low) {
    return where(x >= low, grad, 0);
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto x, auto low) {
    return where(x < low, grad, 0);
  }
};

struct ClampMax : Formula<2, Types::kAny> {
  static constexpr std::string_view kName = "clamp_max";
  static constexpr std::array kSaves = {Saves::kBoth, Saves::kBoth};
  WHERRY_FORMULA auto forward(auto x, auto high) { return Minimum::forward(x, high); }
  WHERRY_FORMULA auto backward_first(auto grad, auto x, auto high) {
    return where(x <= high, grad, 0);
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto x, auto high) {
    return where(x > high, grad, 0);
  }
};

struct Clamp : Formula<3, Types::kAny> {
  static constexpr std::string_view kName = "clamp";
  static constexpr std::array kSaves = {Saves::kAll, Saves::kAll, Saves::kAll};
  WHERRY_FORMULA auto forward(auto x, auto low, auto high) {
    return Minimum::forward(Maximum::forward(x, low), high);
  }
  WHERRY_FORMULA auto backward_first(auto grad, auto x, auto low, auto high) {
    return where((x >= low) & (x <= high), grad, 0);
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto x, auto low, auto high) {
    return where((x < low) & (low < high), grad, 0);
  }
  WHERRY_FORMULA auto backward_third(auto grad, auto x, auto low, auto high) {
    return where((x > high) | (high < low), grad, 0);
  }
};

/// The condition is bool, so its derivative is never asked for.
struct Where : Formula<3, Types::kAny> {
  static constexpr std::string_view kName = "where";
  static constexpr std::array kSaves = {Saves::kNothing, Saves::kFirst, Saves::kFirst};
  WHERRY_FORMULA auto forward(auto condition, auto a, auto b) {
    return where(condition != 0, a, b);
  }
  WHERRY_FORMULA auto backward_first(auto grad, auto /*condition*/, auto /*a*/, auto /*b*/) {
    return 0 * grad;
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto condition, auto /*a*/, auto /*b*/) {
    return where(condition, grad, 0);
  }
  WHERRY_FORMULA auto backward_third(auto grad, auto condition, auto /*a*/, auto /*b*/) {
    return where(condition, 0, grad);
  }
};

}  // namespace wherry::formulas
