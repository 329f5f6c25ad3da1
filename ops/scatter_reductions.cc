// Scatters that reduce what meets at a position.
#include <cmath>

#include "ops/overwrite.h"
#include "ops/picks.h"
#include "tensor/primitives/scattering.h"
#include "wherry/indexing.h"
#include "wherry/scattering.h"

namespace wherry {

using namespace detail;

namespace {

enum class Reduce : std::uint8_t { kSum, kMean, kProduct, kMax, kMin };

Reduce reduce_named(std::string_view name) {
  if (name == "sum") return Reduce::kSum;
  if (name == "mean") return Reduce::kMean;
  if (name == "prod") return Reduce::kProduct;
  if (name == "amax" || name == "max") return Reduce::kMax;
  if (name == "amin" || name == "min") return Reduce::kMin;
  fail("reduce must be 'sum', 'prod', 'mean', 'amax' or 'amin', not '", name, "'");
}

/// The value that leaves any other as it is.
Scalar identity_of(Reduce reduce, Dtype dtype) {
  if (reduce <= Reduce::kProduct) return reduce == Reduce::kProduct;
  const bool is_top = reduce == Reduce::kMin;
  if (is_differentiable(dtype)) return is_top ? INFINITY : -INFINITY;
  if (dtype == kBool) return is_top;
  if (dtype == kUInt8) return is_top ? UINT8_MAX : 0;
  const int64_t top = INT64_MAX >> (64 - 8 * element_size(dtype));
  return is_top ? top : -top - 1;
}

/// An index that fits its destination, and values of its shape. All three have a dimension.
struct Scatter {
  Tensor gathered(const Tensor& table) const { return gather(table, dim, index); }

  /// How many values arrive at each position, in a shape that broadcasts to `shape`. A graph's
  /// index is expanded over the features, and is then counted once for all of them.
  Tensor arrivals(Shape shape) const {
    Layout distinct = index.impl().layout;
    for (int64_t at = 0; at < shape.size(); ++at) {
      if (at == dim || distinct.strides[at] != 0 || distinct.shape[at] != shape[at]) continue;
      shape[at] = distinct.shape[at] = std::min<int64_t>(shape[at], 1);
    }
    return scatter_add_(zeros(shape, index.options()), dim, alias(index, distinct),
                        expand(ones({}, index.options()), distinct.shape));
  }

  /// Folds the values into a copy of `start`, and records nothing. If `start` is spare and no
  /// derivative will read it, that takes no copy.
  Tensor folded(const Primitive& primitive, const Tensor& start, bool is_spare) const {
    Tensor result = is_spare && start.is_contiguous() && !records({start, values})
                        ? start
                        : clone(alias(start), MemoryFormat::kContiguous);
    check(index.numel() == 0 || start.numel() > 0, "the shape ", start.shape(),
          " has no position along dimension ", dim);
    launch(primitive, {index, values}, {result}, {dim});
    return result;
  }

