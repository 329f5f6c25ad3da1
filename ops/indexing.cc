#include "wherry/indexing.h"

#include "ops/picks.h"
#include "tensor/complex_parts.h"
#include "wherry/rearranging.h"

namespace wherry {

using namespace detail;

namespace {

using Form = Picks::Form;

Tensor contiguous_copy(const Tensor& input) {
  return input.is_contiguous() ? clone(input) : contiguous(input);
}

Picks slices_of(const Tensor& input, int64_t dim, const Tensor& index, Form form = Form::kSlices) {
  check<IndexError>(index.dim() <= 1,
                    "the index must have at most one dimension, but its shape is ", index.shape());
  return {form, wrap_dim(dim, input.dim()), {with_a_dim(positions_of(index))}};
}

Tensor write_slices(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                    bool accumulate) {
  const Picks picks = slices_of(input, dim, index);
  check_same_dtype(input, source);
  const Tensor destination = with_a_dim(input);
  const Tensor values = with_a_dim(source);
  Shape expected = destination.shape();
  expected[picks.dim] = index.numel();
  check(values.shape() == expected, "an input of shape ", input.shape(), " and ", index.numel(),
        " positions along dimension ", picks.dim, " need a source of shape ", expected, ", not ",
        source.shape());
  write_picks(destination, picks, values, accumulate);
  return input;
}

/// Throws unless `index` has the rank of `tensor`, and is no larger outside the dimension `except`.
void check_within(const Tensor& index, const Tensor& tensor, const char* role, int64_t except) {
  check(index.dim() == tensor.dim(), "the index (shape ", index.shape(), ") and ", role, " (shape ",
        tensor.shape(), ") must have as many dimensions");
  for (int64_t dim = 0; dim < index.dim(); ++dim) {
    check(dim == except || index.shape()[dim] <= tensor.shape()[dim], "the index (shape ",
          index.shape(), ") is larger than ", role, " (shape ", tensor.shape(), ") in dimension ",
          dim);
  }
}

/// `input` has a dimension.
Picks elements_of(const Tensor& input, int64_t dim, const Tensor& index) {
  Picks picks{Form::kElements, wrap_dim(dim, input.dim()), {with_a_dim(positions_of(index))}};
  if (index.numel() == 0 && index.dim() != input.dim()) {
    picks.indices[0] = view(picks.indices[0], Shape::filled(input.dim(), 0));
  }
  check_within(picks.indices[0], input, "the input", picks.dim);
  return picks;
}

Tensor write_elements(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                      bool accumulate) {
  check_same_dtype(input, src);
  const Tensor destination = with_a_dim(input);
  const Picks picks = elements_of(destination, dim, index);
  const Shape& shape = picks.indices[0].shape();
  Tensor values = with_a_dim(src);
  check_within(picks.indices[0], values, "the source", /*except=*/-1);
  if (values.shape() != shape) {
    values = part_of(values, [&](Layout& layout) { layout.shape = shape; });
  }
  write_picks(destination, picks, values, accumulate);
  return input;
}

}  // namespace

Tensor index_select(const Tensor& input, int64_t dim, const Tensor& index) {
  WHERRY_OP(index_select, input, dim, index);
  const Picks picks = slices_of(input, dim, index);
  if (input.dim() > 0) return read_picks(input, picks);
  check(index.numel() == 1, "a tensor with no dimensions takes one position, not ", index.numel());
  return view(read_picks(with_a_dim(input), picks), {});
}

Tensor index_add_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                  Scalar alpha) {
  WHERRY_OP(index_add_, input, dim, index, source, alpha);
  check(!alpha.is_floating_point() || is_differentiable(source.dtype()), "alpha is ", alpha,
        ", which is no integer, but the source is ", source.dtype());
  const Tensor scaled = equals(alpha, 1) ? source : to(source * alpha, source.dtype());
  return write_slices(input, dim, index, scaled, /*accumulate=*/true);
}

Tensor index_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                 Scalar alpha) {
  WHERRY_OP(index_add, input, dim, index, source, alpha);
  return index_add_(contiguous_copy(input), dim, index, source, alpha);
}

Tensor index_copy_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  WHERRY_OP(index_copy_, input, dim, index, source);
  return write_slices(input, dim, index, source, /*accumulate=*/false);
}

Tensor index_copy(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source) {
  WHERRY_OP(index_copy, input, dim, index, source);
  return index_copy_(contiguous_copy(input), dim, index, source);
}

Tensor index_fill_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& value) {
  WHERRY_OP(index_fill_, input, dim, index, value);
  const Picks picks = slices_of(input, dim, index, Form::kSlicesFromEitherEnd);
  const Tensor destination = with_a_dim(input);
  if (!records({value.tensor()})) {
    write_picks(destination, picks, fill_(empty({}, input.options()), value), /*accumulate=*/false);
    return input;
  }
  // Through a mask, a position that is repeated counts once in the value's gradient.
  Shape shape = Shape::filled(destination.dim(), 1);
  shape[picks.dim] = destination.shape()[picks.dim];
  masked_fill_(destination, index_fill_(zeros(shape, {kBool, input.device()}), dim, index, true),
               value);
  return input;
}

