// Elementwise activation functions. `relu`, `sigmoid` and `tanh` are in elementwise.h.
#pragma once

#include <cstdint>
#include <string_view>

#include "wherry/tensor.h"

namespace wherry {

/// `x` times the normal distribution function. `approximate` is "none" or "tanh".
Tensor gelu(const Tensor& input, std::string_view approximate = "none");
/// `x * sigmoid(x)`.
Tensor silu(const Tensor& input);
Tensor silu_(const Tensor& input);
/// `x` where it is positive, else `negative_slope * x`.
Tensor leaky_relu(const Tensor& input, double negative_slope = 0.01);
Tensor leaky_relu_(const Tensor& input, double negative_slope = 0.01);
/// `x` where it is positive, else `alpha * (exp(x) - 1)`.
Tensor elu(const Tensor& input, double alpha = 1);
Tensor elu_(const Tensor& input, double alpha = 1);
/// `log(1 + exp(beta * x)) / beta`, or `x` where `beta * x` exceeds the threshold.
Tensor softplus(const Tensor& input, double beta = 1, double threshold = 20);
/// `x` held between the bounds.
Tensor hardtanh(const Tensor& input, Scalar min_val = -1, Scalar max_val = 1);
Tensor hardtanh_(const Tensor& input, Scalar min_val = -1, Scalar max_val = 1);
/// `x` held between 0 and 6.
Tensor relu6(const Tensor& input);
/// `elu` with the slopes that keep a mean of 0 and a variance of 1 from layer to layer.
Tensor selu(const Tensor& input);
/// `x * tanh(softplus(x))`.
Tensor mish(const Tensor& input);
/// `relu6(x + 3) / 6`.
Tensor hardsigmoid(const Tensor& input);
/// `x * hardsigmoid(x)`.
Tensor hardswish(const Tensor& input);
/// `log(sigmoid(x))`, accurate even where the sigmoid underflows.
Tensor logsigmoid(const Tensor& input);
/// The first half along `dim`, times the sigmoid of the second.
Tensor glu(const Tensor& input, std::int64_t dim = -1);

}  // namespace wherry
