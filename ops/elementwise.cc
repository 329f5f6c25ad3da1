// Elementwise ops that take options, or choose between formulas.
#include "wherry/elementwise.h"

#include <cfloat>
#include <cmath>

#include "autograd/complex_views.h"
#include "formulas/list.h"
#include "formulas/special/fused.h"
#include "ops/apply_formula.h"
#include "tensor/complex_parts.h"
#include "wherry/complex.h"

namespace wherry {

using namespace detail;

namespace {

/// Where a result goes: into a new tensor, or into a given one. It lets an op and its in-place form
/// share one body.
struct Output {
  template <class F>
  Tensor of(const auto&... operands) const {
    return destination.defined() ? apply_into<F>(destination, operands...) : apply<F>(operands...);
  }

  const Tensor& destination = kNoTensor;
};

/// A factor that leaves a result in `dtype`.
Scalar factor_for(Dtype dtype, Scalar factor) {
  check(!factor.is_complex() || is_complex(dtype),
        "the operands are real, so the factor cannot be ", factor);
  check(!factor.is_floating_point() || is_differentiable(dtype),
        "the operands are integers, so the factor cannot be the real number ", factor);
  return dtype == kBool ? Scalar(factor.to<bool>()) : factor;
}

Tensor add_scaled(Output output, const Operand& input, const Operand& other, Scalar alpha) {
  alpha = factor_for(result_type(input, other), alpha);
  if (equals(alpha, 1)) return output.of<formulas::Add>(input, other);
  return output.of<formulas::MulAdd>(input, other, alpha);
}

Tensor sub_scaled(Output output, const Operand& input, const Operand& other, Scalar alpha) {
  const Dtype dtype = result_type(input, other);
  alpha = factor_for(dtype, alpha);
  if (equals(alpha, 1) || dtype == kBool) return output.of<formulas::Sub>(input, other);
  if (alpha.is_complex()) {
    return add_scaled(output, input, other, Scalar::complex(-alpha.real(), -alpha.imag()));
  }
  if (is_differentiable(dtype)) return add_scaled(output, input, other, -alpha.to<double>());
  // Integers wrap, so the negated factor may too, as it must in an unsigned dtype.
  check_fits(alpha, dtype);
  const auto negated = static_cast<int64_t>(-alpha.to<std::uint64_t>());
  return add_scaled(output, input, other, rounded(negated, dtype));
}

Tensor add_product(Output output, const Tensor& input, const Tensor& a, const Tensor& b,
                   Scalar value) {
  const Argument operands[] = {input, a, b};
  value = factor_for(promote(operands), value);
  if (equals(value, 1)) return output.of<formulas::MulAdd>(input, a, b);
  return output.of<formulas::AddProduct>(input, a, b, value);
}

Tensor add_quotient(Output output, const Tensor& input, const Tensor& a, const Tensor& b,
                    Scalar value) {
  check(is_differentiable(result_type(a, b)),
        "tensor1 and tensor2 are both integers. Convert one to a floating dtype.");
  const Argument operands[] = {input, a, b};
  return output.of<formulas::AddQuotient>(input, a, b, factor_for(promote(operands), value));
}

Tensor div_rounded(Output output, const Operand& input, const Operand& other,
                   std::string_view rounding_mode) {
  if (rounding_mode == "floor") return output.of<formulas::FloorDivide>(input, other);
  check(rounding_mode == "trunc", "rounding_mode must be 'trunc' or 'floor', not '", rounding_mode,
        "'");
  return output.of<formulas::TruncDivide>(input, other);
}

/// A formula that saves its result, standing in for one that does not. A recorded result is
/// therefore handed on as a copy, which the caller may overwrite.
template <class F>
Tensor stand_in(Output output, const Tensor& input) {
  return records({input}) ? output.of<formulas::Mul>(apply<F>(input), Scalar(1))
                          : output.of<F>(input);
}

Tensor power(Output output, const Operand& base, const Operand& exponent) {
  if (exponent.is_tensor() || !base.is_tensor() || exponent.scalar().is_complex())
    return output.of<formulas::Pow>(base, exponent);
  const auto number = exponent.scalar().to<double>();
  if (is_differentiable(base.tensor().dtype())) {
    if (number == 2) return output.of<formulas::Square>(base);
    if (number == 0.5) return stand_in<formulas::Sqrt>(output, base.tensor());
    if (number == -0.5) return stand_in<formulas::Rsqrt>(output, base.tensor());
    if (number == -1) return stand_in<formulas::Reciprocal>(output, base.tensor());
  }
  if (base.tensor().is_floating_point()) {
    if (number == 0) return output.of<formulas::special::PowZero>(base);
    if (number == 1) return output.of<formulas::Mul>(base, exponent);
    if (number == -2) return output.of<formulas::special::PowMinusTwo>(base, exponent);
  }
  check(number >= 0 || is_differentiable(result_type(base, exponent)),
        "an integer cannot be raised to the negative power ", exponent.scalar());
  return output.of<formulas::Pow>(base, exponent);
}

Tensor clamped(Output output, const Tensor& input, const Operand& min, const Operand& max) {
  check(min.defined() || max.defined(), "at least one of min and max must be given");
  if (!max.defined()) return output.of<formulas::ClampMin>(input, min);
  if (!min.defined()) return output.of<formulas::ClampMax>(input, max);
  return output.of<formulas::Clamp>(input, min, max);
}

Tensor chosen(Output output, const Tensor& condition, const Operand& input, const Operand& other) {
  check(condition.dtype() == kBool, "the condition must be bool, but it is ", condition.dtype());
  return output.of<formulas::Where>(condition, input, other);
}

/// `value` as an element of `input`, so that it does not promote it.
Operand element_for(const Tensor& input, const Operand& value) {
  if (!value.is_tensor()) return full({}, value.scalar(), {input.dtype()});
  check(value.tensor().dim() == 0, "the value must have no dimensions, but its shape is ",
        value.tensor().shape());
  return to(value.tensor(), input.dtype());
}

Scalar all_bits_set(Dtype dtype) { return dtype == kUInt8 ? UINT8_MAX : -1; }

double largest_finite(Dtype dtype) {
  if (dtype == kFloat16) return 0x1.ffcp15;
  if (dtype == kBFloat16) return 0x1.fep127;
  return dtype == kFloat32 ? FLT_MAX : DBL_MAX;
}

/// The first few positions along each dimension, off the tape.
Tensor corner_of(const Tensor& input) {
  Layout layout = input.impl().layout;
  for (int64_t& size : layout.shape) size = std::min<int64_t>(size, 4);
  return alias(input, layout);
}

}  // namespace

Tensor add(const Operand& input, const Operand& other, Scalar alpha) {
  WHERRY_NAMED_OP("add.alpha", add, input, other, alpha);
  return add_scaled({}, input, other, alpha);
}

Tensor add_(const Tensor& input, const Operand& other, Scalar alpha) {
  WHERRY_NAMED_OP("add_.alpha", add_, input, other, alpha);
  return add_scaled({input}, input, other, alpha);
}

Tensor sub(const Operand& input, const Operand& other, Scalar alpha) {
  WHERRY_NAMED_OP("sub.alpha", sub, input, other, alpha);
  return sub_scaled({}, input, other, alpha);
}

Tensor sub_(const Tensor& input, const Operand& other, Scalar alpha) {
  WHERRY_NAMED_OP("sub_.alpha", sub_, input, other, alpha);
  return sub_scaled({input}, input, other, alpha);
}

Tensor div(const Operand& input, const Operand& other, std::string_view rounding_mode) {
  WHERRY_NAMED_OP("div.rounded", div, input, other, rounding_mode);
  return div_rounded({}, input, other, rounding_mode);
}

Tensor div_(const Tensor& input, const Operand& other, std::string_view rounding_mode) {
  WHERRY_NAMED_OP("div_.rounded", div_, input, other, rounding_mode);
  return div_rounded({input}, input, other, rounding_mode);
}

Tensor pow(const Operand& input, const Operand& other) {
  WHERRY_OP(pow, input, other);
  const Tensor result = power({}, input, other);
  return input.is_tensor() ? result : contiguous(result);
}

Tensor pow_(const Tensor& input, const Operand& other) {
  WHERRY_OP(pow_, input, other);
  return power({input}, input, other);
}

Tensor addcmul(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value) {
  WHERRY_OP(addcmul, input, tensor1, tensor2, value);
  return add_product({}, input, tensor1, tensor2, value);
}

Tensor addcmul_(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value) {
  WHERRY_OP(addcmul_, input, tensor1, tensor2, value);
  return add_product({input}, input, tensor1, tensor2, value);
}

Tensor addcdiv(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value) {
  WHERRY_OP(addcdiv, input, tensor1, tensor2, value);
  return add_quotient({}, input, tensor1, tensor2, value);
}

Tensor addcdiv_(const Tensor& input, const Tensor& tensor1, const Tensor& tensor2, Scalar value) {
  WHERRY_OP(addcdiv_, input, tensor1, tensor2, value);
  return add_quotient({input}, input, tensor1, tensor2, value);
}

Tensor lerp(const Tensor& input, const Tensor& end, const Operand& weight) {
  WHERRY_OP(lerp, input, end, weight);
  return apply<formulas::Lerp>(input, end, weight);
}

Tensor lerp_(const Tensor& input, const Tensor& end, const Operand& weight) {
  WHERRY_OP(lerp_, input, end, weight);
  return apply_into<formulas::Lerp>(input, input, end, weight);
}

Tensor clamp(const Tensor& input, const Operand& min, const Operand& max) {
  WHERRY_OP(clamp, input, min, max);
  return clamped({}, input, min, max);
}

Tensor clamp_(const Tensor& input, const Operand& min, const Operand& max) {
  WHERRY_OP(clamp_, input, min, max);
  return clamped({input}, input, min, max);
}

Tensor where(const Tensor& condition, const Operand& input, const Operand& other) {
  WHERRY_OP(where, condition, input, other);
  return chosen({}, condition, input, other);
}

Tensor masked_fill(const Tensor& input, const Tensor& mask, const Operand& value) {
  WHERRY_OP(masked_fill, input, mask, value);
  return contiguous(chosen({}, mask, element_for(input, value), input));
}

Tensor masked_fill_(const Tensor& input, const Tensor& mask, const Operand& value) {
  WHERRY_OP(masked_fill_, input, mask, value);
  return chosen({input}, mask, element_for(input, value), input);
}

Tensor bitwise_not(const Tensor& input) {
  WHERRY_OP(bitwise_not, input);
  if (input.dtype() == kBool) return logical_not(input);
  return bitwise_xor(input, all_bits_set(input.dtype()));
}

Tensor bitwise_not_(const Tensor& input) {
  WHERRY_OP(bitwise_not_, input);
  if (input.dtype() == kBool) return logical_not_(input);
  return bitwise_xor_(input, all_bits_set(input.dtype()));
}

Tensor nan_to_num(const Tensor& input, std::optional<double> nan, std::optional<double> posinf,
                  std::optional<double> neginf) {
  WHERRY_OP(nan_to_num, input, nan, posinf, neginf);
  if (input.is_complex()) return paired(nan_to_num(view_as_real(input), nan, posinf, neginf));
  if (!input.is_floating_point()) return clone(input);
  const double largest = largest_finite(input.dtype());
  const Tensor replaced = apply<formulas::special::NanToNum>(alias(input), Scalar(nan.value_or(0)),
                                                             Scalar(posinf.value_or(largest)),
                                                             Scalar(neginf.value_or(-largest)));
  // The derivative keeps a mask, and not the input, which `nan_to_num_` overwrites.
  return records({input}) ? where(isfinite(input), input, replaced) : replaced;
}

Tensor nan_to_num_(const Tensor& input, std::optional<double> nan, std::optional<double> posinf,
                   std::optional<double> neginf) {
  WHERRY_OP(nan_to_num_, input, nan, posinf, neginf);
  return copy_(input, nan_to_num(input, nan, posinf, neginf));
}

Tensor isclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  WHERRY_OP(isclose, input, other, rtol, atol, equal_nan);
  check(input.dtype() == other.dtype(), "the dtypes ", input.dtype(), " and ", other.dtype(),
        " differ");
  check(rtol >= 0 && atol >= 0, "rtol and atol cannot be negative, but are ", rtol, " and ", atol);
  const NoGradGuard no_grad;
  const Tensor target = is_differentiable(input.dtype()) ? other : to(other, kFloat64);
  const Tensor error = abs(input - target);
  const Tensor close = (input == other) | (isfinite(error) & (error <= atol + rtol * abs(target)));
  return equal_nan ? close | (isnan(input) & isnan(other)) : close;
}

