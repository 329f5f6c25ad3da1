// Ops that copy elements into a new arrangement.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "wherry/tensor.h"

namespace wherry {

/// Joins tensors along a dimension that they have. Their dtypes promote.
Tensor cat(const std::vector<Tensor>& tensors, std::int64_t dim = 0);
/// Joins tensors of one shape along a new dimension.
Tensor stack(const std::vector<Tensor>& tensors, std::int64_t dim = 0);

/// Reverses the order along each of `dims`.
Tensor flip(const Tensor& input, const Dims& dims);
/// Tiles the tensor `repeats[i]` times along dimension i. Extra entries add leading dimensions.
Tensor repeat(const Tensor& input, const Shape& repeats);

/// Zeroes what lies above, or below, a diagonal of the last two dimensions.
Tensor tril(const Tensor& input, std::int64_t diagonal = 0);
Tensor tril_(const Tensor& input, std::int64_t diagonal = 0);
Tensor triu(const Tensor& input, std::int64_t diagonal = 0);
Tensor triu_(const Tensor& input, std::int64_t diagonal = 0);

}  // namespace wherry
