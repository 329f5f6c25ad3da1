// Ops that give another look at the same storage. A write through a view changes its source, and
// is differentiable. Dimensions and positions count from the end when negative.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "wherry/tensor.h"

namespace wherry {

/// The same elements in another shape, where one size may be -1. Throws if that needs a copy.
Tensor view(const Tensor& input, const Shape& shape);
/// As `view`, but copies when it must. So do `flatten` and `unflatten`.
Tensor reshape(const Tensor& input, const Shape& shape);
/// Merges the dimensions from `start_dim` to `end_dim`, both included.
Tensor flatten(const Tensor& input, std::int64_t start_dim = 0, std::int64_t end_dim = -1);
/// Splits one dimension into `sizes`.
Tensor unflatten(const Tensor& input, std::int64_t dim, const Shape& sizes);
/// Drops the dimensions of size 1: all of them, or those among `dim`.
Tensor squeeze(const Tensor& input);
Tensor squeeze(const Tensor& input, const Dims& dim);
/// Inserts a dimension of size 1.
Tensor unsqueeze(const Tensor& input, std::int64_t dim);

/// Dimension `i` of the result is dimension `dims[i]` of the input.
Tensor permute(const Tensor& input, const Dims& dims);
Tensor transpose(const Tensor& input, std::int64_t dim0, std::int64_t dim1);
/// Moves some dimensions, and keeps the others in order.
Tensor movedim(const Tensor& input, const Dims& source, const Dims& destination);
/// Transposes a matrix, and leaves a vector or a number as it is.
Tensor t(const Tensor& input);

/// Repeats along new leading dimensions and those of size 1, with no copy. -1 keeps a size.
Tensor expand(const Tensor& input, const Shape& shape);
/// Expands all the tensors to their common shape.
std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors);

/// One position along `dim`, which is dropped.
Tensor select(const Tensor& input, std::int64_t dim, std::int64_t index);
/// `length` positions from `start`, all of which must exist.
Tensor narrow(const Tensor& input, std::int64_t dim, std::int64_t start, std::int64_t length);
/// Python's `start:end:step`, with a positive step.
Tensor slice(const Tensor& input, std::int64_t dim, std::optional<std::int64_t> start,
             std::optional<std::int64_t> end, std::int64_t step = 1);
/// Replaces two dimensions with a last one, along their diagonal or `offset` above it.
Tensor diagonal(const Tensor& input, std::int64_t offset = 0, std::int64_t dim1 = 0,
                std::int64_t dim2 = 1);

/// Pieces of `split_size`, the last perhaps shorter.
std::vector<Tensor> split(const Tensor& input, std::int64_t split_size, std::int64_t dim = 0);
std::vector<Tensor> split_with_sizes(const Tensor& input, const Shape& split_sizes,
                                     std::int64_t dim = 0);
/// At most `chunks` pieces of one size, the last perhaps shorter.
std::vector<Tensor> chunk(const Tensor& input, std::int64_t chunks, std::int64_t dim = 0);
/// Every position along `dim`, which is dropped.
std::vector<Tensor> unbind(const Tensor& input, std::int64_t dim = 0);

}  // namespace wherry
