// Each optimizer, as both languages' shells see it: a Rule for its type of options.
//
// `for_each_option` calls `visit(key, member)`, from which the shells read and write groups. A new
// optimizer needs its Rule here, and its checks and settings in rules.cc.
#pragma once

#include <span>

#include "optim/update.h"
#include "wherry/optim/options.h"

namespace wherry::detail {

template <class Options>
struct Rule;

template <>
struct Rule<optim::SGDOptions> {
  static constexpr const char* kName = "SGD";
  static constexpr StateKeys kKeys = {nullptr, "momentum_buffer"};

  static void for_each_option(auto& options, auto visit) {
    visit("lr", options.lr);
    visit("momentum", options.momentum);
    visit("dampening", options.dampening);
    visit("weight_decay", options.weight_decay);
    visit("nesterov", options.nesterov);
    visit("maximize", options.maximize);
  }
};

template <>
struct Rule<optim::MomentumOptions> {
  static constexpr const char* kName = "Momentum";
  static constexpr StateKeys kKeys = Rule<optim::SGDOptions>::kKeys;

  static void for_each_option(auto& options, auto visit) {
    visit("lr", options.lr);
    visit("momentum", options.momentum);
    visit("nesterov", options.nesterov);
    visit("weight_decay", options.weight_decay);
    visit("rescale_grad", options.rescale_grad);
  }
};

template <>
struct Rule<optim::AdamWOptions> {
  static constexpr const char* kName = "AdamW";
  static constexpr StateKeys kKeys = {"step", "exp_avg", "exp_avg_sq", "max_exp_avg_sq"};

  static void for_each_option(auto& options, auto visit) {
    visit("lr", options.lr);
    visit("betas", options.betas);
    visit("eps", options.eps);
    visit("weight_decay", options.weight_decay);
    visit("amsgrad", options.amsgrad);
    visit("maximize", options.maximize);
  }
};

template <>
struct Rule<optim::AdamOptions> {
  static constexpr const char* kName = "Adam";
  static constexpr StateKeys kKeys = Rule<optim::AdamWOptions>::kKeys;

  static void for_each_option(auto& options, auto visit) {
    Rule<optim::AdamWOptions>::for_each_option(options, visit);
    visit("decoupled_weight_decay", options.decoupled_weight_decay);
  }
};

template <>
struct Rule<optim::LAMBOptions> {
  static constexpr const char* kName = "LAMB";
  static constexpr StateKeys kKeys = {"step", "exp_avg", "exp_avg_sq"};

  static void for_each_option(auto& options, auto visit) {
    visit("lr", options.lr);
    visit("betas", options.betas);
    visit("eps", options.eps);
    visit("weight_decay", options.weight_decay);
    visit("bias_correction", options.bias_correction);
    visit("grad_averaging", options.grad_averaging);
    visit("max_grad_norm", options.max_grad_norm);
    visit("trust_clip", options.trust_clip);
    visit("always_adapt", options.always_adapt);
  }
};

/// Calls `X(Name)` for each optimizer, whose options are `optim::NameOptions`.
#define WHERRY_FOR_EACH_OPTIMIZER(X) X(SGD) X(Momentum) X(Adam) X(AdamW) X(LAMB)

/// Throws unless the option called `key` is finite and at least 0.
void check_not_negative(const char* key, double value);

/// Throws if the options make no sense. A schedule's rounding may take the rate just below zero.
template <class Options>
void check_live_options(const Options& options);

/// The same for a new group, whose rate cannot be negative.
template <class Options>
void check_new_options(const Options& options);

/// One step for all the parameters of all the groups. It checks everything before it writes.
template <class Options>
void take_step(std::span<const Options> groups, std::span<Update> updates);

}  // namespace wherry::detail
