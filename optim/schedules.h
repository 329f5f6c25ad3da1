// The formulas of the schedules, which both languages' shells call. `step` counts from 0.
#pragma once

#include <cstdint>

#include "wherry/optim/lr_scheduler.h"

namespace wherry::detail {

/// Throws if the options make no sense. Python's T_max may be a fraction.
void check_cosine_annealing(double t_max, double eta_min);
/// The rate of a group that nothing else has touched.
double cosine_annealing_at(double t_max, double eta_min, double base_lr, double step);
/// The rate at `step` of a group that had `lr` one step before.
double cosine_annealing_after(double t_max, double eta_min, double base_lr, double step, double lr);

void check_cosine_warmup(const optim::CosineWarmupOptions& options);
/// For options that have been checked.
double cosine_warmup_at(const optim::CosineWarmupOptions& options, double base_lr, double step);

}  // namespace wherry::detail
