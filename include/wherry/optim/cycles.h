// Schedules whose rate rises and falls, while the momentum or the first beta does the opposite.
// An option that is a list has one value for all groups, or one for each.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wherry/optim/lr_scheduler.h"

namespace wherry::optim {

/// The options of `CyclicLR`.
struct CyclicOptions {
  std::vector<double> base_lr;
  std::vector<double> max_lr;
  std::int64_t step_size_up = 2000;
  /// By default as many as up.
  std::optional<std::int64_t> step_size_down = {};
  /// The peaks stay ("triangular"), halve ("triangular2") or have a factor `gamma^step`
  /// ("exp_range").
  std::string mode = "triangular";
  double gamma = 1;
  /// In place of `mode`, the factor as a function of the "cycle", from 1, or of the "iterations".
  std::function<double(double)> scale_fn = {};
  std::string scale_mode = "cycle";
  bool cycle_momentum = true;
  std::vector<double> base_momentum = {0.8};
  std::vector<double> max_momentum = {0.9};
};

/// Triangles between `base_lr` and `max_lr`.
class CyclicLR : public LRScheduler {
 public:
  CyclicLR(Optimizer& optimizer, const CyclicOptions& options);

 private:
  void adjust_group(std::size_t index, double base_lr, const LearningRate& rate) const final;
  Tree::Dict save_options() const override;
  void load_options(const Tree& state_dict) override;

  CyclicOptions options_;
  double total_size_;
  double step_ratio_;
};

/// The options of `OneCycleLR`.
struct OneCycleOptions {
  std::vector<double> max_lr;
  std::int64_t total_steps;
  /// The share of the steps in which the rate rises.
  double pct_start = 0.3;
  /// "cos" or "linear".
  std::string anneal_strategy = "cos";
  bool cycle_momentum = true;
  std::vector<double> base_momentum = {0.85};
  std::vector<double> max_momentum = {0.95};
  /// The first rate is `max_lr / div_factor`, and the last is that over `final_div_factor`.
  double div_factor = 25;
  double final_div_factor = 1e4;
  /// Falls to the first rate as fast as it rose, and only then to the last.
  bool three_phase = false;
};

/// One rise to `max_lr`, and one fall to far below the start.
class OneCycleLR : public LRScheduler {
 public:
  OneCycleLR(Optimizer& optimizer, const OneCycleOptions& options);

 private:
  void adjust_group(std::size_t index, double base_lr, const LearningRate& rate) const final;
  Tree::Dict save_options() const override;
  void load_options(const Tree& state_dict) override;

  OneCycleOptions options_;
  /// The last step of each phase.
  std::vector<double> last_steps_;
  /// The rates and momenta that each group moves between, by their keys in Python's groups.
  std::vector<std::map<std::string, double>> settings_;
};

}  // namespace wherry::optim
