// Views that show every element: other shapes, other orders of dimensions, and broadcasts.
#include <algorithm>

#include "ops/op.h"

namespace wherry {

using namespace detail;

namespace {

/// `shape` with its -1, if any, worked out.
Shape inferred(const Tensor& input, Shape shape) {
  auto* const unknown = std::find(shape.begin(), shape.end(), -1);
  const bool infers = unknown != shape.end();
  if (infers) {
    check(std::count(unknown, shape.end(), -1) == 1, "only one size can be -1, but the shape is ",
          shape);
    *unknown = 1;
  }
  const int64_t known = checked_numel(shape);
  if (infers) *unknown = -1;
  check(infers ? known > 0 && input.numel() % known == 0 : known == input.numel(), "the shape ",
        shape, " cannot be given to a tensor of ", input.numel(), " elements (shape ",
        input.shape(), ")");
  if (infers) *unknown = input.numel() / known;
  return shape;
}

/// Records `same`, an alias of `input` with the same elements in the same order.
Tensor reshaped_view(const Tensor& input, Tensor same) {
  Tensor result = as_view_of(input, std::move(same));
  record({result}, {input}, {}, [](Backward& pass) {
    Tensor grad = reshape(pass.take_grad(), pass.input_shape(0));
    pass.give(0, std::move(grad));
  });
  return result;
}

/// Undefined if the strides do not allow it.
Tensor try_view(const Tensor& input, const Shape& shape) {
  if (input.is_contiguous()) return reshaped_view(input, alias(input, shape));
  const std::optional<Shape> strides = view_strides(input.impl().layout, shape);
  if (!strides) return {};
  return reshaped_view(input, alias(input, Layout{shape, *strides, input.storage_offset()}));
}

/// `order` is a whole permutation, counted from the front.
Tensor permuted(const Tensor& input, const Dims& order) {
  Layout layout = input.impl().layout;
  Dims inverse = order;
  for (int64_t dim = 0; dim < order.size(); ++dim) {
    layout.shape[dim] = input.shape()[order[dim]];
    layout.strides[dim] = input.strides()[order[dim]];
    inverse[order[dim]] = dim;
  }
  Tensor result = view_of(input, layout);
  record({result}, {input}, {}, [inverse = std::move(inverse)](Backward& pass) {
    Tensor grad = permute(pass.take_grad(), inverse);
    pass.give(0, std::move(grad));
  });
  return result;
}

Tensor squeezed(const Tensor& input, DimSet dims) {
  Layout layout{.offset = input.storage_offset()};
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    if (dims[dim] && input.shape()[dim] == 1) continue;
    layout.shape.push_back(input.shape()[dim]);
    layout.strides.push_back(input.strides()[dim]);
  }
  return reshaped_view(input, alias(input, layout));
}

}  // namespace

Tensor view(const Tensor& input, const Shape& shape) {
  WHERRY_OP(view, input, shape);
  Tensor result = try_view(input, inferred(input, shape));
  check(result.defined(), "a tensor of shape ", input.shape(), " and strides ", input.strides(),
        " cannot be seen as ", shape, " without a copy. Use reshape.");
  return result;
}

Tensor reshape(const Tensor& input, const Shape& shape) {
  WHERRY_OP(reshape, input, shape);
  const Shape full_shape = inferred(input, shape);
  Tensor result = try_view(input, full_shape);
  return result.defined() ? result : try_view(contiguous(input), full_shape);
}

Tensor flatten(const Tensor& input, int64_t start_dim, int64_t end_dim) {
  WHERRY_OP(flatten, input, start_dim, end_dim);
  const int64_t first = wrap_dim(start_dim, input.dim());
  const int64_t last = wrap_dim(end_dim, input.dim());
  check(first <= last, "start_dim ", start_dim, " comes after end_dim ", end_dim);
  if (input.dim() == 0) return reshape(input, {1});
  if (first == last) return input;
  Shape shape = input.shape().slice(0, first);
  shape.push_back(product(input.shape(), first, last + 1));
  shape.append(input.shape().slice(last + 1, input.dim()));
  return reshape(input, shape);
}

Tensor unflatten(const Tensor& input, int64_t dim, const Shape& sizes) {
  WHERRY_OP(unflatten, input, dim, sizes);
  dim = existing_dim(dim, input.dim());
  check(!sizes.empty(), "no sizes were given");
  Shape shape = input.shape().slice(0, dim);
  shape.append(inferred(alias(input, Layout{input.shape()[dim], 0}), sizes));
  shape.append(input.shape().slice(dim + 1, input.dim()));
  checked_numel(shape);
  return reshape(input, shape);
}

Tensor squeeze(const Tensor& input) {
  WHERRY_OP(squeeze, input);
  return squeezed(input, DimSet().set());
}

Tensor squeeze(const Tensor& input, const Dims& dim) {
  WHERRY_NAMED_OP("squeeze.dim", squeeze, input, dim);
  return squeezed(input, dim_set(dim, input.dim()));
}

