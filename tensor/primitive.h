// The registered back ends, and the table that leads from a primitive and a device to a kernel.
#pragma once

#include <string_view>

#include "wherry/backend/kernel.h"
#include "wherry/device.h"

namespace wherry::detail {

/// An operation that devices implement. The name is looked up once, when the object is made.
class Primitive {
 public:
  explicit Primitive(std::string_view name);

  std::string_view name() const { return entry_->name; }

  /// Null if the device lacks it.
  WherryKernel kernel(DeviceType type) const { return entry_->kernels[static_cast<int>(type)]; }

  struct Entry {
    std::string_view name;
    WherryKernel kernels[kMaxDeviceTypes];
  };

 private:
  const Entry* entry_;
};

Device resolve_accelerator(Device device);

/// The device as tensors hold it: the CPU with no index, any other with one. Throws, saying why, if
/// it cannot be used.
inline Device resolve(Device device) {
  return device.is_cpu() ? kCPU : resolve_accelerator(device);
}

}  // namespace wherry::detail

namespace wherry::primitives {
using detail::Primitive;
}
