// An average of the parameters over the recent steps, which often predicts better than they do.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "wherry/tree.h"

namespace wherry::optim {

/// The options of `ExponentialMovingAverage`.
struct ExponentialMovingAverageOptions {
  double decay = 0.999;
  /// Caps the decay of update t at `(1 + t) / (10 + t)`.
  bool warmup = false;
};

/// Keeps an average of each parameter, in which each update counts `1 - decay`.
class ExponentialMovingAverage {
 public:
  explicit ExponentialMovingAverage(std::vector<Tensor> params,
                                    const ExponentialMovingAverageOptions& options = {});
  ExponentialMovingAverage(const ExponentialMovingAverage&) = delete;
  ExponentialMovingAverage& operator=(const ExponentialMovingAverage&) = delete;
  ~ExponentialMovingAverage() = default;

  /// Takes in the parameters as they are now. Call it after each step of the optimizer.
  void update();
  /// Calls `body` while the parameters hold their averages, and restores them even if it throws.
  void apply(const std::function<void()>& body) const;

  Tree state_dict() const;
  /// Takes a copy of saved averages and options. If they do not fit, nothing changes.
  void load_state_dict(const Tree& state_dict);

 private:
  std::vector<Tensor> params_;
  ExponentialMovingAverageOptions options_;
  std::vector<Tensor> averages_;
  std::int64_t step_ = 0;
  double decay_product_ = 1;
};

}  // namespace wherry::optim
