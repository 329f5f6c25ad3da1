// The corners of integer arithmetic that C++ leaves open, and that every device fills alike.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "formulas/formula.h"

namespace wherry::formulas {

/// A floating value as an integer. One out of range gives what PyTorch gives on x86.
template <class To, class From>
WHERRY_INLINE To truncated(From value) {
  using Through =
      std::conditional_t<sizeof(To) < 8 && std::is_signed_v<To>, std::int32_t, std::int64_t>;
  constexpr auto kLowest = static_cast<From>(std::numeric_limits<Through>::min());
  return static_cast<To>(static_cast<Through>(std::fabs(value) < -kLowest ? value : kLowest));
}

/// See math::pow.
WHERRY_INLINE std::int64_t integer_power(std::int64_t base, std::int64_t exponent) {
  if (exponent < 0 && base != 1 && base != -1) return 0;
  std::uint64_t power = 1;
  auto square = static_cast<std::uint64_t>(base);
  for (auto bits = static_cast<std::uint64_t>(exponent); bits != 0; bits /= 2, square *= square) {
    if (bits % 2 == 1) power *= square;
  }
  return static_cast<std::int64_t>(power);
}

}  // namespace wherry::formulas
