#include "wherry/margin_losses.h"

#include "formulas/losses.h"
#include "ops/apply_formula.h"
#include "ops/loss_parts.h"
#include "ops/require.h"
#include "ops/widened.h"
#include "tensor/primitives/losses.h"
#include "wherry/distances.h"
#include "wherry/indexing.h"
#include "wherry/rearranging.h"
#include "wherry/scans.h"
#include "wherry/sorting.h"

namespace wherry {

using namespace detail;

namespace {

void check_same_rank(const Tensor& a, const Tensor& b, const Tensor& c) {
  check(a.dim() == b.dim() && a.dim() == c.dim(),
        "the three tensors must have as many dimensions, but their shapes are ", a.shape(), ", ",
        b.shape(), " and ", c.shape());
}

/// The input as wide scores [samples, classes].
Tensor scores_of(const Tensor& input, const Tensor& target) {
  const int64_t classes = input.dim() > 0 ? input.size(-1) : 1;
  check(input.dim() <= 2 && classes > 0,
        "the input must be [classes] or [batch, classes] with a class or more, but its shape is ",
        input.shape());
  check(target.dtype() == kInt64, "the target holds classes, so it must be int64, but it is ",
        target.dtype());
  return input.dim() == 2 ? widened(input) : reshape(widened(input), {1, classes});
}

Tensor fused_hinges(const Tensor& scores, const Tensor& lists) {
  Tensor sums = allocate(Shape{scores.size(0)}, kFloat64, scores.device());
  const Tensor slopes = allocate(scores.shape(), kFloat64, scores.device());
  launch(primitives::kSumOfHinges, {dense(scores), dense(lists)}, {sums, slopes});
  record({sums}, {scores}, {slopes},
         [](Backward& pass) { pass.give(0, unsqueeze(pass.grad(), 1) * pass.saved(0)); });
  return sums;
}

/// For each row of [rows, classes], the sum of `max(0, 1 + wrong - right)` over all pairs of a
/// class that is not listed and an entry of the row's list, which ends at its first -1.
///
/// The sum is linear in the scores, and each slope counts the pairs that violate the margin.
/// Sorting finds those counts without forming the pairs. The terms cancel, hence float64.
Tensor sum_of_hinges(const Tensor& scores, const Tensor& lists) {
  const Tensor exact = to(scores, kFloat64);
  if (has_kernel(primitives::kSumOfHinges, exact.device())) return fused_hinges(exact, lists);
  const Tensor is_listed = to(cumsum(lists < 0, 1) == 0, kInt64);
  const Tensor uses =
      scatter_add_(zeros_like(lists), 1, clamp(lists, 0, lists.size(1) - 1), is_listed);
  const Tensor is_wrong = to(uses == 0, kInt64);
  // Wrong scores come first, so that a stable sort puts a margin that is just met out of reach.
  const auto [levels, order] = sort(cat({exact + 1, exact}, 1), 1);
  const Tensor wrongs = gather(cat({is_wrong, zeros_like(uses)}, 1), 1, order);
  const Tensor rights = gather(cat({zeros_like(uses), uses}, 1), 1, order);
  const Tensor wrongs_above = sum(wrongs, 1, true) - cumsum(wrongs, 1);
  const Tensor slopes = wrongs * cumsum(rights, 1) - rights * wrongs_above;
  return sum(where(isinf(levels) & (slopes == 0), 0, levels) * slopes, 1);
}

/// The triplet loss of distances. `swapped` is that from the positive to the negative, if any.
Tensor triplet_hinge(const Tensor& near, const Tensor& far, const Tensor& swapped, double margin,
                     std::string_view reduction) {
  WHERRY_NAMED_OP("triplet_margin_with_distance_loss", triplet_hinge, near, far, swapped, margin,
                  reduction);
  check<ValueError>(margin > 0, "the margin must be positive, but it is ", margin);
  const Precision precision{near, far, swapped};
  const Tensor nearest_negative = precision.widen(swapped.defined() ? minimum(far, swapped) : far);
  return precision.finish(clamp_min(margin + precision.widen(near) - nearest_negative, 0),
                          reduction);
}

}  // namespace

Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                           double margin, std::string_view reduction) {
  WHERRY_OP(margin_ranking_loss, input1, input2, target, margin, reduction);
  check_same_rank(input1, input2, target);
  const Precision precision{input1, input2, target};
  const Tensor lags =
      -precision.widen(target) * (precision.widen(input1) - precision.widen(input2));
  return precision.finish(clamp_min(lags + margin, 0), reduction);
}

Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, double margin,
                            std::string_view reduction) {
  WHERRY_OP(hinge_embedding_loss, input, target, margin, reduction);
  const Precision precision{input};
  const Tensor distances = precision.widen(input);
  return precision.finish(
      where(target != 1, clamp_min(margin - distances, 0), 0) + where(target != -1, distances, 0),
      reduction);
}

Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             double margin, std::string_view reduction) {
  WHERRY_OP(cosine_embedding_loss, input1, input2, target, margin, reduction);
  check(target.dim() <= 1 && input1.dim() == target.dim() + 1 && input2.dim() == input1.dim(),
        "the inputs must be [batch, features] with a target [batch], or [features] with a single "
        "target, but the shapes are ",
        input1.shape(), ", ", input2.shape(), " and ", target.shape());
  constexpr double kEpsilon = 1e-12;
  const Precision precision{input1, input2};
  const Tensor a = precision.widen(input1);
  const Tensor b = precision.widen(input2);
  const auto length = [](const Tensor& x) { return sqrt(sum(square(x), -1) + kEpsilon); };
  const Tensor cosines = sum(a * b, -1) / (length(a) * length(b));
  return precision.finish(
      where(target == 1, 1 - cosines, where(target == -1, clamp_min(cosines - margin, 0), 0)),
      reduction);
}

