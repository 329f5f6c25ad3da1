// What a random kernel draws from.
#pragma once

#include <optional>

#include "wherry/tensor.h"

namespace wherry::detail {

/// Steps the generator, or the default one, and returns the host int64 {seed, offset} for one
/// launch. Pass it with `on_host`. Call this after every check, so that a refusal takes no step.
Tensor next_stream(const std::optional<Generator>& generator);

}  // namespace wherry::detail
