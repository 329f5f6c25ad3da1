// Losses that ask one score or distance to beat another. `reduction` is as in losses.h.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "wherry/tensor.h"

namespace wherry {

/// `max(0, margin - target * (input1 - input2))`, for targets of 1 and -1.
Tensor margin_ranking_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                           double margin = 0, std::string_view reduction = "mean");

/// The input where the target is 1, and `max(0, margin - input)` where it is -1.
Tensor hinge_embedding_loss(const Tensor& input, const Tensor& target, double margin = 1,
                            std::string_view reduction = "mean");

/// For two vectors or batches of them, `1 - cosine` where the target is 1, and
/// `max(0, cosine - margin)` where it is -1.
Tensor cosine_embedding_loss(const Tensor& input1, const Tensor& input2, const Tensor& target,
                             double margin = 0, std::string_view reduction = "mean");

/// `log(1 + exp(-target * input))`.
Tensor soft_margin_loss(const Tensor& input, const Tensor& target,
                        std::string_view reduction = "mean");

/// `binary_cross_entropy_with_logits`, averaged over the classes in the last dimension.
Tensor multilabel_soft_margin_loss(const Tensor& input, const Tensor& target,
                                   const Tensor& weight = {}, std::string_view reduction = "mean");

/// The options of `multi_margin_loss`.
struct MultiMarginLossOptions {
  std::int64_t p = 1;  ///< 1 or 2.
  double margin = 1;
  Tensor weight = {};  ///< A factor for each class.
  std::string reduction = "mean";
};

/// `max(0, margin - input[target] + input[other]) ** p`, summed over the other classes and divided
/// by the number of all. The input is [classes] or [batch, classes].
Tensor multi_margin_loss(const Tensor& input, const Tensor& target, std::int64_t p, double margin,
                         const Tensor& weight, std::string_view reduction);
inline Tensor multi_margin_loss(const Tensor& input, const Tensor& target,
                                const MultiMarginLossOptions& options = {}) {
  return multi_margin_loss(input, target, options.p, options.margin, options.weight,
                           options.reduction);
}

/// The same with a margin of 1, summed over several right classes. The target has the input's
/// shape, and each row lists its classes up to the first -1.
Tensor multilabel_margin_loss(const Tensor& input, const Tensor& target,
                              std::string_view reduction = "mean");

/// The options of `triplet_margin_loss`.
struct TripletMarginLossOptions {
  double margin = 1;
  double p = 2;
  double eps = 1e-6;
  /// Measures the negative from the positive too, and takes the shorter distance.
  bool swap = false;
  std::string reduction = "mean";
};

/// `max(0, margin + d(anchor, positive) - d(anchor, negative))`, where d is `pairwise_distance`.
Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive, const Tensor& negative,
                           double margin, double p, double eps, bool swap,
                           std::string_view reduction);
inline Tensor triplet_margin_loss(const Tensor& anchor, const Tensor& positive,
                                  const Tensor& negative,
                                  const TripletMarginLossOptions& options = {}) {
  return triplet_margin_loss(anchor, positive, negative, options.margin, options.p, options.eps,
                             options.swap, options.reduction);
}

/// The options of `triplet_margin_with_distance_loss`.
struct TripletMarginWithDistanceLossOptions {
  /// If empty, `pairwise_distance`.
  std::function<Tensor(const Tensor&, const Tensor&)> distance_function = {};
  double margin = 1;
  bool swap = false;
  std::string reduction = "mean";
};

/// The same with any distance.
Tensor triplet_margin_with_distance_loss(const Tensor& anchor, const Tensor& positive,
                                         const Tensor& negative,
                                         const TripletMarginWithDistanceLossOptions& options = {});

}  // namespace wherry
