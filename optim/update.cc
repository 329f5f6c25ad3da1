#include "optim/update.h"

#include <algorithm>
#include <cstring>
#include <forward_list>

#include "absl/container/flat_hash_map.h"
#include "formulas/updates.h"
#include "ops/op.h"
#include "ops/tensor_lists.h"
#include "tensor/primitives/updates.h"
#include "wherry/complex.h"

namespace wherry::detail {
namespace {

void check_matches(const Tensor& tensor, const char* role, const Tensor& parameter,
                   const Shape& shape, Dtype dtype) {
  check(tensor.shape() == shape && tensor.dtype() == dtype && tensor.device() == parameter.device(),
        "a parameter is ", parameter.dtype(), " of shape ", parameter.shape(), " on ",
        parameter.device(), ", but its ", role, " is ", tensor.dtype(), " of shape ",
        tensor.shape(), " on ", tensor.device());
}

/// Adafactor has a number for each row and for each column. Other buffers have one an element.
Shape buffer_shape(std::string_view key, const Tensor& parameter) {
  Shape shape = parameter.shape();
  const int64_t rank = parameter.dim();
  if (rank > 1 && key == "row_var") shape[rank - 1] = 1;
  if (rank > 1 && key == "col_var") shape[rank - 2] = 1;
  return shape;
}

bool is_in_use(const Update& update, const StateKeys& keys, int entry) {
  return entry < kMaxNumbers ? keys[entry] != nullptr
                             : update.plan->uses_buffer[entry - kMaxNumbers];
}

/// The first entry of a State that the optimizer ever keeps.
int first_entry(const StateKeys& keys) { return keys[0] != nullptr ? 0 : kMaxNumbers; }

void make_state(Update& update, const StateKeys& keys) {
  const StatePlan& plan = *update.plan;
  for (int i = 0; i < kMaxNumbers && keys[i] != nullptr; ++i) {
    const Dtype dtype = i == 0 ? kFloat32 : wide(get_default_dtype());
    update.state[i] = full({}, plan.first_numbers[i], {.dtype = dtype, .device = kCPU});
  }
  const Tensor& parameter = update.parameter;
  for (int i = 0; i < kMaxBuffers; ++i) {
    if (!plan.uses_buffer[i]) continue;
    const Layout layout = plan.is_factored
                              ? contiguous_layout(buffer_shape(keys[kMaxNumbers + i], parameter))
                              : layout_like(parameter);
    update.state[kMaxNumbers + i] = allocate(layout, wide(parameter.dtype()), parameter.device());
    fill_(as_real(update.buffer(i)), plan.first_buffers[i]);
  }
  update.is_first = true;
}

void launch_updates(std::span<Update> updates, const UpdateKernel& kernel) {
  const Tensor settings =
      allocate(Shape{std::ssize(updates), kernel.setting_count}, kFloat64, kCPU);
  auto* row = settings.data_ptr<double>();
  std::forward_list<Tensor> views;
  const auto real = [&](const Tensor& tensor) -> const Tensor& {
    return tensor.is_complex() ? views.emplace_front(as_real(tensor)) : tensor;
  };
  Staging staging;
  Arguments inputs = {on_host(settings)};
  Arguments outputs;
  for (Update& update : updates) {
    begin_update(update, kernel.keys);
    kernel.write_settings(update, row);
    row += kernel.setting_count;
    const Tensor& parameter = staging.update(real(update.parameter));
    if (may_overlap(update.grad, parameter)) update.grad = clone(update.grad);
    inputs.emplace_back(staging.read(real(update.grad), parameter));
    outputs.emplace_back(parameter);
    int unused = kernel.max_buffers;
    for (int i = 0; i < kMaxBuffers; ++i) {
      if (!update.plan->uses_buffer[i]) continue;
      outputs.emplace_back(staging.update(real(update.buffer(i)), parameter));
      --unused;
    }
    for (; unused > 0; --unused) outputs.emplace_back(kNoTensor);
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
  for (Update& update : updates) end_update(update, kernel.keys);
}

}  // namespace

Tensor as_real(const Tensor& tensor) { return tensor.is_complex() ? view_as_real(tensor) : tensor; }

void check_trainable(const Tensor& parameter) {
  if (!parameter.is_complex()) check_floating(parameter, "a parameter");
  check_writable(parameter, /*recording=*/false);
}

void check_update(const Update& update, const StateKeys& keys) {
  const Tensor& parameter = update.parameter;
  check_trainable(parameter);
  check_matches(update.grad, "gradient", parameter, parameter.shape(), parameter.dtype());

  const int first = first_entry(keys);
  for (int i = first; i < std::ssize(keys); ++i) {
    if (!is_in_use(update, keys, i)) continue;
    const Tensor& entry = update.state[i];
    check(entry.defined() == update.state[first].defined(), "the state of a parameter has '",
          keys[entry.defined() ? i : first], "' but no '", keys[entry.defined() ? first : i], "'");
    if (!entry.defined()) continue;
    check_writable(entry, /*recording=*/false);
    if (i < kMaxNumbers) {
      check(entry.numel() == 1 && entry.device().is_cpu() &&
                (entry.dtype() == kFloat32 || entry.dtype() == kFloat64),
            "'", keys[i], "' must be one float32 or float64 on the CPU, but it is ", entry.dtype(),
            " of shape ", entry.shape(), " on ", entry.device());
    } else if (update.plan->is_factored) {
      check_matches(entry, keys[i], parameter, buffer_shape(keys[i], parameter),
                    wide(parameter.dtype()));
    } else {
      check_matches(entry, keys[i], parameter, parameter.shape(), wide(parameter.dtype()));
    }
  }
}

void make_missing_states(std::span<Update> updates, const StateKeys& keys) {
  const int first = first_entry(keys);
  absl::flat_hash_map<const TensorImpl*, const State*> made;
  for (Update& update : updates) {
    if (!is_in_use(update, keys, first) || update.state[first].defined()) continue;
    const auto [entry, is_new] = made.try_emplace(&update.parameter.impl(), &update.state);
    if (is_new) {
      make_state(update, keys);
    } else {
      update.state = *entry->second;
      check_update(update, keys);
    }
  }
}

void begin_update(Update& update, const StateKeys& keys) {
  for (int i = 0; i < kMaxNumbers && keys[i] != nullptr; ++i) {
    update.numbers[i] = load(update.state[i].data_ptr(), update.state[i].dtype()).to<double>();
  }
  ++update.numbers[0];
}

void end_update(Update& update, const StateKeys& keys) {
  update.is_done = true;
  for (int i = 0; i < kMaxNumbers && keys[i] != nullptr; ++i) {
    store(update.state[i].data_ptr(), update.state[i].dtype(), update.numbers[i]);
    mark_written(update.state[i]);
  }
}

void apply_updates(std::span<Update> updates, const UpdateKernel& kernel) {
  TensorRefs parameters;
  for (const Update& update : updates) parameters.emplace_back(update.parameter);
  for_each_launch(parameters, [&](std::size_t first, std::size_t count) {
    launch_updates(updates.subspan(first, count), kernel);
  });
}

void move_towards(const std::vector<Tensor>& averages, const std::vector<Tensor>& values,
                  double weight) {
  check<ValueError>(averages.size() == values.size(), "there are ", averages.size(),
                    " averages but ", values.size(), " values");
  const NoGradGuard no_grad;
  static constexpr StatePlan kNoState;
  static constexpr StateKeys kNoKeys = {};
  Updates updates;
  for (std::size_t i = 0; i < averages.size(); ++i) {
    const Tensor& average = averages[i];
    check_trainable(average);
    check(average.shape() == values[i].shape(), "an average has shape ", average.shape(),
          ", but its value has shape ", values[i].shape());
    updates.push_back({.parameter = average,
                       .grad = to(to(values[i], average.device()), average.dtype()),
                       .plan = &kNoState});
  }
  // This is a step of gradient descent on half the squared distance.
  const formulas::Sgd::Settings<double> settings = {
      .lr = weight, .grad_scale = -1, .weight_decay = 1};
  const auto write = [&](Update& /*update*/, double* row) {
    std::memcpy(row, &settings, sizeof(settings));
  };
  apply_updates(updates, {primitives::kSgdUpdate, kNoKeys, formulas::Sgd::kBuffers,
                          formulas::kSettingCount<formulas::Sgd>, write});
}

void check_saved_buffer(std::string_view key, const Tensor& value, const Tensor& parameter) {
  check<ValueError>(value.shape() == buffer_shape(key, parameter), "the saved ", key, " has shape ",
                    value.shape(), ", but its parameter has shape ", parameter.shape());
}

Tensor restored_state(const Tensor& value, const Tensor& parameter, bool is_number) {
  const NoGradGuard no_grad;
  if (is_number) {
    return copy_(allocate(value.shape(), value.dtype() == kFloat64 ? kFloat64 : kFloat32, kCPU),
                 value);
  }
  const bool follows_dtype = (value.is_floating_point() && parameter.is_floating_point()) ||
                             (value.is_complex() && parameter.is_complex());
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
