// Looking up rows of a table, one by one or in bags.
#include "ops/picks.h"
#include "ops/require.h"
#include "ops/widened.h"
#include "tensor/primitives/embedding_bag.h"
#include "wherry/embedding_bag.h"
#include "wherry/indexing.h"
#include "wherry/rearranging.h"
#include "wherry/scans.h"

namespace wherry {

using namespace detail;

namespace {

using Form = Picks::Form;

std::optional<int64_t> wrapped_padding(std::optional<int64_t> padding_idx, int64_t rows) {
  if (!padding_idx) return std::nullopt;
  check(*padding_idx >= -rows && *padding_idx < rows, "padding_idx is ", *padding_idx,
        ", but the weight has ", rows, " rows");
  return *padding_idx < 0 ? *padding_idx + rows : *padding_idx;
}

/// Shrinks the picked rows of `weight` whose norm is above `max_norm`.
void limit_norms(const Tensor& weight, const Picks& picks, double max_norm, double norm_type) {
  constexpr double kEpsilon = 1e-7;
  check_floating(weight, "a weight with max_norm");
  const NoGradGuard no_grad;
  const auto shrinkage = [&](const Tensor& rows) {
    const Tensor norms = norm(rows, norm_type, -1, /*keepdim=*/true);
    return where(norms > max_norm, max_norm / (norms + kEpsilon), 1);
  };
  if (picks.indices[0].numel() <= weight.size(0)) {
    const Tensor rows = read_picks(weight, picks);
    return write_picks(weight, picks, mul_(rows, shrinkage(rows)), /*accumulate=*/false);
  }
  // The whole table is less than what is picked from it.
  const Tensor is_picked = zeros({weight.size(0), 1}, {kBool, weight.device()});
  write_picks(is_picked, picks, ones({}, is_picked.options()), /*accumulate=*/false);
  mul_(weight, where(is_picked, shrinkage(weight), 1));
}

/// Divides the gradient of each lookup by the number of lookups of its row.
Tensor divided_by_uses(const Tensor& grad, const Picks& picks, int64_t rows) {
  const Tensor uses = zeros({rows, 1}, {kInt64, grad.device()});
  write_picks(uses, picks, ones({}, uses.options()), /*accumulate=*/true);
  return grad / read_picks(uses, picks);
}

/// Where each bag starts among the flattened indices, and where the last one ends.
Tensor bounds_of_bags(const Tensor& input, const Tensor& offsets, bool include_last_offset) {
  const TensorOptions options = {.dtype = kInt64, .device = input.device()};
  if (input.dim() == 2) {
    check<ValueError>(!offsets.defined(), "each row of an input of shape ", input.shape(),
                      " is a bag, so there can be no offsets");
    return arange(input.size(0) + 1, options) * input.size(1);
  }
  check<ValueError>(input.dim() == 1,
                    "the input must have one or two dimensions, but its shape is ", input.shape());
  check<ValueError>(offsets.defined() && offsets.dim() == 1,
                    "an input of one dimension needs offsets of one dimension");
  check(!include_last_offset || offsets.numel() > 0, "include_last_offset needs an offset");
  const int64_t count = input.numel();
  const Tensor ends = cat({positions_of(offsets), full(1, count, options)});
  if (offsets.numel() > 0) {
    require_all(
        (slice(ends, 0, 0, -1) <= slice(ends, 0, 1, {})) & (ends[0] == 0),
        join({"the offsets must start at 0, never fall, and not exceed the ", count, " indices"}));
  }
  return clamp(include_last_offset ? slice(ends, 0, 0, -1) : ends, 0, count);
}

/// The derivative of summed or averaged bags, in the weight and in the factors.
struct BagSumsDerivative {
  void operator()(Backward& pass) const {
    const Tensor indices = pass.saved(0);
    const Tensor bounds = pass.saved(1);
    const Tensor factors = pass.saved(3);
    Tensor grad = widened(pass.grad());
    if (averages) grad = grad / unsqueeze(clamp_min(pass.saved(2), 1), 1);

    // An index is in the bag whose number is that of the ends up to it. What is left out of all
    // bags reads a further row of zeros.
    const int64_t bags = grad.size(0);
    const Tensor ends = zeros(indices.numel() + 1, indices.options());
    write_picks(ends, {Form::kSlices, 0, {slice(bounds, 0, 1, {})}}, ones({}, ends.options()),
                true);
    const Tensor owners = where(indices == padding, bags, slice(cumsum(ends, 0), 0, 0, -1));
    const Tensor is_left_out = owners == bags;
    const Tensor spread =
        index_select(cat({grad, zeros({1, grad.size(1)}, grad.options())}), 0, owners);

    const Picks picks{
        Form::kSlices, 0, {where(is_left_out, std::max<int64_t>(padding, 0), indices)}};
    if (pass.needs(1)) {
      pass.give(1, where(is_left_out, 0, sum(spread * read_picks(pass.saved(4), picks), 1)));
    }
    if (!pass.needs(0)) return;
    Tensor of_rows = factors.defined() ? spread * unsqueeze(factors, 1) : spread;
    if (scales_by_frequency) of_rows = divided_by_uses(of_rows, picks, pass.input_shape(0)[0]);
    give_at(pass, 0, picks, to(of_rows, pass.grad().dtype()));
  }

