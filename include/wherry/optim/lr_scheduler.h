// Schedules of the learning rate. Call a schedule's `step` after the optimizer's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "wherry/optim/optimizer.h"

namespace wherry::optim {

/// The base of schedules. The optimizer must outlive it.
class LRScheduler {
 public:
  LRScheduler(const LRScheduler&) = delete;
  LRScheduler& operator=(const LRScheduler&) = delete;
  virtual ~LRScheduler() = default;

  /// Gives each group its next rate. A group that was added later starts from the rate it has.
  virtual void step();
  /// How many steps have been taken.
  std::int64_t last_epoch() const { return last_epoch_; }
  /// The rate that each group was last given.
  const std::vector<double>& get_last_lr() const { return last_lrs_; }

  virtual Tree state_dict() const;
  /// Also gives the groups their saved rates, so it may come before or after the optimizer's.
  virtual void load_state_dict(const Tree& state_dict);

 protected:
  /// The constructor of a subclass must end with a call of `step`, which sets the first rates.
  explicit LRScheduler(Optimizer& optimizer);

  /// The rate at `last_epoch()` for a group that started at `base_lr` and is now at `lr`.
  virtual double get_lr(double /*base_lr*/, double lr) const { return lr; }
  /// The same when a SequentialLR turns to this schedule, so that `lr` is from another one.
  virtual double get_closed_form_lr(double base_lr, double lr) const { return get_lr(base_lr, lr); }
  /// Called after `get_lr`, for a schedule that treats each group apart or also sets the momentum.
  virtual void adjust_group(std::size_t /*index*/, double /*base_lr*/,
                            const LearningRate& /*rate*/) const {}
  /// What the subclass adds to the state dict, and how it takes that back.
  virtual Tree::Dict save_options() const { return {}; }
  virtual void load_options(const Tree& /*state_dict*/) {}

  std::vector<LearningRate> learning_rates() const { return optimizer_.learning_rates(); }
  /// Whether this is the step that sets the first rates.
  bool is_initial() const { return step_count_ == 1; }
  void set_base_lrs(std::vector<double> base_lrs) { base_lrs_ = std::move(base_lrs); }

 private:
  friend class ChainedScheduler;
  friend class SequentialLR;

  /// Undoes the constructor's step.
  virtual void rewind() { last_epoch_ = -1; }
  /// Takes the first step, as the first part of a sequence or as a later one.
  virtual void start(bool is_first_part);
  void set_rates(bool closed_form);

  Optimizer& optimizer_;
  std::int64_t last_epoch_ = -1;
  std::int64_t step_count_ = 0;
  std::vector<double> base_lrs_;
  std::vector<double> last_lrs_;
};

/// A function of the step.
using RateFactor = std::function<double(std::int64_t step)>;

/// The base rate times a function of the step: one for all groups, or one for each.
class LambdaLR : public LRScheduler {
 public:
  LambdaLR(Optimizer& optimizer, const RateFactor& lr_lambda);
  LambdaLR(Optimizer& optimizer, std::vector<RateFactor> lr_lambdas)
      : LambdaLR(optimizer, std::move(lr_lambdas), /*accumulates=*/false) {}

 private:
  friend class MultiplicativeLR;

  LambdaLR(Optimizer& optimizer, std::vector<RateFactor> lr_lambdas, bool accumulates);
  void adjust_group(std::size_t index, double base_lr, const LearningRate& rate) const final;
  Tree::Dict save_options() const override;

  std::vector<RateFactor> lr_lambdas_;
  bool accumulates_;
};

/// Each step multiplies the rate by a function of the step.
class MultiplicativeLR : public LambdaLR {
 public:
  MultiplicativeLR(Optimizer& optimizer, const RateFactor& lr_lambda);
  MultiplicativeLR(Optimizer& optimizer, std::vector<RateFactor> lr_lambdas)
      : LambdaLR(optimizer, std::move(lr_lambdas), /*accumulates=*/true) {}
};

/// The options of `StepLR`.
struct StepOptions {
  std::int64_t step_size;
  double gamma = 0.1;
};

/// The options of `MultiStepLR`.
struct MultiStepOptions {
  std::vector<std::int64_t> milestones;
  double gamma = 0.1;
};

/// The options of `ConstantLR`.
struct ConstantOptions {
  double factor = 1.0 / 3;
  std::int64_t total_iters = 5;
};

/// The options of `LinearLR`.
struct LinearOptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  std::int64_t total_iters = 5;
};

