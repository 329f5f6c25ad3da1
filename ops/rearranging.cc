#include "wherry/rearranging.h"

#include "ops/op.h"
#include "tensor/memory_format.h"

namespace wherry {

using namespace detail;

namespace {

/// `cat` takes a tensor of shape [0] as nothing, whatever the rank of the others.
bool is_placeholder(const Tensor& tensor) { return tensor.shape() == Shape{0}; }

/// A tensor that is row-major as well, as one with a single channel may be, does not count.
bool is_channels_last(const Tensor& tensor) {
  return !tensor.is_contiguous() && suggested_format(tensor) != MemoryFormat::kContiguous;
}

enum class Side : std::uint8_t { kBelow, kAbove };

/// Where the last two dimensions are strictly on one side of a diagonal.
Tensor mask_beyond(const Tensor& input, int64_t diagonal, Side side) {
  check(input.dim() >= 2, "the tensor needs two dimensions, but its shape is ", input.shape());
  // Each row is the one above, moved by a column.
  const int64_t rows = input.size(-2);
  const Tensor offsets = arange(-rows, input.size(-1), 1, {.device = input.device()});
  const Tensor line = side == Side::kBelow ? offsets < diagonal : offsets > diagonal;
  Tensor mask = allocate(Shape{rows, input.size(-1)}, kBool, input.device());
  launch(primitives::kCopy, {alias(line, Layout{mask.shape(), {-1, 1}, rows})}, {mask});
  return mask;
}

}  // namespace

Tensor cat(const std::vector<Tensor>& tensors, int64_t dim) {
  WHERRY_OP(cat, tensors, dim);
  check<ValueError>(!tensors.empty(), "the list of tensors is empty");
  const auto real = std::find_if_not(tensors.begin(), tensors.end(), is_placeholder);
  const Tensor& model = real != tensors.end() ? *real : tensors[0];
  check(model.dim() > 0, "tensors with no dimensions cannot be joined. Use stack.");
  dim = real != tensors.end() ? wrap_dim(dim, model.dim()) : 0;

  Shape shape = model.shape();
  Shape starts = {0};
  Dtype dtype = model.dtype();
  for (const Tensor& tensor : tensors) {
    const int64_t length = tensor.dim() == model.dim() ? tensor.shape()[dim] : 0;
    shape[dim] = length;
    check(tensor.shape() == shape || is_placeholder(tensor), "tensor ", starts.size() - 1,
          " has shape ", tensor.shape(), ", which differs from ", model.shape(),
          " outside dimension ", dim);
    starts.push_back(checked_numel(starts.back() + length));
    dtype = promote_types(dtype, tensor.dtype());
  }
  shape[dim] = starts.back();

  Tensor result = std::all_of(tensors.begin(), tensors.end(), is_channels_last)
                      ? allocate(layout_in(shape, suggested_format(model)), dtype, model.device())
                      : allocate(shape, dtype, model.device());
  for (int64_t i = 0; i < std::ssize(tensors); ++i) {
    if (tensors[i].numel() == 0) continue;
    launch(primitives::kCopy, {tensors[i]},
           {narrow(result, dim, starts[i], starts[i + 1] - starts[i])});
  }

  const std::vector<TensorRef> inputs(tensors.begin(), tensors.end());
  if (!records(inputs)) return result;
  const auto derivative = [dim, starts](Backward& pass) {
    for (int i = 0; i + 1 < starts.size(); ++i) {
      if (!pass.needs(i)) continue;
      const int64_t length = starts[i + 1] - starts[i];
      const Tensor part = narrow(pass.grad(), dim, starts[i], length);
      pass.give(i, length > 0 ? part : reshape(part, pass.input_shape(i)));
    }
  };
  const TensorRef output = result;
  attach(make_node(derivative), {&output, 1}, inputs, {});
  return result;
}

Tensor stack(const std::vector<Tensor>& tensors, int64_t dim) {
  WHERRY_OP(stack, tensors, dim);
  check(!tensors.empty(), "the list of tensors is empty");
  std::vector<Tensor> layers;
  for (const Tensor& tensor : tensors) {
    check(tensor.shape() == tensors[0].shape(), "tensor ", layers.size(), " has shape ",
          tensor.shape(), ", but tensor 0 has shape ", tensors[0].shape());
    layers.push_back(unsqueeze(tensor, dim));
  }
  return cat(layers, dim);
}

Tensor flip(const Tensor& input, const Dims& dims) {
  WHERRY_OP(flip, input, dims);
  const DimSet flipped = dim_set(dims, input.dim());
  Layout backwards = input.impl().layout;
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    if (!flipped[dim]) continue;
    backwards.offset += (backwards.shape[dim] - 1) * backwards.strides[dim];
    backwards.strides[dim] = -backwards.strides[dim];
  }
  Tensor result = allocate_like(input);
  launch(primitives::kCopy, {alias(input, backwards)}, {result});
  record({result}, {input}, {}, [dims](Backward& pass) { pass.give(0, flip(pass.grad(), dims)); });
  return result;
}

Tensor repeat(const Tensor& input, const Shape& repeats) {
  WHERRY_OP(repeat, input, repeats);
  check(repeats.size() >= input.dim(), "the repeats ", repeats,
        " are fewer than the dimensions of shape ", input.shape());
  const int64_t added = repeats.size() - input.dim();
  Shape spaced;
  Shape tiled;
  for (int64_t dim = 0; dim < repeats.size(); ++dim) {
    check(repeats[dim] >= 0, "the repeats ", repeats, " include a negative number");
    const int64_t size = dim < added ? 1 : input.shape()[dim - added];
    spaced.append({1, size});
    tiled.append({repeats[dim], size});
  }
  const Tensor tiles = expand(reshape(input, spaced), tiled);
  Shape shape;
  for (int64_t dim = 0; dim < tiled.size(); dim += 2) shape.push_back(tiled[dim] * tiled[dim + 1]);
  return view(copy_(empty(tiled, input.options()), tiles), shape);
}

Tensor tril(const Tensor& input, int64_t diagonal) {
  WHERRY_OP(tril, input, diagonal);
  return masked_fill(contiguous(input), mask_beyond(input, diagonal, Side::kAbove), 0);
}

Tensor tril_(const Tensor& input, int64_t diagonal) {
  WHERRY_OP(tril_, input, diagonal);
  return masked_fill_(input, mask_beyond(input, diagonal, Side::kAbove), 0);
}

Tensor triu(const Tensor& input, int64_t diagonal) {
  WHERRY_OP(triu, input, diagonal);
  return masked_fill(contiguous(input), mask_beyond(input, diagonal, Side::kBelow), 0);
}

Tensor triu_(const Tensor& input, int64_t diagonal) {
  WHERRY_OP(triu_, input, diagonal);
  return masked_fill_(input, mask_beyond(input, diagonal, Side::kBelow), 0);
}

Tensor Tensor::flip(const Dims& dims) const { return wherry::flip(*this, dims); }
Tensor Tensor::repeat(const Shape& repeats) const { return wherry::repeat(*this, repeats); }
Tensor Tensor::tril(int64_t diagonal) const { return wherry::tril(*this, diagonal); }
Tensor Tensor::triu(int64_t diagonal) const { return wherry::triu(*this, diagonal); }

}  // namespace wherry
