// Philox for many blocks at once.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>

#include "cpu/vector/vector.h"
#include "formulas/philox.h"

namespace wherry::cpu::WHERRY_TARGET {

/// Writes the words of `count` blocks of the stream, from the block at index `first` on.
inline void draw_blocks(formulas::PhiloxStream stream, std::uint64_t first, int64_t count,
                        std::uint32_t* words) {
  int64_t done = 0;
#if HWY_TARGET != HWY_SCALAR
  // A lane holds one word in its low half. The high half is ignored until the end.
  using Lanes = Vector<std::uint64_t>;
  const Lanes::Tag tag;
  const auto times = [](Lanes word, std::uint32_t multiplier) -> Lanes {
    return hn::MulEven(word.as<std::uint32_t>().raw, Vector<std::uint32_t>(multiplier).raw);
  };
  const auto high = [](Lanes value) -> Lanes { return hn::ShiftRight<32>(value.raw); };
  const auto join = [](Lanes low, Lanes next) {
    return (low & 0xFFFFFFFFU) | Lanes(hn::ShiftLeft<32>(next.raw));
  };
  const Lanes steps = hn::Iota(tag, 0);
  for (; done + Lanes::kLanes <= count; done += Lanes::kLanes) {
    const Lanes index = steps + (first + done);
    std::array<Lanes, 4> block = {index, high(index), stream.offset, stream.offset >> 32};
#pragma GCC unroll 10
    for (std::uint64_t round = 0; round < formulas::kPhiloxRounds; ++round) {
      const Lanes left = times(block[0], formulas::kPhiloxFirstMultiplier);
      const Lanes right = times(block[2], formulas::kPhiloxSecondMultiplier);
      const Lanes first_key = stream.seed + round * formulas::kPhiloxFirstKeyStep;
      const Lanes second_key = (stream.seed >> 32) + round * formulas::kPhiloxSecondKeyStep;
      block = {high(right) ^ block[1] ^ first_key, right, high(left) ^ block[3] ^ second_key, left};
    }
    std::array<std::uint64_t, 2 * Lanes::kLanes> pairs;
    hn::StoreInterleaved2(join(block[0], block[1]).raw, join(block[2], block[3]).raw, tag,
                          pairs.data());
    std::memcpy(words + done * formulas::kPhiloxWords, pairs.data(), sizeof(pairs));
  }
#endif
  for (; done < count; ++done) {
    std::copy_n(formulas::philox_block(stream, first + done).words, formulas::kPhiloxWords,
                words + done * formulas::kPhiloxWords);
  }
}

}  // namespace wherry::cpu::WHERRY_TARGET
