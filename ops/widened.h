// Computing on half types in float32.
#pragma once

#include "ops/op.h"

namespace wherry::detail {

/// A floating tensor in its wide dtype, so that a composite op rounds to a half type only once.
inline Tensor widened(const Tensor& input) {
  check_floating(input);
  return to(input, wide(input.dtype()));
}

}  // namespace wherry::detail
