#include "autograd/launch.h"

#include <algorithm>
#include <vector>

#include "absl/container/fixed_array.h"
#include "autograd/complex_launch.h"
#include "autograd/fallback.h"
#include "profiler/kernels.h"
#include "tensor/allocation.h"
#include "tensor/check.h"
#include "tensor/devices.h"
#include "tensor/thread_state.h"
#include "tensor/watcher.h"

namespace wherry::detail {
namespace {

/// A kernel that touches fewer elements ends before another thread could make use of the lock.
constexpr int64_t kLongKernelElements = int64_t{1} << 16;

LongKernelHooks long_kernel_hooks;

/// A number crosses the interface as the int64 or double at the start of its Scalar.
static_assert(std::is_standard_layout_v<Scalar>);

WherryTensor describe(const Scalar& scalar) {
  return {.buffer = const_cast<Scalar*>(&scalar),
          .dtype = static_cast<std::int16_t>(scalar.is_floating_point() ? kFloat64 : kInt64),
          .on_host = 1};
}

WherryTensor describe(const TensorImpl& tensor) {
  return {.buffer = tensor.storage->buffer(),
          .byte_offset = tensor.layout.offset * element_size(tensor.dtype),
          .shape = tensor.layout.shape.data(),
          .strides = tensor.layout.strides.data(),
          .rank = static_cast<std::int32_t>(tensor.layout.shape.size()),
          .dtype = static_cast<std::int16_t>(tensor.dtype),
          .on_host = static_cast<std::int16_t>(tensor.device.is_cpu())};
}

constexpr int64_t kHasComplex = -1;

/// Describes the arguments into `described`, and returns how many elements they have. It gives up
/// at a complex one, and returns kHasComplex.
int64_t describe(std::span<const Argument> arguments, Device device, WherryTensor* described) {
  int64_t elements = 0;
  for (const Argument& argument : arguments) {
    if (argument.tensor == nullptr) {
      if (argument.scalar != nullptr && argument.scalar->is_complex()) return kHasComplex;
      *described++ =
          argument.scalar != nullptr ? describe(*argument.scalar) : WherryTensor{.rank = -1};
      continue;
    }
    const TensorImpl& tensor = argument.tensor->impl();
    check(tensor.device == device ||
              (tensor.device.is_cpu() && (argument.stays_on_host || tensor.layout.shape.empty())),
          "the tensors are on both ", device, " and ", tensor.device, ". Move one with to().");
    if (is_complex(tensor.dtype)) return kHasComplex;
    *described++ = describe(tensor);
    elements += tensor.numel;
  }
  return elements;
}

/// Runs a kernel with the interpreter's lock given up. Another thread may then swap a tensor's
/// contents, so the kernel works on aliases.
WherryStatus run_unlocked(WherryKernel kernel, const WherryCall& call,
                          std::span<const Argument> inputs, std::span<const Argument> outputs,
                          WherryTensor* described) {
  std::vector<Tensor> held;
  held.reserve(inputs.size() + outputs.size());
  for (const auto& arguments : {inputs, outputs}) {
    for (const Argument& argument : arguments) {
      if (argument.tensor != nullptr) {
        *described = describe(held.emplace_back(alias(*argument.tensor)).impl());
      }
      ++described;
    }
  }
  void* const token = long_kernel_hooks.enter();
  const WherryStatus status = kernel(&call);
  long_kernel_hooks.leave(token);
  return status;
}

}  // namespace

void launch(const Primitive& primitive, std::span<const Argument> inputs,
            std::span<const Argument> outputs, std::span<const Attribute> attributes) {
  const auto first = std::find_if(outputs.begin(), outputs.end(),
                                  [](const Argument& output) { return output.tensor != nullptr; });
  if (first == outputs.end()) return;
  const Device device = first->tensor->device();
  if (watcher != nullptr) [[unlikely]] {
    for (const Argument& output : outputs) {
      if (output.tensor != nullptr) watcher->kernel_writes(*output.tensor);
    }
  }

  absl::FixedArray<WherryTensor, 12> described(inputs.size() + outputs.size());
  const int64_t read = describe(inputs, device, described.data());
  const int64_t written = describe(outputs, device, described.data() + inputs.size());
  if (read == kHasComplex || written == kHasComplex) [[unlikely]] {
    return launch_on_parts(primitive, inputs, outputs, attributes);
  }
  if (written == 0) return;

  const WherryKernel kernel = primitive.kernel(device.type());
  char cause[kWherryMessageSize];
  cause[0] = '\0';
  const WherryCall call = {
      .inputs = described.data(),
      .outputs = described.data() + inputs.size(),
      .attributes = reinterpret_cast<const WherryAttribute*>(attributes.data()),
      .input_count = static_cast<std::int32_t>(inputs.size()),
      .output_count = static_cast<std::int32_t>(outputs.size()),
      .attribute_count = static_cast<std::int32_t>(attributes.size()),
      .device_index = device.index(),
      .op = thread_state.op,
      .message = cause};
  // Any other device only queues the work.
  const bool is_long = device.is_cpu() && read + written >= kLongKernelElements &&
                       long_kernel_hooks.enter != nullptr;
  const auto run = [&]() __attribute__((always_inline)) {
    if (kernel == nullptr) [[unlikely]] {
      return fall_back(primitive, device, inputs, outputs, attributes, /*refusal=*/nullptr);
    }
    const WherryStatus status =
        is_long ? run_unlocked(kernel, call, inputs, outputs, described.data()) : kernel(&call);
    if (status == kWherryOk) return;
    if (status != kWherryUnsupported) throw_status(status, message({cause}));
    fall_back(primitive, device, inputs, outputs, attributes, cause);
  };
  if (is_profiling()) [[unlikely]] {
    // Of a copy, so that the closure is built in this branch alone.
    return profiler::profile_launch(primitive, call, device, decltype(run)(run));
  }
  run();
}

void set_long_kernel_hooks(LongKernelHooks hooks) { long_kernel_hooks = hooks; }

}  // namespace wherry::detail
