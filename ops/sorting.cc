#include "wherry/sorting.h"

#include "autograd/complex_launch.h"
#include "ops/picks.h"

namespace wherry {

using namespace detail;

namespace {

ValuesAndIndices allocate_pair(const Shape& shape, const Tensor& input) {
  return {allocate(shape, input.dtype(), input.device()), allocate(shape, kInt64, input.device())};
}

/// Records that the values were gathered from `input`. Their dimension `dim` may have been dropped.
ValuesAndIndices recorded(ValuesAndIndices chosen, const Tensor& input, int64_t dim) {
  record({chosen.values}, {input}, {chosen.indices}, [dim](Backward& pass) {
    const int64_t rank = pass.input_shape(0).size();
    if (rank == 0) return pass.give(0, pass.take_grad());
    const auto kept = [&](const Tensor& x) { return x.dim() < rank ? unsqueeze(x, dim) : x; };
    give_at(pass, 0, {Picks::Form::kElements, dim, {kept(pass.saved(0))}}, kept(pass.grad()));
  });
  return chosen;
}

/// The first `count` of the order along the wrapped `dim`, off the tape.
ValuesAndIndices ordered(const Tensor& input, int64_t dim, int64_t count, bool descending) {
  if (input.is_complex()) refuse_complex();
  const bool is_last = dim >= input.dim() - 1;
  const Tensor lines = is_last ? input : transpose(alias(input), dim, -1);
  Shape shape = lines.shape();
  const Shape folded = fold_around(shape, shape.size() - 1);
  if (!shape.empty()) shape.back() = count;
  ValuesAndIndices result = allocate_pair(shape, input);
  const Shape kept = {folded[0], shape.empty() ? 1 : count};
  if (result.values.numel() > 0) {
    launch(primitives::kSort, {dense(lines, {folded[0], folded[1]})},
           {alias(result.values, kept), alias(result.indices, kept)}, {descending});
  }
  if (is_last) return result;
  return {transpose(result.values, dim, -1), transpose(result.indices, dim, -1)};
}

/// The pair as tensors that are no views, and have this layout.
ValuesAndIndices laid_out(ValuesAndIndices pair, const Layout& layout) {
  for (Tensor* const part : {&pair.values, &pair.indices}) {
    *part = same_strides(layout.shape, part->strides(), layout.strides)
                ? alias(*part)
                : copy_(allocate(layout, part->dtype(), part->device()), *part);
  }
  return pair;
}

int64_t length_along(const Tensor& input, int64_t dim) {
  return input.dim() > 0 ? input.shape()[dim] : 1;
}

ValuesAndIndices extremes(const Tensor& input, int64_t dim, bool keepdim, bool largest) {
  dim = wrap_dim(dim, input.dim());
  check<IndexError>(length_along(input, dim) > 0, "there are no elements to choose from in shape ",
                    input.shape());
  const Shape folded = fold_around(input.shape(), dim);
  Shape shape = input.shape();
  if (!shape.empty()) shape[dim] = 1;
  if (!shape.empty() && !keepdim) shape.erase(dim);
  ValuesAndIndices result = allocate_pair(shape, input);
  const Shape kept = {folded[0], folded[2]};
  launch(primitives::kArgExtreme, {dense(input, folded)},
         {alias(result.values, kept), alias(result.indices, kept)}, {largest});
  return recorded(std::move(result), input, dim);
}

Tensor position_of_extreme(const Tensor& input, std::optional<int64_t> dim, bool keepdim,
                           bool largest) {
  const NoGradGuard no_grad;
  if (dim) return extremes(input, *dim, keepdim, largest).indices;
  const Tensor position = extremes(dense(input, input.numel()), 0, false, largest).indices;
  return keepdim ? alias(position, Shape::filled(input.dim(), 1)) : position;
}

}  // namespace

ValuesAndIndices sort(const Tensor& input, int64_t dim, bool descending) {
  WHERRY_OP(sort, input, dim, descending);
  dim = wrap_dim(dim, input.dim());
  const ValuesAndIndices all = ordered(input, dim, length_along(input, dim), descending);
  return recorded(laid_out(all, layout_like(input)), input, dim);
}

Tensor argsort(const Tensor& input, int64_t dim, bool descending) {
  WHERRY_OP(argsort, input, dim, descending);
  return sort(alias(input), dim, descending).indices;
}

ValuesAndIndices topk(const Tensor& input, int64_t k, int64_t dim, bool largest) {
  WHERRY_OP(topk, input, k, dim, largest);
  dim = wrap_dim(dim, input.dim());
  check(k >= 0 && k <= length_along(input, dim), "k is ", k, ", but dimension ", dim, " of shape ",
        input.shape(), " has ", length_along(input, dim), " elements");
  const ValuesAndIndices top = ordered(input, dim, k, largest);
  return recorded(laid_out(top, contiguous_layout(top.values.shape())), input, dim);
}

ValuesAndIndices max(const Tensor& input, int64_t dim, bool keepdim) {
  WHERRY_NAMED_OP("max.dim", max, input, dim, keepdim);
  return extremes(input, dim, keepdim, /*largest=*/true);
}

ValuesAndIndices min(const Tensor& input, int64_t dim, bool keepdim) {
  WHERRY_NAMED_OP("min.dim", min, input, dim, keepdim);
  return extremes(input, dim, keepdim, /*largest=*/false);
}

Tensor argmax(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  WHERRY_OP(argmax, input, dim, keepdim);
  return position_of_extreme(input, dim, keepdim, /*largest=*/true);
}

Tensor argmin(const Tensor& input, std::optional<int64_t> dim, bool keepdim) {
  WHERRY_OP(argmin, input, dim, keepdim);
  return position_of_extreme(input, dim, keepdim, /*largest=*/false);
}

Tensor max(const Tensor& input, const Tensor& other) {
  WHERRY_NAMED_OP("max.other", max, input, other);
  return maximum(input, other);
}

Tensor min(const Tensor& input, const Tensor& other) {
  WHERRY_NAMED_OP("min.other", min, input, other);
  return minimum(input, other);
}

ValuesAndIndices Tensor::sort(int64_t dim, bool descending) const {
  return wherry::sort(*this, dim, descending);
}
Tensor Tensor::argsort(int64_t dim, bool descending) const {
  return wherry::argsort(*this, dim, descending);
}
ValuesAndIndices Tensor::topk(int64_t k, int64_t dim, bool largest) const {
  return wherry::topk(*this, k, dim, largest);
}
ValuesAndIndices Tensor::max(int64_t dim, bool keepdim) const {
  return wherry::max(*this, dim, keepdim);
}
ValuesAndIndices Tensor::min(int64_t dim, bool keepdim) const {
  return wherry::min(*this, dim, keepdim);
}
Tensor Tensor::argmax(std::optional<int64_t> dim, bool keepdim) const {
  return wherry::argmax(*this, dim, keepdim);
}
Tensor Tensor::argmin(std::optional<int64_t> dim, bool keepdim) const {
  return wherry::argmin(*this, dim, keepdim);
}

}  // namespace wherry
