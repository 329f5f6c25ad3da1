// Sharing out work that runs along the middle axis of a dense [outer, n, inner] operand.
#pragma once

#include <algorithm>

#include "cpu/kernel.h"
#include "cpu/pool.h"

namespace wherry::cpu {

/// `width` adjacent columns of one [n, inner] matrix, starting at `column`.
struct Strip {
  static constexpr int64_t kMaxWidth = 128;

  int64_t outer;
  int64_t column;
  int64_t width;
};

/// Calls `visit(strip)` on strips that cover a non-empty `x`, on any threads.
template <class Visit>
void for_each_strip(Operand x, const Visit& visit) {
  constexpr int64_t kGrain = 1 << 13;
  const int64_t inner = x.size(2);
  const int64_t strips = (inner - 1) / Strip::kMaxWidth + 1;
  const int64_t grain = kGrain / (x.size(1) * std::min(inner, Strip::kMaxWidth)) + 1;
  parallel_for(x.size(0) * strips, grain, [&](int64_t begin, int64_t end) {
    for (int64_t at = begin; at < end; ++at) {
      const int64_t outer = strips == 1 ? at : at / strips;
      const int64_t column = (at - outer * strips) * Strip::kMaxWidth;
      visit(Strip{outer, column, std::min(inner - column, Strip::kMaxWidth)});
    }
  });
}

}  // namespace wherry::cpu
