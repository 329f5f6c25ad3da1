// Single elements: their ranges, and reading and writing them in host memory.
#pragma once

#include <cstdint>

#include "wherry/dtype.h"
#include "wherry/scalar.h"

namespace wherry::detail {

/// The dtype in which a floating dtype is computed: float32 for the half types, else itself.
constexpr Dtype wide(Dtype dtype) {
  return dtype == kFloat16 || dtype == kBFloat16 ? kFloat32 : dtype;
}

/// The dtype that a number has on its own: bool, int64 or the default.
Dtype natural_dtype(Scalar value);

/// Whether a result of dtype `from` may be stored as `to`, which it may unless the category falls.
constexpr bool can_cast(Dtype from, Dtype to) { return category(from) <= category(to); }

/// Throws if `value` would wrap in `dtype`, or if a finite one would become infinite.
void check_fits(Scalar value, Dtype dtype);

Scalar load(const void* address, Dtype dtype);
/// An integer dtype must be able to hold the value.
void store(void* address, Dtype dtype, Scalar value);

/// The value that a floating dtype holds in place of `value`.
Scalar rounded(Scalar value, Dtype dtype);

}  // namespace wherry::detail
