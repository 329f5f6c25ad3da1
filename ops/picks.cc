#include "ops/picks.h"

#include <algorithm>

#include "absl/container/inlined_vector.h"

namespace wherry::detail {
namespace {

using Form = Picks::Form;

int64_t end_dim(const Picks& picks) { return picks.dim + std::ssize(picks.indices); }

/// `shape` with `middle` in place of the indexed dimensions.
Shape replaced(const Shape& shape, const Picks& picks, const Shape& middle) {
  Shape result = shape.slice(0, picks.dim);
  result.append(middle);
  result.append(shape.slice(end_dim(picks), shape.size()));
  return result;
}

Shape picked_shape(const Tensor& tensor, const Picks& picks) {
  const Shape& shape = picks.indices[0].shape();
  return picks.form == Form::kElements ? shape : replaced(tensor.shape(), picks, shape);
}

/// As in PyTorch, brackets keep the order in memory of the dimensions that they do not index, so
/// that a batch of channels-last images stays channels-last.
Layout result_layout(const Tensor& source, const Picks& picks) {
  const Shape shape = picked_shape(source, picks);
  Layout layout = contiguous_layout(shape);
  if (picks.form != Form::kSlicesFromEitherEnd || source.is_contiguous()) return layout;
  const Shape strides = replaced(source.strides(), picks, Shape::filled(picks.indices[0].dim(), 0));
  Dims dims;
  for (int64_t dim = 0; dim < shape.size(); ++dim) {
    if (shape[dim] > 1 && strides[dim] > 0) dims.push_back(dim);
  }
  Dims order = dims;
  std::stable_sort(order.begin(), order.end(),
                   [&](int64_t a, int64_t b) { return strides[a] > strides[b]; });
  Shape depths = layout.strides;
  for (int64_t i = 0; i < dims.size(); ++i) depths[order[i]] = layout.strides[dims[i]];
  return dense_layout(shape, depths);
}

/// The tensor with its dimensions from `first` up to `last` in front.
Tensor fronted(const Tensor& tensor, int64_t first, int64_t last) {
  if (first == 0) return tensor;
  Layout layout = tensor.impl().layout;
  for (Shape* const list : {&layout.shape, &layout.strides}) {
    std::rotate(list->begin(), list->begin() + first, list->begin() + last);
  }
  return alias(tensor, layout);
}

/// The slices that are picked from `table`, as `take` and `put` see them: [n, rest...].
Tensor as_slices(const Tensor& picked, const Tensor& table, const Picks& picks) {
  const Shape shape = replaced(table.shape(), picks, picks.indices[0].numel());
  std::optional<Shape> strides =
      picked.is_contiguous() ? std::nullopt : view_strides(picked.impl().layout, shape);
  const Tensor slices = strides
                            ? alias(picked, {shape, *std::move(strides), picked.storage_offset()})
                            : dense(picked, shape);
  return fronted(slices, picks.dim, picks.dim + 1);
}

/// Picks go anywhere, so unlike `unaliased` this also copies the destination's own elements.
Tensor apart_from(const Tensor& destination, const Tensor& source) {
  return may_overlap(source, destination) ? clone(source) : source;
}

void launch_on_slices(const Primitive& primitive, const Tensor& input, const Picks& picks,
                      const Tensor& output, std::span<const Attribute> attributes) {
  absl::InlinedVector<Tensor, 4> operands = {input};
  for (const Tensor& index : picks.indices) {
    const bool is_ready = index.dim() == 1 && index.is_contiguous();
    const Tensor flat = is_ready ? index : dense(index, index.numel());
    operands.push_back(apart_from(output, flat));
  }
  const absl::InlinedVector<Argument, 4> inputs(operands.begin(), operands.end());
  const Argument result = output;
  launch(primitive, inputs, {&result, 1}, attributes);
}

/// No kernel runs on an empty tensor, so none would notice that nothing can be picked from it.
void check_not_empty(const Tensor& tensor, const Picks& picks) {
  if (tensor.numel() > 0 || picks.indices[0].numel() == 0) return;
  for (int64_t dim = picks.dim; dim < end_dim(picks); ++dim) {
    if (tensor.shape()[dim] > 0) continue;
    const std::string text =
        message({"the shape ", tensor.shape(), " has no position along dimension ", dim});
    if (picks.form == Form::kSlicesFromEitherEnd) throw IndexError(text);
    throw Error(text);
  }
}

/// Records an op that saves its indices, and calls `derivative(pass, picks)` in backward.
template <class Derivative>
void record_with(const Picks& picks, TensorRef result, std::initializer_list<TensorRef> inputs,
                 Derivative derivative) {
  const auto apply = [derivative, form = picks.form, dim = picks.dim,
                      count = static_cast<int>(picks.indices.size())](Backward& pass) {
    Picks saved{form, dim, {}};
    for (int i = 0; i < count; ++i) saved.indices.push_back(pass.saved(i));
    derivative(pass, saved);
  };
  const absl::InlinedVector<TensorRef, 4> indices(picks.indices.begin(), picks.indices.end());
  attach(make_node(apply), {&result, 1}, inputs, indices);
}

}  // namespace

Tensor with_a_dim(const Tensor& tensor) { return tensor.dim() > 0 ? tensor : unsqueeze(tensor, 0); }

void check_same_dtype(const Tensor& input, const Tensor& source) {
  check(source.dtype() == input.dtype(), "the input is ", input.dtype(), " but the source is ",
        source.dtype(), ". Convert one with to().");
}

Tensor positions_of(const Tensor& index) {
  if (index.dtype() == kInt64) return index;
  check(index.dtype() == kInt32 || index.numel() == 0,
        "the index must be int64 or int32, but it is ", index.dtype());
  return to(alias(index), kInt64);
}

Tensor read_picks(const Tensor& source, const Picks& picks) {
  check_not_empty(source, picks);
  Tensor result = allocate(result_layout(source, picks), source.dtype(), source.device());
  if (picks.form == Form::kElements) {
    launch(primitives::kGather, {source, picks.indices[0]}, {result}, {picks.dim});
  } else {
    const Attribute wraps = picks.form == Form::kSlicesFromEitherEnd;
    launch_on_slices(primitives::kTake, fronted(source, picks.dim, end_dim(picks)), picks,
                     as_slices(result, source, picks), {&wraps, 1});
  }
  if (!records({source})) return result;
  record_with(picks, result, {source},
              [](Backward& pass, const Picks& saved) { give_at(pass, 0, saved, pass.grad()); });
  return result;
}

void write_picks(const Tensor& destination, const Picks& picks, const Tensor& values,
                 bool accumulate) {
  const Shape shape = picked_shape(destination, picks);
  check(broadcasts_to(values.shape(), shape), "values of shape ", values.shape(),
        " do not broadcast to ", shape, ", the shape of what is indexed");
  check_not_empty(destination, picks);
  const bool recording = records({destination, values});
  check_writable(destination, recording);

  Tensor source = apart_from(destination, alias(values));
  if (source.shape() != shape) source = expand(source, shape);
  if (picks.form == Form::kElements) {
    launch(primitives::kScatter, {apart_from(destination, picks.indices[0]), source}, {destination},
           {picks.dim, accumulate});
  } else {
    const Attribute attributes[] = {picks.form == Form::kSlicesFromEitherEnd, accumulate};
    launch_on_slices(primitives::kPut, as_slices(source, destination, picks), picks,
                     fronted(destination, picks.dim, end_dim(picks)), attributes);
  }
  mark_written(destination);
  if (!recording) return;

  const Tensor result = alias(destination);
  record_with(picks, result, {destination, values},
              [accumulate](Backward& pass, const Picks& saved) {
                Tensor grad = pass.take_grad();
                if (pass.needs(1)) pass.give(1, read_picks(grad, saved));
                if (pass.needs(0) && !accumulate) {
                  const Shape strides = layout_like(grad).strides;
                  grad = owned_with_strides(std::move(grad), strides);
                  write_picks(grad, saved, zeros({}, grad.options()), /*accumulate=*/false);
                }
                pass.give(0, std::move(grad));
              });
  adopt_history(destination, result);
}

void give_at(Backward& pass, int input, const Picks& picks, const Tensor& grad) {
  if (!pass.needs(input)) return;
  write_picks(pass.total(input, contiguous_layout(pass.input_shape(input)).strides), picks, grad,
              /*accumulate=*/true);
}

Tensor true_positions(const Tensor& mask) {
  const Tensor flat = dense(mask, mask.numel());
  Tensor positions = allocate(Shape{sum(flat).item<int64_t>()}, kInt64, mask.device());
  launch(primitives::kNonzero, {flat}, {positions});
  return positions;
}

std::vector<Tensor> unraveled(Tensor positions, const Shape& shape) {
  std::vector<Tensor> indices(shape.size());
  for (int64_t dim = shape.size() - 1; dim > 0; --dim) {
    const Tensor quotients = div(positions, shape[dim], "trunc");
    indices[dim] = sub(positions, quotients, shape[dim]);
    positions = quotients;
  }
  if (!indices.empty()) indices[0] = std::move(positions);
  return indices;
}

}  // namespace wherry::detail
