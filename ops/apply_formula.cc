#include "ops/apply_formula.h"
#include "ops/complex_formulas.h"
#include "wherry/complex.h"

#include <algorithm>

namespace wherry::detail {
namespace {

using formulas::Saves;
using formulas::Types;

constexpr int kMaxArity = Elementwise::kMaxArity;

/// What the operands imply for the result.
struct Plan {
  Dtype operand_dtype;
  Dtype result_dtype;
  Dtype compute_dtype;
  Device device;
  const ComplexFormula* complex_form = nullptr;
};

const Tensor& tensor_of(Operands operands, std::size_t at) {
  return at < operands.size() && operands[at].tensor != nullptr ? *operands[at].tensor : kNoTensor;
}

bool records(Operands operands) {
  return detail::records({tensor_of(operands, 0), tensor_of(operands, 1), tensor_of(operands, 2)});
}

Plan complex_plan(const Elementwise& op, Operands operands, Dtype dtype) {
  const ComplexFormula& form = complex_form_of(op);
  const Dtype number_dtype = form.gives_real ? to_real(dtype) : dtype;
  Plan plan{dtype, op.types == Types::kPredicate ? kBool : number_dtype, to_real(dtype), kCPU,
            &form};
  for (const Argument& operand : operands) {
    if (operand.tensor != nullptr && plan.device.is_cpu()) plan.device = operand.tensor->device();
  }
  return plan;
}

Plan plan_for(const Elementwise& op, Operands operands) {
  Dtype dtype = promote(operands);
  if (!is_floating_point(dtype)) {
    if (is_complex(dtype)) return complex_plan(op, operands, dtype);
    check(op.types != Types::kFloating, "the input must be floating, but it is ", dtype);
    check(op.types != Types::kNumeric || dtype != kBool,
          "bool tensors are not supported. Use a logical op, or convert them first.");
    if (op.types == Types::kToFloat) dtype = get_default_dtype();
    if (op.types == Types::kToNumber && dtype == kBool) dtype = kInt64;
  }
  check(op.types != Types::kIntegral || !is_floating_point(dtype),
        "the operands must be integers or bool, but they are ", dtype);

  Plan plan{dtype, op.types == Types::kPredicate ? kBool : dtype,
            is_floating_point(dtype) ? wide(dtype) : kInt64, kCPU};
  for (const Argument& operand : operands) {
    if (operand.tensor != nullptr) {
      if (plan.device.is_cpu()) plan.device = operand.tensor->device();
    } else if (!is_floating_point(plan.result_dtype)) {
      check_fits(*operand.scalar, plan.result_dtype);
    }
  }
  return plan;
}

/// Whether dimension `a` of a result lies outside `b` in memory, both counted from the end. The
/// first operand that steps along both decides, if there is one.
std::optional<bool> lies_outside(Operands operands, int64_t a, int64_t b) {
  for (const Argument& operand : operands) {
    if (operand.tensor == nullptr) continue;
    const auto step = [&tensor = *operand.tensor](int64_t dim) {
      return -dim <= tensor.dim() && tensor.size(dim) > 1 ? tensor.stride(dim) : 0;
    };
    if (step(a) != 0 && step(b) != 0 && step(a) != step(b)) return step(a) > step(b);
  }
  return std::nullopt;
}

/// An insertion sort from the innermost dimension, which passes over the pairs that nothing orders.
Layout merged_layout(const Shape& shape, Operands operands) {
  Dims order;
  for (int64_t dim = -1; dim >= -shape.size(); --dim) {
    order.push_back(dim);
    for (int64_t at = order.size() - 1, inner = at - 1; inner >= 0; --inner) {
      const std::optional<bool> is_outside = lies_outside(operands, dim, order[inner]);
      if (!is_outside) continue;
      if (*is_outside) break;
      std::swap(order[inner], order[std::exchange(at, inner)]);
    }
  }
  Shape ranks = shape;
  for (int64_t at = 0; at < order.size(); ++at) ranks[shape.size() + order[at]] = at + 1;
  return dense_layout(shape, ranks);
}

/// Of the broadcast shape, in the memory order of the operands.
Tensor allocate_result(Operands operands, Dtype dtype, Device device) {
  const Tensor* first = nullptr;
  bool shapes_agree = true;
  bool are_contiguous = true;
  for (const Argument& operand : operands) {
    if (operand.tensor == nullptr || operand.tensor->dim() == 0) continue;
    are_contiguous &= operand.tensor->is_contiguous();
    if (first == nullptr) {
      first = operand.tensor;
    } else {
      shapes_agree &= operand.tensor->shape() == first->shape();
    }
  }
  if (first == nullptr) return allocate(Shape(), dtype, device);
  if (shapes_agree && first->is_contiguous()) return allocate(first->shape(), dtype, device);

  Shape shape;
  for (const Argument& operand : operands) {
    if (operand.tensor != nullptr) shape = broadcast_shapes(shape, operand.tensor->shape());
  }
  return are_contiguous ? allocate(shape, dtype, device)
                        : allocate(merged_layout(shape, operands), dtype, device);
}

void run_complex_form(const Elementwise& op, const Plan& plan, Operands operands,
                      const Tensor& result) {
  const NoGradGuard no_grad;
  const bool converts = result.dtype() != plan.result_dtype;
  const Tensor written =
      converts ? allocate_like(result, plan.result_dtype, result.device()) : result;
  plan.complex_form->forward({op, operands, plan.operand_dtype, written});
  if (converts) launch(primitives::kCopy, {written}, {result});
}

void launch_forward(const Elementwise& op, const Plan& plan, Operands operands,
                    const Tensor& result) {
  if (plan.complex_form != nullptr) return run_complex_form(op, plan, operands, result);
  const Argument output = result;
  const Attribute attribute = plan.compute_dtype;
  if (op.types != Types::kPredicate || wide(plan.operand_dtype) == plan.operand_dtype) {
    return launch(op.forward, operands, {&output, 1}, {&attribute, 1});
  }
  // Half types are compared in float32, but `x == 0.1` must hold for the half nearest to 0.1.
  Operand narrowed[kMaxArity];
  Argument arguments[kMaxArity];
  for (std::size_t i = 0; i < operands.size(); ++i) {
    narrowed[i] = operands[i].tensor != nullptr
                      ? Operand(to(alias(*operands[i].tensor), plan.operand_dtype))
                      : Operand(rounded(*operands[i].scalar, plan.operand_dtype));
    arguments[i] = narrowed[i];
  }
  launch(op.forward, {arguments, operands.size()}, {&output, 1}, {&attribute, 1});
}

bool has(Saves set, Saves member) { return (set | member) == set; }
Saves nth(std::size_t operand) { return static_cast<Saves>(1U << operand); }

/// What the derivatives that can be asked for will read.
Saves reads_of(const Elementwise& op, Operands operands) {
  Saves reads = Saves::kNothing;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (wants_grad(tensor_of(operands, i))) reads = reads | op.reads[i];
  }
  return reads;
}

/// The derivative of one call. Numbers among the operands are kept here, and tensors on the tape.
struct Derivative {
  void operator()(Backward& pass) const {
    if (complex_form != nullptr) return give_complex(pass);
    if (op->backward && !Backward::is_recorded()) {
      const bool is_fused = has_kernel(*op->backward, pass.grad().device());
      return pass.give(0, is_fused ? fused(pass) : composite(pass));
    }
    for (int input = 0; input < op->arity; ++input) {
      if (!pass.needs(input)) continue;
      const Elementwise::Derivative derivative = op->derivatives[input];
      pass.give(input, derivative != nullptr
                           ? derivative(pass.grad(), saved(pass, op->reads[input]))
                           : zeros_like(pass.grad()));
    }
  }

