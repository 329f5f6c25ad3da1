// Ops that order elements along a dimension. NaN is larger than every number, and of equal
// elements the earlier comes first.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// The elements in order along `dim`, and where each came from.
ValuesAndIndices sort(const Tensor& input, std::int64_t dim = -1, bool descending = false);
/// Those positions alone.
Tensor argsort(const Tensor& input, std::int64_t dim = -1, bool descending = false);
/// The `k` largest elements in falling order, or the smallest in rising order.
ValuesAndIndices topk(const Tensor& input, std::int64_t k, std::int64_t dim = -1,
                      bool largest = true);

/// The first extreme along `dim`, which alone gets the gradient. Here NaN wins in both directions.
ValuesAndIndices max(const Tensor& input, std::int64_t dim, bool keepdim = false);
ValuesAndIndices min(const Tensor& input, std::int64_t dim, bool keepdim = false);
/// Its position. With no `dim`, that in row-major order among all the elements.
Tensor argmax(const Tensor& input, std::optional<std::int64_t> dim = {}, bool keepdim = false);
Tensor argmin(const Tensor& input, std::optional<std::int64_t> dim = {}, bool keepdim = false);

/// Other names for `maximum` and `minimum`.
Tensor max(const Tensor& input, const Tensor& other);
Tensor min(const Tensor& input, const Tensor& other);

}  // namespace wherry