Tensor soft_margin_loss(const Tensor& input, const Tensor& target, std::string_view reduction) {
  WHERRY_OP(soft_margin_loss, input, target, reduction);
  check_broadcasts_to(input, target, "the target");
  const Precision precision{input};
  return precision.finish(log1p_exp(-precision.widen(input) * target), reduction);
}

Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target, const Tensor& weight,
                                   std::string_view reduction) {
  WHERRY_OP(multilabel_soft_margin_loss, input, target, weight, reduction);
  check<IndexError>(input.dim() > 0, "the input needs a dimension for the classes");
  check_broadcasts_to(input, target, "the target");
  if (weight.defined()) check_broadcasts_to(input, weight, "the weight");
  const Precision precision{input, target, weight};
  const Tensor losses =
      apply<formulas::LogisticLoss>(precision.widen(input), precision.widen(target));
  return precision.finish(mean(weight.defined() ? losses * weight : losses, -1), reduction);
}

Tensor multi_margin_loss(const Tensor& input, const Tensor& target, int64_t p, double margin,
                         const Tensor& weight, std::string_view reduction) {
  WHERRY_OP(multi_margin_loss, input, target, p, margin, weight, reduction);
  check<ValueError>(p == 1 || p == 2, "p must be 1 or 2, not ", p);
  const Tensor scores = scores_of(input, target);
  check(target.dim() <= 1 && target.numel() == scores.size(0), "an input of shape ", input.shape(),
        " needs a target of shape [", scores.size(0), "], not ", target.shape());
  check<ValueError>(!weight.defined() || weight.dim() == 1, "the weight must have one dimension");
  check_class_weight(input, scores.size(1), weight);

  const Tensor right = reshape(target, {target.numel(), 1});
  const Tensor hinges = relu(scatter_(margin - gather(scores, 1, right) + scores, 1, right, 0));
  Tensor losses = mean(p == 1 ? hinges : square(hinges), 1);
  if (weight.defined()) losses = losses * gather(weight, 0, squeeze(right, 1));
  return Precision{input}.finish(reshape(losses, target.shape()), reduction);
}

Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target,
                              std::string_view reduction) {
  WHERRY_OP(multilabel_margin_loss, input, target, reduction);
  const Tensor scores = scores_of(input, target);
  const int64_t classes = scores.size(1);
  check(target.shape() == input.shape(), "the target has shape ", target.shape(),
        " but the input has shape ", input.shape());
  require_all((target >= -1) & (target < classes),
              join({"every target must be -1 or one of the ", classes, " classes"}));

  const Tensor losses = sum_of_hinges(scores, reshape(target, scores.shape())) / classes;
  return Precision{input}.finish(input.dim() == 2 ? losses : squeeze(losses), reduction);
}

Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           double margin, double p, double eps, bool swap,
                           std::string_view reduction) {
  WHERRY_OP(triplet_margin_loss, anchor, positive, negative, margin, p, eps, swap, reduction);
  const Precision precision{anchor, positive, negative};
  const auto distance = [=](const Tensor& a, const Tensor& b) {
    return pairwise_distance(a, b, p, eps);
  };
  return precision.narrow(triplet_margin_with_distance_loss(
      precision.widen(anchor), precision.widen(positive), precision.widen(negative),
      {distance, margin, swap, std::string(reduction)}));
}

Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive,
                                         const Tensor& negative,
                                         const TripletMarginWithDistanceLossOptions& options) {
  check_same_rank(anchor, positive, negative);
  const auto distance = [&](const Tensor& a, const Tensor& b) {
    return options.distance_function ? options.distance_function(a, b) : pairwise_distance(a, b);
  };
  const Tensor near = distance(anchor, positive);
  const Tensor far = distance(anchor, negative);
  return triplet_hinge(near, far, options.swap ? distance(positive, negative) : Tensor(),
                       options.margin, options.reduction);
}

}  // namespace wherry
