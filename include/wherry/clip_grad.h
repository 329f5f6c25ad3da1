// Limiting the gradients of parameters, in place. Parameters with no gradient are skipped.
#pragma once

#include <vector>

#include "wherry/tensor.h"

namespace wherry::nn::utils {

/// Scales the gradients so that their joint norm is at most `max_norm`, and returns the norm that
/// they had. With `error_if_nonfinite`, a norm that is NaN or infinite throws and changes nothing.
Tensor clip_grad_norm_(const std::vector<Tensor>& parameters, double max_norm, double norm_type = 2,
                       bool error_if_nonfinite = false);

/// Clamps each element of the gradients to `[-clip_value, clip_value]`.
void clip_grad_value_(const std::vector<Tensor>& parameters, double clip_value);

}  // namespace wherry::nn::utils
