// Loss functions as layers. Each calls the function of its name, and is documented there.
#pragma once

#include <cstdint>
#include <string>
#include <utility>

#include "wherry/losses.h"
#include "wherry/nn/layer.h"

namespace wherry::nn {

/// The base of layers that compare an input with a target. Hooks see the input alone.
class Loss : public Layer {
 public:
  explicit Loss(std::string reduction = "mean") : reduction(std::move(reduction)) {}

  virtual Tensor forward(const Tensor& input, const Tensor& target) = 0;
  Tensor operator()(const Tensor& input, const Tensor& target);

  std::string reduction;

 private:
  using Layer::forward;
};

struct MSELoss : Loss {
  using Loss::Loss;
  Tensor forward(const Tensor& input, const Tensor& target) override;
};

struct NLLLoss : Loss {
  explicit NLLLoss(const NllLossOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target) override;

  Tensor& weight;  ///< A buffer.
  std::int64_t ignore_index;
};

struct CrossEntropyLoss : Loss {
  explicit CrossEntropyLoss(const CrossEntropyOptions& options = {});
  Tensor forward(const Tensor& input, const Tensor& target) override;

  Tensor& weight;  ///< A buffer.
  std::int64_t ignore_index;
  double label_smoothing;
};

}  // namespace wherry::nn
