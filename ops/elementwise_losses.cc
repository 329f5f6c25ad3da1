// Losses that compare each element of the input with its own target.
#include <cmath>
#include <numbers>

#include "ops/loss_parts.h"
#include "ops/require.h"
#include "ops/special_formula.h"
#include "ops/sum_of_squares.h"
#include "wherry/losses.h"

namespace wherry {

using namespace detail;

namespace {

namespace rare = formulas::special;
using In = const Tensor&;

constexpr double kTwoPi = 2 * std::numbers::pi;

/// `F` is an OfError. It is one pass where the device can, unless a derivative needs the errors.
template <class F>
Tensor losses_of_errors(const Precision& precision, const Tensor& input, const Tensor& target,
                        auto... parameters) {
  const Tensor outputs = precision.widen(input);
  const Tensor targets = precision.widen(target);
  if (records({outputs, targets}) || !has_kernel(described<F>().forward, input.device())) {
    return apply<typename F::Loss>(outputs - targets, Scalar(parameters)...);
  }
  return apply<F>(outputs, targets, Scalar(parameters)...);
}

/// The loss of each error, times its weight if there are any.
template <class F>
Tensor weighted_errors(const Tensor& input, const Tensor& target, std::string_view reduction,
                       const Tensor& weight) {
  const Precision precision{input, target};
  const Tensor losses = losses_of_errors<F>(precision, input, target);
  if (!weight.defined()) return precision.finish(losses, reduction);
  check_shaped_like(input, weight, "the weight");
  return precision.finish(losses * weight, reduction, precision.widen(weight));
}

/// The losses times a weight that broadcasts to them, if there is one.
Tensor weighted(const Tensor& losses, const Tensor& weight) {
  if (!weight.defined()) return losses;
  check_broadcasts_to(losses, weight, "the weight");
  return losses * weight;
}

void require_probabilities(const Tensor& values, const std::string& role) {
  require_all((values >= 0) & (values <= 1), "every element of the " + role +
                                                 " must be between 0 and 1. For logits as the "
                                                 "input, use binary_cross_entropy_with_logits.");
}

/// Each logarithm is held above -100. So that a certain but wrong prediction can still be
/// corrected, the gradient in `chances` is not that of the clamp.
Tensor bernoulli_loss(const Tensor& chances, const Tensor& target) {
  constexpr double kLeastLog = -100;
  constexpr double kLeastVariance = 1e-12;
  const auto log_yes = [](const Tensor& p) { return clamp_min(log(p), kLeastLog); };
  const auto log_no = [](const Tensor& p) { return clamp_min(log1p(-p), kLeastLog); };
  Tensor losses = apply_into<rare::BernoulliLoss>(allocate_like(chances), alias(chances),
                                                  alias(target), Scalar(kLeastLog));
  record({losses}, {chances, target}, {chances, saved_for(chances, target)}, [=](Backward& pass) {
    const Tensor p = pass.saved(0);
    if (pass.needs(0)) {
      pass.give(0, pass.grad() * (p - pass.saved(1)) / clamp_min((1 - p) * p, kLeastVariance));
    }
    if (pass.needs(1)) pass.give(1, pass.grad() * (log_no(p) - log_yes(p)));
  });
  return losses;
}

Tensor logit_slope(In grad, In x, In yes, In no) {
  return grad * (no * sigmoid(x) - yes * sigmoid(-x));
}
Tensor yes_slope(In grad, In x) { return grad * log1p_exp(-x); }
Tensor no_slope(In grad, In x) { return grad * log1p_exp(x); }

using WeightedLogisticLoss =
    Special<rare::WeightedLogisticLoss, Slope<Saves::kAll, logit_slope>,
            Slope<Saves::kFirst, yes_slope>, Slope<Saves::kFirst, no_slope>>;

/// The variances in a shape that broadcasts to the input's.
Tensor checked_variances(const Tensor& input, const Operand& var) {
  constexpr const char* kNegative = "a variance is negative";
  if (!var.is_tensor()) {
    check<ValueError>(!(var.scalar().to<double>() < 0), kNegative, ": ", var.scalar());
    return full({}, var.scalar(), {.dtype = kFloat64, .device = input.device()});
  }
  Tensor variances = var.tensor();
  if (input.dim() > 0 && variances.shape() == input.shape().slice(0, input.dim() - 1)) {
    variances = unsqueeze(variances, -1);
  }
  check<ValueError>(
      variances.dim() == input.dim() && broadcasts_to(variances.shape(), input.shape()),
      "var has shape ", var.tensor().shape(), ", but needs the input's shape ", input.shape(),
      ", perhaps with sizes of 1 or without the last dimension");
  if (variances.device().is_cpu()) {
    check<ValueError>(!any(variances < 0).item<bool>(), kNegative);
  } else {
    require_all(~(variances < 0), kNegative);
  }
  return variances;
}

}  // namespace

Tensor mse_loss(const Tensor& input, const Tensor& target, std::string_view reduction,
                const Tensor& weight) {
  WHERRY_OP(mse_loss, input, target, reduction, weight);
  const Reduce reduce = parse_reduction(reduction);
  if (reduce == Reduce::kNone || weight.defined()) {
    return weighted_errors<rare::SquaredError>(input, target, reduction, weight);
  }
  const Precision precision{input, target};
  const Tensor errors = precision.widen(input) - precision.widen(target);
  const Tensor total = sum_of_squares(errors);
  return precision.narrow(reduce == Reduce::kMean ? total / errors.numel() : total);
}

Tensor l1_loss(const Tensor& input, const Tensor& target, std::string_view reduction,
               const Tensor& weight) {
  WHERRY_OP(l1_loss, input, target, reduction, weight);
  if (input.is_complex() || target.is_complex()) {
    const Tensor errors = abs(input - target);
    return l1_loss(errors, zeros_like(errors), reduction, weight);
  }
  return weighted_errors<rare::AbsoluteError>(input, target, reduction, weight);
}

Tensor smooth_l1_loss(const Tensor& input, const Tensor& target, std::string_view reduction,
                      double beta) {
  WHERRY_OP(smooth_l1_loss, input, target, reduction, beta);
  check(beta >= 0, "beta must not be negative, but it is ", beta);
  if (beta == 0) return l1_loss(input, target, reduction);
  const Precision precision{input, target};
  return precision.finish(losses_of_errors<rare::SmoothL1Error>(precision, input, target, beta),
                          reduction);
}

Tensor huber_loss(const Tensor& input, const Tensor& target, std::string_view reduction,
                  double delta, const Tensor& weight) {
  WHERRY_OP(huber_loss, input, target, reduction, delta, weight);
  check(delta > 0, "delta must be positive, but it is ", delta);
  if (weight.defined()) check_shaped_like(input, weight, "the weight");
  const Precision precision{input, target};
  const Tensor losses = losses_of_errors<rare::HuberError>(precision, input, target, delta);
  return precision.finish(weighted(losses, weight), reduction);
}

Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight,
                            std::string_view reduction) {
  WHERRY_OP(binary_cross_entropy, input, target, weight, reduction);
  check_shaped_like(input, target, "the target");
  const Precision precision{input, target};
  require_probabilities(input, "input");
  require_probabilities(target, "target");
  const Tensor losses = bernoulli_loss(precision.widen(input), precision.widen(target));
  return precision.finish(weighted(losses, weight), reduction);
}

Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const Tensor& weight, std::string_view reduction,
                                        const Tensor& pos_weight) {
  WHERRY_OP(binary_cross_entropy_with_logits, input, target, weight, reduction, pos_weight);
  check_shaped_like(input, target, "the target");
  if (pos_weight.defined()) check_broadcasts_to(input, pos_weight, "pos_weight");
  const Precision precision{input, target};
  const Tensor logits = precision.widen(input);
  const Tensor chances = precision.widen(target);
  const Tensor losses = pos_weight.defined()
                            ? WeightedLogisticLoss::of(logits, chances * pos_weight, 1 - chances)
                            : apply<formulas::LogisticLoss>(logits, chances);
  return precision.finish(weighted(losses, weight), reduction);
}

