// The settings of each optimizer, with the names and defaults that they have in Python.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

namespace wherry::optim {

/// Gradient descent, perhaps with momentum, as in PyTorch.
struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  /// The share of each gradient but the first that is kept out of the velocity.
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool maximize = false;
};

/// Gradient descent with momentum, as in Paddle.
struct MomentumOptions {
  double lr = 1e-3;
  double momentum = 0.9;
  bool nesterov = false;
  double weight_decay = 0;
  /// Multiplies each gradient, before weight decay is added.
  double rescale_grad = 1;
};

/// Steps by the running mean of the gradient, over the root of that of its square.
struct AdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  /// Divides by the largest second moment so far, and not by the latest.
  bool amsgrad = false;
  bool maximize = false;
  /// Shrinks the parameter directly, as AdamW does, and not by way of the gradient.
  bool decoupled_weight_decay = false;
};

/// Adam, with weight decay that shrinks the parameter directly.
struct AdamWOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
};

/// Adam's direction, scaled for each parameter by the ratio of its norm to the direction's.
struct LAMBOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-6;
  double weight_decay = 1e-2;
  bool bias_correction = true;
  /// Weighs each gradient by `1 - beta1` in the first moment, and not by 1.
  bool grad_averaging = true;
  /// Gradients count as scaled down to this norm, which is taken over all the groups.
  std::optional<double> max_grad_norm = 1.0;
  /// Caps the trust ratio at 1.
  bool trust_clip = false;
  /// Uses the trust ratio even where there is no weight decay.
  bool always_adapt = false;
};

/// Divides the gradient by its running root mean square.
struct RMSpropOptions {
  double lr = 1e-2;
  /// What each step leaves of the running means.
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  /// Divides by the standard deviation of the gradient, and not by its root mean square.
  bool centered = false;
  bool maximize = false;
};

/// Divides the gradient by the root of the sum of all its squares so far.
struct AdagradOptions {
  double lr = 1e-2;
  /// Step t has the rate `lr / (1 + (t - 1) * lr_decay)`.
  double lr_decay = 0;
  double weight_decay = 0;
  double initial_accumulator_value = 0;
  double eps = 1e-10;
  bool maximize = false;
};

/// Scales the gradient by the ratio of the running sizes of steps and of gradients.
struct AdadeltaOptions {
  double lr = 1;
  /// What each step leaves of the running means.
  double rho = 0.9;
  double eps = 1e-6;
  double weight_decay = 0;
  bool maximize = false;
};

/// Adam, with a decaying maximum in place of the second moment.
struct AdamaxOptions {
  double lr = 2e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool maximize = false;
};

/// Adam with Nesterov's momentum.
struct NAdamOptions {
  double lr = 2e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  /// How fast the momentum rises from half of the first beta to all of it.
  double momentum_decay = 4e-3;
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

/// Adam, which holds back the second moment until enough steps have made it reliable.
struct RAdamOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 0;
  bool decoupled_weight_decay = false;
  bool maximize = false;
};

/// Gradient descent that also keeps the average of the parameter over its steps.
struct ASGDOptions {
  double lr = 1e-2;
  /// Shrinks the parameter, and with the power `alpha` makes the rate decay.
  double lambd = 1e-4;
  double alpha = 0.75;
  /// The step at which averaging starts.
  double t0 = 1e6;
  double weight_decay = 0;
  bool maximize = false;
};

/// Follows the gradient's sign, with a length of step for each element.
struct RpropOptions {
  /// The length of the first step.
  double lr = 1e-2;
  /// What a step is multiplied by when the gradient changes its sign, and when it keeps it.
  std::pair<double, double> etas = {0.5, 1.2};
  /// The shortest and the longest step.
  std::pair<double, double> step_sizes = {1e-6, 50};
  bool maximize = false;
};

/// Keeps the second moment of a matrix as one row and one column.
struct AdafactorOptions {
  /// The longest step, relative to the size of the parameter.
  double lr = 1e-2;
  /// Step t has the weight `t^beta2_decay` in the second moment.
  double beta2_decay = -0.8;
  /// The least divisor, by default the state's rounding error, and the least size of a parameter.
  std::pair<std::optional<double>, double> eps = {std::nullopt, 1e-3};
  /// The largest root mean square of a direction.
  double d = 1;
  double weight_decay = 0;
  bool maximize = false;
};

/// Momentum, with a rate for each parameter that follows its norm.
struct LARSOptions {
  double lr = 1e-3;
  double momentum = 0.9;
  /// Multiplies the ratio of the parameter's norm to the gradient's.
  double lars_coeff = 1e-3;
  double weight_decay = 5e-4;
  double eps = 0;
};

/// Momentum for matrices, whose direction is made nearly orthogonal.
struct MuonOptions {
  double lr = 1e-3;
  double weight_decay = 0.1;
  double momentum = 0.95;
  bool nesterov = true;
  /// The odd polynomial of degree five that each of `ns_steps` applies to the singular values.
  std::array<double, 3> ns_coefficients = {3.4445, -4.775, 2.0315};
  double eps = 1e-7;
  std::int64_t ns_steps = 5;
  /// "original", which is also the default, or "match_rms_adamw".
  std::optional<std::string> adjust_lr_fn = {};
};

/// The options of `LBFGS`.
struct LBFGSOptions {
  double lr = 1;
  /// The most iterations in one step, and the most calls of the closure: by default a quarter more.
  std::int64_t max_iter = 20;
  std::optional<std::int64_t> max_eval = {};
  /// A step ends when no element of the gradient is larger.
  double tolerance_grad = 1e-7;
  /// It also ends when the loss or the parameters change by less.
  double tolerance_change = 1e-9;
  std::int64_t history_size = 100;
  /// "strong_wolfe", or none for steps of `lr`.
  std::optional<std::string> line_search_fn = {};
};

}  // namespace wherry::optim
