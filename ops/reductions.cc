#include "wherry/reductions.h"

#include <cmath>

#include "ops/op.h"
#include "ops/sum_of_numbers.h"
#include "ops/sum_of_squares.h"
#include "ops/widened.h"
#include "tensor/primitives/statistics.h"
#include "tensor/primitives/sum_of_squares.h"
#include "wherry/complex.h"
#include "wherry/rearranging.h"

namespace wherry {

using namespace detail;

namespace {

/// Which dimensions of a shape are reduced, and what is left.
struct Reduction {
  Reduction(const Tensor& input, const Dims& dim, bool keepdim)
      : dims(dim.empty() ? DimSet().set() : dim_set(dim, input.dim())), kept_shape(input.shape()) {
    for (int64_t at = 0; at < input.dim(); ++at) {
      if (dims[at]) count *= std::exchange(kept_shape[at], 1);
      if (!dims[at] || keepdim) shape.push_back(kept_shape[at]);
    }
  }

  /// Launches the kernel, and records nothing.
  Tensor run(const Primitive& primitive, const Tensor& input, Dtype dtype) const {
    Tensor result = allocate(kept_shape, dtype, input.device());
    launch(primitive, {input}, {result});
    lay_out_contiguously(result.impl().layout, shape);
    return result;
  }

  /// A result, or its gradient, in a shape that broadcasts against the input.
  Tensor kept(const Tensor& result) const { return reshape(result, kept_shape); }
  /// The reverse.
  Tensor dropped(const Tensor& kept) const { return reshape(kept, shape); }

  DimSet dims;
  Shape kept_shape;
  Shape shape;
  int64_t count = 1;
};

Dtype total_dtype(Dtype dtype) { return is_differentiable(dtype) ? dtype : kInt64; }

/// The sum, in `dtype`: the input's, its wide one or int64.
Tensor sum_as(const Tensor& input, const Reduction& reduction, Dtype dtype) {
  Tensor result = reduction.run(primitives::kSum, input, dtype);
  if (!records({input})) return result;
  record({result}, {input}, {}, [shape = reduction.kept_shape](Backward& pass) {
    const Tensor& grad = pass.grad();
    pass.give(0, expand(grad.dim() == 0 ? grad : reshape(grad, shape), pass.input_shape(0)));
  });
  return result;
}

Tensor extreme(const Primitive& primitive, const Tensor& input, const Dims& dim, bool keepdim) {
  const Reduction reduction(input, dim, keepdim);
  if (reduction.count == 0) {
    check<IndexError>(dim.empty(), "a tensor of shape ", input.shape(), " has no elements along ",
                      dim);
    fail("a tensor of shape ", input.shape(), " has no elements");
  }
  Tensor result = reduction.run(primitive, input, input.dtype());
  record({result}, {input}, {input, result}, [reduction, dim](Backward& pass) {
    const Tensor input = pass.saved(0);
    const Tensor is_winner = (input == reduction.kept(pass.saved(1))) | isnan(input);
    pass.give(0, reduction.kept(pass.grad()) / sum(is_winner, dim, true) * is_winner);
  });
  return result;
}

/// No kernel multiplies complex numbers along a dimension, so this halves one dimension after
/// another.
Tensor product_by_halves(const Tensor& input, const Reduction& reduction) {
  if (reduction.count == 0) return sum_as(input, reduction, input.dtype()) + 1;
  Tensor rest = input;
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    while (reduction.dims[dim] && rest.size(dim) > 1) {
      const int64_t half = rest.size(dim) / 2;
      const std::vector<Tensor> pieces =
          split_with_sizes(rest, {half, half, rest.size(dim) % 2}, dim);
      rest = pieces[0] * pieces[1];
      if (pieces[2].size(dim) > 0) rest = cat({rest, pieces[2]}, dim);
    }
  }
  return clone(reduction.dropped(rest), MemoryFormat::kContiguous);
}

/// For each element, the product of the others in its reduction. Unlike dividing the whole product
/// by the element, this is right at zeros.
Tensor product_of_others(const Tensor& input, const Reduction& reduction) {
  Dims reduced;
  Dims last;
  for (int64_t dim = input.dim() - 1; dim >= 0; --dim) {
    if (!reduction.dims[dim]) continue;
    reduced.push_back(dim);
    last.push_back(-reduced.size());
  }
  if (reduction.count <= 1) return ones_like(input);
  const Tensor moved = movedim(input, reduced, last);
  const Tensor rows = flatten(moved, -reduced.size());
  const auto product_before = [&](const Tensor& values) {
    const Tensor one = ones_like(narrow(values, -1, 0, 1));
    return cat({one, narrow(values, -1, 0, reduction.count - 1)}, -1).cumprod(-1);
  };
  const Tensor others = product_before(rows) * flip(product_before(flip(rows, -1)), -1);
  return movedim(reshape(others, moved.shape()), last, reduced);
}

/// The p-th root, with a gradient of zero at zero in place of an infinite one.
Tensor root(const Tensor& total, double p) {
  if (!records({total})) return pow(total, 1 / p);
  const Tensor is_zero = total == 0;
  return where(is_zero, pow(detach(total), 1 / p), pow(where(is_zero, 1, total), 1 / p));
}

/// PyTorch keeps uint8, as if it were bool.
Tensor truth_like(const Tensor& input, const Tensor& truth) {
  return input.dtype() == kUInt8 ? to(truth, kUInt8) : truth;
}

}  // namespace

