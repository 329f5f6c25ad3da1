#include "wherry/complex.h"

#include <cmath>

#include "formulas/special/fused.h"
#include "ops/apply_formula.h"
#include "ops/complex_kernels.h"
#include "tensor/complex_parts.h"
#include "wherry/products.h"

namespace wherry {

using namespace detail;

namespace {

void check_parts(const Tensor& a, const Tensor& b) {
  check(a.dtype() == b.dtype() && (a.dtype() == kFloat32 || a.dtype() == kFloat64),
        "the operands must both be float32 or both float64, but they are ", a.dtype(), " and ",
        b.dtype());
}

}  // namespace

Tensor real(const Tensor& input) {
  WHERRY_OP(real, input);
  return input.is_complex() ? select(view_as_real(input), -1, 0) : input;
}

Tensor imag(const Tensor& input) {
  WHERRY_OP(imag, input);
  return select(view_as_real(input), -1, 1);
}

Tensor make_complex(const Tensor& real, const Tensor& imag) {
  WHERRY_NAMED_OP("complex", make_complex, real, imag);
  check_parts(real, imag);
  const Layout layout = real.shape() == imag.shape()
                            ? layout_like(real)
                            : contiguous_layout(broadcast_shapes(real.shape(), imag.shape()));
  Tensor result =
      allocate(layout, to_complex(real.dtype()), (real.device().is_cpu() ? imag : real).device());
  if (real.device() == imag.device()) {
    compute_into<formulas::ComplexOfParts>(result, real, imag);
  } else {  // One may be a single number on the host.
    copy_into(result, {real, imag});
  }
  record({result}, {real, imag}, {}, [](Backward& pass) {
    pass.give(0, wherry::real(pass.grad()));
    pass.give(1, wherry::imag(pass.grad()));
  });
  return result;
}

Tensor polar(const Tensor& abs, const Tensor& angle) {
  WHERRY_OP(polar, abs, angle);
  check_parts(abs, angle);
  return make_complex(abs * cos(angle), abs * sin(angle));
}

Tensor conj(const Tensor& input) {
  WHERRY_OP(conj, input);
  if (!input.is_complex()) return input;
  Tensor result = allocate_like(input);
  compute_into<formulas::ComplexConjugate>(result, input);
  record({result}, {input}, {}, [](Backward& pass) { pass.give(0, conj(pass.grad())); });
  return result;
}

Tensor conj_physical(const Tensor& input) {
  WHERRY_OP(conj_physical, input);
  return conj(input);
}

Tensor conj_physical_(const Tensor& input) {
  WHERRY_OP(conj_physical_, input);
  if (!input.is_complex()) return input;
  if (records({input})) return copy_(input, conj(input));
  check_writable(input, /*recording=*/false);
  compute_into<formulas::ComplexConjugate>(input, input);
  mark_written(input);
  return input;
}

Tensor adjoint(const Tensor& input) {
  WHERRY_OP(adjoint, input);
  check(input.dim() != 1, "a tensor of shape ", input.shape(), " holds no matrices");
  return conj(input.dim() == 0 ? input : transpose(input, -2, -1));
}

Tensor angle(const Tensor& input) {
  WHERRY_OP(angle, input);
  if (input.is_complex()) return atan2(imag(input), real(input));
  return apply<formulas::special::Angle>(input);
}

Tensor sgn(const Tensor& input) {
  WHERRY_OP(sgn, input);
  if (!input.is_complex()) return sign(input);
  const Tensor radius = abs(input);
  return input / where(radius == 0, HUGE_VAL, radius);
}

Tensor sgn_(const Tensor& input) {
  WHERRY_OP(sgn_, input);
  return input.is_complex() ? copy_(input, sgn(records({input}) ? clone(input) : input))
                            : sign_(input);
}

Tensor isreal(const Tensor& input) {
  WHERRY_OP(isreal, input);
  return input.is_complex() ? imag(input) == 0 : ones_like(input, {kBool});
}

Tensor vdot(const Tensor& input, const Tensor& other) {
  WHERRY_OP(vdot, input, other);
  return dot(conj(input), other);
}

Tensor linspace(Scalar start, Scalar end, int64_t steps, TensorOptions options) {
  WHERRY_NAMED_OP("linspace.complex", linspace, start, end, steps, options);
  if (!start.is_complex() && !end.is_complex())
    return linspace(start.real(), end.real(), steps, options);
  const Dtype dtype = options.dtype.value_or(to_complex(get_default_dtype()));
  check(is_complex(dtype), "an end is complex, so the dtype cannot be ", dtype);
  const TensorOptions parts = {to_real(dtype), options.device};
  const Tensor values = make_complex(linspace(start.real(), end.real(), steps, parts),
                                     linspace(start.imag(), end.imag(), steps, parts));
  options.dtype = dtype;
  Tensor result = empty_like(values, options);
  copy_(alias(result), values);
  return result;
}

}  // namespace wherry
