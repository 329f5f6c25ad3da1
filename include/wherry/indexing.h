// Ops that read or write at positions that a tensor holds. An index is int64 or int32, and unless
// something else is said a negative position is an error. Where positions repeat, the last write
// stays, and additions happen in row-major order.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "wherry/index.h"
#include "wherry/tensor.h"

namespace wherry {

/// Python's `input[indices...]`, where positions count from the end when negative. The result is a
/// view unless a bool or a tensor with dimensions is among the indices. Integers act first. Index
/// tensors then broadcast, and their shape replaces their dimensions if those are adjacent, and
/// otherwise goes in front.
Tensor index(const Tensor& input, const std::vector<Index>& indices);
/// Python's `input[indices...] = values`, or with `accumulate` an addition for each time that an
/// element is picked. The values are converted, lose leading dimensions of size 1, and broadcast.
Tensor index_put(const Tensor& input, const std::vector<Index>& indices, const Operand& values,
                 bool accumulate = false);
Tensor index_put_(const Tensor& input, const std::vector<Index>& indices, const Operand& values,
                  bool accumulate = false);

/// The slices along `dim` at the positions of `index`, which has at most one dimension.
Tensor index_select(const Tensor& input, std::int64_t dim, const Tensor& index);
/// Adds `alpha` times slice i of `source` to slice `index[i]`.
Tensor index_add(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source,
                 Scalar alpha = 1);
Tensor index_add_(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source,
                  Scalar alpha = 1);
/// Overwrites slice `index[i]` with slice i of `source`.
Tensor index_copy(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& source);
Tensor index_copy_(const Tensor& input, std::int64_t dim, const Tensor& index,
                   const Tensor& source);
/// Fills slices with a number, or a tensor with no dimensions. Positions may count from the end.
Tensor index_fill(const Tensor& input, std::int64_t dim, const Tensor& index, const Operand& value);
Tensor index_fill_(const Tensor& input, std::int64_t dim, const Tensor& index,
                   const Operand& value);

/// For `dim` 1, `result[i][j] = input[i][index[i][j]]`. The index has the input's rank.
Tensor gather(const Tensor& input, std::int64_t dim, const Tensor& index);
/// For `dim` 1, `result[i][index[i][j]] = src[i][j]`, and the rest is the input's.
Tensor scatter(const Tensor& input, std::int64_t dim, const Tensor& index, const Operand& src);
Tensor scatter_(const Tensor& input, std::int64_t dim, const Tensor& index, const Operand& src);
/// As `scatter`, with `+=`.
Tensor scatter_add(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& src);
Tensor scatter_add_(const Tensor& input, std::int64_t dim, const Tensor& index, const Tensor& src);
/// As `gather`, but the other dimensions broadcast and positions may count from the end. With no
/// `dim` both tensors are flattened.
Tensor take_along_dim(const Tensor& input, const Tensor& indices,
                      std::optional<std::int64_t> dim = {});

/// The elements where the bool `mask` holds, after broadcasting, in one dimension.
Tensor masked_select(const Tensor& input, const Tensor& mask);
/// The int64 coordinates of the elements that differ from zero, one row each in row-major order.
Tensor nonzero(const Tensor& input);
/// The same as one tensor for each dimension.
std::vector<Tensor> where(const Tensor& condition);

/// Adds a last dimension of int64 zeros with a 1 at each class. -1 means the largest class plus 1.
Tensor one_hot(const Tensor& input, std::int64_t num_classes = -1);

/// The row of `weight` for each of `indices`. The row `padding_idx` gets no gradient. With
/// `max_norm`, the rows that are looked up are first shrunk in place to at most that norm. With
/// `scale_grad_by_freq`, a row's gradient is divided by the number of its uses.
Tensor embedding(const Tensor& indices, const Tensor& weight,
                 std::optional<std::int64_t> padding_idx = {}, std::optional<double> max_norm = {},
                 double norm_type = 2, bool scale_grad_by_freq = false);

}  // namespace wherry
