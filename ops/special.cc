#include "wherry/special.h"

#include "ops/special_formula.h"
#include "wherry/pointwise.h"

namespace wherry {

using namespace detail;
using namespace special;

namespace {

namespace rare = formulas::special;
using In = const Tensor&;
using math::kPi;
using math::kSqrtHalf;
using math::kTwoOverSqrtPi;

constexpr double kNormalPeak = kTwoOverSqrtPi * kSqrtHalf / 2;

template <class F, auto Gradient>
using OfInput = Special<F, Slope<Saves::kInput, Gradient>>;
template <class F, auto Gradient>
using OfOutput = Special<F, Slope<Saves::kOutput, Gradient>>;

/// The input as a formula that gives floats would take it, and in its wide dtype.
struct Widened {
  explicit Widened(const Tensor& input)
      : dtype(input.is_floating_point() ? input.dtype() : get_default_dtype()) {
    check_real(input);
    x = to(input, wide(dtype));
  }

  Tensor narrowed(const Tensor& result) const { return to(result, dtype); }

  Dtype dtype;
  Tensor x;
};

// The gamma function's relatives.

Tensor lgamma_slope(In grad, In x) { return grad * digamma(x); }
Tensor digamma_slope(In grad, In x) { return grad * polygamma(1, x); }
Tensor trigamma_slope(In grad, In x) { return grad * polygamma(2, x); }
using Trigamma = OfInput<rare::Trigamma, trigamma_slope>;
Tensor polygamma_slope(In grad, In x, In order);
using Polygamma = Special<rare::Polygamma, Slope<Saves::kBoth, polygamma_slope>>;
Tensor polygamma_slope(In grad, In x, In order) { return grad * Polygamma::of(x, order + 1); }

void check_order(int64_t n) { check(n >= 0, "n cannot be negative, but it is ", n); }

template <bool Upper>
Tensor density_slope(In grad, In a, In x) {
  // In float32 the large terms of the exponent would leave no digits.
  const Tensor shape = to(a, kFloat64);
  const Tensor place = to(x, kFloat64);
  const Tensor density = exp(xlogy(shape - 1, place) - place - lgamma(shape));
  return grad * to(Upper ? -density : density, grad.dtype());
}

template <bool Upper>
using Incomplete =
    Special<rare::IncompleteGamma<Upper>, NoSlope, Slope<Saves::kBoth, density_slope<Upper>>>;

Tensor zeta_slope(In grad, In s, In q) { return grad * -s * zeta(s + 1, q); }

// The error function's.

Tensor erfc_slope(In grad, In x) { return grad * -kTwoOverSqrtPi * exp(-square(x)); }
Tensor erfinv_slope(In grad, In x) { return grad / kTwoOverSqrtPi * exp(square(erfinv(x))); }
Tensor ndtr_slope(In grad, In x) { return grad * kNormalPeak * exp(-0.5 * square(x)); }
Tensor ndtri_slope(In grad, In y) { return grad / kNormalPeak * exp(0.5 * square(y)); }

Tensor erfcx_slope(In grad, In x) {
  // Far out the two terms cancel, and the asymptotic series takes over.
  const Tensor is_far = x > 50;
  const Tensor near = to(where(is_far, 0, x), kFloat64);
  const Tensor r = -0.5 / square(where(is_far, x, 1));
  const Tensor series = kTwoOverSqrtPi * r * (1 + r * (3 + r * (15 + r * (105 + r * 945))));
  return grad * where(is_far, series, to(2 * near * erfcx(near) - kTwoOverSqrtPi, x.dtype()));
}

Tensor log_ndtr_slope(In grad, In x) {
  // Each side has the form that neither overflows nor cancels there.
  const Tensor is_below = x < 0;
  const Tensor above = where(is_below, 0, x);
  const Tensor ratio = where(is_below, 2 / erfcx(where(is_below, x, 0) * -kSqrtHalf),
                             exp(-0.5 * square(above)) / ndtr(above));
  return grad * kNormalPeak * ratio;
}

// Logarithms.

Tensor logit_slope(In grad, In p) {
  return where((p >= 0) & (p <= 1), grad / (p * (1 - p)), math::kNan);
}
using Logit = OfInput<rare::Logit, logit_slope>;

Tensor entr_slope(In grad, In x) { return grad * (-1 - log(x)); }

/// Where the logarithm is not finite, a zero factor still holds the result at zero.
Tensor xlogy_slope(In grad, In x, In y) { return grad * log(where((x == 0) & (y <= 0), 1, y)); }
Tensor xlog1py_slope(In grad, In x, In y) {
  return grad * log1p(where((x == 0) & (y <= -1), 0, y));
}

template <int Shift>
Tensor argument_slope(In grad, In x, In y) {
  return grad * x / (Shift == 0 ? y : y + Shift);
}

// Waves.

Tensor sinc_slope(In grad, In x) {
  // Near zero the closed form cancels, and has no derivatives of its own.
  const Tensor is_near = abs(x) < 0.25;
  const Tensor far = where(is_near, 1, x);
  const Tensor t = kPi * where(is_near, x, 0);
  const Tensor squared = square(t);
  Tensor series = ones_like(t);
  for (int k = to_real(x.dtype()) == kFloat64 ? 7 : 4; k > 0; --k) {
    series = 1 - series * squared / (2 * k * (2 * k + 3));
  }
  return grad * where(is_near, -kPi / 3 * t * series, (cos(kPi * far) - sinc(far)) / far);
}

/// `function(x) / x` for a Bessel function of order 1, which is `1/2 + curvature * x^2` near zero.
Tensor over_argument(Tensor (*function)(In), In x, double curvature) {
  const Tensor is_near = abs(x) < 1e-4;
  const Tensor far = where(is_near, 1, x);
  return where(is_near, 0.5 + curvature * square(x), function(far) / far);
}

Tensor i0_slope(In grad, In x) { return grad * i1(x); }
Tensor i1_slope(In grad, In x) { return grad * (i0(x) - over_argument(i1, x, 1. / 16)); }
Tensor i0e_slope(In grad, In x) { return grad * (i1e(x) - sign(x) * i0e(x)); }
Tensor i1e_slope(In grad, In x) {
  const Tensor is_zero = x == 0;
  const Tensor y = i1e(x);
  return grad * (i0e(x) - sign(x) * y - where(is_zero, 0.5, y / where(is_zero, 1, x)));
}

Tensor k0e_slope(In grad, In x) {
  return grad * (scaled_modified_bessel_k0(x) - scaled_modified_bessel_k1(x));
}
Tensor k1e_slope(In grad, In x) {
  return grad * (scaled_modified_bessel_k1(x) * (1 - 1 / x) - scaled_modified_bessel_k0(x));
}

Tensor j0_slope(In grad, In x) { return -grad * bessel_j1(x); }
Tensor j1_slope(In grad, In x) {
  return grad * (bessel_j0(x) - over_argument(bessel_j1, x, -1. / 16));
}
Tensor y0_slope(In grad, In x) { return -grad * bessel_y1(x); }
Tensor y1_slope(In grad, In x) { return grad * (bessel_y0(x) - bessel_y1(x) / x); }

}  // namespace

WHERRY_DEFINE_UNARY(lgamma, OfInput<rare::Lgamma, lgamma_slope>)
WHERRY_DEFINE_UNARY(digamma, OfInput<rare::Digamma, digamma_slope>)
WHERRY_DEFINE_UNARY(erfc, OfInput<rare::Erfc, erfc_slope>)
WHERRY_DEFINE_UNARY(erfinv, OfInput<rare::Erfinv, erfinv_slope>)
WHERRY_DEFINE_UNARY(sinc, OfInput<rare::Sinc, sinc_slope>)
WHERRY_DEFINE_UNARY(i0, OfInput<rare::I0, i0_slope>)
WHERRY_DEFINE_BINARY(igamma, Incomplete<false>)
WHERRY_DEFINE_BINARY(igammac, Incomplete<true>)
WHERRY_DEFINE_BINARY(
    xlogy,
    Special<rare::Xlogy, Slope<Saves::kBoth, xlogy_slope>, Slope<Saves::kBoth, argument_slope<0>>>)

Tensor polygamma(int64_t n, const Tensor& input) {
  WHERRY_OP(polygamma, n, input);
  check_order(n);
  if (n == 1) return Trigamma::of(input);
  return n == 0 ? digamma(input) : Polygamma::of(input, Scalar(n));
}

Tensor polygamma_(const Tensor& input, int64_t n) {
  WHERRY_OP(polygamma_, input, n);
  check_order(n);
  if (n == 1) return Trigamma::into(input);
  return n == 0 ? digamma_(input) : Polygamma::into(input, Scalar(n));
}

Tensor mvlgamma(const Tensor& input, int64_t p) {
  WHERRY_OP(mvlgamma, input, p);
  check(p >= 1, "p must be at least 1, but it is ", p);
  check(input.dtype() != kBool, "bool tensors are not supported");
  const Widened wide(input);
  const auto count = static_cast<double>(p);
  const Tensor terms = lgamma(unsqueeze(wide.x, -1) - arange(p, wide.x.options()) / 2);
  return wide.narrowed(sum(terms, -1) + count * (count - 1) / 4 * std::log(kPi));
}

Tensor mvlgamma_(const Tensor& input, int64_t p) {
  WHERRY_OP(mvlgamma_, input, p);
  check_floating(input);
  return copy_(input, mvlgamma(input, p));
}

Tensor logit(const Tensor& input, std::optional<double> eps) {
  WHERRY_OP(logit, input, eps);
  if (!eps || *eps < 0) return Logit::of(input);
  const Widened wide(input);
  // Beyond one half the bounds cross, and each side then takes the other's.
  const Tensor held = *eps > 0.5 ? where(wide.x < *eps, *eps, clamp(wide.x, *eps, 1 - *eps))
                                 : clamp(wide.x, *eps, 1 - *eps);
  return wide.narrowed(Logit::of(held));
}

Tensor logit_(const Tensor& input, std::optional<double> eps) {
  WHERRY_OP(logit_, input, eps);
  check_floating(input);
  if (!eps) return Logit::into(input);
  // The derivative reads the values from before the write.
  return copy_(input, logit(records({input}) ? clone(input) : input, eps));
}

#define WHERRY_DEFINE_SPECIAL(name, ...)                     \
  Tensor special::name(const Tensor& input) {                \
    WHERRY_NAMED_OP("special_" #name, special::name, input); \
    return __VA_ARGS__::of(input);                           \
  }
WHERRY_DEFINE_SPECIAL(entr, OfInput<rare::Entr, entr_slope>)
WHERRY_DEFINE_SPECIAL(erfcx, OfInput<rare::Erfcx, erfcx_slope>)
WHERRY_DEFINE_SPECIAL(ndtr, OfInput<rare::Ndtr, ndtr_slope>)
WHERRY_DEFINE_SPECIAL(log_ndtr, OfInput<rare::LogNdtr, log_ndtr_slope>)
WHERRY_DEFINE_SPECIAL(ndtri, OfOutput<rare::Ndtri, ndtri_slope>)
WHERRY_DEFINE_SPECIAL(i1, OfInput<rare::I1, i1_slope>)
WHERRY_DEFINE_SPECIAL(i0e, OfInput<rare::I0e, i0e_slope>)
WHERRY_DEFINE_SPECIAL(i1e, OfInput<rare::I1e, i1e_slope>)
WHERRY_DEFINE_SPECIAL(scaled_modified_bessel_k0, OfInput<rare::ScaledBesselK<0>, k0e_slope>)
WHERRY_DEFINE_SPECIAL(scaled_modified_bessel_k1, OfInput<rare::ScaledBesselK<1>, k1e_slope>)
WHERRY_DEFINE_SPECIAL(bessel_j0, OfInput<rare::BesselJ<0>, j0_slope>)
WHERRY_DEFINE_SPECIAL(bessel_j1, OfInput<rare::BesselJ<1>, j1_slope>)
WHERRY_DEFINE_SPECIAL(bessel_y0, OfInput<rare::BesselY<0>, y0_slope>)
WHERRY_DEFINE_SPECIAL(bessel_y1, OfInput<rare::BesselY<1>, y1_slope>)
#undef WHERRY_DEFINE_SPECIAL

Tensor special::xlog1py(const Operand& input, const Operand& other) {
  WHERRY_NAMED_OP("special_xlog1py", xlog1py, input, other);
  return Special<rare::Xlog1py, Slope<Saves::kBoth, xlog1py_slope>,
                 Slope<Saves::kBoth, argument_slope<1>>>::of(input, other);
}

Tensor special::zeta(const Operand& input, const Operand& other) {
  WHERRY_NAMED_OP("special_zeta", zeta, input, other);
  return Special<rare::Zeta, NoSlope, Slope<Saves::kBoth, zeta_slope>>::of(input, other);
}

Tensor special::modified_bessel_k0(const Tensor& input) {
  WHERRY_NAMED_OP("special_modified_bessel_k0", modified_bessel_k0, input);
  const Widened wide(input);
  return wide.narrowed(scaled_modified_bessel_k0(wide.x) * exp(-wide.x));
}

Tensor special::modified_bessel_k1(const Tensor& input) {
  WHERRY_NAMED_OP("special_modified_bessel_k1", modified_bessel_k1, input);
  const Widened wide(input);
  return wide.narrowed(scaled_modified_bessel_k1(wide.x) * exp(-wide.x));
}

Tensor special::spherical_bessel_j0(const Tensor& input) {
  WHERRY_NAMED_OP("special_spherical_bessel_j0", spherical_bessel_j0, input);
  const Widened wide(input);
  // The quotient is accurate wherever it is defined, but its derivative cancels near zero.
  const Tensor x = alias(wide.x);
  const Tensor result = where(x == 0, 1, where(abs(x) == HUGE_VAL, 0, sin(x) / x));
  record({result}, {wide.x}, {wide.x}, [](Backward& pass) {
    const Tensor saved = pass.saved(0);
    const Tensor is_near = abs(saved) < 1;
    const Tensor is_far = isinf(saved);
    const Tensor rest = where(is_near | is_far, 1, saved);
    const Tensor near = sinc_slope(pass.grad(), where(is_near, saved, 0) / kPi) / kPi;
    const Tensor beyond = pass.grad() * (cos(rest) - sin(rest) / rest) / rest;
    pass.give(0, where(is_near, near, where(is_far, 0, beyond)));
  });
  return wide.narrowed(result);
}

}  // namespace wherry
