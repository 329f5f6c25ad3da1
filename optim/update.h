// What the steps of all optimizers share: checks, state and the launch.
#pragma once

#include <array>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "tensor/primitive.h"
#include "wherry/tensor.h"

namespace wherry::detail {

constexpr int kMaxBuffers = 3;

/// What an optimizer keeps for one parameter: first the count of its steps, a number on the CPU,
/// and then the rule's buffers. What it does not keep is undefined.
using State = std::array<Tensor, 1 + kMaxBuffers>;

/// The keys of a State in a state dict. Null for what the optimizer never keeps.
using StateKeys = std::array<const char*, 1 + kMaxBuffers>;

/// One parameter's part in a step.
struct Update {
  Tensor parameter;
  Tensor grad;
  int group = 0;
  State state = {};
  int buffer_count = 0;   ///< How many the group's options call for.
  bool is_first = false;  ///< Set by the step that makes the state, which the caller then keeps.
};

using Updates = absl::InlinedVector<Update, 8>;

/// How to launch an update primitive.
struct UpdateKernel {
  const Primitive& primitive;
  const StateKeys& keys;
  int max_buffers;
  int setting_count;
  /// Writes the row of settings for a parameter's `step`, which counts from 1.
  absl::FunctionRef<void(const Update& update, double step, double* row)> write_settings;
  /// The primitive's last input, if it has one after the gradients.
  const Tensor* last_input = nullptr;
};

/// Throws unless the gradient and the state fit the parameter, and all can be written.
void check_update(const Update& update, const StateKeys& keys);

/// Takes the step for updates that have been checked, and makes the state that is missing.
void apply_updates(std::span<Update> updates, const UpdateKernel& kernel);

/// A copy of the saved state `value`, as the entry of a State for this parameter.
Tensor restored_state(const Tensor& value, const Tensor& parameter, bool is_step);

/// Drops the gradient of `parameter`, or takes it off the tape and fills it with zeros.
void clear_grad(const Tensor& parameter, bool set_to_none);

}  // namespace wherry::detail
