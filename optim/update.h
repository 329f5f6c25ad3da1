// What the steps of all optimizers share: checks, state and the launch.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "absl/container/inlined_vector.h"
#include "absl/functional/function_ref.h"
#include "tensor/primitive.h"
#include "wherry/tensor.h"

namespace wherry::detail {

constexpr int kMaxNumbers = 3;
constexpr int kMaxBuffers = 3;

/// What an optimizer keeps for one parameter: numbers on the CPU, of which the first counts the
/// steps, and then the rule's buffers. What it does not keep is undefined.
using State = std::array<Tensor, kMaxNumbers + kMaxBuffers>;

/// The keys of a State in a state dict. Null for what the optimizer never keeps.
using StateKeys = std::array<const char*, kMaxNumbers + kMaxBuffers>;

constexpr StateKeys state_keys(std::array<const char*, kMaxNumbers> numbers,
                               std::array<const char*, kMaxBuffers> buffers) {
  return {numbers[0], numbers[1], numbers[2], buffers[0], buffers[1], buffers[2]};
}

/// The state that a group's options call for.
struct StatePlan {
  std::array<bool, kMaxBuffers> uses_buffer = {};
  /// What a new state is filled with.
  std::array<double, kMaxNumbers> first_numbers = {};
  std::array<double, kMaxBuffers> first_buffers = {};
  /// Whether the buffers are of the shapes that `buffer_shape` gives, and not of the parameter's.
  bool is_factored = false;
};

/// One parameter's part in a step.
struct Update {
  Tensor parameter;
  Tensor grad;
  int group = 0;
  State state = {};
  const StatePlan* plan = nullptr;
  /// The state's numbers during the step, which stores them when it has succeeded.
  std::array<double, kMaxNumbers> numbers = {};
  bool is_first = false;  ///< Set by the step that makes the state.
  bool is_done = false;   ///< A step that throws may have done some of its updates.

  /// Whether the caller must keep the state, even if the step as a whole has failed.
  bool has_new_state() const { return is_first && is_done; }

  const Tensor& buffer(int index) const { return state[kMaxNumbers + index]; }
};

using Updates = absl::InlinedVector<Update, 8>;

/// How to launch an update primitive.
struct UpdateKernel {
  const Primitive& primitive;
  const StateKeys& keys;
  int max_buffers;
  int setting_count;
  /// Writes the row of settings for a parameter, and may change its numbers.
  absl::FunctionRef<void(Update& update, double* row)> write_settings;
  /// The primitive's last input, if it has one after the gradients.
  const Tensor* last_input = nullptr;
};

/// Throws unless the gradient and the state fit the parameter, and all can be written.
void check_update(const Update& update, const StateKeys& keys);

/// Gives a state to each checked update that has none. A parameter that is listed twice takes two
/// steps, on one state.
void make_missing_states(std::span<Update> updates, const StateKeys& keys);

/// Reads the numbers of the state, with this step counted.
void begin_update(Update& update, const StateKeys& keys);
/// Stores the numbers, and marks the update done.
void end_update(Update& update, const StateKeys& keys);

/// Takes the step for updates that have been checked and have their state.
void apply_updates(std::span<Update> updates, const UpdateKernel& kernel);

/// Takes each of the `averages` the share `weight` of the way to its value.
void move_towards(const std::vector<Tensor>& averages, const std::vector<Tensor>& values,
                  double weight);

/// The tensor, or for a complex one a view whose last dimension holds the parts.
Tensor as_real(const Tensor& tensor);

/// Throws unless the parameter is floating or complex, and can be written.
void check_trainable(const Tensor& parameter);

/// A copy of the saved state `value`, as a number or as a buffer of a State for this parameter.
Tensor restored_state(const Tensor& value, const Tensor& parameter, bool is_number);

/// Throws unless a saved buffer has the shape that its key and its parameter call for.
void check_saved_buffer(std::string_view key, const Tensor& value, const Tensor& parameter);

/// Drops the gradient of `parameter`, or takes it off the tape and fills it with zeros.
void clear_grad(const Tensor& parameter, bool set_to_none);

}  // namespace wherry::detail