Tensor detail::sum_of_squares(const Tensor& values, const Dims& dim, bool keepdim) {
  if (!has_kernel(primitives::kSumOfSquares, values.device())) {
    return sum(square(values), dim, keepdim);
  }
  const Reduction reduction(values, dim, keepdim);
  Tensor result = reduction.run(primitives::kSumOfSquares, values, values.dtype());
  record({result}, {values}, {values}, [shape = reduction.kept_shape](Backward& pass) {
    pass.give(0, pass.saved(0) * (2 * reshape(pass.grad(), shape)));
  });
  return result;
}

Tensor detail::sum_of_numbers(const Tensor& values, const Dims& dim, bool keepdim) {
  const Reduction reduction(values, dim, keepdim);
  Tensor result = reduction.run(primitives::kSumOfNumbers, values, values.dtype());
  if (!records({values})) return result;
  record({result}, {values}, {isnan(values)}, [shape = reduction.kept_shape](Backward& pass) {
    pass.give(0, where(pass.saved(0), 0, reshape(pass.grad(), shape)));
  });
  return result;
}

Tensor sum(const Tensor& input, const Dims& dim, bool keepdim, std::optional<Dtype> dtype) {
  WHERRY_OP(sum, input, dim, keepdim, dtype);
  const Reduction reduction(input, dim, keepdim);
  if (!dtype) return sum_as(input, reduction, total_dtype(input.dtype()));
  return to(sum_as(to(input, *dtype), reduction, total_dtype(*dtype)), *dtype);
}

Tensor mean(const Tensor& input, const Dims& dim, bool keepdim, std::optional<Dtype> dtype) {
  WHERRY_OP(mean, input, dim, keepdim, dtype);
  const Tensor values = converted(input, dtype);
  if (!values.is_complex()) check_floating(values);
  const Reduction reduction(values, dim, keepdim);
  return to(sum_as(values, reduction, wide(values.dtype())) / reduction.count, values.dtype());
}

Tensor prod(const Tensor& input, const Dims& dim, bool keepdim, std::optional<Dtype> dtype) {
  WHERRY_OP(prod, input, dim, keepdim, dtype);
  const Tensor values = converted(input, dtype);
  const Reduction reduction(values, dim, keepdim);
  if (values.is_complex()) return product_by_halves(values, reduction);
  const Tensor result = reduction.run(primitives::kProduct, values, total_dtype(values.dtype()));
  record({result}, {values}, {values}, [reduction](Backward& pass) {
    pass.give(0, reduction.kept(pass.grad()) * product_of_others(pass.saved(0), reduction));
  });
  return converted(result, dtype);
}

Tensor amax(const Tensor& input, const Dims& dim, bool keepdim) {
  WHERRY_OP(amax, input, dim, keepdim);
  return extreme(primitives::kMax, input, dim, keepdim);
}

Tensor amin(const Tensor& input, const Dims& dim, bool keepdim) {
  WHERRY_OP(amin, input, dim, keepdim);
  return extreme(primitives::kMin, input, dim, keepdim);
}

Tensor max(const Tensor& input) {
  WHERRY_OP(max, input);
  return amax(input);
}

Tensor min(const Tensor& input) {
  WHERRY_OP(min, input);
  return amin(input);
}

Tensor all(const Tensor& input, const Dims& dim, bool keepdim) {
  WHERRY_OP(all, input, dim, keepdim);
  const Tensor truth = to(input, kBool);
  return truth_like(input,
                    input.numel() > 0 ? amin(truth, dim, keepdim) : sum(truth, dim, keepdim) == 0);
}

Tensor any(const Tensor& input, const Dims& dim, bool keepdim) {
  WHERRY_OP(any, input, dim, keepdim);
  const Tensor truth = to(input, kBool);
  return truth_like(input,
                    input.numel() > 0 ? amax(truth, dim, keepdim) : sum(truth, dim, keepdim) != 0);
}

Tensor count_nonzero(const Tensor& input, const Dims& dim) {
  WHERRY_OP(count_nonzero, input, dim);
  return sum(to(input, kBool), dim);
}