  int64_t dim;
  Tensor index;
  Tensor values;
};

Tensor extremes(const Primitive& primitive, const Tensor& start, bool is_spare,
                const Scatter& scatter) {
  Tensor result = scatter.folded(primitive, start, is_spare);
  if (!records({start, scatter.values})) return result;
  const Tensor start_wins = alias(start) == result;
  record({result}, {start, scatter.values}, {scatter.index, scatter.values, result, start_wins},
         [dim = scatter.dim](Backward& pass) {
           const Scatter scatter = {dim, pass.saved(0), pass.saved(1)};
           const Tensor wins = scatter.values == scatter.gathered(detach(pass.saved(2)));
           const Tensor winners =
               scatter_add_(to(pass.saved(3), kInt32), dim, scatter.index, to(wins, kInt32));
           const Tensor shares = pass.grad() / winners;
           if (pass.needs(0)) pass.give(0, shares * pass.saved(3));
           if (pass.needs(1)) pass.give(1, mul_(scatter.gathered(shares), wins));
         });
  return result;
}

Tensor products(const Tensor& start, bool is_spare, const Scatter& scatter);

/// A factor's gradient is the product of the others. For a zero, that is the product of those that
/// are not zero, times any other zero. Naming that zero makes the second derivative right too.
void products_backward(Backward& pass, int64_t dim) {
  const Scatter scatter = {dim, pass.saved(0), pass.saved(1)};
  const Tensor start = pass.saved(2);
  const auto is_zero = [](const Tensor& x) { return x == 0; };
  const auto nonzero_part = [&](const Tensor& x) { return masked_fill(x, is_zero(x), 1); };
  const auto zero_part = [&](const Tensor& x) { return masked_fill(x, ~is_zero(x), 0); };
  const Tensor rest = products(nonzero_part(start), /*is_spare=*/true,
                               {dim, scatter.index, nonzero_part(scatter.values)});
  const Tensor zero_count = scatter_add_(to(is_zero(start), kInt32), dim, scatter.index,
                                         to(is_zero(scatter.values), kInt32));
  const Tensor zero_sum =
      scatter_add_(zero_part(start), dim, scatter.index, zero_part(scatter.values));
  const auto gradient = [&](const Tensor& x, const auto& at_x) {
    const Tensor count = at_x(zero_count);
    const Tensor other_zero = where(count == 1, 1, where(count == 2, at_x(zero_sum) - x, 0));
    return at_x(pass.grad()) *
           where(is_zero(x), at_x(rest) * other_zero, at_x(pass.saved(3)) / nonzero_part(x));
  };
  if (pass.needs(0)) pass.give(0, gradient(start, [](const Tensor& x) { return x; }));
  if (!pass.needs(1)) return;
  pass.give(1, gradient(scatter.values, [&](const Tensor& x) { return scatter.gathered(x); }));
}

Tensor products(const Tensor& start, bool is_spare, const Scatter& scatter) {
  Tensor result = scatter.folded(primitives::kScatterProduct, start, is_spare);
  record({result}, {start, scatter.values}, {scatter.index, scatter.values, start, result},
         [dim = scatter.dim](Backward& pass) { products_backward(pass, dim); });
  return result;
}

Tensor reduced(const Tensor& input, const Scatter& scatter, Reduce reduce, bool include_self) {
  check_same_dtype(input, scatter.values);
  check(reduce != Reduce::kMean || input.dtype() != kBool, "bool tensors have no mean");
  if (reduce >= Reduce::kProduct) check_real(input);
  // Marking where values arrive takes a pass over the input, and overwriting there one over them.
  const bool marks = !include_self && scatter.index.numel() > input.numel();
  Tensor counts = reduce == Reduce::kMean || marks ? scatter.arrivals(input.shape()) : Tensor();
  const Scalar identity = identity_of(reduce, input.dtype());
  const Tensor start = include_self ? input
                       : marks      ? masked_fill(input, counts > 0, identity)
                                    : wherry::scatter(input, scatter.dim, scatter.index, identity);
  if (reduce == Reduce::kProduct) return products(start, !include_self, scatter);
  if (reduce >= Reduce::kMax) {
    return extremes(reduce == Reduce::kMax ? primitives::kScatterMax : primitives::kScatterMin,
                    start, !include_self, scatter);
  }
  Tensor sums = include_self
                    ? scatter_add(start, scatter.dim, scatter.index, scatter.values)
                    : scatter_add_(contiguous(start), scatter.dim, scatter.index, scatter.values);
  if (reduce == Reduce::kSum) return sums;
  counts = include_self ? counts + 1 : clamp_min(counts, 1);
  if (!is_differentiable(input.dtype())) return to(div(sums, counts, "floor"), input.dtype());
  return to(sums / to(counts, to_real(wide(input.dtype()))), input.dtype());
}

Tensor shaped_as(const Tensor& input, const Tensor& result) {
  return input.dim() > 0 ? result : view(result, {});
}

/// A product's derivative reads the input, which an in-place form is about to overwrite.
Tensor kept_for(const Tensor& input, const Tensor& source, std::string_view reduce) {
  return reduce == "prod" && records({input, source}) ? clone(input) : input;
}

}  // namespace

Tensor scatter_reduce(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                      std::string_view reduce, bool include_self) {
  WHERRY_OP(scatter_reduce, input, dim, index, src, reduce, include_self);
  const Tensor table = with_a_dim(input);
  Scatter scatter = {wrap_dim(dim, input.dim()), with_a_dim(positions_of(index)), with_a_dim(src)};
  if (index.numel() == 0) scatter.index = view(scatter.index, Shape::filled(table.dim(), 0));
  bool fits = scatter.index.dim() == table.dim() && scatter.values.dim() == table.dim();
  for (int64_t at = 0; fits && at < table.dim(); ++at) {
    const int64_t size = scatter.index.size(at);
    fits = size <= scatter.values.size(at) && (at == scatter.dim || size <= table.size(at));
    if (size < scatter.values.size(at)) scatter.values = narrow(scatter.values, at, 0, size);
  }
  check(fits, "the index (shape ", index.shape(), ") must lie within the source (shape ",
        src.shape(), "), and within the input (shape ", input.shape(), ") outside dimension ", dim);
  return shaped_as(input, reduced(table, scatter, reduce_named(reduce), include_self));
}

Tensor scatter_reduce_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& src,
                       std::string_view reduce, bool include_self) {
  WHERRY_OP(scatter_reduce_, input, dim, index, src, reduce, include_self);
  if (reduce == "sum" && include_self) return scatter_add_(input, dim, index, src);
  return overwrite(
      input, scatter_reduce(kept_for(input, src, reduce), dim, index, src, reduce, include_self));
}