Tensor index_fill(const Tensor& input, int64_t dim, const Tensor& index, const Operand& value) {
  WHERRY_OP(index_fill, input, dim, index, value);
  return index_fill_(clone(input), dim, index, value);
}

Tensor gather(const Tensor& input, int64_t dim, const Tensor& index) {
  WHERRY_OP(gather, input, dim, index);
  const Tensor source = with_a_dim(input);
  const Tensor result = read_picks(source, elements_of(source, dim, index));
  return result.dim() == index.dim() ? result : view(result, index.shape());
}

Tensor scatter_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src) {
  WHERRY_OP(scatter_, input, dim, index, src);
  const Tensor values = src.is_tensor()
                            ? src.tensor()
                            : expand(full({}, src.scalar(), input.options()), index.shape());
  return write_elements(input, dim, index, values, /*accumulate=*/false);
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src) {
  WHERRY_OP(scatter, input, dim, index, src);
  return scatter_(contiguous_copy(input), dim, index, src);
}

Tensor scatter_add_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src) {
  WHERRY_OP(scatter_add_, input, dim, index, src);
  return write_elements(input, dim, index, src, /*accumulate=*/true);
}

Tensor scatter_add(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src) {
  WHERRY_OP(scatter_add, input, dim, index, src);
  return scatter_add_(contiguous_copy(input), dim, index, src);
}

Tensor take_along_dim(const Tensor& input, const Tensor& indices, std::optional<int64_t> dim) {
  WHERRY_OP(take_along_dim, input, indices, dim);
  if (!dim) return take_along_dim(flatten(input), flatten(indices), 0);
  check(indices.dim() == input.dim(), "the indices (shape ", indices.shape(),
        ") and the input (shape ", input.shape(), ") must have as many dimensions");
  const int64_t along = existing_dim(*dim, input.dim());
  const auto resized = [along](Shape shape, int64_t size) {
    shape[along] = size;
    return shape;
  };
  const int64_t size = input.shape()[along];
  const Shape shape = broadcast_shapes(resized(input.shape(), 1), indices.shape());
  const Tensor given = positions_of(indices);
  const Tensor positions = where((given < 0) & (given >= -size), given + size, given);
  return gather(expand(input, resized(shape, size)), along, expand(positions, shape));
}

Tensor masked_select(const Tensor& input, const Tensor& mask) {
  WHERRY_OP(masked_select, input, mask);
  check(mask.dtype() == kBool, "the mask must be bool, but it is ", mask.dtype());
  const Shape shape = broadcast_shapes(input.shape(), mask.shape());
  return index_select(flatten(expand(input, shape)), 0, true_positions(expand(mask, shape)));
}

std::vector<Tensor> where(const Tensor& condition) {
  WHERRY_NAMED_OP("where.positions", where, condition);
  const Tensor mask = with_a_dim(to(alias(condition), kBool));
  return unraveled(true_positions(mask), mask.shape());
}

Tensor nonzero(const Tensor& input) {
  WHERRY_OP(nonzero, input);
  const std::vector<Tensor> columns = where(input);
  return input.dim() > 0 ? stack(columns, 1) : empty({columns[0].numel(), 0}, columns[0].options());
}

Tensor one_hot(const Tensor& input, int64_t num_classes) {
  WHERRY_OP(one_hot, input, num_classes);
  const Tensor classes = positions_of(input);
  if (num_classes == -1) {
    check(input.numel() > 0, "the input is empty, so num_classes must be given");
    num_classes = std::clamp<int64_t>(max(classes).item<int64_t>(), 0, INT64_MAX - 1) + 1;
  }
  check(num_classes > 0, "num_classes must be positive or -1, but it is ", num_classes);
  Shape shape = input.shape();
  shape.push_back(num_classes);
  return scatter_(zeros(shape, classes.options()), -1, unsqueeze(classes, -1), 1);
}

Tensor Tensor::index_select(int64_t dim, const Tensor& index) const {
  return wherry::index_select(*this, dim, index);
}
Tensor Tensor::gather(int64_t dim, const Tensor& index) const {
  return wherry::gather(*this, dim, index);
}
Tensor Tensor::scatter(int64_t dim, const Tensor& index, const Operand& src) const {
  return wherry::scatter(*this, dim, index, src);
}
Tensor Tensor::scatter_(int64_t dim, const Tensor& index, const Operand& src) const {
  return wherry::scatter_(*this, dim, index, src);
}
Tensor Tensor::scatter_add(int64_t dim, const Tensor& index, const Tensor& src) const {
  return wherry::scatter_add(*this, dim, index, src);
}
Tensor Tensor::scatter_add_(int64_t dim, const Tensor& index, const Tensor& src) const {
  return wherry::scatter_add_(*this, dim, index, src);
}

}  // namespace wherry