Tensor kl_div(const Tensor& input, const Tensor& target, std::string_view reduction,
              bool log_target) {
  WHERRY_OP(kl_div, input, target, reduction, log_target);
  check_floating(input);
  check_floating(target, "the target");
  const Precision precision{input, target};
  const Tensor truth = precision.widen(target);
  const Tensor log_truth = log_target ? truth : log(where(truth == 0, 1, truth));
  const Tensor losses = (log_target ? exp(truth) : truth) * (log_truth - precision.widen(input));
  if (reduction != "batchmean") return precision.finish(losses, reduction);
  return precision.narrow(sum(losses) / (input.dim() > 0 ? input.size(0) : 1));
}

Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input, bool full,
                        double eps, std::string_view reduction) {
  WHERRY_OP(poisson_nll_loss, input, target, log_input, full, eps, reduction);
  const Precision precision{input, target};
  const Tensor rates = precision.widen(input);
  const Tensor counts = precision.widen(target);
  Tensor losses = log_input ? exp(rates) - counts * rates : rates - counts * log(rates + eps);
  if (full) {
    const Tensor is_small = counts <= 1;
    const Tensor n = where(is_small, 1, counts);
    losses = losses + where(is_small, 0, n * log(n) - n + 0.5 * log(kTwoPi * n));
  }
  return precision.finish(losses, reduction);
}

Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var, bool full,
                         double eps, std::string_view reduction) {
  WHERRY_OP(gaussian_nll_loss, input, target, var, full, eps, reduction);
  const Precision precision{input, target, var.tensor()};
  const Tensor variances = floored(precision.widen(checked_variances(input, var)), eps);
  const Tensor errors = precision.widen(input) - precision.widen(target);
  const Tensor losses = 0.5 * (log(variances) + square(errors) / variances);
  return precision.finish(full ? losses + 0.5 * std::log(kTwoPi) : losses, reduction);
}

}  // namespace wherry
