// Losses over classes.
#include "wherry/losses.h"

#include "ops/loss_parts.h"
#include "ops/picks.h"
#include "ops/twin.h"
#include "ops/widened.h"
#include "tensor/primitives/losses.h"
#include "wherry/autocast.h"
#include "wherry/softmax.h"

namespace wherry {

using namespace detail;

namespace {

int64_t class_dim(const Tensor& input) { return input.dim() == 1 ? 0 : 1; }

void check_scores(const Tensor& input, const Tensor& weight) {
  check_floating(input);
  check<ValueError>(input.dim() > 0, "the input needs a dimension for the classes");
  check_class_weight(input, input.shape()[class_dim(input)], weight);
}

/// The input as [batch, classes, ...] and its targets as [batch, ...].
struct Samples {
  Samples(const Tensor& input, const Tensor& target) : shape(input.shape()) {
    shape.erase(class_dim(input));
    if (target.shape() != shape && !(input.dim() == 1 && target.shape() == 1)) {
      const std::string why =
          message({"an input of shape ", input.shape(), " needs a target of shape ", shape,
                   ", not ", target.shape()});
      if (target.dim() > 0 && !shape.empty() && target.size(0) != shape[0]) throw ValueError(why);
      throw Error(why);
    }
    check(target.dtype() == kInt64 || target.dtype() == kUInt8,
          "a target that holds classes must be int64, but it is ", target.dtype());
    scores = input.dim() > 1 ? input : unsqueeze(input, 0);
    targets = to(input.dim() > 1 ? target : reshape(target, 1), kInt64);
  }

  /// Moves any further dimensions into the batch.
  void flatten() {
    if (scores.dim() == 2) return;
    scores = reshape(movedim(scores, 1, -1), {targets.numel(), scores.size(1)});
    targets = reshape(targets, targets.numel());
  }

  Tensor shaped(const Tensor& loss) const {
    return loss.dim() == 0 || loss.shape() == shape ? loss : reshape(loss, shape);
  }

  /// A loss in the form that the caller expects.
  Tensor finished(const Tensor& loss) const { return contiguous(to(shaped(loss), scores.dtype())); }

  Shape shape;  ///< Of the losses before any reduction.
  Tensor scores;
  Tensor targets;
};

/// The weights in a shape that broadcasts to the input's.
Tensor along_classes(const Tensor& weight, const Tensor& input) {
  Shape shape = Shape::filled(input.dim(), 1);
  shape[class_dim(input)] = weight.numel();
  return reshape(weight, shape);
}

/// The element of [batch, classes, ...] that each of `classes` [batch, ...] names.
Picks picks_of(const Tensor& classes) {
  std::vector<Tensor> indices;
  for (int64_t dim = 0; dim < classes.dim(); ++dim) {
    Shape shape = Shape::filled(classes.dim(), 1);
    shape[dim] = classes.size(dim);
    indices.push_back(expand(view(arange(shape[dim], classes.options()), shape), classes.shape()));
  }
  indices.insert(indices.begin() + 1, classes);
  return {Picks::Form::kSlices, 0, std::move(indices)};
}

/// With one kernel and one node for the losses of all samples.
Tensor fused_likelihood_loss(const Tensor& scores, const Tensor& targets, const Tensor& weight,
                             int64_t ignore_index, Reduce reduce) {
  const Tensor losses = allocate(targets.shape(), scores.dtype(), scores.device());
  const Tensor shares = allocate(targets.shape(), scores.dtype(), scores.device());
  const Tensor weights = weight.defined() ? dense(widened(weight)) : weight;
  launch(primitives::kLikelihoodLoss, {scores, dense(targets), weights}, {losses, shares},
         {ignore_index});
  if (records({scores})) {
    const Tensor is_counted = targets != ignore_index;
    const Tensor classes = unsqueeze(where(is_counted, targets, 0), 1);
    record({losses}, {scores}, {is_counted, classes, shares}, [](Backward& pass) {
      const Tensor grad = where(pass.saved(0), -pass.grad() * pass.saved(2), 0);
      give_at(pass, 0, {Picks::Form::kElements, 1, {pass.saved(1)}}, unsqueeze(grad, 1));
    });
  }
  return reduced(losses, reduce, shares);
}

/// The loss of wide log-probabilities [batch, classes, ...].
Tensor likelihood_loss(const Tensor& scores, const Tensor& targets, const Tensor& weight,
                       int64_t ignore_index, Reduce reduce, double smoothing = 0) {
  check<IndexError>(scores.numel() > 0 || targets.numel() == 0,
                    "the input has no classes, so every target is out of range");
  if (smoothing == 0 && !records({weight}) &&
      has_kernel(primitives::kLikelihoodLoss, scores.device())) {
    return fused_likelihood_loss(scores, targets, weight, ignore_index, reduce);
  }
  const Tensor is_counted = targets != ignore_index;
  const Tensor classes = where(is_counted, targets, 0);
  Tensor gains = read_picks(scores, picks_of(classes));
  Tensor shares = is_counted;
  if (weight.defined()) {
    shares =
        where(is_counted, read_picks(widened(weight), {Picks::Form::kSlices, 0, {classes}}), 0);
    gains = gains * shares;
  }
  if (smoothing > 0) {
    const Tensor even = mean(weight.defined() ? scores * along_classes(weight, scores) : scores, 1);
    gains = (1 - smoothing) * gains + smoothing * even;
  }
  return reduced(where(is_counted, -gains, 0), reduce, shares);
}

Tensor soft_cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight,
                          Reduce reduce, double smoothing) {
  const int64_t dim = class_dim(input);
  Tensor shares = widened(target);
  if (smoothing > 0) {
    shares = shares * (1 - smoothing) + smoothing / static_cast<double>(input.size(dim));
  }
  if (weight.defined()) shares = shares * along_classes(weight, input);
  const Tensor losses = -sum(log_softmax(widened(input), dim) * shares, dim);
  return to(reduced(losses, reduce), result_type(input, target));
}

/// One node on the tape, reduction included, which keeps no probabilities. The result is wide.
Tensor fused_cross_entropy(const Tensor& logits, const Tensor& targets, int64_t ignore_index,
                           Reduce reduce) {
  const int64_t rows = targets.numel();
  Tensor loss = allocate(Shape(rows), wide(logits.dtype()), logits.device());
  const Tensor normalisers = allocate(Shape{rows, 2}, loss.dtype(), loss.device());
  launch(primitives::kCrossEntropy, {dense(logits), dense(targets)}, {loss, normalisers},
         {ignore_index});
  const Tensor count = reduce == Reduce::kMean ? sum(targets != ignore_index) : Tensor();
  if (reduce != Reduce::kNone) loss = sum(loss);
  if (count.defined()) loss = loss / count;

  record({loss}, {logits}, {logits, targets, normalisers, count}, [=](Backward& pass) {
    const Tensor logits = pass.saved(0);
    const Tensor targets = pass.saved(1);
    if (Backward::is_recorded()) {
      return give_through_twin(pass, {logits}, [&](const std::vector<Tensor>& saved) {
        return likelihood_loss(log_softmax(widened(saved[0]), 1), targets, {}, ignore_index,
                               reduce);
      });
    }
    const Tensor grad = reduce == Reduce::kMean ? pass.grad() / pass.saved(3) : pass.grad();
    Tensor logits_grad = allocate(logits.shape(), logits.dtype(), logits.device());
    launch(primitives::kCrossEntropyBackward,
           {expand(grad, rows), dense(logits), dense(targets), pass.saved(2)}, {logits_grad},
           {ignore_index});
    pass.give(0, std::move(logits_grad));
  });
  return loss;
}

}  // namespace

