// More ops that act on each element, under the rules of elementwise.h. They have no Tensor methods.
#pragma once

#include <cstdint>
#include <optional>

#include "wherry/elementwise.h"

namespace wherry {

/// The inverse hyperbolic functions.
Tensor acosh(const Tensor& input);
Tensor acosh_(const Tensor& input);
Tensor asinh(const Tensor& input);
Tensor asinh_(const Tensor& input);
Tensor atanh(const Tensor& input);
Tensor atanh_(const Tensor& input);

/// 2 to the power of the input.
Tensor exp2(const Tensor& input);
Tensor exp2_(const Tensor& input);
/// `log2(exp2(input) + exp2(other))`, without overflow.
Tensor logaddexp2(const Tensor& input, const Tensor& other);
/// `pow` in float64, or in complex128.
Tensor float_power(const Operand& input, const Operand& exponent);
Tensor float_power_(const Tensor& input, const Operand& exponent);
/// `sqrt(input^2 + other^2)`, without overflow.
Tensor hypot(const Operand& input, const Operand& other);
Tensor hypot_(const Tensor& input, const Operand& other);

/// Degrees to radians, and back.
Tensor deg2rad(const Tensor& input);
Tensor deg2rad_(const Tensor& input);
Tensor rad2deg(const Tensor& input);
Tensor rad2deg_(const Tensor& input);

/// `input - trunc(input)`.
Tensor frac(const Tensor& input);
Tensor frac_(const Tensor& input);
/// Rounds to `decimals` places after the point, or before it if that is negative.
Tensor round(const Tensor& input, std::int64_t decimals);
Tensor round_(const Tensor& input, std::int64_t decimals);

/// The input itself.
Tensor positive(const Tensor& input);
/// `other - alpha * input`.
Tensor rsub(const Tensor& input, const Operand& other, Scalar alpha = 1);

/// As `maximum` and `minimum`, but a number wins over NaN.
Tensor fmax(const Tensor& input, const Tensor& other);
Tensor fmin(const Tensor& input, const Tensor& other);
/// 0 below zero, 1 above it, and `values` at it.
Tensor heaviside(const Tensor& input, const Tensor& values);
Tensor heaviside_(const Tensor& input, const Tensor& values);

/// Whether it is the positive infinity, or the negative one.
Tensor isposinf(const Tensor& input);
Tensor isneginf(const Tensor& input);
/// Whether the sign is set, as it is in -0.0.
Tensor signbit(const Tensor& input);
/// The input with the sign of `other`.
Tensor copysign(const Operand& input, const Operand& other);
Tensor copysign_(const Tensor& input, const Operand& other);
/// The input's neighbour in its dtype, on the side of `other`.
Tensor nextafter(const Tensor& input, const Tensor& other);
Tensor nextafter_(const Tensor& input, const Tensor& other);

/// `input * 2^other`.
Tensor ldexp(const Operand& input, const Operand& other);
Tensor ldexp_(const Tensor& input, const Operand& other);
/// What `frexp` gives.
struct MantissaAndExponent {
  Tensor mantissa;  ///< Of a size from 1/2 up to 1, unless the number is zero or not finite.
  Tensor exponent;  ///< In int32.
};
/// The inverse of `ldexp`.
MantissaAndExponent frexp(const Tensor& input);

/// The greatest common divisor and the least common multiple of integers.
Tensor gcd(const Operand& input, const Operand& other);
Tensor gcd_(const Tensor& input, const Operand& other);
Tensor lcm(const Operand& input, const Operand& other);
Tensor lcm_(const Tensor& input, const Operand& other);

/// Shifts integers. A right shift keeps the sign, and a negative count shifts every bit out.
Tensor bitwise_left_shift(const Operand& input, const Operand& other);
Tensor bitwise_left_shift_(const Tensor& input, const Operand& other);
Tensor bitwise_right_shift(const Operand& input, const Operand& other);
Tensor bitwise_right_shift_(const Tensor& input, const Operand& other);

/// The shifts as operators.
inline Tensor operator<<(const Tensor& a, const Operand& b) { return bitwise_left_shift(a, b); }
inline Tensor operator>>(const Tensor& a, const Operand& b) { return bitwise_right_shift(a, b); }
inline Tensor operator<<=(const Tensor& a, const Operand& b) { return bitwise_left_shift_(a, b); }
inline Tensor operator>>=(const Tensor& a, const Operand& b) { return bitwise_right_shift_(a, b); }

}  // namespace wherry
