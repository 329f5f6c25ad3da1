#include "wherry/normalization.h"

#include <limits>

#include "ops/op.h"
#include "ops/twin.h"
#include "ops/widened.h"
#include "tensor/primitives/transformer.h"

namespace wherry {

using namespace detail;

namespace {

/// Layer normalisation or, if it does not centre, RMS normalisation.
struct RowNorm {
  int64_t rank;  ///< How many of the last dimensions are normalised together.
  double eps;
  bool centres;

  const Primitive& forward() const {
    return centres ? primitives::kLayerNorm : primitives::kRmsNorm;
  }
  const Primitive& backward() const {
    return centres ? primitives::kLayerNormBackward : primitives::kRmsNormBackward;
  }
};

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

Tensor composite_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, RowNorm norm) {
  Dims last;
  while (last.size() < norm.rank) last.push_back(-1 - last.size());
  const Tensor values = widened(input);
  const Tensor centred = norm.centres ? values - mean(values, last, true) : values;
  Tensor result = centred * rsqrt(mean(centred * centred, last, true) + norm.eps);
  // As in the kernel, a gradient then loses its mean before a small deviation magnifies it.
  if (norm.centres && !has_kernel(norm.forward(), input.device())) {
    result = result - mean(result, last, true);
  }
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

void norm_backward(Backward& pass, RowNorm norm) {
  const Tensor input = pass.saved(0);
  const Tensor weight = pass.saved(1);
  if (Backward::is_recorded()) {
    pass.give(2, pass.grad());
    return give_through_twin(pass, {input, weight}, [&](const std::vector<Tensor>& saved) {
      return composite_norm(saved[0], saved[1], {}, norm);
    });
  }
  Tensor grads[3];
  for (int at = 0; at < 3; ++at) {
    if (pass.needs(at)) grads[at] = allocate(pass.input_shape(at), input.dtype(), input.device());
  }
  const Shape rows = rows_of(input.shape(), norm.rank);
  launch(norm.backward(),
         {seen_as(pass.grad(), rows), seen_as(input, rows), seen_as(weight, rows[1]), pass.saved(2),
          pass.saved(3)},
         {seen_as(grads[0], rows), seen_as(grads[1], rows[1]), seen_as(grads[2], rows[1])});
  for (int at = 0; at < 3; ++at) pass.give(at, std::move(grads[at]));
}

Tensor fused_norm(const Tensor& input, const Tensor& weight, const Tensor& bias, RowNorm norm) {
  const Shape rows = rows_of(input.shape(), norm.rank);
  Tensor result = allocate(input.shape(), input.dtype(), input.device());
  const Tensor inverse_deviations = allocate(Shape(rows[0]), wide(input.dtype()), input.device());
  const Tensor means = norm.centres ? allocate_like(inverse_deviations) : Tensor();
  launch(norm.forward(), {seen_as(input, rows), seen_as(weight, rows[1]), seen_as(bias, rows[1])},
         {seen_as(result, rows), means, inverse_deviations}, {norm.eps});
  record({result}, {input, weight, bias}, {input, weight, means, inverse_deviations},
         [norm](Backward& pass) { norm_backward(pass, norm); });
  return result;
}

Tensor normalise_rows(const Tensor& input, const Shape& normalized_shape, const Tensor& weight,
                      const Tensor& bias, RowNorm norm) {
  check_floating(input);
  check(norm.rank > 0, "normalized_shape needs at least one size");
  check(norm.rank <= input.dim() &&
            input.shape().slice(input.dim() - norm.rank, input.dim()) == normalized_shape,
        "the input's shape ", input.shape(), " does not end in normalized_shape ",
        normalized_shape);
  check_affine(weight, "weight", input, normalized_shape);
  check_affine(bias, "bias", input, normalized_shape);
  if (input.numel() == 0 || !has_kernel(norm.forward(), input.device())) {
    return composite_norm(input, weight, bias, norm);
  }
  const auto is_wider = [&](const Tensor& other) {
    return other.defined() && other.dtype() != input.dtype();
  };
  if (!is_wider(weight) && !is_wider(bias)) return fused_norm(input, weight, bias, norm);
  const auto widen = [](const Tensor& other) { return other.defined() ? widened(other) : other; };
  return to(fused_norm(widen(input), widen(weight), widen(bias), norm), input.dtype());
}

}  // namespace

Tensor layer_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight,
                  const Tensor& bias, double eps) {
  WHERRY_OP(layer_norm, input, normalized_shape, weight, bias, eps);
  return normalise_rows(input, normalized_shape, weight, bias,
                        {.rank = normalized_shape.size(), .eps = eps, .centres = true});
}

Tensor rms_norm(const Tensor& input, const Shape& normalized_shape, const Tensor& weight,
                std::optional<double> eps) {
  WHERRY_OP(rms_norm, input, normalized_shape, weight, eps);
  check_affine(weight, "weight", input, normalized_shape);
  check<ValueError>(input.dim() >= normalized_shape.size(), "the input's shape ", input.shape(),
                    " has fewer dimensions than normalized_shape ", normalized_shape);
  const double usual = input.dtype() == kFloat64 ? std::numeric_limits<double>::epsilon()
                                                 : std::numeric_limits<float>::epsilon();
  return normalise_rows(
      input, normalized_shape, weight, {},
      {.rank = normalized_shape.size(), .eps = eps.value_or(usual), .centres = false});
}

Tensor normalize(const Tensor& input, double p, const Dims& dim, double eps) {
  WHERRY_OP(normalize, input, p, dim, eps);
  const Tensor values = input.is_complex() ? input : widened(input);
  return to(values / clamp_min(norm(values, p, dim, true), eps), input.dtype());
}

}  // namespace wherry
