// Running on the CPU a kernel that a device lacks.
#pragma once

#include "autograd/launch.h"

namespace wherry::detail {

/// Does the launch on copies of the operands, or throws if `plugins::get_fallback` forbids that.
/// `refusal` is what the device's kernel said when it declined them, and null if there is none.
void fall_back(const Primitive& primitive, Device device, std::span<const Argument> inputs,
               std::span<const Argument> outputs, std::span<const Attribute> attributes,
               const char* refusal);

}  // namespace wherry::detail