/// The options of `ExponentialLR`.
struct ExponentialOptions {
  double gamma;
};

/// The options of `PolynomialLR`.
struct PolynomialOptions {
  std::int64_t total_iters = 5;
  double power = 1;
};

/// The options of `NoamLR`.
struct NoamOptions {
  std::int64_t d_model;
  std::int64_t warmup_steps;
};

/// The options of `InverseTimeLR`.
struct InverseTimeOptions {
  double gamma;
};

/// The options of `CosineAnnealingWarmRestarts`.
struct WarmRestartsOptions {
  /// The length of the first period, and what each restart multiplies it by.
  std::int64_t T_0;
  std::int64_t T_mult = 1;
  double eta_min = 0;
};

/// The options of `CosineAnnealingLR`.
struct CosineAnnealingOptions {
  /// The steps from the base rate down to `eta_min`. After them the rate climbs again.
  std::int64_t T_max;
  double eta_min = 0;
};

/// The options of `CosineWarmupLR`.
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

/// One of the schedules below.
template <class Options>
class BuiltInLR : public LRScheduler {
 public:
  BuiltInLR(Optimizer& optimizer, const Options& options);

 private:
  double get_lr(double base_lr, double lr) const override;
  double get_closed_form_lr(double base_lr, double lr) const override;
  Tree::Dict save_options() const override;
  void load_options(const Tree& state_dict) override;

  Options options_;
};

// In these each rate follows from the one before, so they chain and respect a rate set by hand.

/// Multiplies the rate by `gamma` every `step_size` steps, at each milestone, or at every step.
using StepLR = BuiltInLR<StepOptions>;
using MultiStepLR = BuiltInLR<MultiStepOptions>;
using ExponentialLR = BuiltInLR<ExponentialOptions>;
/// For `total_iters` steps the rate has a factor, which is constant or moves in a line.
using ConstantLR = BuiltInLR<ConstantOptions>;
using LinearLR = BuiltInLR<LinearOptions>;
/// The base rate times `(1 - step / total_iters)^power`.
using PolynomialLR = BuiltInLR<PolynomialOptions>;
/// Half a cosine.
class CosineAnnealingLR : public BuiltInLR<CosineAnnealingOptions> {
 public:
  using BuiltInLR::BuiltInLR;
};

// In these the rate depends on the step alone.

/// A linear warm-up, then half a cosine down to `min_lr`.
class CosineWarmupLR : public BuiltInLR<CosineWarmupOptions> {
 public:
  using BuiltInLR::BuiltInLR;
};
/// Half a cosine, again and again.
using CosineAnnealingWarmRestarts = BuiltInLR<WarmRestartsOptions>;
/// A linear warm-up, then the base rate over `sqrt(d_model * step)`.
using NoamLR = BuiltInLR<NoamOptions>;
/// The base rate over `1 + gamma * step`.
using InverseTimeLR = BuiltInLR<InverseTimeOptions>;

/// Schedules of one optimizer, which must outlive what they are given to.
using Schedules = std::vector<std::reference_wrapper<LRScheduler>>;

/// Each step is one step of every schedule.
class ChainedScheduler : public LRScheduler {
 public:
  explicit ChainedScheduler(Schedules schedulers);

  void step() override;
  Tree state_dict() const override;
  void load_state_dict(const Tree& state_dict) override;

 private:
  friend class SequentialLR;

  void rewind() override;
  void start(bool is_first_part) override;

  Schedules schedulers_;
};

/// One schedule after another. The next starts at each milestone.
class SequentialLR : public ChainedScheduler {
 public:
  SequentialLR(Schedules schedulers, std::vector<std::int64_t> milestones);

  void step() override;
  Tree state_dict() const override;
  void load_state_dict(const Tree& state_dict) override;

 private:
  void start(bool is_first_part) final;

  std::vector<std::int64_t> milestones_;
};

}  // namespace wherry::optim
