// Turns one of the rarer formulas into an op, with derivatives that are written in ops.
#pragma once

#include "formulas/special/list.h"
#include "ops/apply_formula.h"

namespace wherry::detail {

using formulas::Saves;

/// The gradient of one operand: `Gradient` of the gradient and of the first one, two or three
/// operands, which are as Elementwise::Derivative has them, but in their wide dtypes.
template <Saves Reads, auto Gradient>
struct Slope {
  static constexpr Saves kReads = Reads;

  static Tensor of(const Tensor& grad, const Elementwise::Values& saved) {
    const Dtype dtype = wide(grad.dtype());
    const auto widen = [dtype](const Tensor& x) { return x.defined() ? to(x, dtype) : x; };
    if constexpr (requires { Gradient(grad, grad); }) {
      return Gradient(widen(grad), widen(saved[0]));
    } else if constexpr (requires { Gradient(grad, grad, grad); }) {
      return Gradient(widen(grad), widen(saved[0]), widen(saved[1]));
    } else {
      return Gradient(widen(grad), widen(saved[0]), widen(saved[1]), widen(saved[2]));
    }
  }
};

/// For an operand in which the function is not flat, but that has no derivative here.
struct NoSlope {
  static constexpr Saves kReads = Saves::kNothing;

  [[noreturn]] static Tensor of(const Tensor& /*grad*/, const Elementwise::Values& /*saved*/) {
    fail<NotImplementedError>("this special function has no derivative in that argument");
  }
};

/// The formula `F` with a slope for each of its first operands. It is flat in any others.
template <class F, class... Slopes>
struct Special {
  static Tensor of(const auto&... operands) {
    const Argument arguments[F::kArity] = {operands...};
    return apply(described(), arguments);
  }

  static Tensor into(const Tensor& first, const auto&... others) {
    const Argument arguments[F::kArity] = {first, others...};
    return apply_in_place(described(), first, arguments);
  }

 private:
  static const Elementwise& described() {
    static const Elementwise kOp = {Primitive(F::kName), std::nullopt,        F::kArity,
                                    F::kTypes,           {Slopes::kReads...}, {Slopes::of...}};
    return kOp;
  }
};

}  // namespace wherry::detail

// The function and its in-place form, from a Special.

#define WHERRY_DEFINE_UNARY(name, ...)  \
  Tensor name(const Tensor& input) {    \
    WHERRY_OP(name, input);             \
    return __VA_ARGS__::of(input);      \
  }                                     \
  Tensor name##_(const Tensor& input) { \
    WHERRY_OP(name##_, input);          \
    return __VA_ARGS__::into(input);    \
  }

#define WHERRY_DEFINE_BINARY(name, ...)                       \
  Tensor name(const Operand& input, const Operand& other) {   \
    WHERRY_OP(name, input, other);                            \
    return __VA_ARGS__::of(input, other);                     \
  }                                                           \
  Tensor name##_(const Tensor& input, const Operand& other) { \
    WHERRY_OP(name##_, input, other);                         \
    return __VA_ARGS__::into(input, other);                   \
  }
