// Running a model so that it leaves no mark.
#pragma once

#include <vector>

#include "absl/functional/function_ref.h"
#include "wherry/tensor.h"

namespace wherry::detail::program {

/// Calls `run`, and then, even if that throws, puts back the elements of `tensors` and the state of
/// each generator that this thread drew from. Only what is written is copied.
void rehearse(const std::vector<Tensor>& tensors, absl::FunctionRef<void()> run);

}  // namespace wherry::detail::program
