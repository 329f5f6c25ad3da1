// Ops that make a tensor itself what the view of the same name would be. They refuse a tensor that
// keeps a gradient, whose shape would no longer fit, and under `NoGradGuard` any that requires one.
#pragma once

#include <cstdint>

#include "wherry/tensor.h"

namespace wherry {

/// Each gives the input the shape and strides of the view of its name, and returns it.
Tensor squeeze_(const Tensor& input);
Tensor squeeze_(const Tensor& input, const Dims& dim);
Tensor unsqueeze_(const Tensor& input, std::int64_t dim);
Tensor transpose_(const Tensor& input, std::int64_t dim0, std::int64_t dim1);
Tensor t_(const Tensor& input);

}  // namespace wherry