Tensor unsqueeze(const Tensor& input, int64_t dim) {
  WHERRY_OP(unsqueeze, input, dim);
  dim = wrap_dim(dim, input.dim() + 1);
  Layout layout = input.impl().layout;
  layout.strides.insert(dim, dim < input.dim() ? layout.shape[dim] * layout.strides[dim] : 1);
  layout.shape.insert(dim, 1);
  checked_numel(layout.shape);
  return reshaped_view(input, alias(input, layout));
}

Tensor permute(const Tensor& input, const Dims& dims) {
  WHERRY_OP(permute, input, dims);
  check(dims.size() == input.dim(), "the order ", dims, " does not name each of the ", input.dim(),
        " dimensions of shape ", input.shape());
  dim_set(dims, input.dim());
  Dims order = dims;
  for (int64_t& dim : order) dim = wrap_dim(dim, input.dim());
  return permuted(input, order);
}

Tensor transpose(const Tensor& input, int64_t dim0, int64_t dim1) {
  WHERRY_OP(transpose, input, dim0, dim1);
  dim0 = wrap_dim(dim0, input.dim());
  dim1 = wrap_dim(dim1, input.dim());
  Dims order;
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    order.push_back(dim == dim0 ? dim1 : dim == dim1 ? dim0 : dim);
  }
  return permuted(input, order);
}

Tensor movedim(const Tensor& input, const Dims& source, const Dims& destination) {
  WHERRY_OP(movedim, input, source, destination);
  check(source.size() == destination.size(), "the source ", source, " and the destination ",
        destination, " differ in length");
  const DimSet moved = dim_set(source, input.dim());
  const DimSet taken = dim_set(destination, input.dim());
  if (input.dim() == 0) return permuted(input, {});
  Dims order = Dims::filled(input.dim(), 0);
  for (int64_t i = 0; i < source.size(); ++i) {
    order[wrap_dim(destination[i], input.dim())] = wrap_dim(source[i], input.dim());
  }
  for (int64_t place = 0, dim = 0; place < input.dim(); ++place) {
    if (taken[place]) continue;
    while (moved[dim]) ++dim;
    order[place] = dim++;
  }
  return permuted(input, order);
}

Tensor t(const Tensor& input) {
  WHERRY_OP(t, input);
  check(input.dim() <= 2, "the tensor has more than 2 dimensions (shape ", input.shape(),
        "). Use transpose.");
  return transpose(input, 0, -1);
}

Tensor expand(const Tensor& input, const Shape& shape) {
  WHERRY_OP(expand, input, shape);
  const int64_t added = shape.size() - input.dim();
  Layout layout{shape, Shape::filled(shape.size(), 0), input.storage_offset()};
  for (int64_t dim = 0; added >= 0 && dim < input.dim(); ++dim) {
    int64_t& size = layout.shape[added + dim];
    if (size == -1) size = input.shape()[dim];
    if (size == input.shape()[dim]) layout.strides[added + dim] = input.strides()[dim];
  }
  check(broadcasts_to(input.shape(), layout.shape), "the shape ", input.shape(),
        " cannot be expanded to ", shape);
  checked_numel(layout.shape);
  Tensor result = view_of(input, layout);
  record({result}, {input}, {}, [](Backward& pass) { pass.give(0, pass.take_grad()); });
  return result;
}

std::vector<Tensor> broadcast_tensors(const std::vector<Tensor>& tensors) {
  WHERRY_OP(broadcast_tensors, tensors);
  Shape shape;
  for (const Tensor& tensor : tensors) shape = broadcast_shapes(shape, tensor.shape());
  std::vector<Tensor> results = tensors;
  for (Tensor& result : results) result = expand(result, shape);
  return results;
}

Tensor Tensor::view(const Shape& shape) const { return wherry::view(*this, shape); }
Tensor Tensor::reshape(const Shape& shape) const { return wherry::reshape(*this, shape); }
Tensor Tensor::flatten(int64_t start_dim, int64_t end_dim) const {
  return wherry::flatten(*this, start_dim, end_dim);
}
Tensor Tensor::unflatten(int64_t dim, const Shape& sizes) const {
  return wherry::unflatten(*this, dim, sizes);
}
Tensor Tensor::squeeze() const { return wherry::squeeze(*this); }
Tensor Tensor::squeeze(const Dims& dim) const { return wherry::squeeze(*this, dim); }
Tensor Tensor::unsqueeze(int64_t dim) const { return wherry::unsqueeze(*this, dim); }
Tensor Tensor::permute(const Dims& dims) const { return wherry::permute(*this, dims); }
Tensor Tensor::transpose(int64_t dim0, int64_t dim1) const {
  return wherry::transpose(*this, dim0, dim1);
}
Tensor Tensor::movedim(const Dims& source, const Dims& destination) const {
  return wherry::movedim(*this, source, destination);
}
Tensor Tensor::t() const { return wherry::t(*this); }
Tensor Tensor::expand(const Shape& shape) const { return wherry::expand(*this, shape); }

}  // namespace wherry
