// Strides that come from outside, and that no storage bounds.
#pragma once

#include <algorithm>
#include <cstdint>

#include "wherry/tensor_impl.h"

namespace wherry::detail {

/// A stride of an empty tensor, or of a dimension of size 1, places no element, so any is accepted.
/// Views still add and multiply it. This lowers one so large that they could overflow.
inline void tame_unused_strides(Layout& layout) {
  constexpr std::int64_t kLongestSpan = std::int64_t{1} << 52;
  const bool is_empty = std::ranges::find(layout.shape, 0) != layout.shape.end();
  for (std::int64_t dim = 0; dim < layout.shape.size(); ++dim) {
    const std::int64_t size = std::max<std::int64_t>(layout.shape[dim], 1);
    if (is_empty || size == 1) {
      layout.strides[dim] = std::min(layout.strides[dim], kLongestSpan / size);
    }
  }
}

}  // namespace wherry::detail
