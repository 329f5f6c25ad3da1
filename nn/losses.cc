#include "wherry/nn/losses.h"

namespace wherry::nn {

Tensor Loss::operator()(const Tensor& input, const Tensor& target) {
  return call(input, [&](const Tensor& hooked) { return forward(hooked, target); });
}

Tensor MSELoss::forward(const Tensor& input, const Tensor& target) {
  return mse_loss(input, target, reduction);
}

NLLLoss::NLLLoss(const NllLossOptions& options)
    : Loss(options.reduction),
      weight(add_buffer("weight", options.weight)),
      ignore_index(options.ignore_index) {}

Tensor NLLLoss::forward(const Tensor& input, const Tensor& target) {
  return nll_loss(input, target, weight, ignore_index, reduction);
}

CrossEntropyLoss::CrossEntropyLoss(const CrossEntropyOptions& options)
    : Loss(options.reduction),
      weight(add_buffer("weight", options.weight)),
      ignore_index(options.ignore_index),
      label_smoothing(options.label_smoothing) {}

Tensor CrossEntropyLoss::forward(const Tensor& input, const Tensor& target) {
  return cross_entropy(input, target, weight, ignore_index, reduction, label_smoothing);
}

}  // namespace wherry::nn
