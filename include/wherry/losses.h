// Loss functions. A `reduction` is "mean", "sum", or "none" for each sample's own loss.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "wherry/tensor.h"

namespace wherry {

struct NllLossOptions {
  /// A factor for each class. A mean is then divided by the sum of the targets' factors.
  Tensor weight = {};
  /// A target of this value adds no loss, and does not count in a mean.
  std::int64_t ignore_index = -100;
  std::string reduction = "mean";
};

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

}  // namespace wherry
