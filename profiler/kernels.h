// What a profile learns from kernels: their FLOPs, and how long they take on a device.
#pragma once

#include <string_view>

#include "absl/functional/function_ref.h"
#include "tensor/primitive.h"
#include "tensor/profiling.h"

namespace wherry::detail::profiler {

/// Calls `work`, which gives the device something to do, and records when the device does it.
void time_on(Device device, std::string_view name, absl::FunctionRef<void()> work);

/// The same for a launch, whose FLOPs are counted too.
void profile_launch(const Primitive& primitive, const WherryCall& call, Device device,
                    absl::FunctionRef<void()> work);

/// Twice the multiplications of the matrix products in a launch. Other arithmetic counts as 0.
double flops_of(const Primitive& primitive, const WherryCall& call);

/// While it lives, this thread's work on devices is not timed. A graph would hold the timers.
class Untimed {
 public:
  Untimed();
  Untimed(const Untimed&) = delete;
  Untimed& operator=(const Untimed&) = delete;
  ~Untimed();

 private:
  bool before_;
};

}  // namespace wherry::detail::profiler
