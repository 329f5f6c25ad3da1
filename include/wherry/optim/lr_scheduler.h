// Schedules of the learning rate. Call a schedule's `step` after the optimizer's.
#pragma once

#include <cstdint>
#include <vector>

#include "wherry/optim/optimizer.h"

namespace wherry::optim {

/// The base of schedules. The optimizer must outlive it.
class LRScheduler {
 public:
  LRScheduler(const LRScheduler&) = delete;
  LRScheduler& operator=(const LRScheduler&) = delete;
  virtual ~LRScheduler() = default;

  /// Gives each group its next rate.
  void step();
  /// How many steps have been taken.
  std::int64_t last_epoch() const { return last_epoch_; }
  /// The rate that each group was last given.
  const std::vector<double>& get_last_lr() const { return last_lrs_; }

  Tree state_dict() const;
  /// Also gives the groups their saved rates, so it may come before or after the optimizer's.
  void load_state_dict(const Tree& state_dict);

 protected:
  /// The constructor of a subclass must end with a call of `step`, which sets the first rates.
  explicit LRScheduler(Optimizer& optimizer);

  /// The rate at `last_epoch()` for a group that started at `base_lr` and is now at `lr`.
  virtual double get_lr(double base_lr, double lr) const = 0;
  /// What the subclass adds to the state dict, and how it takes that back.
  virtual Tree::Dict save_options() const { return {}; }
  virtual void load_options(const Tree& /*state_dict*/) {}

 private:
  Optimizer& optimizer_;
  std::int64_t last_epoch_ = -1;
  std::vector<double> base_lrs_;
  std::vector<double> last_lrs_;
};

struct CosineAnnealingOptions {
  /// The steps from the base rate down to `eta_min`. After them the rate climbs again.
  std::int64_t T_max;
  double eta_min = 0;
};

/// Half a cosine. Each rate follows from the one before, so it respects a rate set by hand.
class CosineAnnealingLR : public LRScheduler {
 public:
  CosineAnnealingLR(Optimizer& optimizer, const CosineAnnealingOptions& options);

 private:
  double get_lr(double base_lr, double lr) const override;
  Tree::Dict save_options() const override;
  void load_options(const Tree& state_dict) override;

  CosineAnnealingOptions options_;
};

struct CosineWarmupOptions {
  std::int64_t warmup_steps;
  std::int64_t total_steps;
  double min_lr = 0;
  /// The share of the base rate at which the warm-up starts.
  double start_factor = 0;
  /// The steps at which the rate jumps back up, and each new peak as a share of the base rate.
  std::vector<std::int64_t> restarts = {};
  std::vector<double> restart_scales = {};
};

/// A linear warm-up, then half a cosine down to `min_lr`. The rate depends on the step alone.
class CosineWarmupLR : public LRScheduler {
 public:
  CosineWarmupLR(Optimizer& optimizer, const CosineWarmupOptions& options);

 private:
  double get_lr(double base_lr, double lr) const override;
  Tree::Dict save_options() const override;
  void load_options(const Tree& state_dict) override;

  CosineWarmupOptions options_;
};

}  // namespace wherry::optim