Tensor index_reduce(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                    std::string_view reduce, bool include_self) {
  WHERRY_OP(index_reduce, input, dim, index, source, reduce, include_self);
  check(reduce != "sum", "reduce cannot be 'sum'. Use index_add.");
  check<IndexError>(index.dim() <= 1,
                    "the index must have at most one dimension, but its shape is ", index.shape());
  const Tensor table = with_a_dim(input);
  dim = wrap_dim(dim, input.dim());
  Shape shape = table.shape();
  Shape line = Shape::filled(table.dim(), 1);
  shape[dim] = line[dim] = index.numel();
  const Scatter scatter = {dim, expand(view(positions_of(index), line), shape), with_a_dim(source)};
  check(scatter.values.shape() == shape, "an input of shape ", input.shape(), " and ",
        index.numel(), " positions along dimension ", dim, " need a source of shape ", shape,
        ", not ", source.shape());
  return shaped_as(input, reduced(table, scatter, reduce_named(reduce), include_self));
}

Tensor index_reduce_(const Tensor& input, int64_t dim, const Tensor& index, const Tensor& source,
                     std::string_view reduce, bool include_self) {
  WHERRY_OP(index_reduce_, input, dim, index, source, reduce, include_self);
  return overwrite(input, index_reduce(kept_for(input, source, reduce), dim, index, source, reduce,
                                       include_self));
}

Tensor scatter_(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src,
                std::string_view reduce) {
  WHERRY_NAMED_OP("scatter_.reduce", scatter_, input, dim, index, src, reduce);
  check(reduce == "add" || reduce == "multiply", "reduce must be 'add' or 'multiply', not '",
        reduce, "'");
  const Tensor values = src.is_tensor()
                            ? src.tensor()
                            : expand(full({}, src.scalar(), input.options()), index.shape());
  return scatter_reduce_(input, dim, index, values, reduce == "add" ? "sum" : "prod");
}

Tensor scatter(const Tensor& input, int64_t dim, const Tensor& index, const Operand& src,
               std::string_view reduce) {
  WHERRY_NAMED_OP("scatter.reduce", scatter, input, dim, index, src, reduce);
  return scatter_(clone(input, MemoryFormat::kContiguous), dim, index, src, reduce);
}

}  // namespace wherry
