// Ops that reduce the dimensions `dim`, or all of them. With `keepdim` those stay, with size 1.
#pragma once

#include <optional>

#include "wherry/tensor.h"

namespace wherry {

/// Integers and bools give int64. With a `dtype`, the input is converted to it first.
Tensor sum(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
           std::optional<Dtype> dtype = {});
Tensor prod(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
            std::optional<Dtype> dtype = {});
Tensor mean(const Tensor& input, const Dims& dim = {}, bool keepdim = false,
            std::optional<Dtype> dtype = {});

/// NaN wins, and ties share the gradient.
Tensor amax(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor amin(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor max(const Tensor& input);
Tensor min(const Tensor& input);

/// Whether all the elements, or any, differ from zero.
Tensor all(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor any(const Tensor& input, const Dims& dim = {}, bool keepdim = false);
Tensor count_nonzero(const Tensor& input, const Dims& dim = {});

/// The variance, divided by the count less `correction`, and its root. The root is `std` in Python
/// and as a method, but a function of that name would clash with the namespace.
Tensor var(const Tensor& input, const Dims& dim = {}, double correction = 1, bool keepdim = false);
Tensor stddev(const Tensor& input, const Dims& dim = {}, double correction = 1,
              bool keepdim = false);

/// The vector p-norm, where p may be 0 or infinite. Its gradient at zero is zero.
Tensor norm(const Tensor& input, double p = 2, const Dims& dim = {}, bool keepdim = false);

/// `log(sum(exp(input)))`, without overflow.
Tensor logsumexp(const Tensor& input, const Dims& dim, bool keepdim = false);

/// Sums down to a shape that broadcasts to the input's.
Tensor sum_to_size(const Tensor& input, const Shape& size);

}  // namespace wherry
