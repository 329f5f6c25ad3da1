// The second gate: every kernel is launched through here.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <span>

#include "tensor/primitive.h"
#include "wherry/tensor.h"

namespace wherry::detail {

/// A kernel's operand: a tensor, which may be undefined, or a number. It borrows what it is given.
struct Argument {
  Argument() = default;
  Argument(const Tensor& value) : tensor(value.defined() ? &value : nullptr) {}
  Argument(const Scalar& value) : scalar(&value) {}
  Argument(const Operand& value) : Argument(value.tensor()) {
    if (tensor == nullptr) scalar = &value.scalar();
  }

  const Tensor* tensor = nullptr;
  const Scalar* scalar = nullptr;
  bool stays_on_host = false;
};

/// Marks a small CPU tensor of settings, such as a random stream, that any device may be given.
inline Argument on_host(const Tensor& settings) {
  Argument argument(settings);
  argument.stays_on_host = true;
  return argument;
}

struct Attribute {
  template <std::integral T>
  Attribute(T value) : raw{.integer = value} {}
  Attribute(double value) : raw{.real = value} {}
  Attribute(Dtype dtype) : Attribute(static_cast<int>(dtype)) {}

  WherryAttribute raw;
};

/// Runs the kernel on the device of the first output. Throws if the operands are on several
/// devices, or if it fails. If the device lacks it, see fallback.h. Nothing is recorded.
void launch(const Primitive& primitive, std::span<const Argument> inputs,
            std::span<const Argument> outputs, std::span<const Attribute> attributes = {});

inline void launch(const Primitive& primitive, std::initializer_list<Argument> inputs,
                   std::initializer_list<Argument> outputs,
                   std::initializer_list<Attribute> attributes = {}) {
  launch(primitive, std::span(inputs), std::span(outputs), std::span(attributes));
}

/// Whether a fused op can run on `device`, or must fall back on its composite.
inline bool has_kernel(const Primitive& primitive, Device device) {
  return primitive.kernel(device.type()) != nullptr;
}

/// Lets an interpreter give up its lock around long kernels. `leave` gets what `enter` returned.
struct LongKernelHooks {
  void* (*enter)() = nullptr;
  void (*leave)(void* token) = nullptr;
};
void set_long_kernel_hooks(LongKernelHooks hooks);

}  // namespace wherry::detail
