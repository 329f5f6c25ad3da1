// The schedule that follows a metric, and not the step.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "wherry/optim/optimizer.h"

namespace wherry::optim {

/// The options of `ReduceLROnPlateau`.
struct PlateauOptions {
  /// Whether the metric is better at its "min" or at its "max".
  std::string mode = "min";
  double factor = 0.1;
  /// How many epochs in a row may bring no improvement.
  std::int64_t patience = 10;
  /// The least improvement that counts, as a share of the best ("rel") or as it is ("abs").
  double threshold = 1e-4;
  std::string threshold_mode = "rel";
  /// How many epochs after a reduction are not counted.
  std::int64_t cooldown = 0;
  /// One for all groups, or one for each.
  std::vector<double> min_lr = {0};
  /// A smaller reduction is not made.
  double eps = 1e-8;
};

/// Multiplies the rates by `factor` when a metric has stopped improving. The optimizer must outlive
/// it.
class ReduceLROnPlateau {
 public:
  explicit ReduceLROnPlateau(Optimizer& optimizer, const PlateauOptions& options = {});

  /// Takes the metric of one more epoch.
  void step(double metric);
  std::int64_t last_epoch() const { return state_.last_epoch; }
  /// The rate that each group had after the last step.
  const std::vector<double>& get_last_lr() const { return state_.last_lrs; }

  Tree state_dict() const;
  /// Also gives the groups their saved rates, so it may come before or after the optimizer's.
  void load_state_dict(const Tree& state_dict);

 private:
  struct State {
    PlateauOptions options;
    double best = 0;
    std::int64_t last_epoch = 0;
    std::int64_t bad_epochs = 0;
    double cooldown_left = 0;
    std::vector<double> last_lrs = {};
  };

  Optimizer& optimizer_;
  State state_;
};

}  // namespace wherry::optim
