// The reduction behind `nansum`.
#pragma once

#include "ops/op.h"

namespace wherry::detail {

/// The sum of the floating values that are not NaN, by a kernel that the device must have.
Tensor sum_of_numbers(const Tensor& values, const Dims& dim, bool keepdim);

}  // namespace wherry::detail
