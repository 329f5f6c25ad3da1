// Reductions that spare a pass over the input, in the notation of primitives.h. A device may lack
// them.
#pragma once

#include "tensor/primitive.h"

namespace wherry::primitives {

/// As kSum, of a floating x in which NaN counts as 0.
inline const Primitive kSumOfNumbers("sum_of_numbers");

/// dense floating x [n], n > 0 -> its kMin [] and its kMax [].
inline const Primitive kMinAndMax("min_and_max");

}  // namespace wherry::primitives
