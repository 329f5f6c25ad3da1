#include "optim/rules.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "formulas/updates.h"
#include "ops/op.h"
#include "ops/tensor_lists.h"
#include "optim/lamb_in_pieces.h"
#include "optim/matrix_rules.h"
#include "tensor/primitives/updates.h"

namespace wherry::detail {
namespace {

using namespace optim;

void check_moment_options(const auto& options) {
  for (const double beta : {options.betas.first, options.betas.second}) {
    check<ValueError>(beta >= 0 && beta < 1, "each of betas must be in [0, 1), but one is ", beta);
  }
  check_not_negative("eps", options.eps);
}

/// What undoes the bias of a running mean that started at zero.
double bias_correction(double beta, double step) { return 1 / (1 - std::pow(beta, step)); }

// Each optimizer has an overload of `check_options`, `plan` and `settings`.

void check_options(const SGDOptions& options) {
  check_not_negative("momentum", options.momentum);
  check_finite("dampening", options.dampening);
  check<ValueError>(!options.nesterov || (options.momentum > 0 && options.dampening == 0),
                    "nesterov needs a momentum above 0 and no dampening");
}

StatePlan plan(const SGDOptions& options) { return {{options.momentum != 0}}; }

formulas::Sgd::Settings<double> settings(const SGDOptions& options, double /*step*/,
                                         const Update& update) {
  return {.lr = options.lr,
          .grad_scale = options.maximize ? -1.0 : 1.0,
          .weight_decay = options.weight_decay,
          .momentum = options.momentum,
          .grad_weight = update.is_first ? 1 : 1 - options.dampening,
          .nesterov = static_cast<double>(options.nesterov)};
}

void check_options(const MomentumOptions& options) {
  check_not_negative("momentum", options.momentum);
  check_finite("rescale_grad", options.rescale_grad);
}

StatePlan plan(const MomentumOptions& /*options*/) { return {{true}}; }

formulas::Sgd::Settings<double> settings(const MomentumOptions& options, double /*step*/,
                                         const Update& /*update*/) {
  return {.lr = options.lr,
          .grad_scale = options.rescale_grad,
          .weight_decay = options.weight_decay,
          .momentum = options.momentum,
          .grad_weight = 1,
          .nesterov = static_cast<double>(options.nesterov)};
}

template <class Options, class... Choices>
concept OneOf = (std::same_as<Options, Choices> || ...);

template <class Options>
concept AdamFamily = OneOf<Options, AdamOptions, AdamWOptions>;

bool is_decoupled(const AdamOptions& options) { return options.decoupled_weight_decay; }
bool is_decoupled(const AdamWOptions& /*options*/) { return true; }

void check_options(const AdamFamily auto& options) { check_moment_options(options); }

StatePlan plan(const AdamFamily auto& options) { return {{true, true, options.amsgrad}}; }

formulas::Adam::Settings<double> settings(const AdamFamily auto& options, double step,
                                          const Update& /*update*/) {
  const auto [beta1, beta2] = options.betas;
  return {.grad_scale = options.maximize ? -1.0 : 1.0,
          .weight_decay = is_decoupled(options) ? 0 : options.weight_decay,
          .shrink = is_decoupled(options) ? 1 - options.lr * options.weight_decay : 1,
          .beta1 = beta1,
          .grad_weight = 1 - beta1,
          .beta2 = beta2,
          .square_weight = 1 - beta2,
          .eps = options.eps,
          .step_size = options.lr * bias_correction(beta1, step),
          .root_correction = std::sqrt(bias_correction(beta2, step))};
}

void check_options(const LAMBOptions& options) {
  check_moment_options(options);
  const double limit = options.max_grad_norm.value_or(1);
  check<ValueError>(limit > 0, "max_grad_norm must be above 0, but it is ", limit);
}

StatePlan plan(const LAMBOptions& /*options*/) { return {{true, true}}; }

formulas::Lamb::Settings<double> settings(const LAMBOptions& options, double step,
                                          const Update& /*update*/) {
  const auto [beta1, beta2] = options.betas;
  return {.lr = options.lr,
          .weight_decay = options.weight_decay,
          .beta1 = beta1,
          .grad_weight = options.grad_averaging ? 1 - beta1 : 1,
          .beta2 = beta2,
          .square_weight = 1 - beta2,
          .eps = options.eps,
          .mean_correction = options.bias_correction ? bias_correction(beta1, step) : 1,
          .root_correction = options.bias_correction ? std::sqrt(bias_correction(beta2, step)) : 1,
          .clips = static_cast<double>(options.max_grad_norm.has_value()),
          .max_grad_norm = options.max_grad_norm.value_or(0),
          .adapts = static_cast<double>(options.weight_decay != 0 || options.always_adapt),
          .trust_clip = static_cast<double>(options.trust_clip)};
}

void check_options(const LARSOptions& options) {
  check_not_negative("momentum", options.momentum);
  check_not_negative("lars_coeff", options.lars_coeff);
  check_not_negative("eps", options.eps);
}

StatePlan plan(const OneOf<LARSOptions, MuonOptions> auto& /*options*/) { return {{true}}; }

formulas::Lars::Settings<double> settings(const LARSOptions& options, double /*step*/,
                                          const Update& /*update*/) {
  return {options.lr, options.momentum, options.lars_coeff, options.weight_decay, options.eps};
}

void check_options(const RMSpropOptions& options) {
  check_not_negative("alpha", options.alpha);
  check_not_negative("eps", options.eps);
  check_not_negative("momentum", options.momentum);
}

StatePlan plan(const RMSpropOptions& options) {
  return {{true, options.momentum > 0, options.centered}};
}

formulas::Rmsprop::Settings<double> settings(const RMSpropOptions& options, double /*step*/,
                                             const Update& /*update*/) {
  return {.lr = options.lr,
          .grad_scale = options.maximize ? -1.0 : 1.0,
          .weight_decay = options.weight_decay,
          .alpha = options.alpha,
          .new_weight = 1 - options.alpha,
          .eps = options.eps,
          .momentum = options.momentum,
          .has_velocity = static_cast<double>(options.momentum > 0),
          .centered = static_cast<double>(options.centered)};
}

void check_options(const AdagradOptions& options) {
  check_not_negative("lr_decay", options.lr_decay);
  check_not_negative("initial_accumulator_value", options.initial_accumulator_value);
  check_not_negative("eps", options.eps);
}

StatePlan plan(const AdagradOptions& options) {
  return {.uses_buffer = {true}, .first_buffers = {options.initial_accumulator_value}};
}

formulas::Rmsprop::Settings<double> settings(const AdagradOptions& options, double step,
                                             const Update& /*update*/) {
  return {.lr = options.lr / (1 + (step - 1) * options.lr_decay),
          .grad_scale = options.maximize ? -1.0 : 1.0,
          .weight_decay = options.weight_decay,
          .alpha = 1,
          .new_weight = 1,
          .eps = options.eps,
          .momentum = 0,
          .has_velocity = 0,
          .centered = 0};
}

void check_options(const AdadeltaOptions& options) {
  check_fraction("rho", options.rho);
  check_not_negative("eps", options.eps);
}

StatePlan plan(const OneOf<AdadeltaOptions, AdamaxOptions, RAdamOptions> auto& /*options*/) {
  return {{true, true}};
}

formulas::Adadelta::Settings<double> settings(const AdadeltaOptions& options, double /*step*/,
                                              const Update& /*update*/) {
  return {.lr = options.lr,
          .grad_scale = options.maximize ? -1.0 : 1.0,
          .weight_decay = options.weight_decay,
          .rho = options.rho,
          .new_weight = 1 - options.rho,
          .eps = options.eps};
}

void check_options(const OneOf<AdamaxOptions, RAdamOptions> auto& options) {
  check_moment_options(options);
}

formulas::Adamax::Settings<double> settings(const AdamaxOptions& options, double step,
                                            const Update& /*update*/) {
  const auto [beta1, beta2] = options.betas;
  return {.grad_scale = options.maximize ? -1.0 : 1.0,
          .weight_decay = options.weight_decay,
          .beta1 = beta1,
          .grad_weight = 1 - beta1,
          .beta2 = beta2,
          .eps = options.eps,
          .step_size = options.lr * bias_correction(beta1, step)};
}

/// Adam's settings, for NAdam and RAdam to change.
formulas::Nadam::Settings<double> as_adam(const auto& options, double step, const Update& update) {
  const auto adam =
      settings(AdamOptions{options.lr, options.betas, options.eps, options.weight_decay, false,
                           options.maximize, options.decoupled_weight_decay},
               step, update);
  return {adam.grad_scale,  adam.weight_decay,    adam.shrink,          adam.beta1,
          adam.grad_weight, adam.beta2,           adam.square_weight,   adam.eps,
          adam.step_size,   /*grad_step_size=*/0, adam.root_correction, /*adapts=*/1};
}

void check_options(const NAdamOptions& options) {
  check_moment_options(options);
  check_not_negative("momentum_decay", options.momentum_decay);
}

StatePlan plan(const NAdamOptions& /*options*/) {
  return {.uses_buffer = {true, true}, .first_numbers = {0, 1}};
}

formulas::Nadam::Settings<double> settings(const NAdamOptions& options, double step,
                                           Update& update) {
  const auto momentum_at = [&](double at) {
    return options.betas.first * (1 - std::pow(0.96, at * options.momentum_decay) / 2);
  };
  const double now = momentum_at(step);
  const double next = momentum_at(step + 1);
  // Rounded as the state is, so that a resumed run has the same bits.
  double& product = update.numbers[1];
  product = update.state[1].dtype() == kFloat32
                ? static_cast<float>(product) * static_cast<float>(now)
                : product * now;
  auto result = as_adam(options, step, update);
  result.grad_step_size = options.lr * (1 - now) / (1 - product);
  result.step_size = options.lr * next / (1 - product * next);
  return result;
}

formulas::Nadam::Settings<double> settings(const RAdamOptions& options, double step,
                                           const Update& update) {
  // The number of gradients that the second moment stands for, in the limit and at this step.
  const double beta2 = options.betas.second;
  const double limit = 2 / (1 - beta2) - 1;
  const double length = limit - 2 * step * std::pow(beta2, step) / (1 - std::pow(beta2, step));
  auto result = as_adam(options, step, update);
  result.adapts = static_cast<double>(length > 5);
  if (length > 5) {
    const double damping =
        std::sqrt((length - 4) * (length - 2) * limit / ((limit - 4) * (limit - 2) * length));
    // The bias is undone after `eps` has been added, and not before as in Adam.
    result.step_size *= damping / std::exchange(result.root_correction, 1);
  }
  return result;
}

void check_options(const ASGDOptions& options) {
  check_finite("lambd", options.lambd);
  check_finite("alpha", options.alpha);
  check<ValueError>(!std::isnan(options.t0), "t0 must be a number, but it is NaN");
}

StatePlan plan(const ASGDOptions& options) {
  return {.uses_buffer = {true}, .first_numbers = {0, options.lr, 1}};
}

/// Each step works out the rate and the weight in the average that the next one will use.
formulas::Asgd::Settings<double> settings(const ASGDOptions& options, double step, Update& update) {
  const double lr =
      std::exchange(update.numbers[1],
                    options.lr / std::pow(1 + options.lambd * options.lr * step, options.alpha));
  const double weight = std::exchange(update.numbers[2], 1 / std::max(1.0, step - options.t0));
  return {.lr = lr,
          .grad_scale = options.maximize ? -1.0 : 1.0,
          .weight_decay = options.weight_decay,
          .shrink = 1 - options.lambd * lr,
          .new_weight = weight};
}

void check_options(const RpropOptions& options) {
  const auto [shrink, growth] = options.etas;
  check<ValueError>(shrink > 0 && shrink < 1 && growth > 1,
                    "etas must be one in (0, 1) and one above 1, but they are ", shrink, " and ",
                    growth);
  const auto [shortest, longest] = options.step_sizes;
  check<ValueError>(shortest <= longest,
                    "step_sizes must be the shortest and the longest, but they are ", shortest,
                    " and ", longest);
}

StatePlan plan(const RpropOptions& options) {
  return {.uses_buffer = {true, true}, .first_buffers = {0, options.lr}};
}

formulas::Rprop::Settings<double> settings(const RpropOptions& options, double /*step*/,
                                           const Update& /*update*/) {
  return {options.maximize ? -1.0 : 1.0, options.etas.first, options.etas.second,
          options.step_sizes.first, options.step_sizes.second};
}

void check_options(const AdafactorOptions& options) {
  check<ValueError>(options.beta2_decay <= 0, "beta2_decay must be at most 0, but it is ",
                    options.beta2_decay);
  check_not_negative("each of eps", options.eps.first.value_or(0));
  check_not_negative("each of eps", options.eps.second);
  check<ValueError>(options.d >= 1, "d must be at least 1, but it is ", options.d);
}

/// For a vector or a number. Parameters with more dimensions follow kFactoredPlan.
StatePlan plan(const AdafactorOptions& /*options*/) { return {{false, false, true}}; }
constexpr StatePlan kFactoredPlan = {.uses_buffer = {true, true}, .is_factored = true};

void check_options(const MuonOptions& options) {
  check_not_negative("momentum", options.momentum);
  check_not_negative("eps", options.eps);
  for (const double value : options.ns_coefficients) check_finite("each of ns_coefficients", value);
  check<ValueError>(options.ns_steps >= 0 && options.ns_steps < 100,
                    "ns_steps must be from 0 to 99, but it is ", options.ns_steps);
  const std::string adjustment = options.adjust_lr_fn.value_or("original");
  check<ValueError>(adjustment == "original" || adjustment == "match_rms_adamw",
                    "adjust_lr_fn must be 'original' or 'match_rms_adamw', not '", adjustment, "'");
}

void check_options(const LBFGSOptions& options) {
  check<ValueError>(options.history_size > 0, "history_size must be above 0, but it is ",
                    options.history_size);
  const std::string search = options.line_search_fn.value_or("strong_wolfe");
  check(search == "strong_wolfe", "line_search_fn must be 'strong_wolfe' or None, not '", search,
        "'");
}

template <class Formula, class Options>
void apply(const Primitive& primitive, std::span<const Options> groups, std::span<Update> updates,
           const Tensor* last_input = nullptr) {
  const auto write_settings = [&](Update& update, double* row) {
    const typename Formula::template Settings<double> values =
        settings(groups[update.group], update.numbers[0], update);
    std::memcpy(row, &values, sizeof(values));
  };
  apply_updates(updates, {primitive, Rule<Options>::kKeys, Formula::kBuffers,
                          formulas::kSettingCount<Formula>, write_settings, last_input});
}

/// Undefined if no group clips.
Tensor norm_of_grads(std::span<const LAMBOptions> groups, std::span<const Update> updates) {
  const auto clips = [](const LAMBOptions& options) { return options.max_grad_norm.has_value(); };
  if (updates.empty() || std::none_of(groups.begin(), groups.end(), clips)) return {};
  if (const LambInPieces* const pieces = LambInPieces::current()) return pieces->norm_of_grads();
  absl::InlinedVector<Tensor, 16> grads;
  for (const Update& update : updates) grads.push_back(as_real(update.grad));
  return joint_norm(TensorRefs(grads.begin(), grads.end()));
}

void apply_lamb(std::span<const LAMBOptions> groups, std::span<Update> updates) {
  const Tensor norm = norm_of_grads(groups, updates);
  if (LambInPieces* const pieces = LambInPieces::current()) {
    const auto is_piece = [&](const Update& update) { return pieces->has(update.parameter); };
    const auto wholes = std::partition(updates.begin(), updates.end(), is_piece);
    for (Update& update : std::span(updates.begin(), wholes)) {
      begin_update(update, Rule<LAMBOptions>::kKeys);
      pieces->measure(update, settings(groups[update.group], update.numbers[0], update), norm);
      end_update(update, Rule<LAMBOptions>::kKeys);
    }
    updates = std::span(wholes, updates.end());
  }
  apply<formulas::Lamb>(primitives::kLambUpdate, groups, updates, &norm);
}

}  // namespace

void check_finite(const char* key, double value) {
  check<ValueError>(std::isfinite(value), key, " must be finite, but it is ", value);
}

void check_fraction(const char* key, double value) {
  check<ValueError>(value >= 0 && value <= 1, key, " must be from 0 to 1, but it is ", value);
}

void check_not_negative(const char* key, double value) {
  check<ValueError>(value >= 0 && std::isfinite(value), key,
                    " must be finite and at least 0, but it is ", value);
}

template <class Options>
void check_live_options(const Options& options) {
  check_finite("lr", options.lr);
  if constexpr (requires { options.weight_decay; }) {
    check_not_negative("weight_decay", options.weight_decay);
  }
  check_options(options);
}

template <class Options>
void check_new_options(const Options& options) {
  const OpScope scope(Rule<Options>::kName);
  check_not_negative("lr", options.lr);
  check_live_options(options);
}

template <class Options>
void check_parameter([[maybe_unused]] const Tensor& parameter) {
  if constexpr (OneOf<Options, MuonOptions, AdafactorOptions>) check_real(parameter, "a parameter");
  if constexpr (std::same_as<Options, MuonOptions>) {
    check<ValueError>(parameter.dim() == 2, "every parameter must be a matrix, but one has shape ",
                      parameter.shape(), ". Give it to another optimizer.");
  }
}

template <class Options>
void take_step(std::span<const Options> groups, std::span<Update> updates) {
  const OpScope scope(Rule<Options>::kName);
  const NoGradGuard no_grad;
  absl::InlinedVector<StatePlan, 2> plans;
  for (const Options& options : groups) {
    check_live_options(options);
    plans.push_back(plan(options));
  }
  for (Update& update : updates) {
    const bool is_factored = std::same_as<Options, AdafactorOptions> && update.parameter.dim() > 1;
    update.plan = is_factored ? &kFactoredPlan : &plans[update.group];
    check_parameter<Options>(update.parameter);
    check_update(update, Rule<Options>::kKeys);
  }
  make_missing_states(updates, Rule<Options>::kKeys);
  if constexpr (AdamFamily<Options>) {
    apply<formulas::Adam>(primitives::kAdamUpdate, groups, updates);
  } else if constexpr (std::same_as<Options, LAMBOptions>) {
    apply_lamb(groups, updates);
  } else if constexpr (std::same_as<Options, LARSOptions>) {
    const Tensor no_norm;
    apply<formulas::Lars>(primitives::kLarsUpdate, groups, updates, &no_norm);
  } else if constexpr (OneOf<Options, NAdamOptions, RAdamOptions>) {
    apply<formulas::Nadam>(primitives::kNadamUpdate, groups, updates);
  } else if constexpr (std::same_as<Options, AdamaxOptions>) {
    apply<formulas::Adamax>(primitives::kAdamaxUpdate, groups, updates);
  } else if constexpr (OneOf<Options, RMSpropOptions, AdagradOptions>) {
    apply<formulas::Rmsprop>(primitives::kRmspropUpdate, groups, updates);
  } else if constexpr (std::same_as<Options, AdadeltaOptions>) {
    apply<formulas::Adadelta>(primitives::kAdadeltaUpdate, groups, updates);
  } else if constexpr (std::same_as<Options, ASGDOptions>) {
    apply<formulas::Asgd>(primitives::kAsgdUpdate, groups, updates);
  } else if constexpr (std::same_as<Options, RpropOptions>) {
    apply<formulas::Rprop>(primitives::kRpropUpdate, groups, updates);
  } else if constexpr (OneOf<Options, MuonOptions, AdafactorOptions>) {
    for (Update& update : updates) {
      begin_update(update, Rule<Options>::kKeys);
      if (update.parameter.numel() > 0) update_by_ops(groups[update.group], update);
      end_update(update, Rule<Options>::kKeys);
    }
  } else {
    apply<formulas::Sgd>(primitives::kSgdUpdate, groups, updates);
  }
}

#define WHERRY_INSTANTIATE(Name)                                      \
  template void check_live_options(const optim::Name##Options&);      \
  template void check_new_options(const optim::Name##Options&);       \
  template void check_parameter<optim::Name##Options>(const Tensor&); \
  template void take_step(std::span<const optim::Name##Options>, std::span<Update>);
WHERRY_FOR_EACH_OPTIMIZER(WHERRY_INSTANTIATE)
#undef WHERRY_INSTANTIATE
template void check_live_options(const LBFGSOptions&);
template void check_new_options(const LBFGSOptions&);

}  // namespace wherry::detail
