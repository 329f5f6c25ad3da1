#include "wherry/normalization.h"

#include "ops/op.h"
#include "ops/twin.h"
#include "ops/widened.h"

namespace wherry {

using namespace detail;

namespace {

/// Half types may have float32 parameters, as in mixed-precision training.
void check_affine(const Tensor& parameter, const char* role, const Tensor& input,
                  const Shape& normalized_shape) {
  if (!parameter.defined()) return;
  check(parameter.shape() == normalized_shape, "the ", role, " has shape ", parameter.shape(),
        " but normalized_shape is ", normalized_shape);
  check(parameter.dtype() == input.dtype() || parameter.dtype() == wide(input.dtype()),
        "the input is ", input.dtype(), " but the ", role, " is ", parameter.dtype(),
        ". Convert one with to().");
}

Tensor composite_layer_norm(const Tensor& input, int64_t rank, const Tensor& weight,
                            const Tensor& bias, double eps) {
  Dims last;
  while (last.size() < rank) last.push_back(-1 - last.size());
  const Tensor values = widened(input);
  const Tensor centred = values - mean(values, last, true);
  Tensor result = centred * rsqrt(mean(centred * centred, last, true) + eps);
  if (weight.defined()) result = result * weight;
  if (bias.defined()) result = result + bias;
  return contiguous(to(result, input.dtype()));
}

/// The input as the kernels see it: a row for each group that is normalised.
Shape rows_of(const Shape& shape, int64_t rank) {
  const int64_t first = shape.size() - rank;
  return {product(shape, 0, first), product(shape, first, shape.size())};
}

/// A dense tensor in a kernel's shape, or nothing for nothing.
Tensor seen_as(const Tensor& tensor, const Shape& shape) {
  return !tensor.defined() || tensor.shape() == shape ? dense(tensor) : dense(tensor, shape);
}

void layer_norm_backward(Backward& pass, int64_t rank, double eps) {
  const Tensor input = pass.saved(0);
  const Tensor weight = pass.saved(1);
  if (Backward::is_recorded()) {
    pass.give(2, pass.grad());
    return give_through_twin(pass, {input, weight}, [&](const std::vector<Tensor>& saved) {
      return composite_layer_norm(saved[0], rank, saved[1], {}, eps);
    });
  }
  Tensor grads[3];
  for (int at = 0; at < 3; ++at) {
    if (pass.needs(at)) grads[at] = allocate(pass.input_shape(at), input.dtype(), input.device());
  }
  const Shape rows = rows_of(input.shape(), rank);
  launch(primitives::kLayerNormBackward,
         {seen_as(pass.grad(), rows), seen_as(input, rows), seen_as(weight, rows[1]), pass.saved(2),
          pass.saved(3)},
         {seen_as(grads[0], rows), seen_as(grads[1], rows[1]), seen_as(grads[2], rows[1])});
  for (int at = 0; at < 3; ++at) pass.give(at, std::move(grads[at]));
}

Tensor fused_layer_norm(const Tensor& input, int64_t rank, const Tensor& weight, const Tensor& bias,
                        double eps) {
  const Shape rows = rows_of(input.shape(), rank);
  Tensor result = allocate(input.shape(), input.dtype(), input.device());
  const Tensor means = allocate(Shape(rows[0]), wide(input.dtype()), input.device());
  const Tensor inverse_deviations = allocate_like(means);
  launch(primitives::kLayerNorm,
         {seen_as(input, rows), seen_as(weight, rows[1]), seen_as(bias, rows[1])},
         {seen_as(result, rows), means, inverse_deviations}, {eps});
  record({result}, {input, weight, bias}, {input, weight, means, inverse_deviations},
         [rank, eps](Backward& pass) { layer_norm_backward(pass, rank, eps); });
  return result;
}

}  // namespace

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  WHERRY_OP(layer_norm, input, normalized_shape, weight, bias, eps);
  check_floating(input);
  const int64_t rank = normalized_shape.size();
  check(rank > 0, "normalized_shape needs at least one size");
  check(rank <= input.dim() &&
            input.shape().slice(input.dim() - rank, input.dim()) == normalized_shape,
        "the input's shape ", input.shape(), " does not end in normalized_shape ",
        normalized_shape);
  check_affine(weight, "weight", input, normalized_shape);
  check_affine(bias, "bias", input, normalized_shape);
  if (input.numel() == 0 || !has_kernel(primitives::kLayerNorm, input.device())) {
    return composite_layer_norm(input, rank, weight, bias, eps);
  }
  const auto is_wider = [&](const Tensor& other) {
    return other.defined() && other.dtype() != input.dtype();
  };
  if (!is_wider(weight) && !is_wider(bias)) return fused_layer_norm(input, rank, weight, bias, eps);
  const auto widen = [](const Tensor& other) { return other.defined() ? widened(other) : other; };
  return to(fused_layer_norm(widen(input), rank, widen(weight), widen(bias), eps), input.dtype());
}

Tensor normalize(const Tensor& input, double p, const Dims& dim, double eps) {
  WHERRY_OP(normalize, input, p, dim, eps);
  const Tensor values = widened(input);
  return to(values / clamp_min(norm(values, p, dim, true), eps), input.dtype());
}

}  // namespace wherry
