#include "wherry/optim/lr_scheduler.h"

#include "autograd/gate.h"
#include "optim/schedules.h"
#include "tensor/check.h"

namespace wherry::optim {
namespace {

using namespace detail;

std::vector<double> reals_of(const Tree& list) {
  std::vector<double> reals;
  for (const Tree& item : list.to_list()) reals.push_back(item.to_real());
  return reals;
}

void check_group_count(std::size_t scheduled, std::size_t groups) {
  check<ValueError>(scheduled == groups, "the schedule has rates for ", scheduled,
                    " groups, but the optimizer has ", groups);
}

}  // namespace

LRScheduler::LRScheduler(Optimizer& optimizer) : optimizer_(optimizer) {
  for (const LearningRate& rate : optimizer.learning_rates()) {
    base_lrs_.push_back(rate.initial_lr.value_or(rate.lr));
  }
}

void LRScheduler::step() {
  const std::vector<LearningRate> rates = optimizer_.learning_rates();
  check_group_count(base_lrs_.size(), rates.size());
  ++last_epoch_;
  last_lrs_.resize(rates.size());
  for (std::size_t i = 0; i < rates.size(); ++i) {
    if (!rates[i].initial_lr) rates[i].initial_lr = base_lrs_[i];
    last_lrs_[i] = rates[i].lr = get_lr(base_lrs_[i], rates[i].lr);
  }
}

Tree LRScheduler::state_dict() const {
  Tree::List group_lrs;
  for (const LearningRate& rate : optimizer_.learning_rates()) group_lrs.emplace_back(rate.lr);
  Tree::Dict entries = save_options();
  entries.insert(entries.end(), {{"base_lrs", base_lrs_},
                                 {"last_epoch", last_epoch_},
                                 {"_step_count", last_epoch_ + 1},
                                 {"_last_lr", last_lrs_},
                                 {"group_lrs", group_lrs}});
  return entries;
}

void LRScheduler::load_state_dict(const Tree& state_dict) {
  const OpScope scope("load_state_dict");
  const std::vector<LearningRate> rates = optimizer_.learning_rates();
  const auto rates_at = [&](const char* key) {
    std::vector<double> saved = reals_of(state_dict[key]);
    check_group_count(saved.size(), rates.size());
    return saved;
  };
  std::vector<double> base_lrs = rates_at("base_lrs");
  std::vector<double> last_lrs = rates_at("_last_lr");
  const std::vector<double> group_lrs =
      state_dict.find("group_lrs") != nullptr ? rates_at("group_lrs") : last_lrs;
  const std::int64_t last_epoch = state_dict["last_epoch"].to_integer();
  load_options(state_dict);

  last_epoch_ = last_epoch;
  base_lrs_ = std::move(base_lrs);
  last_lrs_ = std::move(last_lrs);
  for (std::size_t i = 0; i < rates.size(); ++i) {
    rates[i].lr = group_lrs[i];
    rates[i].initial_lr = base_lrs_[i];
  }
}

CosineAnnealingLR::CosineAnnealingLR(Optimizer& optimizer, const CosineAnnealingOptions& options)
    : LRScheduler(optimizer), options_(options) {
  check_cosine_annealing(options.T_max, options.eta_min);
  step();
}

double CosineAnnealingLR::get_lr(double base_lr, double lr) const {
  if (last_epoch() == 0) return lr;
  return cosine_annealing_after(options_.T_max, options_.eta_min, base_lr, last_epoch(), lr);
}

Tree::Dict CosineAnnealingLR::save_options() const {
  return {{"T_max", options_.T_max}, {"eta_min", options_.eta_min}};
}

void CosineAnnealingLR::load_options(const Tree& state_dict) {
  const CosineAnnealingOptions options = {state_dict["T_max"].to_integer(),
                                          state_dict["eta_min"].to_real()};
  check_cosine_annealing(options.T_max, options.eta_min);
  options_ = options;
}

CosineWarmupLR::CosineWarmupLR(Optimizer& optimizer, const CosineWarmupOptions& options)
    : LRScheduler(optimizer), options_(options) {
  check_cosine_warmup(options);
  step();
}

double CosineWarmupLR::get_lr(double base_lr, double /*lr*/) const {
  return cosine_warmup_at(options_, base_lr, last_epoch());
}

Tree::Dict CosineWarmupLR::save_options() const {
  return {{"warmup_steps", options_.warmup_steps},
          {"total_steps", options_.total_steps},
          {"min_lr", options_.min_lr},
          {"start_factor", options_.start_factor},
          {"restarts", options_.restarts},
          {"restart_scales", options_.restart_scales}};
}

void CosineWarmupLR::load_options(const Tree& state_dict) {
  const Shape restarts = state_dict["restarts"].to_shape();
  CosineWarmupOptions options = {.warmup_steps = state_dict["warmup_steps"].to_integer(),
                                 .total_steps = state_dict["total_steps"].to_integer(),
                                 .min_lr = state_dict["min_lr"].to_real(),
                                 .start_factor = state_dict["start_factor"].to_real(),
                                 .restarts = {restarts.begin(), restarts.end()},
                                 .restart_scales = reals_of(state_dict["restart_scales"])};
  check_cosine_warmup(options);
  options_ = std::move(options);
}

}  // namespace wherry::optim