Tensor var(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  WHERRY_OP(var, input, dim, correction, keepdim);
  if (input.is_complex()) {
    return var(real(input), dim, correction, keepdim) + var(imag(input), dim, correction, keepdim);
  }
  const Tensor values = widened(input);
  const auto count = static_cast<double>(Reduction(input, dim, keepdim).count);
  const Tensor squares = sum_of_squares(values - mean(values, dim, true), dim, keepdim);
  return to(squares / std::max(count - correction, 0.0), input.dtype());
}

Tensor stddev(const Tensor& input, const Dims& dim, double correction, bool keepdim) {
  WHERRY_NAMED_OP("std", stddev, input, dim, correction, keepdim);
  if (input.is_complex()) return root(var(input, dim, correction, keepdim), 2);
  return to(root(var(widened(input), dim, correction, keepdim), 2), input.dtype());
}

Tensor norm(const Tensor& input, double p, const Dims& dim, bool keepdim) {
  WHERRY_OP(norm, input, p, dim, keepdim);
  if (input.is_complex()) return norm(abs(input), p, dim, keepdim);
  const Tensor values = widened(input);
  check((p >= 0 && !std::isinf(p)) || Reduction(input, dim, keepdim).count > 0, "the ", p,
        "-norm of no elements is undefined (shape ", input.shape(), ")");
  const Tensor result = [&] {
    if (p == 2) return root(sum_of_squares(values, dim, keepdim), 2);
    if (p == 1) return sum(abs(values), dim, keepdim);
    if (p == 0) return sum(abs(sign(values)) + isnan(values), dim, keepdim);
    if (std::isinf(p)) return (p > 0 ? amax : amin)(abs(values), dim, keepdim);
    return root(sum(root(abs(values), 1 / p), dim, keepdim), p);
  }();
  return to(result, input.dtype());
}

Tensor logsumexp(const Tensor& input, const Dims& dim, bool keepdim) {
  WHERRY_OP(logsumexp, input, dim, keepdim);
  const Dtype dtype = is_differentiable(input.dtype()) ? input.dtype() : get_default_dtype();
  const Tensor values = to(input, wide(dtype));
  if (input.numel() == 0) return to(log(sum(values, dim, keepdim)), dtype);
  const Tensor largest = amax(real(detach(values)), dim, true);
  const Tensor shift = where(isinf(largest), 0, largest);
  const Tensor total = sum(exp(values - shift), dim, keepdim);
  return to(log(total) + Reduction(input, dim, keepdim).dropped(shift), dtype);
}

Tensor sum_to_size(const Tensor& input, const Shape& size) {
  WHERRY_OP(sum_to_size, input, size);
  check(broadcasts_to(size, input.shape()), "the shape ", size, " does not broadcast to ",
        input.shape());
  const int64_t added = input.dim() - size.size();
  Dims dims;
  for (int64_t dim = 0; dim < input.dim(); ++dim) {
    if (dim < added || size[dim - added] != input.shape()[dim]) dims.push_back(dim);
  }
  if (dims.empty()) return input;
  Reduction reduction(input, dims, true);
  reduction.shape = size;
  return sum_as(input, reduction, total_dtype(input.dtype()));
}

Tensor Tensor::sum(const Dims& dim, bool keepdim, std::optional<Dtype> dtype) const {
  return wherry::sum(*this, dim, keepdim, dtype);
}
Tensor Tensor::mean(const Dims& dim, bool keepdim, std::optional<Dtype> dtype) const {
  return wherry::mean(*this, dim, keepdim, dtype);
}
Tensor Tensor::prod(const Dims& dim, bool keepdim, std::optional<Dtype> dtype) const {
  return wherry::prod(*this, dim, keepdim, dtype);
}
Tensor Tensor::amax(const Dims& dim, bool keepdim) const {
  return wherry::amax(*this, dim, keepdim);
}
Tensor Tensor::amin(const Dims& dim, bool keepdim) const {
  return wherry::amin(*this, dim, keepdim);
}
Tensor Tensor::max() const { return wherry::max(*this); }
Tensor Tensor::min() const { return wherry::min(*this); }
Tensor Tensor::all(const Dims& dim, bool keepdim) const { return wherry::all(*this, dim, keepdim); }
Tensor Tensor::any(const Dims& dim, bool keepdim) const { return wherry::any(*this, dim, keepdim); }
Tensor Tensor::var(const Dims& dim, double correction, bool keepdim) const {
  return wherry::var(*this, dim, correction, keepdim);
}
Tensor Tensor::std(const Dims& dim, double correction, bool keepdim) const {
  return stddev(*this, dim, correction, keepdim);
}
Tensor Tensor::norm(double p, const Dims& dim, bool keepdim) const {
  return wherry::norm(*this, p, dim, keepdim);
}
Tensor Tensor::logsumexp(const Dims& dim, bool keepdim) const {
  return wherry::logsumexp(*this, dim, keepdim);
}

}  // namespace wherry
