// Running totals along one dimension. Integers and bools give int64, unless a `dtype` is given.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// The sum of each element and those before it.
Tensor cumsum(const Tensor& input, std::int64_t dim, std::optional<Dtype> dtype = {});
/// The product of each element and those before it.
Tensor cumprod(const Tensor& input, std::int64_t dim, std::optional<Dtype> dtype = {});

}  // namespace wherry
