#include "wherry/activations.h"

#include "formulas/activations.h"
#include "ops/apply_formula.h"
#include "ops/widened.h"

namespace wherry {

using namespace detail;

namespace {

/// A real parameter would otherwise promote an integer input.
const Tensor& floating(const Tensor& input) {
  check_floating(input);
  return input;
}

void check_bounds(Scalar low, Scalar high) {
  check<ValueError>(low.to<double>() <= high.to<double>(), "min_val ", low, " exceeds max_val ",
                    high);
}

}  // namespace

Tensor gelu(const Tensor& input, std::string_view approximate) {
  WHERRY_OP(gelu, input, approximate);
  if (approximate == "none") return apply<formulas::Gelu>(input);
  check(approximate == "tanh", "approximate must be 'none' or 'tanh', not '", approximate, "'");
  return apply<formulas::GeluTanh>(input);
}

Tensor silu(const Tensor& input) {
  WHERRY_OP(silu, input);
  return apply<formulas::Silu>(input);
}

Tensor silu_(const Tensor& input) {
  WHERRY_OP(silu_, input);
  return apply_into<formulas::Silu>(input, input);
}

Tensor leaky_relu(const Tensor& input, double negative_slope) {
  WHERRY_OP(leaky_relu, input, negative_slope);
  return apply<formulas::LeakyRelu>(floating(input), Scalar(negative_slope));
}

Tensor leaky_relu_(const Tensor& input, double negative_slope) {
  WHERRY_OP(leaky_relu_, input, negative_slope);
  return apply_into<formulas::LeakyRelu>(input, floating(input), Scalar(negative_slope));
}

Tensor elu(const Tensor& input, double alpha) {
  WHERRY_OP(elu, input, alpha);
  return apply<formulas::Elu>(floating(input), Scalar(alpha));
}

Tensor elu_(const Tensor& input, double alpha) {
  WHERRY_OP(elu_, input, alpha);
  return apply_into<formulas::Elu>(input, floating(input), Scalar(alpha));
}

Tensor softplus(const Tensor& input, double beta, double threshold) {
  WHERRY_OP(softplus, input, beta, threshold);
  return apply<formulas::Softplus>(floating(input), Scalar(beta), Scalar(threshold));
}

Tensor hardtanh(const Tensor& input, Scalar min_val, Scalar max_val) {
  WHERRY_OP(hardtanh, input, min_val, max_val);
  check_bounds(min_val, max_val);
  return to(apply<formulas::Hardtanh>(input, min_val, max_val), input.dtype());
}

Tensor hardtanh_(const Tensor& input, Scalar min_val, Scalar max_val) {
  WHERRY_OP(hardtanh_, input, min_val, max_val);
  check_bounds(min_val, max_val);
  if (!input.is_floating_point()) return copy_(input, hardtanh(input, min_val, max_val));
  return apply_into<formulas::Hardtanh>(input, input, min_val, max_val);
}

Tensor relu6(const Tensor& input) {
  WHERRY_OP(relu6, input);
  return hardtanh(input, 0, 6);
}

Tensor selu(const Tensor& input) {
  WHERRY_OP(selu, input);
  constexpr double kAlpha = 1.6732632423543772;
  constexpr double kScale = 1.0507009873554805;
  return to(kScale * elu(widened(input), kAlpha), input.dtype());
}

Tensor mish(const Tensor& input) {
  WHERRY_OP(mish, input);
  const Tensor values = widened(input);
  return to(values * tanh(softplus(values)), input.dtype());
}

Tensor hardsigmoid(const Tensor& input) {
  WHERRY_OP(hardsigmoid, input);
  return to(relu6(widened(input) + 3) / 6, input.dtype());
}

Tensor hardswish(const Tensor& input) {
  WHERRY_OP(hardswish, input);
  const Tensor values = widened(input);
  return to(values * hardsigmoid(values), input.dtype());
}

Tensor logsigmoid(const Tensor& input) {
  WHERRY_OP(logsigmoid, input);
  // Below -40 the result is x to the last bit of a double, and above it exp(-x) fits a float.
  return softplus(contiguous(input), /*beta=*/-1, /*threshold=*/40);
}

Tensor glu(const Tensor& input, int64_t dim) {
  WHERRY_OP(glu, input, dim);
  check(input.dim() > 0, "the input needs a dimension to halve");
  const int64_t half = input.size(dim) / 2;
  check(input.size(dim) == 2 * half, "dimension ", dim, " of shape ", input.shape(),
        " is odd, so it cannot be halved");
  const std::vector<Tensor> halves = split_with_sizes(widened(input), {half, half}, dim);
  return to(halves[0] * sigmoid(halves[1]), input.dtype());
}

}  // namespace wherry