  void give_complex(Backward& pass) const {
    for (int input = 0; input < op->arity; ++input) {
      if (!pass.needs(input)) continue;
      Elementwise::Values values = saved(pass, op->reads[input]);
      for (Tensor& value : values) {
        if (value.defined()) value = conj(value);
      }
      const Elementwise::Derivative own = complex_form->derivatives[input];
      pass.give(input, (own != nullptr ? own : op->derivatives[input])(pass.grad(), values));
    }
  }

  Tensor number(Scalar value) const {
    const Dtype dtype = value.is_complex() ? to_complex(compute_dtype) : compute_dtype;
    return full({}, rounded(value, dtype), {dtype});
  }

  Elementwise::Values saved(const Backward& pass, Saves reads) const {
    Elementwise::Values values;
    for (int i = 0; i < op->arity; ++i) {
      if (!has(reads, nth(i)) && !(i == 0 && has(reads, Saves::kOutput))) continue;
      values[i] = numbers[i] ? number(*numbers[i]) : promoted(pass.saved(i), pass.grad().dtype());
    }
    return values;
  }

  /// A derivative may work on one operand alone, which must not wrap or round where forward did
  /// not.
  Tensor promoted(const Tensor& operand, Dtype result_dtype) const {
    if (operand.dtype() == result_dtype || operand.dtype() == kBool) return operand;
    return to(operand, promote_types(operand.dtype(), compute_dtype));
  }

  /// What `fused` gives. It too computes in the wide dtype, where the steps do not overflow.
  Tensor composite(const Backward& pass) const {
    Elementwise::Values values = saved(pass, op->reads[0]);
    values[0] = to(values[0], compute_dtype);
    return op->derivatives[0](to(pass.grad(), compute_dtype), values);
  }