bool allclose(const Tensor& input, const Tensor& other, double rtol, double atol, bool equal_nan) {
  WHERRY_OP(allclose, input, other, rtol, atol, equal_nan);
  return all(isclose(input, other, rtol, atol, equal_nan)).item<bool>();
}

bool equal(const Tensor& input, const Tensor& other) {
  WHERRY_OP(equal, input, other);
  if (input.shape() != other.shape()) return false;
  // Large tensors that differ mostly do so from the start. On a GPU, looking would cost a wait.
  constexpr int64_t kLarge = 1 << 12;
  if (input.numel() >= kLarge && input.device().is_cpu() &&
      !all(corner_of(input) == corner_of(other)).item<bool>()) {
    return false;
  }
  return all(input == other).item<bool>();
}

Dtype result_type(const Operand& a, const Operand& b) {
  const Argument operands[] = {a, b};
  return promote(operands);
}

Tensor Tensor::add(const Operand& other, Scalar alpha) const {
  return wherry::add(*this, other, alpha);
}
Tensor Tensor::add_(const Operand& other, Scalar alpha) const {
  return wherry::add_(*this, other, alpha);
}
Tensor Tensor::sub(const Operand& other, Scalar alpha) const {
  return wherry::sub(*this, other, alpha);
}
Tensor Tensor::sub_(const Operand& other, Scalar alpha) const {
  return wherry::sub_(*this, other, alpha);
}
Tensor Tensor::pow(const Operand& other) const { return wherry::pow(*this, other); }
Tensor Tensor::pow_(const Operand& other) const { return wherry::pow_(*this, other); }
Tensor Tensor::clamp(const Operand& min, const Operand& max) const {
  return wherry::clamp(*this, min, max);
}
Tensor Tensor::clamp_(const Operand& min, const Operand& max) const {
  return wherry::clamp_(*this, min, max);
}
Tensor Tensor::lerp(const Tensor& end, const Operand& weight) const {
  return wherry::lerp(*this, end, weight);
}
Tensor Tensor::lerp_(const Tensor& end, const Operand& weight) const {
  return wherry::lerp_(*this, end, weight);
}
Tensor Tensor::masked_fill(const Tensor& mask, const Operand& value) const {
  return wherry::masked_fill(*this, mask, value);
}
Tensor Tensor::masked_fill_(const Tensor& mask, const Operand& value) const {
  return wherry::masked_fill_(*this, mask, value);
}

}  // namespace wherry
