#include "ops/recurrence.h"

#include "ops/op.h"
#include "ops/twin.h"
#include "tensor/primitives/recurrent.h"
#include "wherry/products.h"
#include "wherry/rearranging.h"

namespace wherry::detail {
namespace {

using formulas::CellKind;
using formulas::CellTraits;

/// The node's inputs, which it also saves, and what else it saves.
enum Slot {
  kInput,
  kHidden,
  kCell,
  kWeightIh,
  kWeightHh,
  kBiasIh,
  kBiasHh,
  kWeightHr,
  kSteps,
  kGates,
  kPrevious,
  kKept,
  kUnprojected,
};

Tensor converted_if_present(const Tensor& tensor, Dtype dtype) {
  return tensor.defined() ? to(tensor, dtype) : tensor;
}

/// Runs `function` in float32 if the operands have a half type, and rounds only its results.
template <class Function>
RecurrenceResults in_wide_dtype(const RecurrenceOperands& given, const Function& function) {
  const Dtype dtype = given.input.dtype();
  if (dtype == wide(dtype)) return function(given);
  const auto up = [&](const Tensor& tensor) { return converted_if_present(tensor, wide(dtype)); };
  const RecurrenceResults results =
      function({up(given.input), up(given.hidden), up(given.cell), up(given.weight_ih),
                up(given.weight_hh), up(given.bias_ih), up(given.bias_hh), up(given.weight_hr)});
  return {to(results.output, dtype), to(results.hidden, dtype),
          converted_if_present(results.cell, dtype)};
}

/// `state` with its first rows replaced by `fresh`.
Tensor with_first_rows(const Tensor& state, const Tensor& fresh) {
  if (!state.defined() || fresh.size(0) == state.size(0)) return fresh;
  return cat({fresh, slice(state, 0, fresh.size(0), {})});
}

RecurrenceResults composite_recurrence(CellKind kind, const Tensor& table,
                                       const RecurrenceOperands& operands) {
  const formulas::RecurrentSteps steps = {static_cast<const int64_t*>(table.data_ptr()),
                                          table.size(0)};
  const int gate_count = formulas::traits_of(kind).gates;
  const auto split_gates = [&](const Tensor& products, Tensor* gates) {
    const int64_t units = products.size(1) / gate_count;
    for (int gate = 0; gate < gate_count; ++gate) {
      gates[gate] = narrow(products, 1, gate * units, units);
    }
  };
  const Tensor products = linear(operands.input, operands.weight_ih, operands.bias_ih);
  Tensor hidden = operands.hidden;
  Tensor cell = operands.cell;
  std::vector<Tensor> outputs;
  for (int64_t at = 0; at < steps.count; ++at) {
    const formulas::RecurrentStep step = steps[at];
    formulas::RecurrentUnit<Tensor> unit;
    unit.hidden = narrow(hidden, 0, 0, step.batch);
    if (cell.defined()) unit.cell = narrow(cell, 0, 0, step.batch);
    split_gates(narrow(products, 0, step.first_row, step.batch), unit.gates);
    split_gates(linear(unit.hidden, operands.weight_hh, operands.bias_hh), unit.recurrent);
    formulas::switch_cell(kind, [&]<class Cell>() { Cell::forward(unit); });
    if (operands.weight_hr.defined()) unit.hidden = linear(unit.hidden, operands.weight_hr);
    outputs.push_back(unit.hidden);
    hidden = with_first_rows(hidden, unit.hidden);
    cell = with_first_rows(cell, unit.cell);
  }
  if (steps[0].first_row > 0) std::reverse(outputs.begin(), outputs.end());
  return {cat(outputs), hidden, cell};
}

/// A dense copy for a kernel to update, or zeros if there is no `source`.
Tensor updatable(const Tensor& source, const Shape& shape, Dtype dtype, Device device) {
  Tensor copy = allocate(shape, dtype, device);
  const Scalar zero = 0;
  launch(primitives::kCopy, {source.defined() ? Argument(source) : Argument(zero)}, {copy});
  return copy;
}

void give_through_composite(Backward& pass, CellKind kind) {
  std::vector<Tensor> inputs;
  for (int slot = kInput; slot <= kWeightHr; ++slot) inputs.push_back(pass.saved(slot));
  give_through_twins(pass, std::move(inputs), [&](const std::vector<Tensor>& x) {
    const RecurrenceResults results = in_wide_dtype(
        {x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7]}, [&](const RecurrenceOperands& operands) {
          return composite_recurrence(kind, pass.saved(kSteps), operands);
        });
    return std::vector{results.output, results.hidden, results.cell};
  });
}

void recurrence_backward(Backward& pass, CellKind kind, int64_t batch) {
  if (Backward::is_recorded()) return give_through_composite(pass, kind);
  const CellTraits traits = formulas::traits_of(kind);
  const Tensor gates = pass.saved(kGates);
  const Tensor previous = pass.saved(kPrevious);
  const Tensor projection = pass.saved(kWeightHr);
  const Dtype dtype = gates.dtype();
  const Device device = gates.device();

  const Tensor gates_grad = allocate_like(gates);
  const Tensor recurrent_grad = traits.reads_hidden ? allocate_like(gates) : gates_grad;
  const Tensor projected_grad = projection.defined() ? allocate_like(previous) : Tensor();
  Tensor hidden_grad = updatable(pass.grad(1), {batch, previous.size(1)}, dtype, device);
  Tensor cell_grad;
  if (traits.has_cell) {
    cell_grad = updatable(pass.grad(2), {batch, gates.size(1) / traits.gates}, wide(dtype), device);
  }
  launch(primitives::kRecurrenceBackward,
         {on_host(pass.saved(kSteps)), dense(pass.saved(kWeightHh)), dense(projection), gates,
          previous, pass.saved(kKept), dense(pass.take_grad(0))},
         {gates_grad, hidden_grad, cell_grad, traits.reads_hidden ? recurrent_grad : kNoTensor,
          projected_grad},
         {static_cast<int>(kind)});
  pass.give(kHidden, std::move(hidden_grad));
  pass.give(kCell, std::move(cell_grad));

  Tensor bias_grad = pass.needs(kBiasIh) ? sum(gates_grad, 0) : Tensor();
  if (pass.needs(kBiasHh)) {
    const bool is_same = bias_grad.defined() && !traits.reads_hidden;
    pass.give(kBiasHh, is_same ? clone(bias_grad) : sum(recurrent_grad, 0));
  }
  pass.give(kBiasIh, std::move(bias_grad));
  if (pass.needs(kWeightHh)) pass.give(kWeightHh, matmul(t(recurrent_grad), previous));
  if (pass.needs(kWeightIh)) pass.give(kWeightIh, matmul(t(gates_grad), pass.saved(kInput)));
  if (pass.needs(kWeightHr)) {
    pass.give(kWeightHr, matmul(t(projected_grad), pass.saved(kUnprojected)));
  }
  if (pass.needs(kInput)) pass.give(kInput, matmul(gates_grad, pass.saved(kWeightIh)));
}

RecurrenceResults fused_recurrence(CellKind kind, const Tensor& steps,
                                   const RecurrenceOperands& operands) {
  const auto& [input, hidden, cell, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr] = operands;
  const std::initializer_list<TensorRef> inputs = {input,     hidden,  cell,    weight_ih,
                                                   weight_hh, bias_ih, bias_hh, weight_hr};
  const CellTraits traits = formulas::traits_of(kind);
  const Dtype dtype = input.dtype();
  const Device device = input.device();
  const Shape of_units = {input.size(0), weight_hh.size(0) / traits.gates};

  const Tensor gates = [&] {
    const NoGradGuard no_grad;
    return linear(operands.input, operands.weight_ih, operands.bias_ih);
  }();
  RecurrenceResults results = {
      allocate(Shape{input.size(0), hidden.size(1)}, dtype, device),
      updatable(hidden, hidden.shape(), dtype, device),
      traits.has_cell ? updatable(cell, cell.shape(), wide(dtype), device) : Tensor()};
  const Tensor previous = allocate_like(results.output);
  const Tensor kept =
      traits.keeps && records(inputs) ? allocate(of_units, dtype, device) : Tensor();
  const Tensor unprojected = weight_hr.defined() ? allocate(of_units, dtype, device) : Tensor();
  launch(primitives::kRecurrence,
         {on_host(steps), dense(weight_hh), dense(bias_hh), dense(weight_hr)},
         {gates, results.hidden, results.cell, results.output, previous, kept, unprojected},
         {static_cast<int>(kind)});
  results.cell = converted_if_present(results.cell, dtype);
  record(
      {results.output, results.hidden, results.cell}, inputs,
      {input, hidden, cell, weight_ih, weight_hh, bias_ih, bias_hh, weight_hr, steps, gates,
       previous, kept, unprojected},
      [kind, batch = hidden.size(0)](Backward& pass) { recurrence_backward(pass, kind, batch); });
  return results;
}

}  // namespace

Tensor recurrence_steps(const Shape& batch_sizes, bool is_reversed) {
  const int64_t count = batch_sizes.size();
  Tensor table = allocate(Shape{count, 2}, kInt64, kCPU);
  auto* const entries = static_cast<int64_t*>(table.data_ptr());
  int64_t first_row = 0;
  for (int64_t time = 0; time < count; first_row += batch_sizes[time++]) {
    int64_t* const entry = entries + 2 * (is_reversed ? count - 1 - time : time);
    entry[0] = first_row;
    entry[1] = batch_sizes[time];
  }
  return table;
}

RecurrenceResults recurrence(CellKind kind, const Tensor& steps,
                             const RecurrenceOperands& operands) {
  const Device device = operands.input.device();
  const bool is_fused = operands.hidden.numel() > 0 && operands.weight_hh.numel() > 0 &&
                        has_kernel(primitives::kRecurrence, device);
  const auto run = [&](const RecurrenceOperands& given) {
    return (is_fused ? fused_recurrence : composite_recurrence)(kind, steps, given);
  };
  // A GPU multiplies half types faster as they are.
  return is_fused && device.type() == DeviceType::kCuda ? run(operands)
                                                        : in_wide_dtype(operands, run);
}

}  // namespace wherry::detail
