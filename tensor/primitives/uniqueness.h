// The primitives that find what is repeated, in the notation of primitives.h. A device that lacks
// them gets composites.
#pragma once

#include "tensor/primitive.h"

namespace wherry::primitives {

/// x [m, n], float32, float64 or int64 -> dense int64 [n]: for each column, how many distinct ones
/// come before it when they are compared from the top. NaN is the largest value and equals none, so
/// two columns that first differ in both having one keep their order.
inline const Primitive kRankColumns("rank_columns");

/// dense bool starts [n] -> dense int64 [n], one less than the count of true ones so far.
inline const Primitive kNumberRuns("number_runs");

}  // namespace wherry::primitives
