// The settings of each optimizer, with the names and defaults that they have in Python.
#pragma once

#include <optional>
#include <utility>

namespace wherry::optim {

struct SGDOptions {
  double lr = 1e-3;
  double momentum = 0;
  /// The share of each gradient but the first that is kept out of the velocity.
  double dampening = 0;
  double weight_decay = 0;
  bool nesterov = false;
  bool maximize = false;
};

struct MomentumOptions {
  double lr = 1e-3;
  double momentum = 0.9;
  bool nesterov = false;
  double weight_decay = 0;
  /// Multiplies each gradient, before weight decay is added.
  double rescale_grad = 1;
};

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

struct AdamWOptions {
  double lr = 1e-3;
  std::pair<double, double> betas = {0.9, 0.999};
  double eps = 1e-8;
  double weight_decay = 1e-2;
  bool amsgrad = false;
  bool maximize = false;
};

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

}  // namespace wherry::optim