  int64_t padding;
  bool averages;
  bool scales_by_frequency;
};

void bag_maxima_derivative(Backward& pass) {
  if (pass.input_shape(0)[0] == 0)
    return pass.give(0, zeros(pass.input_shape(0), pass.grad().options()));
  give_at(pass, 0, {Form::kElements, 0, {pass.saved(0)}},
          where(unsqueeze(pass.saved(1) == 0, 1), 0, pass.grad()));
}

void check_factors(const Tensor& factors, const Tensor& input, const Tensor& weight,
                   std::string_view mode) {
  check<ValueError>(factors.shape() == input.shape(), "per_sample_weights has shape ",
                    factors.shape(), " but the input has shape ", input.shape());
  check<NotImplementedError>(mode == "sum", "per_sample_weights needs the mode 'sum', not '", mode,
                             "'");
  check(factors.dtype() == weight.dtype(), "the weight is ", weight.dtype(),
        " but per_sample_weights is ", factors.dtype(), ". Convert one with to().");
}

}  // namespace

Tensor embedding(const Tensor& indices, const Tensor& weight, std::optional<int64_t> padding_idx,
                 std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq) {
  WHERRY_OP(embedding, indices, weight, padding_idx, max_norm, norm_type, scale_grad_by_freq);
  check(weight.dim() == 2, "the weight must have two dimensions, but its shape is ",
        weight.shape());
  const int64_t rows = weight.shape()[0];
  padding_idx = wrapped_padding(padding_idx, rows);
  const Picks picks{Form::kSlices, 0, {positions_of(indices)}};
  if (max_norm) limit_norms(weight, picks, *max_norm, norm_type);
  if (!padding_idx && !scale_grad_by_freq) return read_picks(weight, picks);

  Tensor result = read_picks(alias(weight), picks);
  record({result}, {weight}, {picks.indices[0]}, [=](Backward& pass) {
    const Picks saved{Form::kSlices, 0, {pass.saved(0)}};
    Tensor grad = pass.grad();
    if (padding_idx) grad = where(unsqueeze(saved.indices[0] == *padding_idx, -1), 0, grad);
    give_at(pass, 0, saved, scale_grad_by_freq ? divided_by_uses(grad, saved, rows) : grad);
  });
  return result;
}

Tensor embedding_bag(const Tensor& input, const Tensor& weight, const Tensor& offsets,
                     std::optional<double> max_norm, double norm_type, bool scale_grad_by_freq,
                     std::string_view mode, const Tensor& per_sample_weights,
                     bool include_last_offset, std::optional<int64_t> padding_idx) {
  WHERRY_OP(embedding_bag, input, weight, offsets, max_norm, norm_type, scale_grad_by_freq, mode,
            per_sample_weights, include_last_offset, padding_idx);
  check<ValueError>(weight.dim() == 2, "the weight must have two dimensions, but its shape is ",
                    weight.shape());
  check_floating(weight, "the weight");
  const bool averages = mode == "mean";
  const bool takes_maxima = mode == "max";
  check<ValueError>(averages || takes_maxima || mode == "sum",
                    "mode must be 'sum', 'mean' or 'max', not '", mode, "'");
  check<ValueError>(!(takes_maxima && scale_grad_by_freq),
                    "scale_grad_by_freq needs the mode 'sum' or 'mean'");
  Tensor factors;
  if (per_sample_weights.defined()) {
    check_factors(per_sample_weights, input, weight, mode);
    factors = flatten(per_sample_weights);
  }
  const int64_t padding = wrapped_padding(padding_idx, weight.size(0)).value_or(-1);
  const Tensor bounds = bounds_of_bags(input, offsets, include_last_offset);
  const Tensor indices = dense(positions_of(input), input.numel());
  if (max_norm) limit_norms(weight, {Form::kSlices, 0, {indices}}, *max_norm, norm_type);

  const Shape shape = {bounds.numel() - 1, weight.size(1)};
  Tensor result = allocate(shape, weight.dtype(), weight.device());
  const Tensor sizes = allocate(Shape(shape[0]), kInt64, weight.device());
  const Tensor choices = takes_maxima ? allocate(shape, kInt64, weight.device()) : Tensor();
  launch(primitives::kEmbeddingBag, {dense(weight), indices, bounds, dense(factors)},
         {result, sizes, choices}, {padding, averages});
  if (takes_maxima) {
    record({result}, {weight}, {choices, sizes}, bag_maxima_derivative);
  } else {
    record({result}, {weight, factors},
           {indices, bounds, sizes, factors, saved_for(factors, weight)},
           BagSumsDerivative{padding, averages, scale_grad_by_freq});
  }
  return result;
}

}  // namespace wherry
