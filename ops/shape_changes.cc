#include "wherry/shape_changes.h"

#include "ops/op.h"

namespace wherry {

using namespace detail;

namespace {

/// Gives `input` the layout and the history of `view`, which shows all its elements. Saved values
/// and other views have layouts of their own, and so are not affected.
Tensor become(const Tensor& input, const Tensor& view) {
  check(!input.requires_grad() || (!input.is_leaf() && records({input})),
        "a tensor that requires grad can change its shape in place only if it is no leaf and grad "
        "mode is on. Use the form without the underscore.");
  check(!input.retains_grad() && !input.grad().defined(),
        "the tensor keeps a gradient, whose shape would no longer fit. Use the form without the "
        "underscore.");
  TensorImpl& impl = input.impl();
  impl.layout = view.impl().layout;
  impl.measure();
  if (view.requires_grad()) set_edge(impl, edge_of(view));
  if (Accumulator* const accumulator = Accumulator::find(impl)) accumulator->describe(impl);
  return input;
}

}  // namespace

Tensor squeeze_(const Tensor& input) {
  WHERRY_OP(squeeze_, input);
  return become(input, squeeze(input));
}

Tensor squeeze_(const Tensor& input, const Dims& dim) {
  WHERRY_NAMED_OP("squeeze_.dim", squeeze_, input, dim);
  return become(input, squeeze(input, dim));
}

Tensor unsqueeze_(const Tensor& input, int64_t dim) {
  WHERRY_OP(unsqueeze_, input, dim);
  return become(input, unsqueeze(input, dim));
}

Tensor transpose_(const Tensor& input, int64_t dim0, int64_t dim1) {
  WHERRY_OP(transpose_, input, dim0, dim1);
  return become(input, transpose(input, dim0, dim1));
}

Tensor t_(const Tensor& input) {
  WHERRY_OP(t_, input);
  return become(input, t(input));
}

}  // namespace wherry
