// Ops that repeat, shift or lay out elements in a pattern.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "wherry/tensor.h"

namespace wherry {

/// Shifts along each of `dims`, and what leaves at one end comes in at the other. With no `dims`,
/// shifts in row-major order.
Tensor roll(const Tensor& input, const Shape& shifts, const Dims& dims = {});

/// As `repeat`, but too few `dims` count from the last dimension.
Tensor tile(const Tensor& input, const Shape& dims);
/// Repeats each slice along `dim`, or each element of the flattened input. `repeats` is one count
/// for all, or a vector with one each. `output_size`, if given, must be the length that results.
Tensor repeat_interleave(const Tensor& input, const Operand& repeats,
                         std::optional<std::int64_t> dim = {},
                         std::optional<std::int64_t> output_size = {});
/// Each position i, `repeats[i]` times.
Tensor repeat_interleave(const Tensor& repeats);

/// The matrix with a vector on a diagonal, or a copy of that diagonal of a matrix.
Tensor diag(const Tensor& input, std::int64_t diagonal = 0);

/// Joins along the second dimension, or vectors end to end.
Tensor hstack(const std::vector<Tensor>& tensors);
/// Joins along the first dimension, taking a vector as a row.
Tensor vstack(const std::vector<Tensor>& tensors);

/// Views in one shape, where vector i runs along dimension i. "xy" swaps the first two dimensions.
std::vector<Tensor> meshgrid(const std::vector<Tensor>& tensors, std::string_view indexing = "ij");

}  // namespace wherry
