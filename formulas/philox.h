// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011), and how kernels draw from it.
//
// A block is a function of its index, so any thread or device can draw any element of a stream.
#pragma once

#include <cstdint>

#include "formulas/formula.h"

namespace wherry::formulas {

inline constexpr int kPhiloxRounds = 10;
inline constexpr int kPhiloxWords = 4;
inline constexpr std::uint32_t kPhiloxFirstMultiplier = 0xD2511F53U;
inline constexpr std::uint32_t kPhiloxSecondMultiplier = 0xCD9E8D57U;
inline constexpr std::uint32_t kPhiloxFirstKeyStep = 0x9E3779B9U;
inline constexpr std::uint32_t kPhiloxSecondKeyStep = 0xBB67AE85U;

/// The random numbers of one launch. For 32-bit draws, element i takes word i % 4 of block i / 4.
struct PhiloxStream {
  std::uint64_t seed;
  std::uint64_t offset;
};

struct PhiloxBlock {
  std::uint32_t words[kPhiloxWords];  // NOLINT(modernize-avoid-c-arrays): usable in device code.
};

/// The key is the seed and the counter is {index, offset}, each with its low word first.
WHERRY_INLINE constexpr PhiloxBlock philox_block(PhiloxStream stream, std::uint64_t index) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  const auto high = [](std::uint64_t value) { return static_cast<std::uint32_t>(value >> 32); };
  PhiloxBlock block = {{low(index), high(index), low(stream.offset), high(stream.offset)}};
  std::uint32_t first_key = low(stream.seed);
  std::uint32_t second_key = high(stream.seed);
  for (int round = 0; round < kPhiloxRounds; ++round) {
    const std::uint64_t first = std::uint64_t{kPhiloxFirstMultiplier} * block.words[0];
    const std::uint64_t second = std::uint64_t{kPhiloxSecondMultiplier} * block.words[2];
    block = {{high(second) ^ block.words[1] ^ first_key, low(second),
              high(first) ^ block.words[3] ^ second_key, low(first)}};
    first_key += kPhiloxFirstKeyStep;
    second_key += kPhiloxSecondKeyStep;
  }
  return block;
}

/// Which elements dropout keeps. Each takes one 32-bit draw, whatever its dtype.
struct DropoutRule {
  std::uint32_t threshold;
  double scale;  ///< What a kept element is multiplied by, after rounding to its wide dtype.

  /// `probability`, of dropping, is in [0, 1).
  WHERRY_INLINE constexpr explicit DropoutRule(double probability)
      : threshold(static_cast<std::uint32_t>(probability * 0x1p32)), scale(1 / (1 - probability)) {}

  WHERRY_INLINE constexpr bool keeps(std::uint32_t word) const { return word >= threshold; }
};

}  // namespace wherry::formulas
