// Philox for many blocks at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "cpu/vector/vector.h"
#include "formulas/philox.h"

namespace wherry::cpu::WHERRY_TARGET {

#if HWY_TARGET != HWY_SCALAR
/// The two keys of each round, in every lane.
struct RoundKeys {
  explicit RoundKeys(std::uint64_t seed) {
    for (std::uint64_t round = 0; round < formulas::kPhiloxRounds; ++round) {
      first[round] = seed + round * formulas::kPhiloxFirstKeyStep;
      second[round] = (seed >> 32) + round * formulas::kPhiloxSecondKeyStep;
    }
  }

  Vector<std::uint64_t> first[formulas::kPhiloxRounds];
  Vector<std::uint64_t> second[formulas::kPhiloxRounds];
};

/// Writes `Groups` vectors of blocks. A round waits for the one before, so groups take turns.
template <int Groups>
WHERRY_INLINE void draw_vectors(const RoundKeys& keys, std::uint64_t offset, std::uint64_t first,
                                std::uint32_t* words) {
  // A lane holds one word in its low half. The high half is ignored until the end.
  using Lanes = Vector<std::uint64_t>;
  const Lanes::Tag tag;
  const auto times = [](Lanes word, std::uint32_t multiplier) -> Lanes {
    return hn::MulEven(word.as<std::uint32_t>().raw, Vector<std::uint32_t>(multiplier).raw);
  };
  const auto high = [](Lanes value) -> Lanes { return hn::ShiftRight<32>(value.raw); };
  const auto join = [](Lanes low, Lanes next) {
    return ((low & 0xFFFFFFFFU) | Lanes(hn::ShiftLeft<32>(next.raw))).raw;
  };
  // Even lanes take the first half of the blocks, so that interleaving leaves them all in order.
  static constexpr auto kSteps = [] {
    std::array<std::uint64_t, Lanes::kLanes> steps = {};
    for (int i = 0; i < Lanes::kLanes; ++i) steps[i] = i / 2 + i % 2 * Lanes::kLanes / 2;
    return steps;
  }();

  std::array<Lanes, formulas::kPhiloxWords> blocks[Groups];
#pragma GCC unroll 4
  for (int group = 0; group < Groups; ++group) {
    const Lanes index = Lanes::load(kSteps.data()) + (first + group * Lanes::kLanes);
    blocks[group] = {index, high(index), offset, offset >> 32};
  }
#pragma GCC unroll 10
  for (std::uint64_t round = 0; round < formulas::kPhiloxRounds; ++round) {
#pragma GCC unroll 4
    for (auto& block : blocks) {
      const Lanes left = times(block[0], formulas::kPhiloxFirstMultiplier);
      const Lanes right = times(block[2], formulas::kPhiloxSecondMultiplier);
      block = {high(right) ^ (block[1] ^ keys.first[round]), right,
               high(left) ^ (block[3] ^ keys.second[round]), left};
    }
  }
#pragma GCC unroll 4
  for (const auto& block : blocks) {
    const auto front = join(block[0], block[1]);
    const auto back = join(block[2], block[3]);
    Lanes(hn::InterleaveLower(tag, front, back)).as<std::uint32_t>().store(words);
    Lanes(hn::InterleaveUpper(tag, front, back))
        .as<std::uint32_t>()
        .store(words + 2 * Lanes::kLanes);
    words += Lanes::kLanes * formulas::kPhiloxWords;
  }
}
#endif

/// Writes the words of `count` blocks of the stream, from the block at index `first` on.
inline void draw_blocks(formulas::PhiloxStream stream, std::uint64_t first, int64_t count,
                        std::uint32_t* words) {
  int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  constexpr int64_t kLanes = Vector<std::uint64_t>::kLanes;
  if (count >= kLanes) {
    const RoundKeys keys(stream.seed);
    for (; done + 3 * kLanes <= count; done += 3 * kLanes) {
      draw_vectors<3>(keys, stream.offset, first + done, words + done * formulas::kPhiloxWords);
    }
    for (; done + kLanes <= count; done += kLanes) {
      draw_vectors<1>(keys, stream.offset, first + done, words + done * formulas::kPhiloxWords);
    }
  }
#endif
  for (; done < count; ++done) {
    std::copy_n(formulas::philox_block(stream, first + done).words, formulas::kPhiloxWords,
                words + done * formulas::kPhiloxWords);
  }
}

}  // namespace wherry::cpu::WHERRY_TARGET
