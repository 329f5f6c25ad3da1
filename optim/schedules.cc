#include "optim/schedules.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "autograd/gate.h"
#include "optim/rules.h"
#include "tensor/check.h"

namespace wherry::detail {
namespace {

/// Falls from 1 to 0 as `step` goes from 0 to `length`.
double half_cosine(double step, double length) {
  return (1 + std::cos(std::numbers::pi * step / length)) / 2;
}

}  // namespace

void check_cosine_annealing(double t_max, double eta_min) {
  const OpScope scope("CosineAnnealingLR");
  check<ValueError>(t_max > 0, "T_max must be above 0, but it is ", t_max);
  check<ValueError>(std::isfinite(eta_min), "eta_min must be finite, but it is ", eta_min);
}

double cosine_annealing_at(double t_max, double eta_min, double base_lr, double step) {
  return eta_min + (base_lr - eta_min) * half_cosine(step, t_max);
}

double cosine_annealing_after(double t_max, double eta_min, double base_lr, double step,
                              double lr) {
  // At the bottom the ratio below would be one over zero.
  if (std::fmod(step - 1 - t_max, 2 * t_max) == 0) {
    return lr + (base_lr - eta_min) * (1 - half_cosine(1, t_max));
  }
  return eta_min + (lr - eta_min) * (half_cosine(step, t_max) / half_cosine(step - 1, t_max));
}

void check_cosine_warmup(const optim::CosineWarmupOptions& options) {
  const OpScope scope("CosineWarmupLR");
  check<ValueError>(options.warmup_steps >= 0 && options.warmup_steps <= options.total_steps,
                    "warmup_steps must be from 0 to total_steps (", options.total_steps,
                    "), but it is ", options.warmup_steps);
  check_not_negative("min_lr", options.min_lr);
  check_not_negative("start_factor", options.start_factor);
  std::int64_t before = options.warmup_steps;
  for (const std::int64_t restart : options.restarts) {
    check<ValueError>(std::exchange(before, restart) < restart && restart < options.total_steps,
                      "restarts must rise, between warmup_steps and total_steps, but they are ",
                      Shape(options.restarts));
  }
  const std::vector<double>& scales = options.restart_scales;
  check<ValueError>(scales.empty() || scales.size() == options.restarts.size(), "there are ",
                    options.restarts.size(), " restarts but ", scales.size(), " restart_scales");
  for (const double scale : scales) check_not_negative("each of restart_scales", scale);
}

double cosine_warmup_at(const optim::CosineWarmupOptions& options, double base_lr, double step) {
  if (step < options.warmup_steps) {
    return base_lr *
           (options.start_factor + (1 - options.start_factor) * step / options.warmup_steps);
  }
  if (step >= options.total_steps) return options.min_lr;
  const std::vector<std::int64_t>& restarts = options.restarts;
  const auto passed = std::upper_bound(restarts.begin(), restarts.end(), step) - restarts.begin();
  const std::int64_t begin = passed > 0 ? restarts[passed - 1] : options.warmup_steps;
  const std::int64_t end = passed < std::ssize(restarts) ? restarts[passed] : options.total_steps;
  const double scale =
      passed > 0 && !options.restart_scales.empty() ? options.restart_scales[passed - 1] : 1;
  return cosine_annealing_at(end - begin, options.min_lr, scale * base_lr, step - begin);
}

}  // namespace wherry::detail
