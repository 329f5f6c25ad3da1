#include "wherry/calculus.h"

#include "ops/op.h"
#include "wherry/rearranging.h"
#include "wherry/scans.h"

namespace wherry {

using namespace detail;

namespace {

Tensor but_first(const Tensor& x, int64_t dim) { return slice(x, dim, 1, std::nullopt); }
Tensor but_last(const Tensor& x, int64_t dim) { return slice(x, dim, 0, -1); }

/// A vector that runs along `dim` of a tensor of this rank.
Tensor along(const Tensor& vector, int64_t dim, int64_t rank) {
  Shape shape = Shape::filled(rank, 1);
  shape[dim] = vector.numel();
  return view(vector, shape);
}

/// Integers would wrap when subtracted, and half types round at each step.
Tensor as_reals(const Tensor& input) {
  check(input.dtype() != kBool, "the samples and their coordinates cannot be bool");
  return to(input, wide(is_differentiable(input.dtype()) ? input.dtype() : get_default_dtype()));
}

/// The slopes of the parabolas through each three neighbours. `steps` is a number, or lies along
/// `dim`.
Tensor slopes_along(const Tensor& values, int64_t dim, const Operand& steps, int64_t edge_order) {
  check(edge_order == 1 || edge_order == 2, "edge_order must be 1 or 2, but it is ", edge_order);
  check(values.size(dim) > edge_order, "dimension ", dim, " of shape ", values.shape(),
        " needs at least ", edge_order + 1, " samples");
  const auto first = [dim](const Tensor& x) { return narrow(x, dim, 0, 1); };
  const auto last = [dim](const Tensor& x) { return narrow(x, dim, -1, 1); };
  const Tensor chords = div(diff(values, 1, dim), steps);
  Tensor middle;
  if (steps.is_tensor()) {
    const Tensor before = but_last(steps.tensor(), dim);
    const Tensor after = but_first(steps.tensor(), dim);
    middle = (after * but_last(chords, dim) + before * but_first(chords, dim)) / (before + after);
  } else {
    middle = (slice(values, dim, 2, std::nullopt) - slice(values, dim, 0, -2)) /
             (2 * steps.scalar().real());
  }
  if (edge_order == 1) return cat({first(chords), middle, last(chords)}, dim);
  // A parabola's chord has the mean of the slopes at its two ends.
  return cat({2 * first(chords) - first(middle), middle, 2 * last(chords) - last(middle)}, dim);
}

Dims gradient_dims(const Tensor& input, Dims dims) {
  dim_set(dims, input.dim());
  for (int64_t& dim : dims) dim = existing_dim(dim, input.dim());
  if (!dims.empty()) return dims;
  while (dims.size() < input.dim()) dims.push_back(dims.size());
  return dims;
}

Dtype result_dtype(const Tensor& samples, const Operand& spacing) {
  const Dtype dtype = result_type(samples, spacing);
  return is_differentiable(dtype) ? dtype : get_default_dtype();
}

/// The area under each step along `dim`, which counts from the end.
Tensor areas(const Tensor& y, const Operand& x, int64_t dim) {
  const Tensor heights = as_reals(y);
  const Tensor sides = but_last(heights, dim) + but_first(heights, dim);
  if (!x.is_tensor()) return mul(sides, x) / 2;
  Tensor places = as_reals(x.tensor());
  if (places.dim() == 1) {
    check(places.numel() == y.size(dim), "there are ", y.size(dim), " samples but ", places.numel(),
          " coordinates");
    places = along(places, 0, -dim);
  }
  while (places.dim() < -dim) places = unsqueeze(places, 0);
  return sides * (diff(places, 1, dim) / 2);
}

}  // namespace

Tensor diff(const Tensor& input, int64_t n, int64_t dim, const Tensor& prepend,
            const Tensor& append) {
  WHERRY_OP(diff, input, n, dim, prepend, append);
  check(input.dim() > 0, "the tensor has no dimensions");
  check(n >= 0, "n cannot be negative, but is ", n);
  dim = wrap_dim(dim, input.dim());
  if (n == 0) return clone(input);
  std::vector<Tensor> parts;
  for (const Tensor& part : {prepend, input, append}) {
    if (part.defined()) parts.push_back(part);
  }
  Tensor result = parts.size() > 1 ? cat(parts, dim) : input;
  do {
    const Tensor after = but_first(result, dim);
    const Tensor before = but_last(result, dim);
    result = result.dtype() == kBool ? after != before : after - before;
  } while (--n > 0 && result.numel() > 0);
  return n > 0 ? slice(result, dim, n, std::nullopt) : result;
}

std::vector<Tensor> gradient(const Tensor& input, const std::optional<std::vector<double>>& spacing,
                             const Dims& dim, int64_t edge_order) {
  WHERRY_OP(gradient, input, spacing, dim, edge_order);
  const Dims dims = gradient_dims(input, dim);
  const std::vector<double> steps = spacing.value_or(std::vector{1.0});
  check(steps.size() == 1 || std::ssize(steps) == dims.size(), "there are ", dims.size(),
        " dimensions but ", steps.size(), " steps");
  const Tensor values = as_reals(input);
  std::vector<Tensor> slopes(dims.size());
  for (int64_t i = 0; i < dims.size(); ++i) {
    const double step = steps[steps.size() > 1 ? i : 0];
    slopes[i] = to(slopes_along(values, dims[i], step, edge_order), result_dtype(input, step));
  }
  return slopes;
}

std::vector<Tensor> gradient(const Tensor& input, const std::vector<Tensor>& spacing,
                             const Dims& dim, int64_t edge_order) {
  WHERRY_NAMED_OP("gradient.coordinates", gradient, input, spacing, dim, edge_order);
  const Dims dims = gradient_dims(input, dim);
  check(std::ssize(spacing) == dims.size(), "there are ", dims.size(), " dimensions but ",
        spacing.size(), " vectors of coordinates");
  const Tensor values = as_reals(input);
  std::vector<Tensor> slopes(dims.size());
  for (int64_t i = 0; i < dims.size(); ++i) {
    check(spacing[i].shape() == input.size(dims[i]), "dimension ", dims[i], " has ",
          input.size(dims[i]), " samples, but its coordinates have shape ", spacing[i].shape());
    const Tensor steps = along(diff(as_reals(spacing[i])), dims[i], input.dim());
    slopes[i] =
        to(slopes_along(values, dims[i], steps, edge_order), result_dtype(input, spacing[i]));
  }
  return slopes;
}

Tensor trapezoid(const Tensor& y, const Operand& x, int64_t dim) {
  WHERRY_OP(trapezoid, y, x, dim);
  dim = existing_dim(dim, y.dim()) - y.dim();
  if (x.is_tensor() || y.size(dim) < 2) return to(sum(areas(y, x, dim), dim), result_dtype(y, x));
  const Tensor heights = as_reals(y);
  const Tensor ends = select(heights, dim, 0) + select(heights, dim, -1);
  return to(mul(add(sum(slice(heights, dim, 1, -1), dim), ends, 0.5), x), result_dtype(y, x));
}

Tensor cumulative_trapezoid(const Tensor& y, const Operand& x, int64_t dim) {
  WHERRY_OP(cumulative_trapezoid, y, x, dim);
  dim = existing_dim(dim, y.dim()) - y.dim();
  return to(cumsum(areas(y, x, dim), dim), result_dtype(y, x));
}

}  // namespace wherry
