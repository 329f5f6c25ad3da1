// The update rules of the optimizers, over a generic value as in formula.h.
//
// A rule has up to kBuffers values of state for each element, of which it is told how many are in
// use. Its Settings are numbers that hold for one parameter in one step: the core works them out in
// double, and a kernel narrows them to the type in which it computes. A flag is 0 or 1.
#pragma once

#include "formulas/math.h"

namespace wherry::formulas {

/// `value + factor * other`, where a factor of zero switches the term off even if it is infinite.
WHERRY_INLINE auto plus_scaled(auto value, auto factor, auto other) {
  return factor != 0 ? value + other * factor : value;
}

/// Updates Adam's running means of the gradient and of its square.
WHERRY_INLINE void update_moments(const auto& settings, auto grad, auto* moments) {
  moments[0] = moments[0] * settings.beta1 + grad * settings.grad_weight;
  moments[1] = moments[1] * settings.beta2 + grad * settings.square_weight * grad;
}

/// Gradient descent, whose one buffer is the velocity.
struct Sgd {
  static constexpr int kBuffers = 1;

  template <class T>
  struct Settings {
    T lr, grad_scale, weight_decay, momentum, grad_weight, nesterov;
  };

  WHERRY_FORMULA auto update(const auto& settings, auto parameter, auto grad, auto* buffers,
                             int buffer_count) {
    grad = plus_scaled(grad * settings.grad_scale, settings.weight_decay, parameter);
    if (buffer_count > 0) {
      buffers[0] = buffers[0] * settings.momentum + grad * settings.grad_weight;
      grad = settings.nesterov != 0 ? grad + buffers[0] * settings.momentum : buffers[0];
    }
    return parameter - grad * settings.lr;
  }
};

/// Adam and AdamW. The buffers are the two moments and, for AMSGrad, the largest second moment.
struct Adam {
  static constexpr int kBuffers = 3;

  template <class T>
  struct Settings {
    T grad_scale, weight_decay;  ///< The decay that is added to the gradient.
    T shrink;                    ///< What decoupled decay leaves of the parameter.
    T beta1, grad_weight, beta2, square_weight, eps;
    T step_size;        ///< The learning rate, corrected for the bias of the first moment.
    T root_correction;  ///< Corrects the bias of the second moment's root.
  };

  WHERRY_FORMULA auto update(const auto& settings, auto parameter, auto grad, auto* buffers,
                             int buffer_count) {
    grad = plus_scaled(grad * settings.grad_scale, settings.weight_decay, parameter);
    update_moments(settings, grad, buffers);
    auto square = buffers[1];
    if (buffer_count == kBuffers)
      square = buffers[2] = where(buffers[2] > square, buffers[2], square);
    const auto root = math::sqrt(square) * settings.root_correction + settings.eps;
    return parameter * settings.shrink - buffers[0] * settings.step_size / root;
  }
};

/// LAMB takes two passes, since the length of its step depends on the norm of the direction.
struct Lamb {
  static constexpr int kBuffers = 2;

  template <class T>
  struct Settings {
    T lr, weight_decay, beta1, grad_weight, beta2, square_weight, eps;
    T mean_correction, root_correction;
    T clips, max_grad_norm, adapts, trust_clip;
  };

  /// What gradients are multiplied by, given the norm of all of them.
  WHERRY_FORMULA double grad_scale(const auto& settings, double norm) {
    return settings.clips == 0 || norm <= settings.max_grad_norm ? 1
                                                                 : settings.max_grad_norm / norm;
  }

  WHERRY_FORMULA auto direction(const auto& settings, auto parameter, const auto* moments) {
    const auto root = math::sqrt(moments[1]) * settings.root_correction + settings.eps;
    return plus_scaled(moments[0] * settings.mean_correction / root, settings.weight_decay,
                       parameter);
  }

  /// The multiple of the direction that is taken from the parameter.
  WHERRY_FORMULA double step_size(const auto& settings, double parameter_norm,
                                  double direction_norm) {
    const bool adapts = settings.adapts != 0 && parameter_norm > 0 && direction_norm > 0;
    const double trust = adapts ? parameter_norm / direction_norm : 1;
    return settings.lr * (settings.trust_clip != 0 && trust > 1 ? 1 : trust);
  }
};

/// What clipping multiplies gradients by. A norm that is NaN gives NaN.
WHERRY_INLINE double clipping_factor(double norm, double max_norm) {
  const double factor = max_norm / (norm + 1e-6);
  return factor > 1 ? 1 : factor;
}

/// How many numbers the settings of a rule are.
template <class Rule>
constexpr int kSettingCount = sizeof(typename Rule::template Settings<char>);

}  // namespace wherry::formulas
