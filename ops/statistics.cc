#include "wherry/statistics.h"

#include "ops/op.h"
#include "ops/replace_nan.h"
#include "ops/require.h"
#include "ops/sum_of_numbers.h"
#include "tensor/primitives/statistics.h"
#include "wherry/complex.h"
#include "wherry/products.h"

namespace wherry {

using namespace detail;

namespace {

Tensor without_nan(const Tensor& input) {
  return is_differentiable(input.dtype()) ? replace_nan(input, 0) : input;
}

void check_weights(const Tensor& weights, const char* name, int64_t observations) {
  check(weights.dim() <= 1 && weights.numel() == observations, name, " has shape ", weights.shape(),
        ", but there are ", observations, " observations");
  require_all(weights >= 0, join({name, " cannot be negative"}));
}

/// The products of the rows' deviations, divided by the degrees of freedom.
Tensor covariances(const Tensor& deviations, const Tensor& weighted, const Operand& freedom) {
  return squeeze(div(matmul(deviations, t(conj(weighted))), freedom));
}

}  // namespace

Tensor nansum(const Tensor& input, const Dims& dim, bool keepdim, std::optional<Dtype> dtype) {
  WHERRY_OP(nansum, input, dim, keepdim, dtype);
  if (input.is_floating_point() && dtype.value_or(input.dtype()) == input.dtype() &&
      has_kernel(primitives::kSumOfNumbers, input.device())) {
    return sum_of_numbers(input, dim, keepdim);
  }
  return sum(without_nan(input), dim, keepdim, dtype);
}

Tensor nanmean(const Tensor& input, const Dims& dim, bool keepdim, std::optional<Dtype> dtype) {
  WHERRY_OP(nanmean, input, dim, keepdim, dtype);
  const Tensor values = converted(input, dtype);
  if (!values.is_complex()) check_floating(values);
  const Tensor total = nansum(values, dim, keepdim, wide(values.dtype()));
  return to(total / sum(~isnan(values), dim, keepdim), values.dtype());
}

SpreadAndMean var_mean(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  WHERRY_OP(var_mean, input, dim, correction, keepdim);
  return {var(input, dim, correction, keepdim), mean(input, dim, keepdim)};
}

SpreadAndMean std_mean(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  WHERRY_OP(std_mean, input, dim, correction, keepdim);
  return {stddev(input, dim, correction, keepdim), mean(input, dim, keepdim)};
}

MinAndMax aminmax(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  WHERRY_OP(aminmax, input, dim, keepdim);
  if (!dim && !keepdim && input.is_floating_point() && input.is_contiguous() && input.numel() > 0 &&
      !records({input}) && has_kernel(primitives::kMinAndMax, input.device())) {
    const Tensor least = allocate(Shape{}, input.dtype(), input.device());
    const Tensor greatest = allocate_like(least);
    launch(primitives::kMinAndMax, {dense(input, input.numel())}, {least, greatest});
    return {least, greatest};
  }
  const Dims dims = dim ? Dims(*dim) : Dims();
  return {amin(input, dims, keepdim), amax(input, dims, keepdim)};
}

Tensor cov(const Tensor& input, int64_t correction, const Tensor& fweights,
           const Tensor& aweights) {
  WHERRY_OP(cov, input, correction, fweights, aweights);
  check(input.dim() <= 2, "the input has more than 2 dimensions (shape ", input.shape(), ")");
  check(input.dtype() != kBool, "the input cannot be bool");
  const Dtype dtype = is_differentiable(input.dtype()) ? input.dtype() : get_default_dtype();
  const Tensor rows =
      to(input.dim() == 2 ? input : reshape(input, {1, input.numel()}), wide(dtype));
  const int64_t count = rows.size(1);
  const auto corrected = static_cast<double>(correction);
  if (!fweights.defined() && !aweights.defined()) {
    const Tensor deviations = rows - mean(rows, 1, true);
    const double freedom = std::max(static_cast<double>(count) - corrected, 0.0);
    return to(covariances(deviations, deviations, freedom), dtype);
  }

  Tensor weights = ones(count, {to_real(rows.dtype()), rows.device()});
  if (fweights.defined()) {
    check(category(fweights.dtype()) == Category::kInteger, "fweights must be integers, not ",
          fweights.dtype());
    check_weights(fweights, "fweights", count);
    weights = weights * fweights;
  }
  if (aweights.defined()) {
    check_floating(aweights, "aweights");
    check_weights(aweights, "aweights", count);
    weights = weights * to(aweights, weights.dtype());
  }
  const Tensor total = sum(weights);
  require_all(total != 0, "the weights add up to zero");
  const Tensor freedom =
      aweights.defined() ? total - corrected * sum(weights * to(aweights, total.dtype())) / total
                         : total - corrected;
  const Tensor deviations = rows - sum(rows * weights, 1, true) / total;
  return to(covariances(deviations, deviations * weights, clamp_min(freedom, 0)), dtype);
}

Tensor corrcoef(const Tensor& input) {
  WHERRY_OP(corrcoef, input);
  const Tensor products = cov(to(input, wide(input.dtype())));
  const Dtype dtype = input.is_floating_point() ? input.dtype() : products.dtype();
  if (products.dim() == 0) return to(div(products, products), dtype);
  const Tensor deviations = sqrt(real(diagonal(products)));
  const Tensor ratios = products / unsqueeze(deviations, 1) / deviations;
  if (input.is_complex()) return view_as_complex(clamp(view_as_real(contiguous(ratios)), -1, 1));
  return to(clamp(ratios, -1, 1), dtype);
}

}  // namespace wherry
