// Random positions. As in random.h, each op takes one step of its generator unless it is refused.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// The integers below `n` in random order. The dtype is int64 unless another is given.
Tensor randperm(std::int64_t n, const std::optional<Generator>& generator,
                TensorOptions options = {});
inline Tensor randperm(std::int64_t n, TensorOptions options = {}) {
  return randperm(n, std::nullopt, options);
}

/// `num_samples` int64 positions for a vector of weights, or for each row of a matrix. The weights
/// need not add up to 1, and a position of weight 0 is never drawn.
Tensor multinomial(const Tensor& input, std::int64_t num_samples, bool replacement = false,
                   const std::optional<Generator>& generator = {});

}  // namespace wherry
