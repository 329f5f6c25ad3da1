// Loss functions. A `reduction` is "mean", "sum", or "none" for each sample's own loss.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wherry/tensor.h"

namespace wherry {

/// The options of `nll_loss`.
struct NllLossOptions {
  /// A factor for each class. A mean is then divided by the sum of the targets' factors.
  Tensor weight = {};
  /// A target of this value adds no loss, and does not count in a mean.
  std::int64_t ignore_index = -100;
  std::string reduction = "mean";
};

/// The options of `cross_entropy`.
struct CrossEntropyOptions {
  Tensor weight = {};
  std::int64_t ignore_index = -100;
  std::string reduction = "mean";
  /// The share of each target that is spread evenly over all the classes.
  double label_smoothing = 0;
};

/// Minus the log-probability of each target. The input is [classes] or [batch, classes, ...], and
/// the target holds int64 classes, in the input's shape without that dimension.
Tensor nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight,
                std::int64_t ignore_index, std::string_view reduction);
inline Tensor nll_loss(const Tensor& input, const Tensor& target,
                       const NllLossOptions& options = {}) {
  return nll_loss(input, target, options.weight, options.ignore_index, options.reduction);
}

/// `nll_loss` of `log_softmax`. A target in the input's own shape holds probabilities.
Tensor cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight,
                     std::int64_t ignore_index, std::string_view reduction, double label_smoothing);
inline Tensor cross_entropy(const Tensor& input, const Tensor& target,
                            const CrossEntropyOptions& options = {}) {
  return cross_entropy(input, target, options.weight, options.ignore_index, options.reduction,
                       options.label_smoothing);
}

/// The squared differences. With a `weight` for each, a mean is divided by the weights' sum.
Tensor mse_loss(const Tensor& input, const Tensor& target, std::string_view reduction = "mean",
                const Tensor& weight = {});

/// The absolute differences, with a `weight` as for `mse_loss`.
Tensor l1_loss(const Tensor& input, const Tensor& target, std::string_view reduction = "mean",
               const Tensor& weight = {});
/// Half the squared differences up to `delta`, and the tangent beyond. A mean is a plain one, even
/// with a `weight` for each.
Tensor huber_loss(const Tensor& input, const Tensor& target, std::string_view reduction = "mean",
                  double delta = 1, const Tensor& weight = {});
/// `huber_loss` over `beta`, which at 0 is `l1_loss`.
Tensor smooth_l1_loss(const Tensor& input, const Tensor& target,
                      std::string_view reduction = "mean", double beta = 1);

/// The cross-entropy of two probabilities, with each logarithm held above -100. Values outside
/// [0, 1] are refused. The `weight` broadcasts to the input.
Tensor binary_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight = {},
                            std::string_view reduction = "mean");
/// The same for `sigmoid(input)`, and exact for any input. `pos_weight` broadcasts too, and
/// multiplies the term of the positive class.
Tensor binary_cross_entropy_with_logits(const Tensor& input, const Tensor& target,
                                        const Tensor& weight = {},
                                        std::string_view reduction = "mean",
                                        const Tensor& pos_weight = {});

/// `target * (log(target) - input)`, for an input of log-probabilities. The further reduction
/// "batchmean" divides the sum by the size of the batch, and so gives the divergence itself.
Tensor kl_div(const Tensor& input, const Tensor& target, std::string_view reduction = "mean",
              bool log_target = false);

/// The options of `poisson_nll_loss`.
struct PoissonNllLossOptions {
  /// Whether the input is the logarithm of the rate. If not, `eps` is added before taking that.
  bool log_input = true;
  /// Adds Stirling's approximation of `log(target!)`.
  bool full = false;
  double eps = 1e-8;
  std::string reduction = "mean";
};

/// Minus the log-likelihood of counts under Poisson distributions.
Tensor poisson_nll_loss(const Tensor& input, const Tensor& target, bool log_input, bool full,
                        double eps, std::string_view reduction);
inline Tensor poisson_nll_loss(const Tensor& input, const Tensor& target,
                               const PoissonNllLossOptions& options = {}) {
  return poisson_nll_loss(input, target, options.log_input, options.full, options.eps,
                          options.reduction);
}

/// The options of `gaussian_nll_loss`.
struct GaussianNllLossOptions {
  /// Adds the constant term.
  bool full = false;
  /// The least variance. A smaller one counts as this, but still gets a gradient.
  double eps = 1e-6;
  std::string reduction = "mean";
};

/// Minus the log-likelihood of targets under normal distributions around the input. `var` is a
/// number, or has the input's shape, perhaps with sizes of 1 or without the last dimension.
Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var, bool full,
                         double eps, std::string_view reduction);
inline Tensor gaussian_nll_loss(const Tensor& input, const Tensor& target, const Operand& var,
                                const GaussianNllLossOptions& options = {}) {
  return gaussian_nll_loss(input, target, var, options.full, options.eps, options.reduction);
}

/// The options of `ctc_loss`.
struct CtcLossOptions {
  std::int64_t blank = 0;
  /// A mean first divides each loss by the length of its target.
  std::string reduction = "mean";
  /// Gives a loss and a gradient of 0 for a target that its frames cannot spell.
  bool zero_infinity = false;
};

/// Minus the log-probability of all the alignments of each target with its frames. `log_probs` is
/// [frames, batch, classes] or [frames, classes], and the targets are [batch, length] or lie end to
/// end. The lengths are read on the host, so keep them on the CPU.
///
/// As in PyTorch, the gradient has `exp(log_probs)` added, which `log_softmax` takes out again.
Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                const Tensor& target_lengths, std::int64_t blank, std::string_view reduction,
                bool zero_infinity);
inline Tensor ctc_loss(const Tensor& log_probs, const Tensor& targets, const Tensor& input_lengths,
                       const Tensor& target_lengths, const CtcLossOptions& options = {}) {
  return ctc_loss(log_probs, targets, input_lengths, target_lengths, options.blank,
                  options.reduction, options.zero_infinity);
}

}  // namespace wherry
