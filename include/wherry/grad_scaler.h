// Loss scaling, which keeps small float16 gradients from rounding to zero.
#pragma once

#include <cstdint>
#include <map>

#include "wherry/optim/optimizer.h"
#include "wherry/tree.h"

namespace wherry::amp {

/// The options of `GradScaler`.
struct GradScalerOptions {
  double init_scale = 65536;
  double growth_factor = 2;
  double backoff_factor = 0.5;
  /// The scale grows after this many steps in a row without an overflow.
  std::int64_t growth_interval = 2000;
  /// If false, the scaler changes nothing and `step` always steps.
  bool enabled = true;
};

///   scaler.scale(loss).backward();
///   scaler.step(optimizer);
///   scaler.update();
class GradScaler {
 public:
  explicit GradScaler(const GradScalerOptions& options = {});

  Tensor scale(const Tensor& loss) const;
  /// Divides the optimizer's gradients by the scale, so that they can be clipped before `step`.
  void unscale_(optim::Optimizer& optimizer);
  /// Unscales if that has not been done, and steps unless a gradient is infinite or NaN. Returns
  /// whether it stepped.
  bool step(optim::Optimizer& optimizer);
  /// Ends the iteration: shrinks the scale after an overflow, and grows it after a run of none.
  void update();

  double get_scale() const { return options_.enabled ? scale_ : 1; }
  bool is_enabled() const { return options_.enabled; }

  /// With Python's keys.
  Tree state_dict() const;
  void load_state_dict(const Tree& state_dict);

 private:
  struct Unscaled {
    Tensor is_finite;
    bool has_stepped = false;
  };

  GradScalerOptions options_;
  double scale_;
  std::int64_t growth_tracker_ = 0;
  std::map<const optim::Optimizer*, Unscaled> unscaled_;
};

}  // namespace wherry::amp
