// Turning scores into probabilities.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// `exp(input)` over its sum along `dim`. With a `dtype`, the input is converted to it first.
Tensor softmax(const Tensor& input, std::int64_t dim, std::optional<Dtype> dtype = {});
/// The logarithm of `softmax`, accurate even where that underflows.
Tensor log_softmax(const Tensor& input, std::int64_t dim, std::optional<Dtype> dtype = {});

}  // namespace wherry
