// The losses that are worth one pass over memory.
#pragma once

#include <array>

#include "formulas/math.h"

namespace wherry::formulas {

/// Half the square of an error up to `delta`, and the tangent beyond.
struct Huber : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "huber";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto error, auto delta) {
    const auto size = math::abs(error);
    return where(size < delta, 0.5 * size * size, delta * (size - 0.5 * delta));
  }
  WHERRY_FORMULA auto backward(auto grad, auto error, auto delta) {
    return grad * where(error < -delta, -delta, where(error > delta, delta, error));
  }
};

/// The same, scaled so that the tangent's slope is 1.
struct SmoothL1 : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "smooth_l1";
  static constexpr Saves kSaves = Saves::kInput;
  WHERRY_FORMULA auto forward(auto error, auto beta) { return Huber::forward(error, beta) / beta; }
  WHERRY_FORMULA auto backward(auto grad, auto error, auto beta) {
    return Huber::backward(grad / beta, error, beta);
  }
};

/// The cross-entropy of `sigmoid(x)` against a probability. Its terms never cancel.
struct LogisticLoss : Formula<2, Types::kFloating> {
  static constexpr std::string_view kName = "logistic_loss";
  static constexpr std::array kSaves = {Saves::kBoth, Saves::kFirst};
  WHERRY_FORMULA auto forward(auto x, auto target) {
    return x * where(x < 0, -target, 1 - target) + math::log1p(math::exp(-math::abs(x)));
  }
  WHERRY_FORMULA auto backward_first(auto grad, auto x, auto target) {
    return grad * (math::sigmoid(x) - target);
  }
  WHERRY_FORMULA auto backward_second(auto grad, auto x, auto /*target*/) { return -grad * x; }
};

}  // namespace wherry::formulas
