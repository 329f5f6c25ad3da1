// Optimizers, as in `AdamW optimizer(model.parameters(), {.lr = 3e-4})`.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "wherry/optim/options.h"
#include "wherry/tree.h"

namespace wherry::detail {
struct OptimizerState;
}

namespace wherry::optim {

/// The live learning rate of one group, and the one that its first schedule started from.
struct LearningRate {
  double& lr;
  std::optional<double>& initial_lr;
  /// The group's momentum or first beta, which some schedules cycle. Null if it has neither.
  double* momentum = nullptr;
  bool momentum_is_beta = false;
};

/// What training loops and schedules need of any optimizer.
class Optimizer {
 public:
  Optimizer() = default;
  Optimizer(const Optimizer&) = delete;
  Optimizer& operator=(const Optimizer&) = delete;
  virtual ~Optimizer() = default;

  /// Updates each parameter that has a gradient.
  virtual void step() = 0;
  /// Calls `closure`, which computes the gradients, then takes a step. Returns the closure's loss.
  virtual Tensor step(const std::function<Tensor()>& closure);
  /// Drops the gradients of all the parameters, or fills them with zeros.
  virtual void zero_grad(bool set_to_none = true) = 0;

  /// The live state and the groups, with Python's keys. Parameters are known by position.
  virtual Tree state_dict() const = 0;
  /// Takes a copy of saved state and options. If they do not fit, nothing changes.
  virtual void load_state_dict(const Tree& state_dict) = 0;

  /// The parameters of all the groups. A subclass defines this to work with a GradScaler.
  virtual std::vector<Tensor> parameters() const;

  /// One for each group, valid until a group is added.
  virtual std::vector<LearningRate> learning_rates() = 0;
};

/// Parameters that share their options.
template <class Options>
struct ParamGroup {
  std::vector<Tensor> params;
  Options options = {};
  std::optional<double> initial_lr = {};
};

/// One of the optimizers below, which take their step from the gradients that the parameters have.
template <class Options>
class BuiltIn : public Optimizer {
 public:
  using Group = ParamGroup<Options>;

  explicit BuiltIn(std::vector<Tensor> params, const Options& options = {});
  explicit BuiltIn(std::vector<Group> groups);
  ~BuiltIn() override;

  /// They are read at every step, so their options may be changed at any time.
  std::vector<Group>& param_groups();
  const std::vector<Group>& param_groups() const;
  void add_param_group(Group group);

  using Optimizer::step;
  void step() override;
  void zero_grad(bool set_to_none = true) override;
  std::vector<Tensor> parameters() const override;
  Tree state_dict() const override;
  void load_state_dict(const Tree& state_dict) override;
  std::vector<LearningRate> learning_rates() override;

 private:
  std::vector<Group> groups_;
  std::unique_ptr<detail::OptimizerState> state_;
};

/// Each is described at its options.
using SGD = BuiltIn<SGDOptions>;
using Momentum = BuiltIn<MomentumOptions>;
using Adam = BuiltIn<AdamOptions>;
using AdamW = BuiltIn<AdamWOptions>;
using LAMB = BuiltIn<LAMBOptions>;
using RMSprop = BuiltIn<RMSpropOptions>;
using Adagrad = BuiltIn<AdagradOptions>;
using Adadelta = BuiltIn<AdadeltaOptions>;
using Adamax = BuiltIn<AdamaxOptions>;
using NAdam = BuiltIn<NAdamOptions>;
using RAdam = BuiltIn<RAdamOptions>;
using ASGD = BuiltIn<ASGDOptions>;
using Rprop = BuiltIn<RpropOptions>;
using Adafactor = BuiltIn<AdafactorOptions>;
using LARS = BuiltIn<LARSOptions>;
using Muon = BuiltIn<MuonOptions>;

}  // namespace wherry::optim
