#include "optim/update.h"

#include <algorithm>

#include "ops/op.h"
#include "ops/tensor_lists.h"

namespace wherry::detail {
namespace {

void check_matches(const Tensor& tensor, const char* role, const Tensor& parameter, Dtype dtype) {
  check(tensor.shape() == parameter.shape() && tensor.dtype() == dtype &&
            tensor.device() == parameter.device(),
        "a parameter is ", parameter.dtype(), " of shape ", parameter.shape(), " on ",
        parameter.device(), ", but its ", role, " is ", tensor.dtype(), " of shape ",
        tensor.shape(), " on ", tensor.device());
}

/// The first entry of a State that is in use.
int first_entry(const StateKeys& keys) { return keys[0] != nullptr ? 0 : 1; }

/// A parameter that is listed twice takes two steps, on one state.
void make_state(Update& update, const StateKeys& keys, std::span<const Update> done) {
  const int first = first_entry(keys);
  if (first > update.buffer_count || update.state[first].defined()) return;
  for (const Update& earlier : done) {
    if (!earlier.is_first || !earlier.parameter.is_same(update.parameter)) continue;
    update.state = earlier.state;
    return check_update(update, keys);
  }
  if (first == 0) update.state[0] = zeros({}, {.dtype = kFloat32, .device = kCPU});
  for (int i = 1; i <= update.buffer_count; ++i) {
    update.state[i] = zeros_like(update.parameter, {.dtype = wide(update.parameter.dtype())});
  }
  update.is_first = true;
}

double next_step(const Update& update) {
  const Tensor& step = update.state[0];
  return step.defined() ? load(step.data_ptr(), step.dtype()).to<double>() + 1 : 0;
}

void launch_updates(std::span<Update> updates, const UpdateKernel& kernel) {
  const Tensor settings =
      allocate(Shape{std::ssize(updates), kernel.setting_count}, kFloat64, kCPU);
  auto* row = settings.data_ptr<double>();
  Staging staging;
  Arguments inputs = {on_host(settings)};
  Arguments outputs;
  for (Update& update : updates) {
    kernel.write_settings(update, next_step(update), row);
    row += kernel.setting_count;
    const Tensor& parameter = staging.update(update.parameter);
    if (may_overlap(update.grad, parameter)) update.grad = clone(update.grad);
    inputs.emplace_back(staging.read(update.grad, parameter));
    outputs.emplace_back(parameter);
    for (int i = 1; i <= kernel.max_buffers; ++i) {
      outputs.emplace_back(i <= update.buffer_count ? staging.update(update.state[i], parameter)
                                                    : kNoTensor);
    }
  }
  Tensor last_input;
  if (kernel.last_input != nullptr) {
    if (kernel.last_input->defined()) {
      last_input = to(*kernel.last_input, updates.front().parameter.device());
    }
    inputs.emplace_back(last_input);
  }

  launch(kernel.primitive, inputs, outputs);
  staging.finish();
  for (const Update& update : updates) {
    const Tensor& step = update.state[0];
    if (!step.defined()) continue;
    store(step.data_ptr(), step.dtype(), next_step(update));
    mark_written(step);
  }
}

}  // namespace

void check_update(const Update& update, const StateKeys& keys) {
  const Tensor& parameter = update.parameter;
  check_floating(parameter, "a parameter");
  check_writable(parameter, /*recording=*/false);
  check_matches(update.grad, "gradient", parameter, parameter.dtype());

  const int first = first_entry(keys);
  for (int i = first; i <= update.buffer_count; ++i) {
    const Tensor& entry = update.state[i];
    check(entry.defined() == update.state[first].defined(), "the state of a parameter has '",
          keys[entry.defined() ? i : first], "' but no '", keys[entry.defined() ? first : i], "'");
    if (!entry.defined()) continue;
    check_writable(entry, /*recording=*/false);
    if (i > 0) {
      check_matches(entry, keys[i], parameter, wide(parameter.dtype()));
      continue;
    }
    check(entry.numel() == 1 && entry.device().is_cpu() &&
              (entry.dtype() == kFloat32 || entry.dtype() == kFloat64),
          "'step' must be one float32 or float64 on the CPU, but it is ", entry.dtype(),
          " of shape ", entry.shape(), " on ", entry.device());
  }
}

void apply_updates(std::span<Update> updates, const UpdateKernel& kernel) {
  TensorRefs parameters;
  for (const Update& update : updates) parameters.emplace_back(update.parameter);
  for_each_launch(parameters, [&](std::size_t first, std::size_t count) {
    for (Update& update : updates.subspan(first, count)) {
      make_state(update, kernel.keys, updates.first(first));
    }
    launch_updates(updates.subspan(first, count), kernel);
  });
}

Tensor restored_state(const Tensor& value, const Tensor& parameter, bool is_step) {
  const NoGradGuard no_grad;
  if (is_step) {
    return copy_(allocate(value.shape(), value.dtype() == kFloat64 ? kFloat64 : kFloat32, kCPU),
                 value);
  }
  const bool follows_dtype = value.is_floating_point() && parameter.is_floating_point();
  const Dtype dtype = follows_dtype ? wide(parameter.dtype()) : value.dtype();
  const Tensor& model = value.shape() == parameter.shape() ? parameter : value;
  return copy_(allocate(layout_like(model), dtype, parameter.device()), value);
}

void clear_grad(const Tensor& parameter, bool set_to_none) {
  if (set_to_none) return parameter.set_grad({});
  const Tensor grad = parameter.grad();
  if (!grad.defined()) return;
  const NoGradGuard no_grad;
  const Tensor detached = grad.requires_grad() ? grad.detach() : grad;
  parameter.set_grad(zero_(detached));
}

}  // namespace wherry::detail