  Tensor fused(Backward& pass) const {
    const Tensor grad = pass.take_grad();
    const Tensor value = pass.saved(0);
    Tensor result =
        is_exclusive(grad) && same_strides(grad.shape(), grad.strides(), value.strides())
            ? grad
            : allocate_like(value, grad.dtype(), grad.device());
    Argument inputs[1 + kMaxArity] = {grad, value};
    for (int i = 1; i < op->arity; ++i) inputs[1 + i] = *numbers[i];
    const Argument output = result;
    const Attribute attribute = compute_dtype;
    launch(*op->backward, std::span(inputs, 1 + op->arity), {&output, 1}, {&attribute, 1});
    return result;
  }

  const Elementwise* op;
  Dtype compute_dtype;
  const ComplexFormula* complex_form;
  std::optional<Scalar> numbers[kMaxArity] = {};
};

void record_call(const Elementwise& op, const Plan& plan, Operands operands, const Tensor& result) {
  const Saves reads = reads_of(op, operands);
  Derivative derivative{&op, plan.compute_dtype, plan.complex_form};
  TensorRef inputs[kMaxArity] = {kNoTensor, kNoTensor, kNoTensor, kNoTensor};
  TensorRef saved[kMaxArity] = {has(reads, Saves::kOutput) ? result : kNoTensor, kNoTensor,
                                kNoTensor, kNoTensor};
  std::size_t saved_count = has(reads, Saves::kOutput) ? 1 : 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    inputs[i] = tensor_of(operands, i);
    if (operands[i].tensor == nullptr) {
      derivative.numbers[i] = *operands[i].scalar;
    } else if (has(reads, nth(i))) {
      saved[i] = inputs[i];
      saved_count = i + 1;
    }
  }
  const TensorRef output = result;
  attach(make_node(derivative), {&output, 1}, {inputs, operands.size()}, {saved, saved_count});
}

}  // namespace

Dtype promote(Operands operands) {
  // Tensors with dimensions outrank those without, and those outrank numbers. A lower rank has a
  // say only if its category is higher, and a complex one has none on the precision.
  std::optional<Dtype> by_rank[3];
  for (const Argument& operand : operands) {
    if (operand.tensor == nullptr && operand.scalar == nullptr) fail_undefined();
    const int rank = operand.tensor == nullptr ? 2 : operand.tensor->dim() == 0 ? 1 : 0;
    const Dtype dtype = rank == 2 ? natural_dtype(*operand.scalar) : operand.tensor->dtype();
    const bool differs = by_rank[rank] && by_rank[rank] != dtype;
    by_rank[rank] = differs ? promote_types(*by_rank[rank], dtype) : dtype;
  }
  Dtype result = kBool;
  for (const std::optional<Dtype>& dtype : by_rank) {
    if (!dtype || category(*dtype) <= category(result)) continue;
    result = is_floating_point(result) ? to_complex(result) : *dtype;
  }
  return result;
}

Tensor apply(const Elementwise& op, Operands operands) {
  const Plan plan = plan_for(op, operands);
  Tensor result = allocate_result(operands, plan.result_dtype, plan.device);
  launch_forward(op, plan, operands, result);
  if (is_differentiable(plan.result_dtype) && records(operands)) {
    record_call(op, plan, operands, result);
  }
  return result;
}

Tensor apply_in_place(const Elementwise& op, const Tensor& destination, Operands operands) {
  const Plan plan = plan_for(op, operands);
  check(can_cast(plan.result_dtype, destination.dtype()), "the result is ", plan.result_dtype,
        ", which cannot be written into a tensor of ", destination.dtype());
  check(plan.complex_form == nullptr || !plan.complex_form->gives_real,
        "the result is real, so it cannot take the place of a complex tensor");
  const bool recording = records(operands);
  check_writable(destination, recording);
  if (recording && op.types == Types::kPredicate) return copy_(destination, apply(op, operands));

  const Saves reads = recording ? reads_of(op, operands) : Saves::kNothing;
  Tensor copies[kMaxArity];
  Argument safe[kMaxArity];
  for (std::size_t i = 0; i < operands.size(); ++i) {
    safe[i] = operands[i];
    const Tensor& operand = tensor_of(operands, i);
    if (!operand.defined()) continue;
    check(broadcasts_to(operand.shape(), destination.shape()), "an operand of shape ",
          operand.shape(), " does not broadcast to the destination's shape ", destination.shape());
    // The derivative needs the values from before the write, under a version that stays as it is.
    const bool is_saved_and_lost =
        has(reads, nth(i)) &&
        (may_overlap(operand, destination) || operand.impl().storage == destination.impl().storage);
    if (is_saved_and_lost ||
        (may_overlap(operand, destination) && !same_elements(operand, destination))) {
      safe[i] = copies[i] = clone(operand);
    }
  }

  launch_forward(op, plan, {safe, operands.size()}, destination);
  mark_written(destination);
  if (recording) {
    const Tensor result = alias(destination);
    record_call(op, plan, {safe, operands.size()}, result);
    adopt_history(destination, result);
  }
  return destination;
}

}  // namespace wherry::detail
