// Checking a derivative against finite differences.
#pragma once

#include <functional>
#include <vector>

#include "wherry/tensor.h"

namespace wherry::autograd {

/// What a failed check throws.
struct GradcheckError : Error {
  using Error::Error;
};

/// The step of the differences, and the tolerances as `isclose` takes them.
struct GradcheckOptions {
  double eps = 1e-6;
  double atol = 1e-5;
  double rtol = 1e-3;
};

/// What is checked.
using TensorFunction = std::function<std::vector<Tensor>(const std::vector<Tensor>&)>;

/// Throws, naming the first entry of the Jacobian that central differences contradict. The inputs
/// that require grad are checked, and should be float64.
void gradcheck(const TensorFunction& function, const std::vector<Tensor>& inputs,
               GradcheckOptions options = {});

/// The same for the second derivative. Each output is weighted by one of `grad_outputs`, or by
/// fixed values if there are none.
void gradgradcheck(const TensorFunction& function, const std::vector<Tensor>& inputs,
                   const std::vector<Tensor>& grad_outputs = {}, GradcheckOptions options = {});

}  // namespace wherry::autograd