Tensor nll_loss(const Tensor& input, const Tensor& target, const Tensor& weight,
                int64_t ignore_index, std::string_view reduction) {
  WHERRY_OP(nll_loss, input, target, weight, ignore_index, reduction);
  check_scores(input, weight);
  const Samples samples(input, target);
  return samples.finished(likelihood_loss(widened(samples.scores), samples.targets, weight,
                                          ignore_index, parse_reduction(reduction)));
}

Tensor cross_entropy(const Tensor& input, const Tensor& target, const Tensor& weight,
                     int64_t ignore_index, std::string_view reduction, double label_smoothing) {
  WHERRY_OP(cross_entropy, input, target, weight, ignore_index, reduction, label_smoothing);
  const Reduce reduce = parse_reduction(reduction);
  const bool is_fused = !target.is_floating_point() && !weight.defined() && label_smoothing == 0 &&
                        input.numel() > 0 && has_kernel(primitives::kCrossEntropy, input.device());
  // Under autocast the loss is wide. The kernel needs no wide copy of the logits for that, and
  // they are often a model's largest tensor.
  const bool stays_wide = input.is_floating_point() && input.dtype() != wide(input.dtype()) &&
                          is_autocast_enabled(input.device());
  if (stays_wide && !is_fused) {
    return cross_entropy(widened(input), target, weight, ignore_index, reduction, label_smoothing);
  }
  check_scores(input, weight);
  check(label_smoothing >= 0 && label_smoothing <= 1,
        "label_smoothing must be between 0 and 1, not ", label_smoothing);
  if (target.shape() == input.shape() && (target.is_floating_point() || input.shape() != 1)) {
    check_floating(target, "a target in the input's shape holds probabilities, so it");
    check(ignore_index < 0, "ignore_index needs a target of classes, not of probabilities");
    return soft_cross_entropy(input, target, weight, reduce, label_smoothing);
  }
  Samples samples(input, target);
  if (is_fused) {
    samples.flatten();
    const Tensor loss = fused_cross_entropy(samples.scores, samples.targets, ignore_index, reduce);
    return stays_wide ? samples.shaped(loss) : samples.finished(loss);
  }
  return samples.finished(likelihood_loss(log_softmax(widened(samples.scores), 1), samples.targets,
                                          weight, ignore_index, reduce, label_smoothing));
}

}  // namespace wherry
