// Running totals along one dimension. Integers and bools give int64, unless a `dtype` is given.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/tensor.h"

namespace wherry {

Tensor cumsum(const Tensor& input, std::int64_t dim, std::optional<Dtype> dtype = {});
Tensor cumprod(const Tensor& input, std::int64_t dim, std::optional<Dtype> dtype = {});

}  // namespace wherry
