#include "ops/complex_formulas.h"

#include <numbers>

#include "absl/container/flat_hash_map.h"
#include "autograd/complex_launch.h"
#include "ops/complex_functions.h"
#include "ops/complex_kernels.h"
#include "tensor/complex_parts.h"
#include "wherry/complex.h"
#include "wherry/pointwise.h"

namespace wherry::detail {
namespace {

using on_parts::Complex;
using Values = Elementwise::Values;

bool is_real(const Argument& operand) {
  return operand.tensor != nullptr ? !operand.tensor->is_complex() : !operand.scalar->is_complex();
}

Operand operand_of(const Argument& operand) {
  return operand.tensor != nullptr ? Operand(*operand.tensor) : Operand(*operand.scalar);
}

/// An operand as a tensor of `dtype`, on the device of the result. Like a real formula, it takes a
/// number that is too large as infinite.
Tensor tensor_of(const ComplexCall& call, std::size_t at, Dtype dtype) {
  const Argument& operand = call.operands[at];
  const Device device = call.result.device();
  if (operand.tensor != nullptr &&
      (operand.tensor->dim() > 0 || operand.tensor->device() == device)) {
    return to(*operand.tensor, dtype);
  }
  Tensor number = allocate(Shape(), dtype, device);
  launch(primitives::kCopy, {operand}, {number});
  return number;
}

Tensor whole(const ComplexCall& call, std::size_t at) { return tensor_of(call, at, call.dtype); }

Complex parts(const ComplexCall& call, std::size_t at) {
  const Dtype dtype = to_real(call.dtype);
  if (is_real(call.operands[at])) return {tensor_of(call, at, dtype), zeros({}, {dtype, kCPU})};
  // Each part is read several times, which is faster once it has no gaps.
  const Tensor tensor = whole(call, at);
  return {clone(component_of(tensor, 0)), clone(component_of(tensor, 1))};
}

/// Each part of `value` is on the device of the result.
void store(const ComplexCall& call, const Complex& value) {
  compute_into<formulas::ComplexOfParts>(call.result, value.re, value.im);
}

void store(const ComplexCall& call, const Tensor& value) { copy_into(call.result, value); }

template <Complex (*Function)(const Complex&)>
void unary(const ComplexCall& call) {
  store(call, Function(parts(call, 0)));
}

/// Runs the real kernel on pairs of parts. The operand `shared`, if any, is real and serves both.
void on_pairs(const ComplexCall& call, std::optional<std::size_t> shared) {
  Operand pairs[Elementwise::kMaxArity];
  Argument arguments[Elementwise::kMaxArity];
  for (std::size_t at = 0; at < call.operands.size(); ++at) {
    const Tensor* const tensor = call.operands[at].tensor;
    if (at != shared) {
      pairs[at] = pairs_of(whole(call, at));
    } else if (tensor != nullptr && tensor->dim() > 0) {
      pairs[at] = unsqueeze(*tensor, -1);
    } else {
      pairs[at] = operand_of(call.operands[at]);
    }
    arguments[at] = pairs[at];
  }
  const Tensor written = pairs_of(call.result);
  const Argument output = written;
  const Attribute compute_dtype = written.dtype();
  launch(call.op.forward, {arguments, call.operands.size()}, {&output, 1}, {&compute_dtype, 1});
}

void negation(const ComplexCall& call) { on_pairs(call, std::nullopt); }
void choice(const ComplexCall& call) { on_pairs(call, 0); }

/// The formula on the first and the last operand.
template <class F>
void binary(const ComplexCall& call) {
  compute_into<F>(call.result, whole(call, 0), whole(call, call.operands.size() - 1));
}

/// One of two operands is real, and serves both parts of the other.
template <class F>
void scaled(const ComplexCall& call, std::size_t factor) {
  const Tensor* const tensor = call.operands[factor].tensor;
  // A single number needs no kernel of its own, nor a place on the device.
  if (tensor == nullptr || tensor->dim() == 0) return on_pairs(call, factor);
  compute_into<F>(call.result, whole(call, 1 - factor),
                  tensor_of(call, factor, to_real(call.dtype)));
}

void product(const ComplexCall& call) {
  for (const std::size_t at : {1, 0}) {
    if (is_real(call.operands[at])) return scaled<formulas::ComplexTimesReal>(call, at);
  }
  binary<formulas::ComplexProduct>(call);
}

void quotient(const ComplexCall& call) {
  if (is_real(call.operands[1])) return scaled<formulas::ComplexOverReal>(call, 1);
  binary<formulas::ComplexQuotient>(call);
}

void modulus(const ComplexCall& call) {
  compute_into<formulas::ComplexModulus>(call.result, whole(call, 0));
}

void product_added(const ComplexCall& call) {
  for (const std::size_t at : {2, 1}) {
    if (is_real(call.operands[at])) return on_pairs(call, at);
  }
  compute_into<formulas::ComplexMulAdd>(call.result, whole(call, 0), whole(call, 1),
                                        whole(call, 2));
}

/// The first operand, and a multiple of what `Join` makes of the next two.
template <Tensor (*Join)(const Operand&, const Operand&)>
void joined_and_added(const ComplexCall& call) {
  const Tensor joined = Join(operand_of(call.operands[1]), operand_of(call.operands[2]));
  store(call, add(whole(call, 0), joined, *call.operands[3].scalar));
}

void interpolated(const ComplexCall& call) {
  if (is_real(call.operands[2])) return on_pairs(call, 2);
  store(call, whole(call, 0) + whole(call, 2) * (whole(call, 1) - whole(call, 0)));
}

void times_power_of_two(const ComplexCall& call) {
  const Dtype dtype = is_real(call.operands[1]) ? to_real(call.dtype) : call.dtype;
  store(call, whole(call, 0) * exp2(tensor_of(call, 1, dtype)));
}

void normalised_sine(const ComplexCall& call) {
  const Tensor turned = whole(call, 0) * std::numbers::pi;
  store(call, where(turned == 0, 1, sin(turned) / turned));
}

void logarithm_of_sum(const ComplexCall& call) {
  store(call, on_parts::logaddexp(parts(call, 0), parts(call, 1)));
}

/// Small whole powers are products, which keep `1j ** 3` exact.
void power(const ComplexCall& call) {
  if (const Scalar* const exponent = call.operands[1].scalar) {
    for (const int count : {1, 2, 3, 4, -1, -2}) {
      if (!equals(*exponent, count)) continue;
      const Tensor base = whole(call, 0);
      Tensor total = base;
      for (int done = 1; done < std::abs(count); ++done) total = total * base;
      return store(call, count > 0 ? total : 1 / total);
    }
  }
  store(call, on_parts::pow(parts(call, 0), parts(call, 1)));
}

Tensor power_by_exponent(const Tensor& grad, const Values& saved) {
  const Tensor base = to(saved[0], grad.dtype());
  const Tensor& exponent = saved[1];
  const Tensor is_flat = (base == 0) & (real(exponent) >= 0) & isreal(exponent);
  // A real base was not conjugated, so on the cut its logarithm is from the wrong side.
  const Tensor mirrored = saved[0].is_complex() ? base : conj(base);
  return grad * where(is_flat, 0, pow(mirrored, exponent) * log(mirrored));
}

Tensor power_by_base(const Tensor& grad, const Values& saved) {
  const Tensor base = saved[0].is_complex() ? saved[0] : conj(to(saved[0], grad.dtype()));
  const Tensor& exponent = saved[1];
  return where(exponent == 0, 0, grad * (exponent * pow(base, exponent - 1)));
}

/// `sqrt(1 + z)`. Adding -0 keeps the sign of an imaginary zero, which picks the side of a cut.
Tensor root_of_one_plus(const Tensor& z) { return sqrt(z + Scalar::complex(1, -0.0)); }

/// `sqrt(1 - z * z)`. The root of each factor is taken by itself, which puts the cuts where the
/// inverse functions have them.
Tensor cosine_of_asin(const Tensor& z) { return root_of_one_plus(-z) * root_of_one_plus(z); }

Tensor asin_by_input(const Tensor& grad, const Values& saved) {
  return grad / cosine_of_asin(saved[0]);
}

Tensor acos_by_input(const Tensor& grad, const Values& saved) {
  return -asin_by_input(grad, saved);
}

Tensor acosh_by_input(const Tensor& grad, const Values& saved) {
  return grad / (sqrt(saved[0] - 1) * root_of_one_plus(saved[0]));
}

Tensor asinh_by_input(const Tensor& grad, const Values& saved) {
  return grad / conj(cosine_of_asin(make_complex(imag(saved[0]), real(saved[0]))));
}

Tensor modulus_by_input(const Tensor& grad, const Values& saved) {
  return grad * sgn(conj(saved[0]));
}

/// A test of each part, or of each pair of like parts, whose two answers `Join` makes one.
template <Tensor (*Join)(const Operand&, const Operand&)>
void tested(const ComplexCall& call) {
  Tensor answers[2];
  for (const int which : {0, 1}) {
    Tensor components[2];
    Argument arguments[2];
    for (std::size_t at = 0; at < call.operands.size(); ++at) {
      arguments[at] = components[at] = component_of(whole(call, at), which);
    }
    answers[which] = apply(call.op, Operands(arguments, call.operands.size()));
  }
  store(call, Join(answers[0], answers[1]));
}

void on_truths(const ComplexCall& call) {
  const Tensor truths[] = {tensor_of(call, 0, kBool), tensor_of(call, 1, kBool)};
  const Argument arguments[] = {truths[0], truths[1]};
  store(call, apply(call.op, Operands(arguments)));
}

absl::flat_hash_map<std::string_view, ComplexFormula> make_table() {
  return {
      {"abs", {.forward = modulus, .derivatives = {modulus_by_input}, .gives_real = true}},
      {"acos", {unary<on_parts::acos>, {acos_by_input}}},
      {"acosh", {unary<on_parts::acosh>, {acosh_by_input}}},
      {"add", {binary<formulas::ComplexSum>}},
      {"add_product", {joined_and_added<mul>}},
      {"add_quotient", {joined_and_added<div>}},
      {"asin", {unary<on_parts::asin>, {asin_by_input}}},
      {"asinh", {unary<on_parts::asinh>, {asinh_by_input}}},
      {"atan", {unary<on_parts::atan>}},
      {"atanh", {unary<on_parts::atanh>}},
      {"cos", {unary<on_parts::cos>}},
      {"cosh", {unary<on_parts::cosh>}},
      {"div", {quotient}},
      {"eq", {tested<logical_and>}},
      {"exp", {unary<on_parts::exp>}},
      {"exp2", {unary<on_parts::exp2>}},
      {"expm1", {unary<on_parts::expm1>}},
      {"isfinite", {tested<logical_and>}},
      {"isinf", {tested<logical_or>}},
      {"isnan", {tested<logical_or>}},
      {"ldexp", {times_power_of_two}},
      {"lerp", {interpolated}},
      {"log", {unary<on_parts::log>}},
      {"log10", {unary<on_parts::log10>}},
      {"log1p", {unary<on_parts::log1p>}},
      {"log2", {unary<on_parts::log2>}},
      {"logaddexp", {logarithm_of_sum}},
      {"logical_and", {on_truths}},
      {"logical_not", {tested<logical_and>}},
      {"logical_or", {on_truths}},
      {"logical_xor", {on_truths}},
      {"mul", {product}},
      {"mul_add", {product_added}},
      {"ne", {tested<logical_or>}},
      {"neg", {negation}},
      {"pow", {power, {power_by_base, power_by_exponent}}},
      {"reciprocal", {unary<on_parts::reciprocal>}},
      {"rsqrt", {unary<on_parts::rsqrt>}},
      {"sigmoid", {unary<on_parts::sigmoid>}},
      {"sin", {unary<on_parts::sin>}},
      {"sinc", {normalised_sine}},
      {"sinh", {unary<on_parts::sinh>}},
      {"sqrt", {unary<on_parts::sqrt>}},
      {"square", {binary<formulas::ComplexProduct>}},
      {"sub", {binary<formulas::ComplexDifference>}},
      {"tan", {unary<on_parts::tan>}},
      {"tanh", {unary<on_parts::tanh>}},
      {"where", {choice}},
  };
}

}  // namespace

const ComplexFormula& complex_form_of(const Elementwise& op) {
  static const auto* const table = new auto(make_table());
  const auto entry = table->find(op.forward.name());
  if (entry == table->end()) refuse_complex();
  return entry->second;
}

}  // namespace wherry::detail
