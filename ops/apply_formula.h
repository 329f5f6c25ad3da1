// Turns an elementwise formula into an op: promotion, broadcasting, the launch and the derivative.
#pragma once

#include <array>
#include <span>
#include <string>

#include "formulas/formula.h"
#include "ops/op.h"

namespace wherry::detail {

/// An operand that is borrowed from the caller.
using Operands = std::span<const Argument>;

/// Everything about a formula that an op needs, with the formula's type erased.
struct Elementwise {
  static constexpr int kMaxArity = 4;
  using Values = std::array<Tensor, kMaxArity>;

  /// The gradient of one operand, as ops on tensors. `saved` has what `reads` names, with the
  /// result in the first place under Saves::kOutput.
  using Derivative = Tensor (*)(const Tensor& grad, const Values& saved);

  Primitive forward;
  std::optional<Primitive> backward;
  int arity;
  formulas::Types types;
  std::array<formulas::Saves, kMaxArity> reads = {};
  std::array<Derivative, kMaxArity> derivatives = {};
};

template <class F>
Elementwise describe_formula() {
  using formulas::Saves;
  using Values = Elementwise::Values;
  const auto spread = [](auto function, const Values& values) {
    return [&]<std::size_t... kAt>(std::index_sequence<kAt...>) { return function(values[kAt]...); }
    (std::make_index_sequence<F::kArity>());
  };
  using Spread = decltype(spread);

  Elementwise op{Primitive(F::kName), std::nullopt, F::kArity, F::kTypes};
  if constexpr (formulas::kHasBackwardKernel<F>) {
    op.backward.emplace(std::string(F::kName) + "_backward");
    op.reads[0] = F::kSaves | Saves::kSecond | Saves::kThird;
    op.derivatives[0] = [](const Tensor& grad, const Values& saved) {
      return Spread()([&](const auto&... all) { return F::backward(grad, all...); }, saved);
    };
  } else if constexpr (requires { F::kSaves == Saves::kNothing; }) {
    op.derivatives[0] = [](const Tensor& grad, const Values&) { return F::backward(grad); };
  } else if constexpr (requires { F::kSaves; }) {
    std::copy(F::kSaves.begin(), F::kSaves.end(), op.reads.begin());
    op.derivatives[0] = [](const Tensor& grad, const Values& saved) {
      return Spread()([&](const auto&... all) { return F::backward_first(grad, all...); }, saved);
    };
    op.derivatives[1] = [](const Tensor& grad, const Values& saved) {
      return Spread()([&](const auto&... all) { return F::backward_second(grad, all...); }, saved);
    };
    if constexpr (F::kSaves.size() == 3) {
      op.derivatives[2] = [](const Tensor& grad, const Values& saved) {
        return Spread()([&](const auto&... all) { return F::backward_third(grad, all...); }, saved);
      };
    }
  }
  return op;
}

/// The dtype in which the operands meet.
Dtype promote(Operands operands);

Tensor apply(const Elementwise& op, Operands operands);
Tensor apply_in_place(const Elementwise& op, const Tensor& destination, Operands operands);

template <class F>
const Elementwise& described() {
  static const Elementwise kOp = describe_formula<F>();
  return kOp;
}

/// The formula on tensors and numbers.
template <class F>
Tensor apply(const auto&... operands) {
  const Argument arguments[F::kArity] = {operands...};
  return apply(described<F>(), arguments);
}

/// The same, written into `destination`, which is usually the first operand too.
template <class F>
Tensor apply_into(const Tensor& destination, const auto&... operands) {
  const Argument arguments[F::kArity] = {operands...};
  return apply_in_place(described<F>(), destination, arguments);
}

}  // namespace wherry::detail
