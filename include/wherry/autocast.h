// Mixed precision: each op runs in the dtype that suits it.
#pragma once

#include <array>
#include <optional>

#include "wherry/device.h"
#include "wherry/dtype.h"

namespace wherry {
namespace detail {

struct AutocastState {
  struct OfDevice {
    bool enabled = false;
    Dtype dtype = kFloat16;
  };
  std::array<OfDevice, kMaxDeviceTypes> devices = {{{.dtype = kBFloat16}}};  // The CPU is first.
  bool cache_enabled = true;
};

const AutocastState& autocast_state();
void set_autocast_state(const AutocastState& state);

/// Gives this thread a state until the end of the scope.
class AutocastScope {
 public:
  explicit AutocastScope(const AutocastState& state) { set_autocast_state(state); }
  AutocastScope(const AutocastScope&) = delete;
  AutocastScope& operator=(const AutocastScope&) = delete;
  ~AutocastScope() { set_autocast_state(before_); }

 private:
  AutocastState before_ = autocast_state();
};

}  // namespace detail

namespace amp {

/// The options of `Autocast`.
struct AutocastOptions {
  /// float16 or bfloat16. It starts as bfloat16 for the CPU and float16 for other devices.
  std::optional<Dtype> dtype = {};
  bool enabled = true;
  /// Whether a weight is converted once for the whole scope, as it is at first.
  std::optional<bool> cache_enabled = {};
};

/// Until the end of the scope, this thread runs products and convolutions on one kind of device in
/// a half type, and ops that need range, such as losses, in float32. float64 tensors and ops that
/// write in place are left alone. Backward uses the dtypes that forward did.
class Autocast {
 public:
  explicit Autocast(Device device_type, const AutocastOptions& options = {});

 private:
  detail::AutocastScope scope_;
};

}  // namespace amp

/// Whether this thread autocasts on a kind of device, and to which half type.
bool is_autocast_enabled(Device device_type = kCUDA);
Dtype get_autocast_dtype(Device device_type);

namespace detail {
/// This thread's state, changed as the options say.
AutocastState autocast_state_with(Device device_type, const amp::AutocastOptions& options);
}  // namespace detail

}  // namespace wherry
