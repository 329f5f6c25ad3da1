// The primitives for the distances between two sets of points, in the notation of primitives.h. A
// device that lacks them gets a composite.
#pragma once

#include "tensor/primitive.h"

namespace wherry::primitives {

/// dense a [batch, features, m], dense b [batch, features, n], float32 or float64; p (a real: 1, 2
/// or infinity) -> dense [batch, m, n], the p-norm of each difference.
inline const Primitive kDistances("distances");

/// dense a [batch, m, features], dense b [batch, n, features], float32 or float64; p (a real: 0, 1,
/// 2 or infinity), upper -> dense [batch, m, n], the same. With `upper` it is 0 unless the column
/// is beyond the row.
inline const Primitive kRowDistances("row_distances");

}  // namespace wherry::primitives
